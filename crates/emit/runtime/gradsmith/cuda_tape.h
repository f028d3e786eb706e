// The tape of one thread on the GPU. It starts in room of a size that was worked out with the derivative: a
// local array if the kernel also retraces its steps, and global memory if a later launch does. What does not
// fit goes in chunks, from the device's heap in the first case and from a pool in the second.
#ifndef GRADSMITH_CUDA_TAPE_H
#define GRADSMITH_CUDA_TAPE_H

#include "cuda_memory.h"

namespace gradsmith {
namespace cuda {

constexpr std::size_t kAlignment = 16;

// Bytes in use from `start` to `next`. In a chunk, the span before lies ahead of `start`.
struct alignas(kAlignment) Span {
  char *start, *next, *end;
  bool is_chunk, is_from_heap;
};

// The tapes of one launch. Each thread has a `Span`, in which it leaves its stack, and then its room.
struct Records {
  char* start;
  std::size_t stack_bytes, block_bytes;
  Pool pool;
};

template <std::size_t StackBytes, std::size_t BlockBytes>
struct LocalRoom {
  alignas(kAlignment) char stack[StackBytes + 1];
  alignas(kAlignment) char blocks[BlockBytes + 1];
};

enum Direction { kRecording, kRetracing };

class Tape {
 public:
  template <std::size_t StackBytes, std::size_t BlockBytes>
  __device__ explicit Tape(LocalRoom<StackBytes, BlockBytes>& room)
      : stack_(over(room.stack, StackBytes)), blocks_(over(room.blocks, BlockBytes)) {}

  __device__ Tape(const Records& records, Direction direction) {
    if (!records.start) return;
    const std::size_t block = (std::size_t{blockIdx.z} * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    const std::size_t thread =
        ((block * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    char* own = records.start + thread * (sizeof(Span) + records.stack_bytes + records.block_bytes);
    Span* left = static_cast<Span*>(static_cast<void*>(own));
    if (direction == kRetracing) {
      stack_ = *left;
      return;
    }
    left_ = left;
    pool_ = records.pool;
    stack_ = over(own + sizeof(Span), records.stack_bytes);
    blocks_ = over(stack_.end, records.block_bytes);
  }

  Tape(const Tape&) = delete;

  __device__ ~Tape() {
    if (left_) *left_ = stack_;
    while (stack_.is_from_heap) leave_chunk(stack_);
    while (blocks_.is_from_heap) leave_chunk(blocks_);
  }

  template <class... Scalars>
  __device__ void push(Scalars... values) {
    const int pushed[] = {(memcpy(take(stack_, sizeof values), &values, sizeof values), 0)...};
    static_cast<void>(pushed);
  }

  template <class Scalar>
  __device__ Scalar pop() {
    if (stack_.next == stack_.start) leave_chunk(stack_);
    Scalar value;
    memcpy(&value, stack_.next -= sizeof value, sizeof value);
    return value;
  }

  template <class Scalar, class Count>
  __device__ Scalar* reserve(Count count) {
    return static_cast<Scalar*>(allocate(static_cast<std::size_t>(count) * sizeof(Scalar)));
  }

  __device__ void* allocate(std::size_t bytes) {
    return take(blocks_, (bytes + kAlignment - 1) / kAlignment * kAlignment);
  }
  __device__ void* shadow(std::size_t bytes) { return memset(allocate(bytes), 0, bytes); }

  __device__ void* mark() const { return blocks_.next; }

  __device__ void release(void* mark) {
    const auto place = [](const void* address) { return reinterpret_cast<std::uintptr_t>(address); };
    while (blocks_.is_chunk && (place(mark) < place(blocks_.start) || place(mark) > place(blocks_.end)))
      leave_chunk(blocks_);
    blocks_.next = static_cast<char*>(mark);
  }

 private:
  __device__ static Span over(char* start, std::size_t bytes) {
    return {start, start, start + bytes, false, false};
  }

  __device__ char* take(Span& span, std::size_t bytes) {
    if (static_cast<std::size_t>(span.end - span.next) < bytes)
      span = new_chunk(span, bytes, pool_, left_ != nullptr);
    span.next += bytes;
    return span.next - bytes;
  }

  __device__ __noinline__ static Span new_chunk(Span before, std::size_t needed, Pool pool, bool must_last) {
    const std::size_t usual =
        before.is_chunk ? static_cast<std::size_t>(before.end - before.start) * 3 / 2 : 256;
    const std::size_t bytes = ((needed > usual ? needed : usual) + kAlignment - 1) / kAlignment * kAlignment;
    const std::size_t whole = sizeof(Span) + bytes;
    char* chunk = nullptr;
    if (!must_last) {
      chunk = static_cast<char*>(malloc(whole));
      if (!chunk)
        fail("a thread has no room for its tape; raise cudaLimitMallocHeapSize with cudaDeviceSetLimit");
    } else {
      const std::size_t offset = pool.used ? atomicAdd(pool.used, static_cast<unsigned long long>(whole)) : 0;
      if (offset + whole > pool.bytes)
        fail("a thread has no room for its tape; raise GRADSMITH_GPU_TAPE_BYTES");
      chunk = pool.start + offset;
    }
    *static_cast<Span*>(static_cast<void*>(chunk)) = before;
    return {chunk + sizeof(Span), chunk + sizeof(Span), chunk + whole, true, !must_last};
  }

  __device__ static void leave_chunk(Span& span) {
    void* chunk = span.start - sizeof(Span);
    const bool is_from_heap = span.is_from_heap;
    span = *static_cast<Span*>(chunk);
    if (is_from_heap) ::free(chunk);
  }

  Span stack_ = {}, blocks_ = {};
  Span* left_ = nullptr;
  Pool pool_ = {};
};

// A quarter of the free memory, up to 1 GiB, unless the environment says otherwise.
inline Pool pool_of(Holdings& holdings) {
  if (holdings.pool.used) return holdings.pool;
  std::size_t bytes = 0, total = 0;
  check(cudaMemGetInfo(&bytes, &total));
  bytes = bytes / 4 < std::size_t{1} << 30 ? bytes / 4 : std::size_t{1} << 30;
  if (const char* chosen = std::getenv("GRADSMITH_GPU_TAPE_BYTES")) {
    char* end = nullptr;
    bytes = std::strtoull(chosen, &end, 10);
    if (*end || end == chosen) fail("GRADSMITH_GPU_TAPE_BYTES must be a number of bytes, in digits");
  }
  void* used = holdings.take(sizeof(unsigned long long));
  zero(used, sizeof(unsigned long long));
  return holdings.pool = {static_cast<char*>(holdings.allocate(kDevice, bytes)),
                          static_cast<unsigned long long*>(used), bytes};
}

// `kept` is zeroed room of 64 bytes, where the reverse sweep will look. It is null if there is no reverse
// sweep.
inline Records record(gradsmith::Tape& tape, void* kept, const Launch& launch, std::size_t stack_bytes,
                      std::size_t block_bytes, bool surely_fits) {
  static_assert(sizeof(Records) <= 64, "it must fit in `kept`");
  Holdings& holdings = Holdings::of(tape);
  const Records records = {holdings.take(launch.threads() * (sizeof(Span) + stack_bytes + block_bytes)),
                           stack_bytes, block_bytes, surely_fits ? Pool{} : pool_of(holdings)};
  if (kept) std::memcpy(kept, &records, sizeof records);
  return records;
}

inline Records recorded(const void* kept) {
  Records records;
  std::memcpy(&records, kept, sizeof records);
  return records;
}

}  // namespace cuda
}  // namespace gradsmith

#endif
