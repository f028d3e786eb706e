// The primitives of linear algebra, on strided views. The front end's stand_ins/models.h says what each
// computes.
//
// Each has a second form for reverse mode. That takes the same arguments, and then the shadow and the traits
// of each array, and returns a record for `pull_back`.
#ifndef GRADSMITH_PRIMITIVES_H
#define GRADSMITH_PRIMITIVES_H

#include "matrix_low_rank.h"
#include "matrix_record.h"
#include "matrix_routines.h"

namespace gradsmith {
namespace primitive {

using namespace matrix;

template <class Real>
const Library<Real>& library_at(const void* library) {
  return *static_cast<const Library<Real>*>(library);
}

inline long double pull_back(const void* record) {
  return record ? static_cast<const Record*>(record)->transpose(static_cast<const Record*>(record)) : 0;
}

// The adjoint of the scale, from the target's and from the product without it.
template <class Real, class Multiply>
Real along_product(View<Real> adjoints, Multiply multiply_into) {
  Room<Real> room(adjoints.rows * adjoints.columns);
  View<Real> product = room.zeros(adjoints.rows, adjoints.columns);
  product.low = adjoints.low, product.high = adjoints.high;
  multiply_into(product);
  Real sum = 0;
  for_each(product, adjoints, adjoints,
           [&](Real value, Real adjoint, Real) { sum += adjoint == 0 ? Real(0) : adjoint * value; });
  return sum;
}

template <class Real, bool, bool>
void product(int flow, const void* library, long rows, long columns, long depth, Real alpha, Real* c,
             long c_down, long c_across, int c_part, const Real* a, long a_down, long a_across, int a_part,
             const Real* b, long b_down, long b_across, int b_part) {
  if (flow & kValues)
    multiply(library_at<Real>(library),
             within_length(View<Real>::of(c, rows, columns, c_down, c_across, c_part)), alpha,
             within_length(View<Real>::of(a, rows, depth, a_down, a_across, a_part)),
             within_length(View<Real>::of(b, depth, columns, b_down, b_across, b_part)), flow & kAnyStops);
}

template <class Real>
void* record_product(Tape& tape, const void* library, long rows, long columns, long depth, Real alpha,
                     Real* c, long c_down, long c_across, int c_part, const Real* a, long a_down,
                     long a_across, int a_part, const Real* b, long b_down, long b_across, int b_part,
                     const Real* d_c, int c_traits, const Real* d_a, int a_traits, const Real* d_b,
                     int b_traits, bool is_alpha_active) {
  const auto a_now = View<Real>::of(a, rows, depth, a_down, a_across, a_part);
  const auto b_now = View<Real>::of(b, depth, columns, b_down, b_across, b_part);
  if ((alpha == 0 && !is_alpha_active) || a_now.is_empty() || b_now.is_empty()) return nullptr;
  const Adjoints<Real> of_c(tape, View<Real>::of(c, rows, columns, c_down, c_across, c_part), d_c, c_traits,
                            true);
  const Adjoints<Real> of_a(tape, a_now, d_a, a_traits, false), of_b(tape, b_now, d_b, b_traits, false);
  if (!of_c || !(of_a || of_b || is_alpha_active)) return nullptr;
  const View<Real> first = kept(tape, a_now, a_traits, of_b || is_alpha_active);
  const bool is_square = of_a && of_b && a == b && d_a == d_b && a_traits == b_traits && rows == columns &&
                         a_down == b_across && a_across == b_down && a_part == -b_part;
  const View<Real> second =
      is_square ? first.transposed() : kept(tape, b_now, b_traits, of_a || is_alpha_active);
  return record(tape, [=] {
    const Library<Real>& own = library_at<Real>(library);
    Real of_alpha = 0;
    of_c.with_view([&](View<Real> seeds) {
      if (is_zero(seeds)) return;
      if (is_alpha_active)
        of_alpha =
            along_product(seeds, [&](View<Real> into) { multiply(own, into, Real(1), first, second); });
      if (is_square)
        return of_a.with_view([&](View<Real> to) { pull_back_square(own, to, alpha, seeds, first); });
      of_a.with_view(
          [&](View<Real> to) { multiply(own, to, alpha, seeds, second.transposed(), kFirstStops); });
      of_b.with_view(
          [&](View<Real> to) { multiply(own, to, alpha, first.transposed(), seeds, kSecondStops); });
    });
    return of_alpha;
  });
}

template <class Real, bool, bool>
void elementwise(int flow, long rows, long columns, int part, Real alpha, Real* c, long c_down, long c_across,
                 const Real* a, long a_down, long a_across, const Real* b, long b_down, long b_across) {
  if (flow & kValues)
    add_elementwise(within_length(View<Real>::of(c, rows, columns, c_down, c_across, part)), alpha,
                    within_length(View<Real>::of(a, rows, columns, a_down, a_across, part)),
                    within_length(View<Real>::of(b, rows, columns, b_down, b_across, part)), flow);
}

template <class Real>
void* record_elementwise(Tape& tape, long rows, long columns, int part, Real alpha, Real* c, long c_down,
                         long c_across, const Real* a, long a_down, long a_across, const Real* b, long b_down,
                         long b_across, const Real* d_c, int c_traits, const Real* d_a, int a_traits,
                         const Real* d_b, int b_traits, bool is_alpha_active) {
  const auto a_now = View<Real>::of(a, rows, columns, a_down, a_across, part);
  const auto b_now = View<Real>::of(b, rows, columns, b_down, b_across, part);
  const Adjoints<Real> of_c(tape, View<Real>::of(c, rows, columns, c_down, c_across, part), d_c, c_traits,
                            true);
  const Adjoints<Real> of_a(tape, a_now, d_a, a_traits, false), of_b(tape, b_now, d_b, b_traits, false);
  if (!of_c) return nullptr;
  const View<Real> first = kept(tape, a_now, a_traits, of_b || is_alpha_active);
  const View<Real> second = kept(tape, b_now, b_traits, of_a || is_alpha_active);
  return record(tape, [=] {
    Real of_alpha = 0;
    of_c.with_view([&](View<Real> seeds) {
      if (is_alpha_active)
        of_alpha =
            along_product(seeds, [&](View<Real> into) { add_elementwise(into, Real(1), first, second, 0); });
      of_a.with_view([&](View<Real> to) { add_elementwise(to, alpha, seeds, second, kFirstStops); });
      of_b.with_view([&](View<Real> to) { add_elementwise(to, alpha, seeds, first, kFirstStops); });
    });
    return of_alpha;
  });
}

template <class Real>
void scale(int flow, long rows, long columns, int part, Real* x, long x_down, long x_across, const Real* a,
           long a_down, long a_across) {
  if (flow & kValues)
    matrix::scale(within_length(View<Real>::of(x, rows, columns, x_down, x_across, part)),
                  View<Real>::of(a, rows, columns, a_down, a_across), flow & kFirstStops);
}

template <class Real>
void* record_scale(Tape& tape, long rows, long columns, int part, Real* x, long x_down, long x_across,
                   const Real* a, long a_down, long a_across, const Real* d_x, int x_traits, const Real*,
                   int a_traits) {
  const Adjoints<Real> of_x(tape, View<Real>::of(x, rows, columns, x_down, x_across, part), d_x, x_traits,
                            true);
  const View<Real> factors = kept(tape, View<Real>::of(a, rows, columns, a_down, a_across, part), a_traits);
  return record_map(tape, of_x, [=](View<Real> own) { matrix::scale(own, factors, true); });
}

template <class Real>
void solve(int flow, const void* library, long rows, long columns, bool is_unit, Real* x, long x_down,
           long x_across, const Real* t, long t_down, long t_across, int t_part) {
  if (flow & kValues)
    matrix::solve(library_at<Real>(library),
                  within_length(View<Real>::of(x, rows, columns, x_down, x_across)),
                  View<Real>::of(t, rows, rows, t_down, t_across, t_part), is_unit, flow & kFirstStops);
}

template <class Real>
void* record_solve(Tape& tape, const void* library, long rows, long columns, bool is_unit, Real* x,
                   long x_down, long x_across, const Real* t, long t_down, long t_across, int t_part,
                   const Real* d_x, int x_traits, const Real*, int t_traits) {
  const Adjoints<Real> of_x(tape, View<Real>::of(x, rows, columns, x_down, x_across), d_x, x_traits, true);
  const View<Real> triangle =
      kept(tape, View<Real>::of(t, rows, rows, t_down, t_across, t_part), t_traits, !!of_x);
  return record_map(tape, of_x, [=](View<Real> own) {
    matrix::solve(library_at<Real>(library), own, triangle.transposed(), is_unit, true);
  });
}

template <class Real>
void permute(int flow, long rows, long columns, Real* x, long x_down, long x_across, const int* swaps,
             long count, int base, bool is_backwards) {
  if (flow & kValues)
    matrix::permute(within_length(View<Real>::of(x, rows, columns, x_down, x_across)), swaps, count, base,
                    is_backwards);
}

template <class Real>
void* record_permute(Tape& tape, long rows, long columns, Real* x, long x_down, long x_across,
                     const int* swaps, long count, int base, bool is_backwards, const Real* d_x,
                     int x_traits) {
  const Adjoints<Real> of_x(tape, View<Real>::of(x, rows, columns, x_down, x_across), d_x, x_traits, true);
  int* const own_swaps = tape.reserve<int>(count);
  std::copy_n(swaps, count, own_swaps);
  return record_map(tape, of_x,
                    [=](View<Real> own) { matrix::permute(own, own_swaps, count, base, !is_backwards); });
}

template <class Real>
void reflect(int flow, const void* library, long rows, long columns, long count, bool is_backwards, Real* x,
             long x_down, long x_across, const Real* v, long v_down, long v_across, const Real* tau) {
  if (flow & kValues)
    matrix::reflect(library_at<Real>(library),
                    within_length(View<Real>::of(x, rows, columns, x_down, x_across)),
                    View<Real>::of(v, rows, count, v_down, v_across, 2), tau, is_backwards);
}

template <class Real>
void* record_reflect(Tape& tape, const void* library, long rows, long columns, long count, bool is_backwards,
                     Real* x, long x_down, long x_across, const Real* v, long v_down, long v_across,
                     const Real* tau, const Real* d_x, int x_traits, const Real*, int v_traits, const Real*,
                     int tau_traits) {
  const Adjoints<Real> of_x(tape, View<Real>::of(x, rows, columns, x_down, x_across), d_x, x_traits, true);
  const View<Real> reflectors = kept(tape, View<Real>::of(v, rows, count, v_down, v_across, 2), v_traits);
  const Real* const own_tau = kept(tape, View<Real>::of(tau, count, 1, 1, count), tau_traits).data;
  return record_map(tape, of_x, [=](View<Real> own) {
    matrix::reflect(library_at<Real>(library), own, reflectors, own_tau, !is_backwards);
  });
}

template <class Real>
void over_gaps(int flow, long rows, Real least, bool, Real* x, const Real* values) {
  if (flow & kValues) matrix::over_gaps(View<Real>::of(x, rows, rows, 1, rows), values, least);
}

template <class Real>
void* record_over_gaps(Tape& tape, long rows, Real least, bool, Real* x, const Real* values, const Real* d_x,
                       int x_traits, const Real*, int traits) {
  const Adjoints<Real> of_x(tape, View<Real>::of(x, rows, rows, 1, rows), d_x, x_traits, true);
  const Real* const own_values = kept(tape, View<Real>::of(values, rows, 1, 1, rows), traits).data;
  return record_map(tape, of_x, [=](View<Real> own) { over_gaps_transposed(own, own_values, least); });
}

template <class Real>
void invert(int flow, const void* operations, const void* solver, long rows, long columns, Real* x,
            long x_down, long x_across) {
  const auto own = View<Real>::of(x, rows, columns, x_down, x_across);
  if ((flow & kValues) && !((flow & kFirstStops) && is_zero(own)))
    static_cast<const SolverOperations<Real>*>(operations)->solve(solver, own);
}

// The solver may be gone by the reverse sweep. One copy serves all the solves that it makes with the same
// factors.
template <class Real>
void* record_invert(Tape& tape, const void* operations, const void* solver, long rows, long columns, Real* x,
                    long x_down, long x_across, const Real* d_x, int x_traits) {
  struct Latest {
    std::uint64_t fingerprint;
    void* kept;
  };
  const auto& own = *static_cast<const SolverOperations<Real>*>(operations);
  const Adjoints<Real> of_x(tape, View<Real>::of(x, rows, columns, x_down, x_across), d_x, x_traits, true);
  // No derivative has so many sweeps that it would use this annex.
  Latest& latest = *static_cast<Latest*>(tape.annex(solver, 4095));
  const std::uint64_t fingerprint = own.fingerprint(solver) ^ reinterpret_cast<std::uintptr_t>(operations);
  const memory::RootAccess root(&tape.workspace());
  if (!latest.kept || latest.fingerprint != fingerprint || root.operator->() != &tape.workspace()) {
    latest = {fingerprint, own.keep(solver)};
    root->owned.add(latest.kept, own.release);
  }
  return record_map(tape, of_x, [kept = latest.kept, solve = own.solve_transposed](View<Real> adjoints) {
    solve(kept, adjoints);
  });
}

}  // namespace primitive
}  // namespace gradsmith

#endif
