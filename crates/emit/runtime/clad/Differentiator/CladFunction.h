// The objects that requests return. Their `execute` checks its arguments and calls the generated code.
#ifndef GRADSMITH_CLAD_FUNCTION_H
#define GRADSMITH_CLAD_FUNCTION_H

#include <cstdio>
#include <memory>
#include <utility>

#include "../../gradsmith/request.h"
#include "../../gradsmith/members.h"
#include "../../gradsmith/forms.h"
#include "../../gradsmith/pattern.h"
#include "../../gradsmith/sizes.h"
#ifdef __CUDACC__
#include "../../gradsmith/cuda_launch.h"
#endif
#include "ArrayRef.h"

// `gradsmith check` has each call of `execute` compared with finite differences first.
#ifdef GRADSMITH_CHECK
#include "../../gradsmith/check.h"
#endif
#if defined(GRADSMITH_CHECK) && !defined(__CUDA_ARCH__)
#define GRADSMITH_EXAMINE(mode, list, ...)                                      \
  gradsmith::check::examine(gradsmith::check::execution<Result, Parameters...>( \
      derivative_, mode, list, [&] { return __VA_ARGS__; }, arguments...))
#else
#define GRADSMITH_EXAMINE(...)
#endif

namespace clad {
namespace detail {

template <class>
using Untyped = void*;

// Never defined.
double refused_by_gradsmith();

class DerivativeHandle {
 public:
  GRADSMITH_FOR_ANY_TYPES
  GRADSMITH_ANYWHERE explicit DerivativeHandle(const gradsmith::Derivative& derivative)
      : derivative_(derivative) {}

  GRADSMITH_ANYWHERE const char* getCode() const { return derivative_.code; }
  void dump() const { std::printf("The code is: \n%s\n", getCode()); }
  // Declared so that the refusal of the kernel is the only error.
  template <class... Arguments>
  void execute_kernel(Arguments&&...) const {
    refused_by_gradsmith();
  }

 protected:
  gradsmith::Derivative derivative_;
};

// What a request that gradsmith refuses returns, so that the refusal is the only error.
struct Refused {
  template <class... Arguments>
  double execute(Arguments&&...) const {
    return refused_by_gradsmith();
  }
  template <class... Arguments>
  double operator()(Arguments&&...) const {
    return refused_by_gradsmith();
  }
  template <class... Arguments>
  void execute_kernel(Arguments&&...) const {
    refused_by_gradsmith();
  }
  template <class... Arguments>
  gradsmith::Pattern pattern(Arguments&&...) const {
    return refused_by_gradsmith(), gradsmith::Pattern();
  }
  template <class Object>
  void setObject(Object&&) {}
  void clearObject() {}
  const char* getCode() const;
  void dump() const;
};

}  // namespace detail

struct NoObject {};

// The parameters are Clad's, and so are the arguments for `differentiate`. Every other request has the
// original's type, and its mode.
template <class Function, class Functor = NoObject, bool EnablePadding = false, bool IsImmediate = false>
class CladFunction;

namespace detail {

template <gradsmith::Mode>
struct InMode {};

template <gradsmith::Mode Mode, class Original>
using Requested = std::conditional_t<Mode == gradsmith::Mode::differentiate, CladFunction<Original*>,
                                     CladFunction<Original, InMode<Mode>>>;

}  // namespace detail

// A matrix, a product, or a gradient with something more.
template <gradsmith::Mode Mode, class Result, class... Parameters>
class CladFunction<Result(Parameters...), detail::InMode<Mode>> : public detail::DerivativeHandle {
  using Returned = std::conditional_t<Mode == gradsmith::Mode::value_and_gradient ||
                                          Mode == gradsmith::Mode::value_gradient_and_hessian_product ||
                                          Mode == gradsmith::Mode::jacobian_vector_product ||
                                          Mode == gradsmith::Mode::vector_jacobian_product,
                                      std::decay_t<Result>, void>;

 public:
  using DerivativeHandle::DerivativeHandle;
  using CladFunctionType = Returned (*)(gradsmith::Passed<Parameters>..., void* const*);

  // It takes, after the original's arguments, an array of the further addresses.
  CladFunctionType getFunctionPtr() const { return reinterpret_cast<CladFunctionType>(derivative_.function); }

  template <class... Further>
  Returned execute(Parameters... arguments, Further&&... further) const {
    gradsmith::Given given[] = {gradsmith::given(further)..., gradsmith::given(nullptr)};
    const bool arrays[] = {std::is_pointer<Parameters>::value..., false};
    void* list[3 * sizeof...(Parameters) + 2] = {};
    std::size_t count = sizeof...(Further), slots = 0, next = 0;
    while (derivative_.slots[slots].name) ++slots;
    // A Jacobian's matrices mirror no parameter.
    if (Mode == gradsmith::Mode::jacobian) next = slots;
    gradsmith::Fitted fitted[sizeof...(Further) + 1] = {gradsmith::fit_to_slot<Parameters...>(
        derivative_, derivative_.slots[next < slots ? next++ : slots], further)...};
    if (Mode == gradsmith::Mode::estimate_error) {
      if (count == 0 || given[--count].shape != gradsmith::Shape::number)
        gradsmith::refuse_given(derivative_, "no `double` at the end, for the error of", derivative_.name);
      list[slots] = given[count].data.elements;
      given[count] = gradsmith::given(nullptr);
    }
    if (Mode == gradsmith::Mode::jacobian)
      gradsmith::list_matrices(derivative_, given, count, arrays, list);
    else
      gradsmith::list_addresses(derivative_, given, fitted, count, list);
    for (std::size_t index = 0; Mode == gradsmith::Mode::vector && index != count; ++index)
      if (derivative_.slots[index].is_used && arrays[derivative_.slots[index].parameter] &&
          fitted[index].bytes == gradsmith::kUnknown && !derivative_.slots[index].has_stated_length)
        gradsmith::refuse_given(derivative_, "no `clad::array_ref` for the array",
                                derivative_.slots[index].name);
    gradsmith::Sizes<gradsmith::AreBare<Further...>::value || Mode == gradsmith::Mode::jacobian,
                     Parameters...>
    sizes(derivative_, arguments...);
    for (std::size_t index = 0; index != count; ++index) sizes.add(derivative_.slots[index], fitted[index]);
    sizes.enforce();
    clear(std::integral_constant<bool, Mode == gradsmith::Mode::vector>(), further...);
    GRADSMITH_EXAMINE(Mode, list, getFunctionPtr()(std::forward<Parameters>(arguments)..., list));
    return getFunctionPtr()(std::forward<Parameters>(arguments)..., list);
  }

  template <class... Further>
  Returned operator()(Parameters... arguments, Further&&... further) const {
    return execute(std::forward<Parameters>(arguments)..., further...);
  }

 private:
  template <class... Further>
  static void clear(std::true_type, Further&... further) {
    const int cleared[] = {(gradsmith::clear_all(further, std::is_array<Further>()), 0)..., 0};
    static_cast<void>(cleared);
  }
  template <class... Further>
  static void clear(std::false_type, Further&...) {}
};

template <class Result, class... Parameters>
class CladFunction<Result(Parameters...), detail::InMode<gradsmith::Mode::block_jacobian>>
    : public detail::DerivativeHandle {
 public:
  using DerivativeHandle::DerivativeHandle;
  using CladFunctionType = std::decay_t<Result> (*)(gradsmith::Passed<Parameters>..., void* const*);

  CladFunctionType getFunctionPtr() const { return reinterpret_cast<CladFunctionType>(derivative_.function); }

  // The original's arguments, then a block for each input, or null.
  template <class... Blocks>
  std::decay_t<Result> execute(Parameters... arguments, Blocks&&... blocks) const {
    const gradsmith::AdjointSlot* next = derivative_.slots;
    gradsmith::Sizes<gradsmith::AreBare<Blocks...>::value, Parameters...> sizes(derivative_, arguments...);
    void* const list[] = {untyped(blocks, next, sizes)..., nullptr};
    if (next->name) gradsmith::refuse_given(derivative_, "no block for", next->name);
    sizes.enforce();
    GRADSMITH_EXAMINE(gradsmith::Mode::block_jacobian, list,
                      getFunctionPtr()(std::forward<Parameters>(arguments)..., list));
    return getFunctionPtr()(std::forward<Parameters>(arguments)..., list);
  }

  template <class... Blocks>
  std::decay_t<Result> operator()(Parameters... arguments, Blocks&&... blocks) const {
    return execute(std::forward<Parameters>(arguments)..., blocks...);
  }

 private:
  template <class Block, class Sizes>
  __attribute__((always_inline)) void* untyped(Block& block, const gradsmith::AdjointSlot*& next,
                                               Sizes& sizes) const {
    if (!next->name)
      gradsmith::refuse_given(derivative_, "more blocks than there are inputs of", derivative_.name);
    const gradsmith::Fitted fitted = gradsmith::fit_to_slot<Parameters...>(derivative_, *next, block);
    sizes.add(*next++, fitted);
    return fitted.address;
  }
};

template <class Result, class... Parameters>
class CladFunction<Result (*)(Parameters...)> : public detail::DerivativeHandle {
 public:
  using DerivativeHandle::DerivativeHandle;
  using CladFunctionType = std::decay_t<Result> (*)(gradsmith::Passed<Parameters>...);

  GRADSMITH_ANYWHERE CladFunctionType getFunctionPtr() const {
    return reinterpret_cast<CladFunctionType>(derivative_.function);
  }
  GRADSMITH_FOR_ANY_TYPES
  GRADSMITH_ANYWHERE std::decay_t<Result> execute(Parameters... arguments) const {
    GRADSMITH_EXAMINE(gradsmith::Mode::differentiate, nullptr,
                      getFunctionPtr()(std::forward<Parameters>(arguments)...));
    return getFunctionPtr()(std::forward<Parameters>(arguments)...);
  }
  GRADSMITH_FOR_ANY_TYPES
  GRADSMITH_ANYWHERE std::decay_t<Result> operator()(Parameters... arguments) const {
    return execute(std::forward<Parameters>(arguments)...);
  }
};

template <class Result, class... Parameters>
class CladFunction<Result(Parameters...), detail::InMode<gradsmith::Mode::gradient>>
    : public detail::DerivativeHandle {
  template <class... Adjoints>
  using IfFewEnough = std::enable_if_t<sizeof...(Adjoints) <= sizeof...(Parameters)>;

 public:
  using DerivativeHandle::DerivativeHandle;
  using CladFunctionType = void (*)(gradsmith::Passed<Parameters>..., detail::Untyped<Parameters>...);

  GRADSMITH_ANYWHERE CladFunctionType getFunctionPtr() const {
    return reinterpret_cast<CladFunctionType>(derivative_.function);
  }

  // The original's arguments, then one pointer for each listed parameter.
  GRADSMITH_FOR_ANY_TYPES
  template <class... Adjoints>
  GRADSMITH_ANYWHERE void execute(Parameters... arguments, Adjoints&&... adjoints) const {
    static_assert(sizeof...(Adjoints) <= sizeof...(Parameters), "there are more adjoints than parameters");
#ifdef __CUDACC__
    if (derivative_.is_kernel) gradsmith::fail("the gradient of a kernel is run by `execute_kernel`");
#endif
    check_kinds<std::decay_t<Adjoints>...>();
    const gradsmith::AdjointSlot* next = derivative_.slots;
    gradsmith::Sizes<gradsmith::AreBare<Adjoints...>::value, Parameters...> sizes(derivative_, arguments...);
    void* const slots[sizeof...(Parameters) + 1] = {untyped(adjoints, next, sizes)...};
    static_cast<void>(next);
    sizes.enforce();
    GRADSMITH_EXAMINE(
        gradsmith::Mode::gradient, slots,
        call(slots, std::index_sequence_for<Parameters...>(), std::forward<Parameters>(arguments)...));
    call(slots, std::index_sequence_for<Parameters...>(), std::forward<Parameters>(arguments)...);
  }

  GRADSMITH_FOR_ANY_TYPES
  template <class... Adjoints>
  GRADSMITH_ANYWHERE void operator()(Parameters... arguments, Adjoints&&... adjoints) const {
    execute(std::forward<Parameters>(arguments)..., adjoints...);
  }

  // No reference binds to an array of variable length. `volatile` makes these the second choice.
  template <class... Adjoints>
  void execute(Parameters... arguments, Adjoints... adjoints) const volatile {
    const_cast<const CladFunction*>(this)->execute(std::forward<Parameters>(arguments)..., adjoints...);
  }
  template <class... Adjoints>
  void operator()(Parameters... arguments, Adjoints... adjoints) const volatile {
    execute(std::forward<Parameters>(arguments)..., adjoints...);
  }

#ifdef __CUDACC__
  // It does not wait for the kernel. It returns the runtime's last error, and leaves that set.
  template <class... Adjoints, class = IfFewEnough<Adjoints...>>
  cudaError_t execute_kernel(dim3 grid, dim3 block, std::size_t shared_bytes, cudaStream_t stream,
                             Parameters... arguments, Adjoints... adjoints) const {
    if (!derivative_.is_kernel) gradsmith::fail("the gradient of a host function is run by `execute`");
    check_kinds<Adjoints...>();
    const gradsmith::AdjointSlot* next = derivative_.slots;
    gradsmith::Sizes<true> sizes(derivative_);
    void* const slots[sizeof...(Parameters) + 1] = {untyped(adjoints, next, sizes)...};
    static_cast<void>(next);
    return launch({grid, block, shared_bytes, stream}, slots, std::index_sequence_for<Parameters...>(),
                  std::forward<Parameters>(arguments)...);
  }

  template <class... Adjoints, class = IfFewEnough<Adjoints...>>
  cudaError_t execute_kernel(dim3 grid, dim3 block, Parameters... arguments, Adjoints... adjoints) const {
    return execute_kernel<Adjoints...>(grid, block, std::size_t{0}, cudaStream_t{},
                                       std::forward<Parameters>(arguments)..., adjoints...);
  }
#endif

 private:
  GRADSMITH_ANYWHERE static constexpr gradsmith::Kind signature(const gradsmith::Kind* kinds,
                                                                std::size_t count) {
    gradsmith::Kind combined = 0;
    for (std::size_t index = 0; index != count; ++index)
      combined = gradsmith::extend_signature(combined, kinds[index]);
    return combined;
  }

  template <class... Adjoints>
  GRADSMITH_ANYWHERE void check_kinds() const {
    static constexpr gradsmith::Kind kinds[] = {gradsmith::kind_of<Adjoints>()..., gradsmith::kMissing};
    constexpr gradsmith::Kind given = signature(kinds, sizeof...(Adjoints));
    if (given != derivative_.signature) gradsmith::check_adjoints(derivative_, kinds, sizeof...(Adjoints));
  }

#ifdef __CUDACC__
  template <std::size_t... Indices>
  cudaError_t launch(const gradsmith::cuda::Launch& shape, void* const* slots,
                     std::index_sequence<Indices...>, Parameters&&... arguments) const {
    using Launcher = cudaError_t (*)(const gradsmith::cuda::Launch&, gradsmith::Passed<Parameters>...,
                                     detail::Untyped<Parameters>...);
    static_cast<void>(slots);
    return reinterpret_cast<Launcher>(derivative_.function)(shape, std::forward<Parameters>(arguments)...,
                                                            slots[Indices]...);
  }
#endif

  GRADSMITH_FOR_ANY_TYPES
  template <class Adjoint, class Sizes>
  GRADSMITH_ANYWHERE void* untyped(Adjoint& adjoint, const gradsmith::AdjointSlot*& next,
                                   Sizes& sizes) const {
    if (!next->name) return nullptr;
    const gradsmith::AdjointSlot& slot = *next++;
    const gradsmith::Fitted fitted = gradsmith::fit_to_slot<Parameters...>(derivative_, slot, adjoint);
    sizes.add(slot, fitted);
    // Anything may hold the place of an integer's adjoint, but only its own type is written to.
    using Pointee = std::remove_pointer_t<decltype(gradsmith::shapes::run_of(adjoint, 0).first)>;
    constexpr long size = std::is_integral<Pointee>::value ? gradsmith::shapes::Size<Pointee>::value : 0;
    return slot.length != 0 && slot.length != size ? nullptr : fitted.address;
  }

  GRADSMITH_FOR_ANY_TYPES
  template <std::size_t... Indices>
  GRADSMITH_ANYWHERE void call(void* const* slots, std::index_sequence<Indices...>,
                               Parameters&&... arguments) const {
    static_cast<void>(slots);
    getFunctionPtr()(std::forward<Parameters>(arguments)..., slots[Indices]...);
  }
};

// A derivative of a member function, with the object to call it on if that has been set.
template <gradsmith::Mode Mode, class Class, class Signature>
class MemberFunction;

template <gradsmith::Mode Mode, class Class, class Result, class... Parameters>
class MemberFunction<Mode, Class, Result(Parameters...)> {
  template <class Object>
  using IfObject = std::enable_if_t<std::is_base_of<Class, std::decay_t<Object>>::value>;
  template <class... Adjoints>
  using IfAdjoints =
      std::enable_if_t<!gradsmith::any_of({gradsmith::IsObject<std::decay_t<Adjoints>>::value...})>;

 public:
  MemberFunction(const gradsmith::Derivative& derivative, std::shared_ptr<const volatile Class> object)
      : derivative_(derivative), object_(std::move(object)) {}

  template <class Object, class... Adjoints, class = IfObject<Object>>
  decltype(auto) execute(Object&& object, Parameters... arguments, Adjoints&&... adjoints) const {
    const volatile Class* part = std::addressof(object);
    return derivative_.execute(const_cast<Class*>(part), std::forward<Parameters>(arguments)..., adjoints...);
  }

  template <class... Adjoints, class = IfAdjoints<Adjoints...>>
  decltype(auto) execute(Parameters... arguments, Adjoints&&... adjoints) const {
    return derivative_.execute(std::addressof(own_object()), std::forward<Parameters>(arguments)...,
                               adjoints...);
  }

  // These two are for a sparse matrix.
  template <class Object, class = IfObject<Object>>
  auto pattern(Object&& object, Parameters... arguments) const {
    const volatile Class* part = std::addressof(object);
    return derivative_.pattern(const_cast<Class*>(part), std::forward<Parameters>(arguments)...);
  }
  template <class = void>
  auto pattern(Parameters... arguments) const {
    return pattern(own_object(), std::forward<Parameters>(arguments)...);
  }

  template <class... Arguments>
  decltype(auto) operator()(Arguments&&... arguments) const {
    return execute(std::forward<Arguments>(arguments)...);
  }

  void setObject(const volatile Class* object) { object_ = gradsmith::borrowed(object); }
  void setObject(const volatile Class& object) { setObject(std::addressof(object)); }
  void clearObject() { object_.reset(); }
  const char* getCode() const { return derivative_.getCode(); }
  void dump() const { derivative_.dump(); }
  auto getFunctionPtr() const { return derivative_.getFunctionPtr(); }

 private:
  Class& own_object() const {
    if (!object_)
      gradsmith::fail(
          "the derivative of a member function needs an object; pass it first, or call setObject");
    return *const_cast<Class*>(object_.get());
  }

  detail::Requested<Mode, Result(gradsmith::Self<Class>, Parameters...)> derivative_;
  std::shared_ptr<const volatile Class> object_;
};

}  // namespace clad

#endif
