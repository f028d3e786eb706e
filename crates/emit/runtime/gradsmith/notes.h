// The checkpoints of a loop. Each segment of iterations notes the memory that it touches, as it found it, and
// so can run again later. That takes room for the loop's state once, however often the segment overwrites it.
#ifndef GRADSMITH_NOTES_H
#define GRADSMITH_NOTES_H

#include "memory.h"

namespace gradsmith {
namespace memory {

class Notes {
 public:
  void begin() {
    current_.clear();
    for (Span*& span : recent_) span = nullptr;
    void* mark = spans_.mark();
    std::memcpy(add_span(0)->bytes, &mark, sizeof mark);
  }

  template <class Scalar>
  void touch(const volatile Scalar* address) {
    touch(reinterpret_cast<std::uintptr_t>(address), sizeof(Scalar));
  }

  void rewind() {
    for (Span* span = last_; span->start != 0; span = span->earlier) exchange(*span);
  }

  void finish() {
    rewind();
    while (last_->start != 0) last_ = last_->earlier;
    void* mark;
    std::memcpy(&mark, last_->bytes, sizeof mark);
    last_ = last_->earlier;
    spans_.release_to(mark);
  }

  void clear() {
    spans_.clear();
    last_ = nullptr;
  }

 private:
  static constexpr std::size_t kWord = 64, kWords = 4, kSpan = kWord * kWords, kRecent = 64;

  // One that starts at 0 stands ahead of the spans of each segment, and holds the arena's mark.
  struct Span {
    Span* earlier;
    std::uintptr_t start;
    // A bit for each byte.
    std::uint64_t noted[kWords];
    unsigned char bytes[kSpan];
  };

  void touch(std::uintptr_t address, std::size_t bytes) {
    // Only a member of a packed class can cross into the next word.
    if (address % kWord + bytes > kWord) return touch_each(address, bytes);
    const std::size_t offset = address % kSpan;
    Span*& span = recent_[address / kSpan % kRecent];
    if (!span || span->start != address - offset) span = find(address - offset);
    const std::uint64_t bits = ((std::uint64_t{1} << bytes) - 1) << offset % kWord;
    std::uint64_t& noted = span->noted[offset / kWord];
    if ((noted & bits) == bits) return;
    if (noted & bits) return touch_each(address, bytes);
    std::memcpy(span->bytes + offset, reinterpret_cast<const void*>(address), bytes);
    noted |= bits;
  }

  GRADSMITH_RARE void touch_each(std::uintptr_t address, std::size_t bytes) {
    for (std::size_t index = 0; index < bytes; ++index) touch(address + index, 1);
  }

  Span* find(std::uintptr_t start) {
    if (void* known = current_.find(start)) return static_cast<Span*>(known);
    current_.insert(start, add_span(start));
    return last_;
  }

  Span* add_span(std::uintptr_t start) {
    return last_ = new (spans_.uninitialised(sizeof(Span))) Span{last_, start, {}, {}};
  }

  // What is unchanged is not written: it may be read-only, or read by other threads.
  static void exchange(Span& span) {
    for (std::size_t offset = 0; offset < kSpan; ++offset) {
      if (!(span.noted[offset / kWord] >> offset % kWord & 1)) continue;
      unsigned char& byte = *reinterpret_cast<unsigned char*>(span.start + offset);
      if (byte != span.bytes[offset]) std::swap(byte, span.bytes[offset]);
    }
  }

  Arena spans_;
  Span* last_ = nullptr;
  AddressTable current_;
  Span* recent_[kRecent] = {};
};

}  // namespace memory
}  // namespace gradsmith

#endif
