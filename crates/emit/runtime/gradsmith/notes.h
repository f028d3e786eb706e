// A checkpoint of a loop is a note of the memory that some of its steps touch, as they found it. That takes
// room for the loop's state once, however often the steps overwrite it.
#ifndef GRADSMITH_NOTES_H
#define GRADSMITH_NOTES_H

#include "memory.h"

namespace gradsmith {
namespace memory {

// An aligned piece of memory, and what a note knows of it.
struct Span {
  static constexpr std::size_t kWord = 64, kWords = 4, kBytes = kWord * kWords;

  Span* earlier;
  std::uintptr_t start;
  // A bit for each byte. One that is overwritten before it is read is touched, and not saved.
  std::uint64_t touched[kWords], saved[kWords];
  // Null until something is saved.
  unsigned char* bytes;
};

// The last of a note's spans.
using Note = Span*;

// One note at a time is open to be added to.
class Notes {
 public:
  void open(Note note) {
    table_.clear();
    for (Span*& span : recent_) span = nullptr;
    for (Range& range : ranges_) range = {};
    for (Span* span = open_ = note; span; span = span->earlier) table_.insert(span->start, span);
  }

  Note note() const { return open_; }
  std::size_t bytes_in_use() const { return spans_.in_use + contents_.in_use; }

  void touch(std::uintptr_t address, std::size_t bytes) {
    const std::size_t offset = address % Span::kBytes;
    const Span* span = recent_[address / Span::kBytes % kRecent];
    const std::uint64_t bits = ((std::uint64_t{1} << bytes) - 1) << offset % Span::kWord;
    const bool is_known = span && span->start == address - offset &&
                          offset % Span::kWord + bytes <= Span::kWord &&
                          (span->touched[offset / Span::kWord] & bits) == bits;
    if (!is_known) add(address, address + bytes, true);
  }

  // Rows of so many bytes, evenly spaced from the first to the last.
  void touch(std::uintptr_t first, std::uintptr_t last, std::size_t bytes, std::size_t rows, bool saves) {
    const Range all = first < last ? Range{first, last + bytes} : Range{last, first + bytes};
    for (const Range& range : ranges_)
      if (range.from <= all.from && all.to <= range.to) return;
    add_rows(all, bytes, rows, saves);
  }

  // Makes the open note save all that another has touched.
  GRADSMITH_NOT_INLINED void cover(Note other) {
    for (const Span* span = other; span; span = span->earlier)
      add(find(span->start), span->touched, true, place(*span));
  }

  // Makes the open note stand for the steps of the next one too.
  GRADSMITH_NOT_INLINED void absorb(Note next) {
    for (const Span* span = next; span; span = span->earlier) {
      Span& own = find(span->start);
      add(own, span->saved, true, span->bytes);
      add(own, span->touched, false, nullptr);
    }
    drop(next);
  }

  // What is unchanged is not written: it may be read-only, or read by other threads.
  GRADSMITH_NOT_INLINED static void restore(Note note) {
    for (const Span* span = note; span; span = span->earlier) {
      for_each_run(span->saved, [span](std::size_t offset, std::size_t bytes) {
        if (std::memcmp(place(*span) + offset, span->bytes + offset, bytes) == 0) return;
        if (bytes == Span::kBytes) return restore_numbers(place(*span), span->bytes);
        for (std::size_t at = offset; at < offset + bytes; ++at)
          if (place(*span)[at] != span->bytes[at]) place(*span)[at] = span->bytes[at];
      });
    }
  }

  GRADSMITH_NOT_INLINED void drop(Note note) {
    while (Span* span = note) {
      note = span->earlier;
      if (span->bytes) contents_.give_back(span->bytes);
      spans_.give_back(span);
    }
  }

  void clear() {
    spans_ = {};
    contents_ = {};
    arena_.clear();
  }

 private:
  static constexpr std::size_t kRecent = 64, kRanges = 12;

  struct Range {
    std::uintptr_t from, to;
  };

  template <std::size_t Bytes>
  struct Pool {
    void* take(Arena& arena) {
      constexpr std::size_t kBatch = 64;
      if (!spare) {
        char* batch = static_cast<char*>(arena.uninitialised(kBatch * Bytes));
        in_use += kBatch * Bytes;
        for (std::size_t index = kBatch; index-- > 0;) give_back(batch + index * Bytes);
      }
      void* item = spare;
      std::memcpy(&spare, item, sizeof spare);
      in_use += Bytes;
      return item;
    }

    void give_back(void* item) {
      std::memcpy(item, &spare, sizeof spare);
      spare = item;
      in_use -= Bytes;
    }

    void* spare;
    std::size_t in_use;
  };

  static unsigned char* place(const Span& span) { return reinterpret_cast<unsigned char*>(span.start); }

  // A whole span lies in one page, which can be written if any of it has changed.
  static void restore_numbers(unsigned char* to, const unsigned char* from) {
    for (std::size_t at = 0; at < Span::kBytes; at += 4)
      if (std::memcmp(to + at, from + at, 4) != 0) std::memcpy(to + at, from + at, 4);
  }

  // Visits the offset and length of runs of bytes whose bits are set.
  template <class Visit>
  static void for_each_run(const std::uint64_t* bits, Visit visit) {
    if (~(bits[0] & bits[1] & bits[2] & bits[3]) == 0) return visit(0, Span::kBytes);
    for (std::size_t word = 0; word < Span::kWords; ++word) {
      for (std::uint64_t left = bits[word]; left != 0;) {
        const std::uint64_t after = left & (left + (left & (0 - left)));
        visit(word * Span::kWord + static_cast<std::size_t>(__builtin_ctzll(left)),
              static_cast<std::size_t>(__builtin_popcountll(left ^ after)));
        left = after;
      }
    }
  }

  Span& find(std::uintptr_t start) {
    Span*& span = recent_[start / Span::kBytes % kRecent];
    if (span && span->start == start) return *span;
    span = static_cast<Span*>(table_.find(start));
    if (!span)
      table_.insert(start, span = open_ = new (spans_.take(arena_)) Span{open_, start, {}, {}, nullptr});
    return *span;
  }

  void add(Span& span, const std::uint64_t* bits, bool saves, const unsigned char* source) {
    std::uint64_t fresh[Span::kWords], any = 0;
    for (std::size_t word = 0; word < Span::kWords; ++word) {
      any |= fresh[word] = bits[word] & ~span.touched[word];
      span.touched[word] |= fresh[word];
      span.saved[word] |= saves ? fresh[word] : 0;
    }
    if (!saves || any == 0) return;
    if (!span.bytes) span.bytes = static_cast<unsigned char*>(contents_.take(arena_));
    for_each_run(
        fresh, [&](std::size_t at, std::size_t bytes) { std::memcpy(span.bytes + at, source + at, bytes); });
  }

  GRADSMITH_NOT_INLINED void add(std::uintptr_t from, std::uintptr_t to, bool saves) {
    for (std::uintptr_t start = from - from % Span::kBytes; start < to; start += Span::kBytes) {
      std::uint64_t bits[Span::kWords];
      for (std::size_t word = 0; word < Span::kWords; ++word) {
        const std::uintptr_t first = start + word * Span::kWord;
        const auto below = [first](std::uintptr_t end) {
          return end <= first                 ? 0
                 : end - first >= Span::kWord ? ~std::uint64_t{0}
                                              : (std::uint64_t{1} << (end - first)) - 1;
        };
        bits[word] = below(to) & ~below(from);
      }
      Span& span = find(start);
      add(span, bits, saves, place(span));
    }
  }

  // Short gaps between the rows are saved with them, so that the next step finds one range.
  GRADSMITH_NOT_INLINED void add_rows(Range all, std::size_t bytes, std::size_t rows, bool saves) {
    const std::size_t stride = rows > 1 ? (all.to - all.from - bytes) / (rows - 1) : 0;
    const bool is_whole = stride <= bytes, is_dense = stride <= 2 * bytes + 64;
    if (is_whole) add(all.from, all.to, saves);
    for (std::size_t row = 0; row < rows && !is_whole && !(is_dense && saves); ++row)
      add(all.from + row * stride, all.from + row * stride + bytes, saves);
    if (!is_dense) return;
    if (!is_whole) add(all.from, all.to, true);
    for (Range& range : ranges_) {
      if (range.from > all.to || all.from > range.to) continue;
      range = {range.from < all.from ? range.from : all.from, range.to > all.to ? range.to : all.to};
      return;
    }
    ranges_[next_range_++ % kRanges] = all;
  }

  Arena arena_;
  Pool<sizeof(Span)> spans_ = {};
  Pool<Span::kBytes> contents_ = {};
  Note open_ = nullptr;
  AddressTable table_;
  Span* recent_[kRecent] = {};
  // The open note has touched all of each.
  Range ranges_[kRanges] = {};
  std::size_t next_range_ = 0;
};

}  // namespace memory
}  // namespace gradsmith

#endif
