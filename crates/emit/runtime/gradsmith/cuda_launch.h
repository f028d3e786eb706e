// How a kernel is launched, and how an error of the CUDA runtime reaches the caller of a derivative.
#ifndef GRADSMITH_CUDA_LAUNCH_H
#define GRADSMITH_CUDA_LAUNCH_H

#include <cuda_runtime.h>

#include <stdexcept>
#include <string>

#include "request.h"

namespace gradsmith {
namespace cuda {

// The derivative of a host function throws it. The adjoints may then have been partly added to.
class Error : public std::runtime_error {
 public:
  explicit Error(cudaError_t error)
      : std::runtime_error(std::string("gradsmith: CUDA failed in a derivative: ") +
                           cudaGetErrorString(error)),
        code(error) {}

  cudaError_t code;
};

inline void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  // It is reported here, and must not be taken for the error of a later launch.
  static_cast<void>(cudaGetLastError());
#ifdef __cpp_exceptions
  throw Error(status);
#else
  fail_with("gradsmith: CUDA failed in a derivative: %s\n", cudaGetErrorString(status));
#endif
}

inline void synchronize() { check(cudaDeviceSynchronize()); }

struct Launch {
  std::size_t threads() const { return std::size_t{grid.x} * grid.y * grid.z * block.x * block.y * block.z; }

  dim3 grid, block;
  std::size_t shared_bytes;
  // A `cudaStream_t`.
  void* stream;
};

// The second half of the dynamic shared memory is the shadow of the first.
inline Launch with_dynamic_shadow(Launch launch) {
  launch.shared_bytes = (launch.shared_bytes + 15) / 16 * 32;
  return launch;
}

#ifdef __CUDACC__
// A reference stays one: a copy would be in the host's memory.
template <class Type>
using Undeduced = std::enable_if_t<true, Type>;

template <class... Parameters>
cudaError_t try_launch(void (*kernel)(Parameters...), const Launch& launch,
                       Undeduced<Parameters>... arguments) {
  // Beyond 48 KiB, static memory included, a kernel has to ask.
  if (launch.shared_bytes > 0) {
    const cudaError_t status = cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                                    static_cast<int>(launch.shared_bytes));
    if (status != cudaSuccess) return status;
  }
  kernel<<<launch.grid, launch.block, launch.shared_bytes, static_cast<cudaStream_t>(launch.stream)>>>(
      arguments...);
  return cudaPeekAtLastError();
}

template <class... Parameters>
void launch(void (*kernel)(Parameters...), const Launch& launch, Undeduced<Parameters>... arguments) {
  check(try_launch<Parameters...>(kernel, launch, arguments...));
}

// The reverse sweep does one thing at a time, so it needs none of the original's streams and events.
template <class... Parameters>
void launch_back(void (*kernel)(Parameters...), Launch launch, Undeduced<Parameters>... arguments) {
  synchronize();
  launch.stream = nullptr;
  check(try_launch<Parameters...>(kernel, launch, arguments...));
  synchronize();
}
#endif

}  // namespace cuda
}  // namespace gradsmith

#endif
