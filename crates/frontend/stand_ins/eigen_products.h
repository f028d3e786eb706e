// The stand-ins for Eigen's dense products and triangular solves. Each has the name of a class and of its
// member.
#include "eigen_version.h"
#ifdef GRADSMITH_KNOWS_EIGEN
#include "eigen_views.h"
#include "solves.h"

namespace gradsmith {
namespace stand_in {

template <class Lhs, class Rhs, class LhsShape, class RhsShape, int Kind>
using ProductOf = Eigen::internal::generic_product_impl<Lhs, Rhs, LhsShape, RhsShape, Kind>;
template <class Lhs, class Rhs, int Kind>
using DenseProduct = ProductOf<Lhs, Rhs, Eigen::DenseShape, Eigen::DenseShape, Kind>;

template <class Lhs, class Rhs, class Target>
constexpr bool are_real() {
  return is_real<Lhs>() && is_real<Rhs>() && is_in_memory<Target>();
}

template <class Real, class Lhs, class Rhs>
void add_product_of(View<Real> target, Number<Real> alpha, const Lhs& lhs, const Rhs& rhs) {
  const Factor<Lhs> a(lhs);
  const Factor<Rhs> b(rhs);
  add_product(library_for(lhs), kBoth, target, alpha * a.weight * b.weight, a.view(), b.view());
}

// The special factor is a triangle or a symmetric matrix. One on the right is on the left of the transposed
// product.
template <bool IsOnTheRight, class Real, class Special, class Other>
void add_special_product(View<Real> target, Real alpha, const Special& special, const Other& other) {
  constexpr int mode = Special::Mode;
  const FactorOf<decltype(special.nestedExpression())> a(special.nestedExpression());
  const Factor<Other> b(other);
  const View<Real> c = target.transposed_if(IsOnTheRight), right = b.view().transposed_if(IsOnTheRight);
  const View<Real> left = a.view().only(part_of_mode(mode)).transposed_if(IsOnTheRight);
  if (mode & Eigen::SelfAdjoint)
    return add_symmetric_product(library_for(other), kBoth, c, alpha * a.weight * b.weight, left, right);
  add_product(library_for(other), kBoth, c, alpha * a.weight * b.weight, left, right);
  if (mode & Eigen::UnitDiag) add(kBoth, c.top(lesser(left.rows, left.columns)), alpha * b.weight, right);
}

template <class Shape>
constexpr bool is_special() {
  return std::is_same<Shape, Eigen::TriangularShape>::value ||
         std::is_same<Shape, Eigen::SelfAdjointShape>::value;
}

namespace open {

template <class Lhs, class Rhs, class Target>
If<are_real<Lhs, Rhs, Target>()> generic_product_impl_evalTo(DenseProduct<Lhs, Rhs, Eigen::GemmProduct>*,
                                                             Target& target, const Lhs& lhs, const Rhs& rhs) {
  const Factor<Lhs> a(lhs);
  const Factor<Rhs> b(rhs);
  clear(kBoth, view_of(target));
  add_product(library_for(lhs), kBoth, view_of(target), a.weight * b.weight, a.view(), b.view());
}

template <class Lhs, class Rhs, class Target>
If<are_real<Lhs, Rhs, Target>()> generic_product_impl_addTo(DenseProduct<Lhs, Rhs, Eigen::GemmProduct>*,
                                                            Target& target, const Lhs& lhs, const Rhs& rhs) {
  add_product_of(view_of(target), 1, lhs, rhs);
}

template <class Lhs, class Rhs, class Target>
If<are_real<Lhs, Rhs, Target>()> generic_product_impl_subTo(DenseProduct<Lhs, Rhs, Eigen::GemmProduct>*,
                                                            Target& target, const Lhs& lhs, const Rhs& rhs) {
  add_product_of(view_of(target), -1, lhs, rhs);
}

template <class Lhs, class Rhs, int Kind, class Target>
If<are_real<Lhs, Rhs, Target>() && (Kind == Eigen::GemmProduct || Kind == Eigen::GemvProduct)>
generic_product_impl_scaleAndAddTo(DenseProduct<Lhs, Rhs, Kind>*, Target& target, const Lhs& lhs,
                                   const Rhs& rhs, const ScalarOf<Target>& alpha) {
  add_product_of(view_of(target), alpha, lhs, rhs);
}

template <class Lhs, class Rhs, class Shape, int Kind, class Target>
If<is_special<Shape>() && are_real<Lhs, Rhs, Target>()> generic_product_impl_scaleAndAddTo(
    ProductOf<Lhs, Rhs, Shape, Eigen::DenseShape, Kind>*, Target& target, const Lhs& lhs, const Rhs& rhs,
    const ScalarOf<Target>& alpha) {
  add_special_product<false>(view_of(target), alpha, lhs, rhs);
}

template <class Lhs, class Rhs, class Shape, int Kind, class Target>
If<is_special<Shape>() && are_real<Lhs, Rhs, Target>()> generic_product_impl_scaleAndAddTo(
    ProductOf<Lhs, Rhs, Eigen::DenseShape, Shape, Kind>*, Target& target, const Lhs& lhs, const Rhs& rhs,
    const ScalarOf<Target>& alpha) {
  add_special_product<true>(view_of(target), alpha, rhs, lhs);
}

// A product that is assigned to a triangle.
template <class Target, class Product, int Mode, bool IsOuter>
If<is_real<Product>() && is_in_memory<Target>()> general_product_to_triangular_selector_run(
    Eigen::general_product_to_triangular_selector<Target, Product, Mode, IsOuter>*, Target& target,
    const Product& product, const ScalarOf<Target>& alpha, bool keeps_old) {
  const auto triangle = view_of(target).only(part_of_mode(Mode));
  if (!keeps_old) clear(kBoth, triangle);
  add_product_of(triangle, alpha, product.lhs(), product.rhs());
}

// `rankUpdate`, for which a row counts as a column.
template <class Target, class Other, int Mode, bool IsVector>
If<is_real<Other>() && is_in_memory<Target>()> selfadjoint_product_selector_run(
    Eigen::selfadjoint_product_selector<Target, Other, Mode, IsVector>*, Target& target, const Other& other,
    const ScalarOf<Target>& alpha) {
  const Factor<Other> a(other);
  const auto own = a.view().transposed_if(IsVector && other.cols() != 1);
  add_product(library_for(other), kBoth, view_of(target).only(part_of_mode(Mode)),
              alpha * a.weight * a.weight, own, own.transposed());
}

template <class Triangle, class Target, int Side, int Mode, int Vectors>
If<is_real<Triangle>() && is_in_memory<Target>() && !(is_at_most<Triangle>(8) && is_at_most<Target>(8))>
triangular_solver_selector_run(
    Eigen::internal::triangular_solver_selector<Triangle, Target, Side, Mode, Eigen::NoUnrolling, Vectors>*,
    const Triangle& triangle, Target& target) {
  constexpr bool is_on_the_right = Side == Eigen::OnTheRight;
  // Eigen leaves out a scalar factor here too.
  const Factor<Triangle> a(triangle);
  solve_triangular(library_for(target), kBoth, view_of(target).transposed_if(is_on_the_right),
                   a.view().only(part_of_mode(Mode & ~Eigen::UnitDiag)).transposed_if(is_on_the_right),
                   Mode & Eigen::UnitDiag);
}

}  // namespace open
}  // namespace stand_in
}  // namespace gradsmith
#endif
