// What the threads of a derivative's kernel do together: add to adjoints, and clear the shadows of shared
// memory.
#ifndef GRADSMITH_CUDA_THREADS_H
#define GRADSMITH_CUDA_THREADS_H

#include <cmath>
#include <cstdint>

namespace gradsmith {
namespace cuda {

// In place of the standard library's, which only the host may call.
template <class Object>
__device__ Object* address_of(Object& object) {
  return __builtin_addressof(object);
}

template <class Real>
struct Limits {
  __device__ static Real infinity() { return static_cast<Real>(INFINITY); }
  __device__ static Real quiet_NaN() { return static_cast<Real>(NAN); }
};

constexpr unsigned kWarp = 32, kWholeWarp = 0xffffffff;

__device__ inline unsigned thread_in_block() {
  return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}
__device__ inline unsigned threads_in_block() { return blockDim.x * blockDim.y * blockDim.z; }

// A thread's own memory has no atomic operations.
__device__ inline bool is_local(const void* address) {
#ifdef __CUDA_ARCH__
  return __isLocal(address);
#else
  return static_cast<void>(address), false;
#endif
}

// These return what was there.
__device__ inline float add_to_shared(float* address, float amount) { return atomicAdd(address, amount); }

__device__ inline double add_to_shared(double* address, double amount) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 600
  return atomicAdd(address, amount);
#else
  auto* bits = reinterpret_cast<unsigned long long*>(address);
  // Most adjoints start at zero, and a wrong guess returns the right one.
  unsigned long long before = 0, guess;
  do {
    guess = before;
    const double sum = __longlong_as_double(static_cast<long long>(guess)) + amount;
    before = atomicCAS(bits, guess, static_cast<unsigned long long>(__double_as_longlong(sum)));
  } while (before != guess);
  return __longlong_as_double(static_cast<long long>(before));
#endif
}

template <class Real>
__device__ Real add_atomically(Real* address, std::common_type_t<Real> amount) {
  if (!is_local(address)) return add_to_shared(address, amount);
  const Real before = *address;
  *address += amount;
  return before;
}

// For a cell of shared memory that the thread's number along x has picked.
template <class Real>
__device__ void add_to_own(const Real* address, std::common_type_t<Real> amount) {
  if (blockDim.y * blockDim.z == 1)
    *const_cast<Real*>(address) += amount;
  else
    add_to_shared(const_cast<Real*>(address), amount);
}

template <class Real>
__device__ Real take_atomically(Real* address) {
  std::conditional_t<sizeof(Real) == 4, unsigned, unsigned long long> bits = 0;
  Real taken;
  if (is_local(address)) return taken = *address, *address = 0, taken;
  bits = atomicExch(reinterpret_cast<decltype(bits)*>(address), bits);
  memcpy(&taken, &bits, sizeof taken);
  return taken;
}

// The first of the `lanes` lanes from 0 up gets their sum.
template <class Real>
__device__ Real sum_over_warp(Real amount, unsigned lane, unsigned lanes) {
  const unsigned mask = kWholeWarp >> (kWarp - lanes);
  for (unsigned distance = kWarp / 2; distance > 0; distance /= 2) {
    const Real other = __shfl_down_sync(mask, amount, distance);
    amount += lane + distance < lanes ? other : 0;
  }
  return amount;
}

// For an address that the threads of a warp are likely to have in common, if all are here.
template <class Real>
__device__ void add_over_warp(const Real* address, std::common_type_t<Real> amount) {
  const auto place = static_cast<unsigned long long>(reinterpret_cast<std::uintptr_t>(address));
  if (!is_local(address) && __activemask() == kWholeWarp &&
      __all_sync(kWholeWarp, __shfl_sync(kWholeWarp, place, 0) == place)) {
    amount = sum_over_warp(amount, thread_in_block() % kWarp, kWarp);
    if (thread_in_block() % kWarp != 0) return;
  }
  add_atomically(const_cast<Real*>(address), amount);
}

// All threads of the block must come here, with one address.
template <class Real>
__device__ void add_over_block(Real* address, std::common_type_t<Real> amount) {
  __shared__ Real of_warps[kWarp];
  const unsigned thread = thread_in_block(), lane = thread % kWarp,
                 left = threads_in_block() - (thread - lane);
  amount = sum_over_warp(amount, lane, left < kWarp ? left : kWarp);
  if (lane == 0) of_warps[thread / kWarp] = amount;
  __syncthreads();
  if (thread == 0) {
    for (unsigned warp = 1; warp * kWarp < threads_in_block(); ++warp) amount += of_warps[warp];
    add_to_shared(address, amount);
  }
  __syncthreads();
}

// Whether the threads' numbers along x tell them apart, even as `int`.
__device__ inline bool is_one_dimensional() {
  return blockDim.y * blockDim.z == 1 && gridDim.y == 1 && gridDim.z == 1 &&
         std::uint64_t{gridDim.x} * blockDim.x < std::uint64_t{1} << 31;
}

// For two arrays in which each thread has elements of `stride` bytes, within the grid or else below `end`.
// With a stride of 0 all have the first number.
__device__ inline bool never_meet(const void* one, long stride, long end, const void* other,
                                  long other_stride, long other_end) {
  const auto bytes = [](long size, long count) {
    const long threads = static_cast<long>(gridDim.x) * blockDim.x;
    return size == 0 ? static_cast<long>(sizeof(double)) : size * (count > threads ? count : threads);
  };
  const long distance = reinterpret_cast<long>(other) - reinterpret_cast<long>(one);
  return (distance == 0 && stride == other_stride) || distance >= bytes(stride, end) ||
         -distance >= bytes(other_stride, other_end);
}

__device__ inline void clear_shadow(const volatile void* shadow, unsigned bytes) {
  auto* first = static_cast<unsigned char*>(const_cast<void*>(shadow));
  // It holds numbers or pointers, so it is made of whole words.
  for (unsigned at = 4 * thread_in_block(); at < bytes; at += 4 * threads_in_block())
    memset(__builtin_assume_aligned(first + at, 4), 0, 4);
}

__device__ inline unsigned dynamic_bytes() {
  unsigned bytes;
  asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(bytes));
  return bytes;
}

__device__ inline unsigned char* dynamic_memory() {
  extern __shared__ __align__(16) unsigned char gradsmith_dynamic_memory[];
  return gradsmith_dynamic_memory;
}

__device__ inline unsigned char* dynamic_shadow() { return dynamic_memory() + dynamic_bytes() / 2; }
__device__ inline void clear_dynamic_shadow() { clear_shadow(dynamic_shadow(), dynamic_bytes() / 2); }

}  // namespace cuda
}  // namespace gradsmith

#endif
