// Marks for the functions that code on a GPU calls too, and for those that must round as they are written.
#ifndef GRADSMITH_ANYWHERE_H
#define GRADSMITH_ANYWHERE_H

#ifdef __CUDACC__
#define GRADSMITH_ANYWHERE __host__ __device__
#else
#define GRADSMITH_ANYWHERE
#endif

// Between these, Clang takes no liberties with floating-point numbers, whatever the flags. GCC has no such
// pragma for functions that are inlined.
#if defined(__clang__) && __clang_major__ >= 14 && (defined(__x86_64__) || defined(__aarch64__)) && \
    !defined(__CUDACC__)
#define GRADSMITH_BEGIN_PRECISE _Pragma("float_control(precise, on, push)")
#define GRADSMITH_END_PRECISE _Pragma("float_control(pop)")
#else
#define GRADSMITH_BEGIN_PRECISE
#define GRADSMITH_END_PRECISE
#endif

// Stands before such a template, if the host also uses it with types that only the host has.
#if defined(__NVCC__) && defined(__CUDACC__) && !defined(__CUDA__)
#define GRADSMITH_FOR_ANY_TYPES _Pragma("nv_exec_check_disable")
#else
#define GRADSMITH_FOR_ANY_TYPES
#endif

#endif
