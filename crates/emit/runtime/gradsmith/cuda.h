// What a derivative needs that uses the GPU.
#ifndef GRADSMITH_CUDA_H
#define GRADSMITH_CUDA_H

#include "cuda_launch.h"
#include "cuda_memory.h"
#ifdef __CUDACC__
#include "cuda_tape.h"
#include "cuda_threads.h"
#endif

// A gradient may have no use for what the original leaves in shared memory, and the pass for the GPU none for
// the host's functions.
#if defined(__NVCC_DIAG_PRAGMA_SUPPORT__) && !defined(__CUDA__)
#pragma nv_diag_suppress declared_but_not_referenced, set_but_not_used
#endif

#endif
