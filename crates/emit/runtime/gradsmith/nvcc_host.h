// What nvcc gives host code and Clang does not. Only gradsmith's own parse of a CUDA source includes this.
#pragma once
#pragma clang system_header

#define __NVCC__ 1
#define __nv_is_extended_device_lambda_closure_type(...) false
#define __nv_is_extended_host_device_lambda_closure_type(...) false
#define __nv_is_extended_device_lambda_with_preserved_return_type(...) false

// Clang knows it as a keyword. As the toolkit's macro it breaks libstdc++'s attributes under Clang 16.
#undef __noinline__

#define GRADSMITH_EXTREMES(Result, Left, Right, lesser, greater) \
  static inline Result min(Left left, Right right) {             \
    const Result a = left, b = right;                            \
    return lesser;                                               \
  }                                                              \
  static inline Result max(Left left, Right right) {             \
    const Result a = left, b = right;                            \
    return greater;                                              \
  }
#define GRADSMITH_MIXED_EXTREMES(Narrow, Wide, lesser, greater) \
  GRADSMITH_EXTREMES(Narrow, Narrow, Narrow, lesser, greater)   \
  GRADSMITH_EXTREMES(Wide, Wide, Wide, lesser, greater)         \
  GRADSMITH_EXTREMES(Wide, Narrow, Wide, lesser, greater)       \
  GRADSMITH_EXTREMES(Wide, Wide, Narrow, lesser, greater)

GRADSMITH_MIXED_EXTREMES(int, unsigned, a<b ? a : b, a> b ? a : b)
GRADSMITH_MIXED_EXTREMES(long, unsigned long, a<b ? a : b, a> b ? a : b)
GRADSMITH_MIXED_EXTREMES(long long, unsigned long long, a<b ? a : b, a> b ? a : b)
GRADSMITH_MIXED_EXTREMES(float, double, std::fmin(a, b), std::fmax(a, b))

#undef GRADSMITH_EXTREMES
#undef GRADSMITH_MIXED_EXTREMES
