// The real routines of BLAS, by their names in CBLAS and in Fortran.
#include "blas_matrices.h"
#include "blas_vectors.h"

extern "C" {
float cblas_snrm2(int, const float*, int) noexcept;
double cblas_dnrm2(int, const double*, int) noexcept;
float snrm2_(const int*, const float*, const int*) noexcept;
double dnrm2_(const int*, const double*, const int*) noexcept;
}

namespace gradsmith {
namespace stand_in {

// Each routine is declared once. CBLAS takes an argument as it is, and Fortran its address, with letters for
// options.
#define CBLAS_OPTION(name) int name
#define CBLAS_VALUE(Type, name) Type name
#define CBLAS_LAYOUT int layout,
#define CBLAS_GET(name) name
#define CBLAS_PASS(name) name
#define CBLAS_CHOICE(kind, name) name
#define CBLAS_ORDER layout
#define CBLAS_NAME(name) cblas_##name
#define CBLAS_LIBRARY(Real) blas::ByCblas<Real>::library
#define CBLAS_INDEX(found) static_cast<unsigned long>(found - (found > 0))

#define FORTRAN_OPTION(name) const char* name
#define FORTRAN_VALUE(Type, name) const Type* name
#define FORTRAN_LAYOUT
#define FORTRAN_GET(name) *name
#define FORTRAN_PASS(name) &name
#define FORTRAN_CHOICE(kind, name) kind##_of(*name)
#define FORTRAN_ORDER kColumnMajor
#define FORTRAN_NAME(name) name##_
#define FORTRAN_LIBRARY(Real) blas::ByFortran<Real>::library
#define FORTRAN_INDEX(found) found

// An array, and its step or leading dimension.
#define TAKES_IN(API, Real, name) const Real *name, API##_VALUE(int, name##_step)
#define TAKES_OUT(API, Real, name) Real *name, API##_VALUE(int, name##_step)
#define GIVES_ARRAY(API, name) name, API##_GET(name##_step)
#define TAKES_TRIANGLE(API) API##_OPTION(uplo), API##_OPTION(trans), API##_OPTION(diag)
#define GIVES_TRIANGLE(API) API##_CHOICE(uplo, uplo), API##_CHOICE(trans, trans), API##_CHOICE(diag, diag)

// clang-format off
#define LEVEL_1(API, Real, p) \
  inline Real API##_NAME(p##dot)(API##_VALUE(int, n), TAKES_IN(API, Real, x), TAKES_IN(API, Real, y)) { \
    return dot<Real>(API##_GET(n), GIVES_ARRAY(API, x), GIVES_ARRAY(API, y)); } \
  inline Real API##_NAME(p##nrm2)(API##_VALUE(int, n), TAKES_IN(API, Real, x)) { \
    return nrm2(API##_GET(n), GIVES_ARRAY(API, x), [](int count, const Real* ones, int step) { \
      return ::API##_NAME(p##nrm2)(API##_PASS(count), ones, API##_PASS(step)); }); } \
  inline Real API##_NAME(p##asum)(API##_VALUE(int, n), TAKES_IN(API, Real, x)) { \
    return asum(API##_GET(n), GIVES_ARRAY(API, x)); } \
  inline auto API##_NAME(i##p##amax)(API##_VALUE(int, n), TAKES_IN(API, Real, x)) { \
    const int found = iamax(API##_GET(n), GIVES_ARRAY(API, x)); return API##_INDEX(found); } \
  inline void API##_NAME(p##axpy)(API##_VALUE(int, n), API##_VALUE(Real, alpha), TAKES_IN(API, Real, x), \
                                  TAKES_OUT(API, Real, y)) { \
    axpy(API##_GET(n), API##_GET(alpha), GIVES_ARRAY(API, x), GIVES_ARRAY(API, y)); } \
  inline void API##_NAME(p##scal)(API##_VALUE(int, n), API##_VALUE(Real, alpha), TAKES_OUT(API, Real, x)) { \
    scal(API##_GET(n), API##_GET(alpha), GIVES_ARRAY(API, x)); } \
  inline void API##_NAME(p##copy)(API##_VALUE(int, n), TAKES_IN(API, Real, x), TAKES_OUT(API, Real, y)) { \
    copy(API##_GET(n), GIVES_ARRAY(API, x), GIVES_ARRAY(API, y)); } \
  inline void API##_NAME(p##swap)(API##_VALUE(int, n), TAKES_OUT(API, Real, x), TAKES_OUT(API, Real, y)) { \
    swap(API##_GET(n), GIVES_ARRAY(API, x), GIVES_ARRAY(API, y)); } \
  inline void API##_NAME(p##rot)(API##_VALUE(int, n), TAKES_OUT(API, Real, x), TAKES_OUT(API, Real, y), \
                                 API##_VALUE(Real, c), API##_VALUE(Real, s)) { \
    rot(API##_GET(n), GIVES_ARRAY(API, x), GIVES_ARRAY(API, y), API##_GET(c), API##_GET(s)); } \
  inline void API##_NAME(p##rotm)(API##_VALUE(int, n), TAKES_OUT(API, Real, x), TAKES_OUT(API, Real, y), \
                                  const Real* h) { \
    rotm(API##_GET(n), GIVES_ARRAY(API, x), GIVES_ARRAY(API, y), h); } \
  inline void API##_NAME(p##rotg)(Real* a, Real* b, Real* c, Real* s) { rotg(a, b, c, s); } \
  inline void API##_NAME(p##rotmg)(Real* d1, Real* d2, Real* x, API##_VALUE(Real, y), Real* h) { \
    rotmg(d1, d2, x, API##_GET(y), h); }

#define MIXED_DOTS(API) \
  inline double API##_NAME(dsdot)(API##_VALUE(int, n), TAKES_IN(API, float, x), TAKES_IN(API, float, y)) { \
    return dot<double>(API##_GET(n), GIVES_ARRAY(API, x), GIVES_ARRAY(API, y)); } \
  inline float API##_NAME(sdsdot)(API##_VALUE(int, n), API##_VALUE(float, start), TAKES_IN(API, float, x), \
                                  TAKES_IN(API, float, y)) { \
    return float(API##_GET(start) + dot<double>(API##_GET(n), GIVES_ARRAY(API, x), GIVES_ARRAY(API, y))); }

#define TRIANGLES_OF_LEVEL_2(API, Real, p, job, inverts) \
  inline void API##_NAME(p##tr##job)(API##_LAYOUT TAKES_TRIANGLE(API), API##_VALUE(int, n), TAKES_IN(API, Real, a), \
                                     TAKES_OUT(API, Real, x)) { \
    tr##job(API##_LIBRARY(Real), API##_ORDER, GIVES_TRIANGLE(API), API##_GET(n), GIVES_ARRAY(API, a), \
            GIVES_ARRAY(API, x)); } \
  inline void API##_NAME(p##tb##job)(API##_LAYOUT TAKES_TRIANGLE(API), API##_VALUE(int, n), API##_VALUE(int, k), \
                                     TAKES_IN(API, Real, a), TAKES_OUT(API, Real, x)) { \
    apply_triangle<inverts>(API##_ORDER, GIVES_TRIANGLE(API), API##_GET(n), API##_GET(k), GIVES_ARRAY(API, a), \
                            GIVES_ARRAY(API, x)); } \
  inline void API##_NAME(p##tp##job)(API##_LAYOUT TAKES_TRIANGLE(API), API##_VALUE(int, n), const Real* a, \
                                     TAKES_OUT(API, Real, x)) { \
    apply_triangle<inverts>(API##_ORDER, GIVES_TRIANGLE(API), API##_GET(n), API##_GET(n), a, 0, \
                            GIVES_ARRAY(API, x)); }

// alpha, a, x, beta and y
#define TAKES_PRODUCT(API, Real) \
  API##_VALUE(Real, alpha), TAKES_IN(API, Real, a), TAKES_IN(API, Real, x), API##_VALUE(Real, beta), \
  TAKES_OUT(API, Real, y)
#define GIVES_PRODUCT(API) \
  API##_GET(alpha), GIVES_ARRAY(API, a), GIVES_ARRAY(API, x), API##_GET(beta), GIVES_ARRAY(API, y)
// uplo, n, alpha and x
#define TAKES_UPDATE(API, Real) \
  API##_LAYOUT API##_OPTION(uplo), API##_VALUE(int, n), API##_VALUE(Real, alpha), TAKES_IN(API, Real, x)
#define GIVES_UPDATE(API) API##_ORDER, API##_CHOICE(uplo, uplo), API##_GET(n), API##_GET(alpha), GIVES_ARRAY(API, x)

#define LEVEL_2(API, Real, p) \
  inline void API##_NAME(p##gemv)(API##_LAYOUT API##_OPTION(trans), API##_VALUE(int, m), API##_VALUE(int, n), \
                                  TAKES_PRODUCT(API, Real)) { \
    gemv(API##_LIBRARY(Real), API##_ORDER, API##_CHOICE(trans, trans), API##_GET(m), API##_GET(n), \
         GIVES_PRODUCT(API)); } \
  inline void API##_NAME(p##gbmv)(API##_LAYOUT API##_OPTION(trans), API##_VALUE(int, m), API##_VALUE(int, n), \
                                  API##_VALUE(int, kl), API##_VALUE(int, ku), TAKES_PRODUCT(API, Real)) { \
    gbmv(API##_ORDER, API##_CHOICE(trans, trans), API##_GET(m), API##_GET(n), API##_GET(kl), API##_GET(ku), \
         GIVES_PRODUCT(API)); } \
  inline void API##_NAME(p##symv)(API##_LAYOUT API##_OPTION(uplo), API##_VALUE(int, n), TAKES_PRODUCT(API, Real)) { \
    symv(API##_LIBRARY(Real), API##_ORDER, API##_CHOICE(uplo, uplo), API##_GET(n), GIVES_PRODUCT(API)); } \
  inline void API##_NAME(p##sbmv)(API##_LAYOUT API##_OPTION(uplo), API##_VALUE(int, n), API##_VALUE(int, k), \
                                  TAKES_PRODUCT(API, Real)) { \
    sbmv(API##_ORDER, API##_CHOICE(uplo, uplo), API##_GET(n), API##_GET(k), GIVES_PRODUCT(API)); } \
  inline void API##_NAME(p##spmv)(API##_LAYOUT API##_OPTION(uplo), API##_VALUE(int, n), API##_VALUE(Real, alpha), \
                                  const Real* a, TAKES_IN(API, Real, x), API##_VALUE(Real, beta), \
                                  TAKES_OUT(API, Real, y)) { \
    sbmv(API##_ORDER, API##_CHOICE(uplo, uplo), API##_GET(n), API##_GET(n), API##_GET(alpha), a, 0, \
         GIVES_ARRAY(API, x), API##_GET(beta), GIVES_ARRAY(API, y)); } \
  TRIANGLES_OF_LEVEL_2(API, Real, p, mv, false) \
  TRIANGLES_OF_LEVEL_2(API, Real, p, sv, true) \
  inline void API##_NAME(p##ger)(API##_LAYOUT API##_VALUE(int, m), API##_VALUE(int, n), API##_VALUE(Real, alpha), \
                                 TAKES_IN(API, Real, x), TAKES_IN(API, Real, y), TAKES_OUT(API, Real, a)) { \
    ger(API##_LIBRARY(Real), API##_ORDER, API##_GET(m), API##_GET(n), API##_GET(alpha), GIVES_ARRAY(API, x), \
        GIVES_ARRAY(API, y), GIVES_ARRAY(API, a)); } \
  inline void API##_NAME(p##syr)(TAKES_UPDATE(API, Real), TAKES_OUT(API, Real, a)) { \
    syr(API##_LIBRARY(Real), GIVES_UPDATE(API), GIVES_ARRAY(API, a)); } \
  inline void API##_NAME(p##syr2)(TAKES_UPDATE(API, Real), TAKES_IN(API, Real, y), TAKES_OUT(API, Real, a)) { \
    syr2(API##_LIBRARY(Real), GIVES_UPDATE(API), GIVES_ARRAY(API, y), GIVES_ARRAY(API, a)); } \
  inline void API##_NAME(p##spr)(TAKES_UPDATE(API, Real), Real* a) { \
    update_packed<false>(GIVES_UPDATE(API), GIVES_ARRAY(API, x), a); } \
  inline void API##_NAME(p##spr2)(TAKES_UPDATE(API, Real), TAKES_IN(API, Real, y), Real* a) { \
    update_packed<true>(GIVES_UPDATE(API), GIVES_ARRAY(API, y), a); }

#define TRIANGLE_OF_LEVEL_3(API, Real, p, name) \
  inline void API##_NAME(p##name)(API##_LAYOUT API##_OPTION(side), TAKES_TRIANGLE(API), API##_VALUE(int, m), \
                                  API##_VALUE(int, n), API##_VALUE(Real, alpha), TAKES_IN(API, Real, a), \
                                  TAKES_OUT(API, Real, b)) { \
    name(API##_LIBRARY(Real), API##_ORDER, API##_CHOICE(side, side), GIVES_TRIANGLE(API), API##_GET(m), \
         API##_GET(n), API##_GET(alpha), GIVES_ARRAY(API, a), GIVES_ARRAY(API, b)); }

#define LEVEL_3(API, Real, p) \
  inline void API##_NAME(p##gemm)(API##_LAYOUT API##_OPTION(trans), API##_OPTION(other), API##_VALUE(int, m), \
                                  API##_VALUE(int, n), API##_VALUE(int, k), TAKES_PRODUCT(API, Real)) { \
    gemm(API##_LIBRARY(Real), API##_ORDER, API##_CHOICE(trans, trans), API##_CHOICE(trans, other), API##_GET(m), \
         API##_GET(n), API##_GET(k), GIVES_PRODUCT(API)); } \
  inline void API##_NAME(p##symm)(API##_LAYOUT API##_OPTION(side), API##_OPTION(uplo), API##_VALUE(int, m), \
                                  API##_VALUE(int, n), TAKES_PRODUCT(API, Real)) { \
    symm(API##_LIBRARY(Real), API##_ORDER, API##_CHOICE(side, side), API##_CHOICE(uplo, uplo), API##_GET(m), \
         API##_GET(n), GIVES_PRODUCT(API)); } \
  inline void API##_NAME(p##syrk)(API##_LAYOUT API##_OPTION(uplo), API##_OPTION(trans), API##_VALUE(int, n), \
                                  API##_VALUE(int, k), API##_VALUE(Real, alpha), TAKES_IN(API, Real, a), \
                                  API##_VALUE(Real, beta), TAKES_OUT(API, Real, c)) { \
    syrk(API##_LIBRARY(Real), API##_ORDER, API##_CHOICE(uplo, uplo), API##_CHOICE(trans, trans), API##_GET(n), \
         API##_GET(k), API##_GET(alpha), GIVES_ARRAY(API, a), API##_GET(beta), GIVES_ARRAY(API, c)); } \
  inline void API##_NAME(p##syr2k)(API##_LAYOUT API##_OPTION(uplo), API##_OPTION(trans), API##_VALUE(int, n), \
                                   API##_VALUE(int, k), TAKES_PRODUCT(API, Real)) { \
    syr2k(API##_LIBRARY(Real), API##_ORDER, API##_CHOICE(uplo, uplo), API##_CHOICE(trans, trans), API##_GET(n), \
          API##_GET(k), GIVES_PRODUCT(API)); } \
  TRIANGLE_OF_LEVEL_3(API, Real, p, trmm) \
  TRIANGLE_OF_LEVEL_3(API, Real, p, trsm)

#define ALL_LEVELS(API, Real, p) LEVEL_1(API, Real, p) LEVEL_2(API, Real, p) LEVEL_3(API, Real, p)

namespace symbols {
ALL_LEVELS(CBLAS, float, s)
ALL_LEVELS(CBLAS, double, d)
MIXED_DOTS(CBLAS)
ALL_LEVELS(FORTRAN, float, s)
ALL_LEVELS(FORTRAN, double, d)
MIXED_DOTS(FORTRAN)
}  // namespace symbols
// clang-format on

}  // namespace stand_in
}  // namespace gradsmith
