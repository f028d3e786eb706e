// Marks for the functions that code on a GPU calls too.
#ifndef GRADSMITH_ANYWHERE_H
#define GRADSMITH_ANYWHERE_H

#ifdef __CUDACC__
#define GRADSMITH_ANYWHERE __host__ __device__
#else
#define GRADSMITH_ANYWHERE
#endif

// Stands before such a template, if the host also uses it with types that only the host has.
#if defined(__NVCC__) && defined(__CUDACC__) && !defined(__CUDA__)
#define GRADSMITH_FOR_ANY_TYPES _Pragma("nv_exec_check_disable")
#else
#define GRADSMITH_FOR_ANY_TYPES
#endif

#endif
