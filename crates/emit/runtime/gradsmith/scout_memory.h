// The memory of a scout, which is a run of the original that nobody can see. What it makes lies in blocks of
// its own, and what it writes elsewhere goes to an overlay.
#ifndef GRADSMITH_SCOUT_MEMORY_H
#define GRADSMITH_SCOUT_MEMORY_H

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "memory.h"

extern "C" __attribute__((weak)) void* __asan_region_is_poisoned(void*, std::size_t);

// Most calls meet no border, so this code is not worth the time that it takes to optimise.
#if defined(__clang__)
#define GRADSMITH_AT_BORDERS __attribute__((noinline, optnone))
#elif defined(__GNUC__) && !defined(__CUDACC__) && defined(__OPTIMIZE__)
#define GRADSMITH_AT_BORDERS __attribute__((noinline, optimize("O0")))
#else
#define GRADSMITH_AT_BORDERS
#endif

namespace gradsmith {
namespace borders {

using memory::List;
using Address = std::uintptr_t;

inline Address address_of(const volatile void* pointer) { return reinterpret_cast<Address>(pointer); }

// Bytes that stand in front of those in memory.
class Overlay {
 public:
  bool is_empty() const { return end_ == 0; }
  bool may_have(Address from, std::size_t count) const { return from < end_ && from + count > start_; }

  GRADSMITH_NOT_INLINED void write(Address to, const void* from, std::size_t count, bool replaces) {
    start_ = is_empty() || to < start_ ? to : start_;
    end_ = to + count > end_ ? to + count : end_;
    Line* line = nullptr;
    for (Address at = to; at < to + count; ++at) {
      if (!line || at % kLine == 0) line = static_cast<Line*>(lines_.find(at / kLine));
      if (!line) lines_.insert(at / kLine, line = new (room_.uninitialised(sizeof(Line))) Line());
      if (!replaces && (line->present >> at % kLine & 1)) continue;
      line->bytes[at % kLine] = static_cast<const unsigned char*>(from)[at - to];
      line->present |= std::uint64_t{1} << at % kLine;
    }
  }

  // Copies the bytes that it has, and returns their number.
  GRADSMITH_NOT_INLINED std::size_t read(void* to, Address from, std::size_t count) const {
    std::size_t found = 0;
    const Line* line = nullptr;
    for (Address at = from; at < from + count; ++at) {
      if (at == from || at % kLine == 0) line = static_cast<const Line*>(lines_.find(at / kLine));
      if (!line || !(line->present >> at % kLine & 1)) continue;
      static_cast<unsigned char*>(to)[at - from] = line->bytes[at % kLine];
      ++found;
    }
    return found;
  }

  GRADSMITH_AT_BORDERS void clear() {
    lines_.clear();
    room_.clear();
    end_ = 0;
  }

 private:
  static constexpr Address kLine = 64;
  struct Line {
    unsigned char bytes[kLine];
    std::uint64_t present;  // a bit for each
  };

  memory::AddressTable lines_;
  memory::Arena room_;
  Address start_ = 0, end_ = 0;
};

// What the caller's memory held before the derivative wrote to it. Most calls never look, so it is only a log
// until one does, or until the log grows long.
class EntryState {
 public:
  bool is_empty() const { return log_.size() == 0 && overlay_.is_empty(); }

  void keep(Address from, std::size_t count) {
    const Address span[] = {from, count};
    unsigned char* entry = log_.extend(sizeof span + count);
    std::memcpy(entry, span, sizeof span);
    std::memcpy(entry + sizeof span, reinterpret_cast<const void*>(from), count);
    if (log_.size() > kLongestLog) overlay();
  }

  GRADSMITH_AT_BORDERS const Overlay& overlay() {
    Address span[2];
    for (const unsigned char* entry = log_.begin(); entry != log_.end(); entry += sizeof span + span[1]) {
      std::memcpy(span, entry, sizeof span);
      overlay_.write(span[0], entry + sizeof span, span[1], false);
    }
    log_.clear();
    return overlay_;
  }

  void clear() {
    log_.clear();
    if (!overlay_.is_empty()) overlay_.clear();
  }

 private:
  static constexpr std::size_t kLongestLog = 64 << 20;

  List<unsigned char> log_;
  Overlay overlay_;
};

// The scout's locals and heap. An access that runs off one of its blocks can harm only the scout.
class OwnBlocks {
 public:
  OwnBlocks() = default;
  OwnBlocks(const OwnBlocks&) = delete;
  ~OwnBlocks() { std::free(start_); }

  bool holds(Address address, std::size_t count) const {
    return address - address_of(start_) < used_ && count <= used_ - (address - address_of(start_));
  }

  // Zeroed. Null if there is no room, and then `clear` makes more.
  GRADSMITH_AT_BORDERS void* allocate(std::size_t bytes) {
    std::size_t order = 6;
    while (order < kOrders - 1 && std::size_t{1} << order < bytes) ++order;
    char* block = static_cast<char*>(unused_[order]);
    if (block) {
      std::memcpy(&unused_[order], block - 2 * sizeof order, sizeof(void*));
      if (!holds(address_of(unused_[order]), 1)) unused_[order] = nullptr;
    } else {
      const std::size_t first = used_ + 2 * kAlignment - address_of(start_) % kAlignment - used_ % kAlignment;
      wanted_ = first + (std::size_t{1} << order);
      if (wanted_ > capacity_) return nullptr;
      block = start_ + first;
      used_ = wanted_;
    }
    std::memcpy(block - sizeof order, &order, sizeof order);
    return std::memset(block, 0, bytes);
  }

  // 0 for what is not one of these blocks.
  GRADSMITH_AT_BORDERS std::size_t order_of(const void* block) const {
    std::size_t order = 0;
    if (!holds(address_of(block) - kAlignment, kAlignment)) return 0;
    std::memcpy(&order, static_cast<const char*>(block) - sizeof order, sizeof order);
    return order < kOrders && holds(address_of(block), std::size_t{1} << order) ? order : 0;
  }

  GRADSMITH_AT_BORDERS void release(void* block) {
    const std::size_t order = order_of(block);
    if (order == 0) return;
    std::memcpy(static_cast<char*>(block) - 2 * sizeof order, &unused_[order], sizeof(void*));
    unused_[order] = block;
  }

  bool is_exhausted() const { return wanted_ > capacity_; }

  // False if the room that was missed is not to be had.
  GRADSMITH_AT_BORDERS bool clear() {
    const std::size_t missed = is_exhausted() ? 4 * wanted_ + 65536 : 0;
    std::memset(unused_, 0, sizeof unused_);
    used_ = wanted_ = 0;
    if (missed == 0) return true;
    std::free(start_);
    start_ = missed < kMostBytes ? static_cast<char*>(std::malloc(missed)) : nullptr;
    capacity_ = start_ ? missed : 0;
    return start_;
  }

 private:
  static constexpr std::size_t kOrders = 48, kAlignment = 64, kMostBytes = std::size_t{1} << 37;

  char* start_ = nullptr;
  std::size_t capacity_ = 0, used_ = 0, wanted_ = 0;
  void* unused_[kOrders] = {};
};

// Tells whether a read would crash, as one may on a path that the original does not take.
class ReadablePages {
 public:
  bool have_held(Address address, std::size_t count) const {
    const Address page = address / kBytes;
    return recent_[page % kRecent] == page + 1 && (address + count - 1) / kBytes == page;
  }

  bool hold(Address address, std::size_t count) {
    return have_held(address, count) || examine(address, count);
  }

  void clear() {
    std::memset(recent_, 0, sizeof recent_);
    known_.clear();
  }

 private:
  static constexpr Address kBytes = 4096, kRecent = 256;

  GRADSMITH_AT_BORDERS bool examine(Address address, std::size_t count) {
    if (address < kBytes || address + count < address) return false;
    for (Address page = address / kBytes; page * kBytes < address + count; ++page) {
      if (!known_.find(page)) {
        // Linux reads the set of signals before it finds that there is no such action as -1.
        if (syscall(SYS_rt_sigprocmask, -1, page * kBytes, nullptr, 8) == -1 && errno == EFAULT) return false;
        known_.insert(page, this);
      }
      if (!__asan_region_is_poisoned) recent_[page % kRecent] = page + 1;
    }
    return !__asan_region_is_poisoned || !__asan_region_is_poisoned(reinterpret_cast<void*>(address), count);
  }

  Address recent_[kRecent] = {};
  memory::AddressTable known_;
};

}  // namespace borders
}  // namespace gradsmith

#endif
