// The stand-ins that the build exports once, for every source. Those in `symbols` have their routines' names.
#include "blas_symbols.h"
#include "lapack_symbols.h"
