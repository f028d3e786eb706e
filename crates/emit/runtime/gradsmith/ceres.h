// `gradsmith::CostFunction`, which takes the place of `ceres::AutoDiffCostFunction`.
#ifndef GRADSMITH_CERES_H
#define GRADSMITH_CERES_H

#include <ceres/sized_cost_function.h>
#include <ceres/types.h>

#include <memory>
#include <utility>

#include "../clad/Differentiator/Differentiator.h"

namespace gradsmith {

// The functor on arrays of known lengths, which a request needs no list for.
template <class Functor, int Residuals, int... Blocks>
struct CeresCall {
  using Rows = double[Residuals];

  static auto request() { return gradsmith::jacobian(&CeresCall::run, {}, "residuals"); }
  static Rows& rows(double* residuals) { return *reinterpret_cast<Rows*>(residuals); }

  bool run(int, Rows& residuals, const double (&... blocks)[Blocks]) const {
    return (*functor)(+blocks..., +residuals);
  }

  const Functor* functor;
};

template <class Functor, int... Blocks>
struct CeresCall<Functor, ceres::DYNAMIC, Blocks...> {
  static auto request() { return gradsmith::jacobian(&CeresCall::run, {}, "residuals[:count]"); }
  static double* rows(double* residuals) { return residuals; }

  bool run(int count, double* residuals, const double (&... blocks)[Blocks]) const {
    return static_cast<void>(count), (*functor)(+blocks..., residuals);
  }

  const Functor* functor;
};

template <class Functor, int Residuals, int... Blocks>
class CostFunction final : public ceres::SizedCostFunction<Residuals, Blocks...> {
 public:
  explicit CostFunction(Functor* functor, ceres::Ownership ownership = ceres::TAKE_OWNERSHIP)
      : functor_(functor), ownership_(ownership) {
    static_assert(Residuals != ceres::DYNAMIC, "with ceres::DYNAMIC, give the number of residuals too");
  }

  CostFunction(Functor* functor, int residuals, ceres::Ownership ownership = ceres::TAKE_OWNERSHIP)
      : functor_(functor), ownership_(ownership) {
    static_assert(Residuals == ceres::DYNAMIC, "the number of residuals is given twice");
    this->set_num_residuals(residuals);
  }

  explicit CostFunction(std::unique_ptr<Functor> functor) : CostFunction(functor.release()) {}
  CostFunction(std::unique_ptr<Functor> functor, int residuals)
      : CostFunction(functor.release(), residuals) {}

  // Makes the functor from these.
  template <class... Arguments, class = std::enable_if_t<Residuals != ceres::DYNAMIC &&
                                                         std::is_constructible<Functor, Arguments...>::value>>
  explicit CostFunction(Arguments&&... arguments)
      : CostFunction(new Functor(std::forward<Arguments>(arguments)...)) {}

  CostFunction(CostFunction&& other)
      : functor_(std::exchange(other.functor_, nullptr)), ownership_(other.ownership_) {
    this->set_num_residuals(other.num_residuals());
  }

  ~CostFunction() override {
    if (ownership_ == ceres::TAKE_OWNERSHIP) delete functor_;
  }

  bool Evaluate(double const* const* parameters, double* residuals, double** jacobians) const override {
    return evaluate(parameters, residuals, jacobians, std::make_index_sequence<sizeof...(Blocks)>());
  }

  const Functor& functor() const { return *functor_; }

 private:
  using Call = CeresCall<Functor, Residuals, Blocks...>;

  template <std::size_t... Indices>
  bool evaluate(double const* const* parameters, double* residuals, double** jacobians,
                std::index_sequence<Indices...>) const {
    const Call call = {functor_};
    if (!jacobians) return (*call.functor)(parameters[Indices]..., residuals);
    static const auto derivative = Call::request();
    return derivative.execute(call, this->num_residuals(), Call::rows(residuals),
                              *reinterpret_cast<const double(*)[Blocks]>(parameters[Indices])...,
                              jacobians[Indices]...);
  }

  Functor* functor_;
  ceres::Ownership ownership_;
};

}  // namespace gradsmith

#endif
