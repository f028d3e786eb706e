// The routines of LAPACK that have rules: by their Fortran names, and by LAPACKE's with and without `_work`.
#include "lapack.h"

// Fortran takes the length of each string after all else.
using Length = unsigned long;
using Text = const char*;
using Size = const int*;

// clang-format off
#define DECLARE_FORTRAN(Real, p) \
  void p##potrf_(Text, Size, Real*, Size, int*, Length) noexcept; \
  void p##potri_(Text, Size, Real*, Size, int*, Length) noexcept; \
  void p##potrs_(Text, Size, Size, const Real*, Size, Real*, Size, int*, Length) noexcept; \
  void p##posv_(Text, Size, Size, Real*, Size, Real*, Size, int*, Length) noexcept; \
  void p##getrf_(Size, Size, Real*, Size, int*, int*) noexcept; \
  void p##getrs_(Text, Size, Size, const Real*, Size, Size, Real*, Size, int*, Length) noexcept; \
  void p##gesv_(Size, Size, Real*, Size, int*, Real*, Size, int*) noexcept; \
  void p##getri_(Size, Real*, Size, Size, Real*, Size, int*) noexcept; \
  void p##trtrs_(Text, Text, Text, Size, Size, const Real*, Size, Real*, Size, int*, Length, Length, Length) noexcept; \
  void p##gels_(Text, Size, Size, Size, Real*, Size, Real*, Size, Real*, Size, int*, Length) noexcept; \
  void p##syev_(Text, Text, Size, Real*, Size, Real*, Real*, Size, int*, Length, Length) noexcept; \
  void p##gesvd_(Text, Text, Size, Size, Real*, Size, Real*, Real*, Size, Real*, Size, Real*, Size, int*, Length, \
                 Length) noexcept;

#define DECLARE_WITHOUT_WORKSPACE(Real, p, end) \
  int LAPACKE_##p##potrf##end(int, char, int, Real*, int) noexcept; \
  int LAPACKE_##p##potri##end(int, char, int, Real*, int) noexcept; \
  int LAPACKE_##p##potrs##end(int, char, int, int, const Real*, int, Real*, int) noexcept; \
  int LAPACKE_##p##posv##end(int, char, int, int, Real*, int, Real*, int) noexcept; \
  int LAPACKE_##p##getrf##end(int, int, int, Real*, int, int*) noexcept; \
  int LAPACKE_##p##getrs##end(int, char, int, int, const Real*, int, Size, Real*, int) noexcept; \
  int LAPACKE_##p##gesv##end(int, int, int, Real*, int, int*, Real*, int) noexcept; \
  int LAPACKE_##p##trtrs##end(int, char, char, char, int, int, const Real*, int, Real*, int) noexcept;

#define DECLARE_ALL(Real, p) \
  DECLARE_FORTRAN(Real, p) \
  DECLARE_WITHOUT_WORKSPACE(Real, p, ) \
  DECLARE_WITHOUT_WORKSPACE(Real, p, _work) \
  int LAPACKE_##p##getri(int, int, Real*, int, Size) noexcept; \
  int LAPACKE_##p##getri_work(int, int, Real*, int, Size, Real*, int) noexcept; \
  int LAPACKE_##p##gels(int, char, int, int, int, Real*, int, Real*, int) noexcept; \
  int LAPACKE_##p##gels_work(int, char, int, int, int, Real*, int, Real*, int, Real*, int) noexcept; \
  int LAPACKE_##p##syev(int, char, char, int, Real*, int, Real*) noexcept; \
  int LAPACKE_##p##syev_work(int, char, char, int, Real*, int, Real*, Real*, int) noexcept; \
  int LAPACKE_##p##gesvd(int, char, char, int, int, Real*, int, Real*, Real*, int, Real*, int, Real*) noexcept; \
  int LAPACKE_##p##gesvd_work(int, char, char, int, int, Real*, int, Real*, Real*, int, Real*, int, Real*, \
                              int) noexcept;

extern "C" {
DECLARE_ALL(float, s)
DECLARE_ALL(double, d)
}

namespace gradsmith {
namespace stand_in {

// A length of -1 only asks how much room is best. What a routine leaves in its workspace has no derivative.
template <class Real, class Query, class Run>
int with_workspace(Real* work, int length, Query query, Run run) {
  const int info = length == -1 ? query() : run();
  clear(kTangents, by_columns(work, greater(length, 1), 1, 1));
  return info;
}

#define DEFINE_FORTRAN(Real, p) \
  inline void p##potrf_(Text uplo, Size n, Real* a, Size lda, int* info) { \
    *info = potrf([=] { return ::p##potrf_(uplo, n, a, lda, info, 1), *info; }, kColumnMajor, *uplo, *n, a, *lda); } \
  inline void p##potri_(Text uplo, Size n, Real* a, Size lda, int* info) { \
    *info = potri([=] { return ::p##potri_(uplo, n, a, lda, info, 1), *info; }, kColumnMajor, *uplo, *n, a, *lda); } \
  inline void p##potrs_(Text uplo, Size n, Size count, const Real* a, Size lda, Real* b, Size ldb, int* info) { \
    *info = potrs([=](int own) { return ::p##potrs_(uplo, n, &own, a, lda, b, ldb, info, 1), *info; }, \
                  kColumnMajor, *uplo, *n, *count, a, *lda, b, *ldb); } \
  inline void p##posv_(Text uplo, Size n, Size count, Real* a, Size lda, Real* b, Size ldb, int* info) { \
    *info = posv([=] { return ::p##posv_(uplo, n, count, a, lda, b, ldb, info, 1), *info; }, \
                 kColumnMajor, *uplo, *n, *count, a, *lda, b, *ldb); } \
  inline void p##getrf_(Size m, Size n, Real* a, Size lda, int* pivots, int* info) { \
    *info = getrf([=] { return ::p##getrf_(m, n, a, lda, pivots, info), *info; }, \
                  kColumnMajor, *m, *n, a, *lda, pivots); } \
  inline void p##getrs_(Text trans, Size n, Size count, const Real* a, Size lda, Size pivots, Real* b, Size ldb, \
                        int* info) { \
    *info = getrs([=](int own) { return ::p##getrs_(trans, n, &own, a, lda, pivots, b, ldb, info, 1), *info; }, \
                  kColumnMajor, *trans, *n, *count, a, *lda, pivots, b, *ldb); } \
  inline void p##gesv_(Size n, Size count, Real* a, Size lda, int* pivots, Real* b, Size ldb, int* info) { \
    *info = gesv([=] { return ::p##gesv_(n, count, a, lda, pivots, b, ldb, info), *info; }, \
                 kColumnMajor, *n, *count, a, *lda, pivots, b, *ldb); } \
  inline void p##trtrs_(Text uplo, Text trans, Text diag, Size n, Size count, const Real* a, Size lda, Real* b, \
                        Size ldb, int* info) { \
    *info = trtrs([=] { return ::p##trtrs_(uplo, trans, diag, n, count, a, lda, b, ldb, info, 1, 1, 1), *info; }, \
                  kColumnMajor, *uplo, *trans, *diag, *n, *count, a, *lda, b, *ldb); } \
  inline void p##getri_(Size n, Real* a, Size lda, Size pivots, Real* work, Size length, int* info) { \
    const auto call = [=] { return ::p##getri_(n, a, lda, pivots, work, length, info), *info; }; \
    *info = with_workspace(work, *length, call, [=] { return getri(call, kColumnMajor, *n, a, *lda, pivots); }); } \
  inline void p##gels_(Text trans, Size m, Size n, Size count, Real* a, Size lda, Real* b, Size ldb, Real* work, \
                       Size length, int* info) { \
    const auto call = [=] { return ::p##gels_(trans, m, n, count, a, lda, b, ldb, work, length, info, 1), *info; }; \
    *info = with_workspace(work, *length, call, [=] { \
      return gels(call, kColumnMajor, *trans, *m, *n, *count, a, *lda, b, *ldb); }); } \
  inline void p##syev_(Text job, Text uplo, Size n, Real* a, Size lda, Real* w, Real* work, Size length, int* info) { \
    const auto call = [=](char own, Real* x, int ldx) { \
      return ::p##syev_(&own, uplo, n, x, &ldx, w, work, length, info, 1, 1), *info; }; \
    *info = with_workspace(work, *length, [=] { return call(*job, a, *lda); }, [=] { \
      return syev(call, kColumnMajor, *job, *uplo, *n, a, *lda, w); }); } \
  inline void p##gesvd_(Text job_u, Text job_v, Size m, Size n, Real* a, Size lda, Real* s, Real* u, Size ldu, \
                        Real* vt, Size ldvt, Real* work, Size length, int* info) { \
    const Scratch<Real> own(greater(*length, room_for_svd(*m, *n)), 1); \
    const auto query = [=] { \
      return ::p##gesvd_(job_u, job_v, m, n, a, lda, s, u, ldu, vt, ldvt, work, length, info, 1, 1), *info; }; \
    const auto call = [&](char left, char right, Real* x, int ldx, Real* y, int ldy, Real* z, int ldz) { \
      const int room = own.rows; \
      return ::p##gesvd_(&left, &right, m, n, x, &ldx, s, y, &ldy, z, &ldz, own.data, &room, info, 1, 1), *info; }; \
    *info = with_workspace(work, *length, query, [&] { \
      return gesvd(call, kColumnMajor, *job_u, *job_v, *m, *n, a, *lda, s, u, *ldu, vt, *ldvt); }); }

#define DEFINE_WITHOUT_WORKSPACE(Real, p, end) \
  inline int LAPACKE_##p##potrf##end(int layout, char uplo, int n, Real* a, int lda) { \
    return potrf([=] { return ::LAPACKE_##p##potrf##end(layout, uplo, n, a, lda); }, layout, uplo, n, a, lda); } \
  inline int LAPACKE_##p##potri##end(int layout, char uplo, int n, Real* a, int lda) { \
    return potri([=] { return ::LAPACKE_##p##potri##end(layout, uplo, n, a, lda); }, layout, uplo, n, a, lda); } \
  inline int LAPACKE_##p##potrs##end(int layout, char uplo, int n, int count, const Real* a, int lda, Real* b, \
                                     int ldb) { \
    return potrs([=](int own) { return ::LAPACKE_##p##potrs##end(layout, uplo, n, own, a, lda, b, ldb); }, \
                 layout, uplo, n, count, a, lda, b, ldb); } \
  inline int LAPACKE_##p##posv##end(int layout, char uplo, int n, int count, Real* a, int lda, Real* b, int ldb) { \
    return posv([=] { return ::LAPACKE_##p##posv##end(layout, uplo, n, count, a, lda, b, ldb); }, \
                layout, uplo, n, count, a, lda, b, ldb); } \
  inline int LAPACKE_##p##getrf##end(int layout, int m, int n, Real* a, int lda, int* pivots) { \
    return getrf([=] { return ::LAPACKE_##p##getrf##end(layout, m, n, a, lda, pivots); }, \
                 layout, m, n, a, lda, pivots); } \
  inline int LAPACKE_##p##getrs##end(int layout, char trans, int n, int count, const Real* a, int lda, Size pivots, \
                                     Real* b, int ldb) { \
    return getrs([=](int own) { return ::LAPACKE_##p##getrs##end(layout, trans, n, own, a, lda, pivots, b, ldb); }, \
                 layout, trans, n, count, a, lda, pivots, b, ldb); } \
  inline int LAPACKE_##p##gesv##end(int layout, int n, int count, Real* a, int lda, int* pivots, Real* b, int ldb) { \
    return gesv([=] { return ::LAPACKE_##p##gesv##end(layout, n, count, a, lda, pivots, b, ldb); }, \
                layout, n, count, a, lda, pivots, b, ldb); } \
  inline int LAPACKE_##p##trtrs##end(int layout, char uplo, char trans, char diag, int n, int count, const Real* a, \
                                     int lda, Real* b, int ldb) { \
    return trtrs([=] { return ::LAPACKE_##p##trtrs##end(layout, uplo, trans, diag, n, count, a, lda, b, ldb); }, \
                 layout, uplo, trans, diag, n, count, a, lda, b, ldb); }

#define DEFINE_ALL(Real, p) \
  DEFINE_FORTRAN(Real, p) \
  DEFINE_WITHOUT_WORKSPACE(Real, p, ) \
  DEFINE_WITHOUT_WORKSPACE(Real, p, _work) \
  inline int LAPACKE_##p##getri(int layout, int n, Real* a, int lda, Size pivots) { \
    return getri([=] { return ::LAPACKE_##p##getri(layout, n, a, lda, pivots); }, layout, n, a, lda, pivots); } \
  inline int LAPACKE_##p##getri_work(int layout, int n, Real* a, int lda, Size pivots, Real* work, int length) { \
    const auto call = [=] { return ::LAPACKE_##p##getri_work(layout, n, a, lda, pivots, work, length); }; \
    return with_workspace(work, length, call, [=] { return getri(call, layout, n, a, lda, pivots); }); } \
  inline int LAPACKE_##p##gels(int layout, char trans, int m, int n, int count, Real* a, int lda, Real* b, int ldb) { \
    return gels([=] { return ::LAPACKE_##p##gels(layout, trans, m, n, count, a, lda, b, ldb); }, \
                layout, trans, m, n, count, a, lda, b, ldb); } \
  inline int LAPACKE_##p##gels_work(int layout, char trans, int m, int n, int count, Real* a, int lda, Real* b, \
                                    int ldb, Real* work, int length) { \
    const auto call = [=] { \
      return ::LAPACKE_##p##gels_work(layout, trans, m, n, count, a, lda, b, ldb, work, length); }; \
    return with_workspace(work, length, call, [=] { return gels(call, layout, trans, m, n, count, a, lda, b, ldb); }); } \
  inline int LAPACKE_##p##syev(int layout, char job, char uplo, int n, Real* a, int lda, Real* w) { \
    return syev([=](char own, Real* x, int ldx) { return ::LAPACKE_##p##syev(layout, own, uplo, n, x, ldx, w); }, \
                layout, job, uplo, n, a, lda, w); } \
  inline int LAPACKE_##p##syev_work(int layout, char job, char uplo, int n, Real* a, int lda, Real* w, Real* work, \
                                    int length) { \
    const auto call = [=](char own, Real* x, int ldx) { \
      return ::LAPACKE_##p##syev_work(layout, own, uplo, n, x, ldx, w, work, length); }; \
    return with_workspace(work, length, [=] { return call(job, a, lda); }, [=] { \
      return syev(call, layout, job, uplo, n, a, lda, w); }); } \
  inline int LAPACKE_##p##gesvd(int layout, char job_u, char job_v, int m, int n, Real* a, int lda, Real* s, Real* u, \
                                int ldu, Real* vt, int ldvt, Real* rest) { \
    const int info = gesvd([=](char left, char right, Real* x, int ldx, Real* y, int ldy, Real* z, int ldz) { \
      return ::LAPACKE_##p##gesvd(layout, left, right, m, n, x, ldx, s, y, ldy, z, ldz, rest); }, \
      layout, job_u, job_v, m, n, a, lda, s, u, ldu, vt, ldvt); \
    clear(kTangents, by_columns(rest, lesser(m, n) - 1, 1, 1)); \
    return info; } \
  inline int LAPACKE_##p##gesvd_work(int layout, char job_u, char job_v, int m, int n, Real* a, int lda, Real* s, \
                                     Real* u, int ldu, Real* vt, int ldvt, Real* work, int length) { \
    const Scratch<Real> own(greater(length, room_for_svd(m, n)), 1); \
    const auto query = [=] { \
      return ::LAPACKE_##p##gesvd_work(layout, job_u, job_v, m, n, a, lda, s, u, ldu, vt, ldvt, work, length); }; \
    const auto call = [&](char left, char right, Real* x, int ldx, Real* y, int ldy, Real* z, int ldz) { \
      return ::LAPACKE_##p##gesvd_work(layout, left, right, m, n, x, ldx, s, y, ldy, z, ldz, own.data, own.rows); }; \
    return with_workspace(work, length, query, [&] { \
      return gesvd(call, layout, job_u, job_v, m, n, a, lda, s, u, ldu, vt, ldvt); }); }

// The user's workspace may be enough only without the vectors.
inline Index room_for_svd(Index m, Index n) { return greater(1, 5 * lesser(m, n) + greater(m, n)); }

namespace symbols {
DEFINE_ALL(float, s)
DEFINE_ALL(double, d)
}  // namespace symbols
// clang-format on

}  // namespace stand_in
}  // namespace gradsmith
