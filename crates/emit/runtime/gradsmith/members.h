// What a request on a member function, a function object or a lambda is about.
#ifndef GRADSMITH_MEMBERS_H
#define GRADSMITH_MEMBERS_H

#include <initializer_list>
#include <memory>
#include <type_traits>

namespace clad {
template <class Element>
class array_ref;
}

namespace gradsmith {

struct Pattern;

// The object, as the first parameter of a derivative. It is passed untyped, as the unit may have no name for
// its class.
template <class Class>
struct Self {
  Self(Class* address) : object(address) {}
  operator void*() const { return object; }

  Class* object;
};

template <class Parameter>
struct ParameterTraits {
  using Passed = Parameter;
  using Object = std::remove_cv_t<std::remove_pointer_t<std::remove_reference_t<Parameter>>>;
};

template <class Class>
struct ParameterTraits<Self<Class>> {
  using Passed = void*;
  using Object = Class;
};

template <class Parameter>
using Passed = typename ParameterTraits<Parameter>::Passed;

// The adjoint of a base class may be given as a pointer to a derived one.
template <class Parameter, class Adjoint>
GRADSMITH_ANYWHERE void* as_base(Adjoint* adjoint) {
  using Object = typename ParameterTraits<Parameter>::Object;
  using Base =
      std::conditional_t<std::is_class<Object>::value && std::is_convertible<Adjoint*, Object*>::value,
                         Object, Adjoint>;
  return const_cast<std::remove_cv_t<Base>*>(static_cast<Base*>(adjoint));
}

template <class Type>
struct IsObject : std::is_class<Type> {};
template <>
struct IsObject<Pattern> : std::false_type {};
template <class Element>
struct IsObject<clad::array_ref<Element>> : std::false_type {};

constexpr bool any_of(std::initializer_list<bool> truths) {
  for (bool truth : truths)
    if (truth) return true;
  return false;
}

template <class Class>
std::shared_ptr<Class> borrowed(Class* object) {
  return {std::shared_ptr<Class>(), object};
}

// Only declared: they give the class and the signature behind any qualifiers.
template <class Owner, class Function>
struct Parts {
  using Class = Owner;
  using Signature = Function;
};
#define GRADSMITH_PARTS_OF(qualifiers)                                                       \
  template <class Result, class Class, class... Parameters>                                  \
  Parts<Class, Result(Parameters...)> parts_of(Result (Class::*)(Parameters...) qualifiers); \
  template <class Result, class Class, class... Parameters>                                  \
  Parts<Class, Result(Parameters...)> parts_of(Result (Class::*)(Parameters..., ...) qualifiers);
#define GRADSMITH_PARTS_OF_ANY(qualifiers) \
  GRADSMITH_PARTS_OF(qualifiers) GRADSMITH_PARTS_OF(qualifiers&) GRADSMITH_PARTS_OF(qualifiers&&)
GRADSMITH_PARTS_OF_ANY()
GRADSMITH_PARTS_OF_ANY(const)
GRADSMITH_PARTS_OF_ANY(volatile)
GRADSMITH_PARTS_OF_ANY(const volatile)
#undef GRADSMITH_PARTS_OF_ANY
#undef GRADSMITH_PARTS_OF

template <class Callable, class = void>
struct MemberTraits {};

template <class Pointer>
using PartsOf = decltype(parts_of(Pointer()));

template <class Pointer>
struct MemberTraits<Pointer, std::enable_if_t<std::is_member_function_pointer<Pointer>::value>>
    : PartsOf<Pointer> {
  static Pointer pointer(Pointer member) { return member; }
  static std::nullptr_t object(Pointer) { return nullptr; }
};

template <class Functor>
struct MemberTraits<Functor, decltype(void(&std::remove_pointer_t<Functor>::operator()))>
    : decltype(parts_of(&std::remove_pointer_t<Functor>::operator())) {
  using Object = std::remove_cv_t<std::remove_pointer_t<Functor>>;

  template <class Given>
  static auto pointer(const Given&) {
    return &Object::operator();
  }
  static std::shared_ptr<const volatile Object> object(const volatile Object* address) {
    return borrowed(address);
  }
  template <class Named, class = std::enable_if_t<!std::is_pointer<Named>::value>>
  static std::shared_ptr<const volatile Object> object(Named & named) {
    return borrowed<const volatile Object>(std::addressof(named));
  }
  // A temporary would be gone before the derivative is called.
  static std::shared_ptr<const volatile Object> object(Object && temporary) {
    return std::make_shared<Object>(std::move(temporary));
  }
};

template <class Callable>
using MemberOf = MemberTraits<std::decay_t<Callable>>;

template <class Callable, class = void>
struct IsMemberRequest : std::false_type {};
template <class Callable>
struct IsMemberRequest<Callable, decltype(void(static_cast<typename MemberOf<Callable>::Class*>(nullptr)))>
    : std::true_type {};

}  // namespace gradsmith

#endif
