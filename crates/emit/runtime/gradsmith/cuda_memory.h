// The host's side of a derivative that uses the GPU: its blocks there, and its transfers.
#ifndef GRADSMITH_CUDA_MEMORY_H
#define GRADSMITH_CUDA_MEMORY_H

#include <vector>

#include "cuda_launch.h"
#include "tape.h"

namespace gradsmith {
namespace cuda {

enum Space { kDevice, kManaged, kPinned };

inline void* allocate(Space space, std::size_t bytes) {
  void* block = nullptr;
  check(space == kDevice    ? cudaMalloc(&block, bytes)
        : space == kManaged ? cudaMallocManaged(&block, bytes)
                            : cudaMallocHost(&block, bytes));
  return block;
}

inline cudaError_t try_free(Space space, void* block) {
  return space == kPinned ? cudaFreeHost(block) : cudaFree(block);
}
inline void free(Space space, void* block) { check(try_free(space, block)); }

// Where the threads of kernels go on with their tapes, once their own room is full.
struct Pool {
  char* start;
  unsigned long long* used;
  std::size_t bytes;
};

// What one call of a derivative holds. It is freed at the end, for the program may need it or reset the
// device.
class Holdings : public memory::Extension {
 public:
  static Holdings& of(gradsmith::Tape& tape) {
    std::unique_ptr<memory::Extension>& own = tape.workspace().on_gpu;
    if (!own) own.reset(new Holdings);
    return static_cast<Holdings&>(*own);
  }

  void* allocate(Space space, std::size_t bytes) {
    blocks_.emplace_back(space, nullptr);
    return blocks_.back().second = cuda::allocate(space, bytes);
  }

  // The threads' tapes for one launch. Many small ones come from one block, as `cudaMalloc` is slow.
  char* take(std::size_t bytes) {
    bytes = (bytes + 255) / 256 * 256;
    if (unused_.bytes() < bytes) {
      const std::size_t size = bytes < kSmallestBlock ? kSmallestBlock : bytes;
      unused_.next = static_cast<char*>(allocate(kDevice, size));
      unused_.end = unused_.next + size;
    }
    return std::exchange(unused_.next, unused_.next + bytes);
  }

  void clear() override {
    for (const auto& block : blocks_) static_cast<void>(try_free(block.first, block.second));
    blocks_.clear();
    unused_ = {nullptr, nullptr};
    pool = {};
  }

  Pool pool = {};

 private:
  static constexpr std::size_t kSmallestBlock = 1 << 20;
  std::vector<std::pair<Space, void*>> blocks_;
  memory::Room unused_ = {nullptr, nullptr};
};

inline bool is_on_gpu(const void* address) {
  cudaPointerAttributes attributes = {};
  check(cudaPointerGetAttributes(&attributes, address));
  return attributes.type == cudaMemoryTypeDevice || attributes.type == cudaMemoryTypeManaged;
}

inline void copy(void* to, const void* from, std::size_t bytes) {
  check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
}
inline void copy(void* to, const void* from, std::size_t bytes, cudaStream_t stream) {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream));
}

inline void fill(void* to, int byte, std::size_t bytes) { check(cudaMemset(to, byte, bytes)); }
inline void fill(void* to, int byte, std::size_t bytes, cudaStream_t stream) {
  check(cudaMemsetAsync(to, byte, bytes, stream));
}

// In any memory, after all earlier work and before all later work.
inline void zero(void* block, std::size_t bytes) {
  if (bytes == 0) return;
  synchronize();
  if (!is_on_gpu(block)) return static_cast<void>(std::memset(block, 0, bytes));
  fill(block, 0, bytes);
  synchronize();
}

inline void* allocate(gradsmith::Tape& tape, Space space, std::size_t bytes) {
  return Holdings::of(tape).allocate(space, bytes);
}

inline void* shadow(gradsmith::Tape& tape, Space space, std::size_t bytes) {
  void* block = allocate(tape, space, bytes);
  zero(block, bytes);
  return block;
}

inline double* zeroed_sums(gradsmith::Tape& tape, std::size_t count) {
  void* sums = Holdings::of(tape).take(count * sizeof(double));
  fill(sums, 0, count * sizeof(double));
  return static_cast<double*>(sums);
}

inline double fetch(const double* address) {
  double value = 0;
  copy(&value, address, sizeof value);
  return value;
}

// In these, memory with no shadow has its own address in place of one.
template <class Real, class... Stream>
void copy_tangents(gradsmith::Tape& tape, const void* to, Real* to_shadow, const void* from,
                   const void* from_shadow, std::size_t bytes, Stream... stream) {
  if (to_shadow == to) return;
  if (gradsmith::Tape::is_storage(from, from_shadow)) return copy(to_shadow, from_shadow, bytes, stream...);
  if (!from) return zero(to_shadow, bytes);
  std::vector<Real> tangents(bytes / sizeof(Real));
  for (std::size_t at = 0; at < tangents.size(); ++at)
    tangents[at] =
        *tape.slot_if_any(static_cast<const Real*>(from) + at, static_cast<const Real*>(from_shadow) + at);
  synchronize();
  copy(to_shadow, tangents.data(), tangents.size() * sizeof(Real));
  synchronize();
}

#ifdef __CUDACC__
template <class Real>
__global__ void add_elements(Real* to, const Real* from, std::size_t count) {
  for (std::size_t at = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x; at < count;
       at += std::size_t{gridDim.x} * blockDim.x)
    to[at] += from[at];
}
#endif

template <class Real>
void add_array(Real* to, const Real* from, std::size_t count) {
#ifdef __CUDACC__
  if (is_on_gpu(to) && is_on_gpu(from)) {
    const unsigned threads = 128,
                   blocks = count < threads * 4096 ? static_cast<unsigned>(count / threads + 1) : 4096;
    return launch_back(add_elements<Real>, Launch{dim3(blocks), dim3(threads), 0, nullptr}, to, from, count);
  }
#endif
  std::vector<Real> sums(count), amounts(count);
  synchronize();
  copy(sums.data(), to, count * sizeof(Real));
  copy(amounts.data(), from, count * sizeof(Real));
  for (std::size_t at = 0; at < count; ++at) sums[at] += amounts[at];
  copy(to, sums.data(), count * sizeof(Real));
}

template <class Real>
void copy_back(const void* to, Real* to_shadow, const void* from, const void* from_shadow,
               std::size_t bytes) {
  if (to_shadow == to || bytes < sizeof(Real)) return;
  if (from_shadow != from)
    add_array(static_cast<Real*>(const_cast<void*>(from_shadow)), to_shadow, bytes / sizeof(Real));
  zero(to_shadow, bytes);
}

}  // namespace cuda
}  // namespace gradsmith

#endif
