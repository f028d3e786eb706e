// What generated code needs to handle objects without running their constructors or naming their members.
#ifndef GRADSMITH_OBJECTS_H
#define GRADSMITH_OBJECTS_H

#include <cstddef>
#include <cstdlib>
#include <initializer_list>
#include <memory>
#include <new>
#include <type_traits>
#include <typeinfo>
#include <utility>

#include "request.h"

namespace gradsmith {

// Lets an array or function type be written in one piece.
template <class Named>
using Type = Named;

template <class Member, class Class>
using MemberPointer = Member Class::*;

// The first word of a pointer to a member function. An explicit instantiation may name a private one.
template <class Tag, class Pointer, Pointer Member>
struct NamedMember {
  friend void* code_of(Tag) {
    const Pointer member = Member;
    void* code = nullptr;
    std::memcpy(&code, &member, sizeof code);
    return code;
  }
};
#define GRADSMITH_MEMBER(name, ...) \
  struct name {};                   \
  inline void* code_of(name);       \
  template struct NamedMember<name, __VA_ARGS__>

// Stands for an enumeration that has no name here.
template <class Underlying>
using Enumerator = Underlying;

// Behind a pointer to a type that generated code does nothing with.
template <std::size_t Bytes>
struct __attribute__((may_alias)) Unknown {
  unsigned char bytes[Bytes];
};

template <class Class, std::size_t Size, std::size_t Alignment>
constexpr bool has_layout() {
  static_assert(sizeof(Class) == Size && alignof(Class) == Alignment,
                "this compiler lays a class out differently from the Clang that gradsmith read it with; "
                "give both the same flags");
  return true;
}

template <class Part>
GRADSMITH_ANYWHERE Part* at(const volatile void* object, std::ptrdiff_t bytes) {
  return reinterpret_cast<Part*>(static_cast<char*>(const_cast<void*>(object)) + bytes);
}

// A subscript of an array promises to stay inside it. That of a pointer may go on through the whole object.
template <class Element>
GRADSMITH_ANYWHERE Element* flat(Element* first) {
  return first;
}

// An access through this assumes nothing of the type or the alignment of what is there.
template <class Scalar>
struct __attribute__((may_alias, packed)) AnyType {
  Scalar value;
};

template <class Scalar>
GRADSMITH_ANYWHERE AnyType<Scalar>* any_type(const Scalar* address) {
  return at<AnyType<Scalar>>(address, 0);
}

// Unlike an assignment, it may copy a `bool` that has no value yet.
template <class Scalar>
GRADSMITH_ANYWHERE void copy_bytes(Scalar* to, const Scalar* from) {
  *at<Unknown<sizeof(Scalar)>>(to, 0) = *at<Unknown<sizeof(Scalar)>>(from, 0);
}

// A variable that is declared by its symbol. The compiler must not take it for another than the source's own.
GRADSMITH_ANYWHERE inline void* linked(void* variable) {
#ifndef __CUDA_ARCH__
  __asm__("" : "+r"(variable));
#endif
  return variable;
}

// Makes the compiler write out the function that it leads to.
template <class Address>
Address kept(Address address) {
  __asm__ volatile("" : : "m"(address));
  return address;
}

// Room for an object whose lifetime the generated code starts and ends itself.
template <class Object>
struct Storage {
  GRADSMITH_ANYWHERE Object* get() { return at<Object>(bytes, 0); }

  alignas(Object) unsigned char bytes[sizeof(Object)];
};

template <class Object>
void destroy(const Object* object) {
  object->~Object();
}

GRADSMITH_FOR_ANY_TYPES
template <class Object>
GRADSMITH_ANYWHERE void destroy_exactly(const Object* object) {
  object->Object::~Object();
}

// Runs a destructor if an exception passes before it is dismissed.
template <class Destructor>
class Guard {
 public:
  explicit Guard(Destructor destructor) : destructor_(destructor) {}
  Guard(Guard&& other) : destructor_(other.destructor_) { other.dismiss(); }
  ~Guard() {
    if (!is_dismissed_) destructor_();
  }

  void dismiss() { is_dismissed_ = true; }

 private:
  Destructor destructor_;
  bool is_dismissed_ = false;
};

template <class Destructor>
Guard<Destructor> on_exception(Destructor destructor) {
  return Guard<Destructor>(destructor);
}

// Moves an object out of its storage, and ends its life there.
template <class Object>
std::remove_const_t<Object> take(Object* object) {
  const std::unique_ptr<const Object, void (*)(const Object*)> owner(object, destroy_exactly<Object>);
  return std::move(*object);
}

template <class Object>
std::remove_reference_t<Object>* address_of_rvalue(Object&& object) {
  return std::addressof(object);
}

template <class To, class From>
GRADSMITH_ANYWHERE To function_cast(From pointer) {
  return reinterpret_cast<To>(reinterpret_cast<std::size_t>(pointer));
}

// An address of its own for a function that has no name. Generated code only compares it.
template <int Id, class Pointer>
Pointer stand_in_for() {
  static char unique;
  return function_cast<Pointer>(&unique);
}

// The address of a function that only a table knows. It is read before any of the program's own code can
// change the table.
struct TableEntry {
  TableEntry(void* table, std::initializer_list<std::ptrdiff_t> offsets) : function(table) {
    for (const std::ptrdiff_t offset : offsets)
      std::memcpy(&function, at<char>(function, offset), sizeof function);
  }

  void* function;
};
#define GRADSMITH_TABLE_ENTRY(name, table, ...) \
  const gradsmith::TableEntry name __attribute__((init_priority(101))) = {table, {__VA_ARGS__}}

// GCC's address sanitizer would take the table for one byte, but it leaves widely aligned variables alone.
#if defined(__SANITIZE_ADDRESS__) && !defined(__clang__)
#define GRADSMITH_VTABLE(name, symbol) static char name __attribute__((weakref(symbol), aligned(128)))
#else
#define GRADSMITH_VTABLE(name, symbol) static char name __attribute__((weakref(symbol)))
#endif

[[noreturn]] inline void fail_without_vtable() {
  fail("code that is not differentiated made a virtual call on an object that a derivative has built");
}

// The compiler leaves out a virtual table that no call goes through. Generated code still tells classes apart
// by it, and finds virtual bases.
template <unsigned long long Id, long... Offsets>
void* vtable(char* table, int slot) {
  struct Substitute {
    constexpr Substitute() : offsets{0, Offsets...}, entries() {
      for (AnyFunction& entry : entries) entry = fail_without_vtable;
    }
    long offsets[1 + sizeof...(Offsets)];
    AnyFunction entries[64];
  };
  static Substitute substitute;
  __asm__("" : "+r"(table));  // The alignment that it was declared with need not be true.
  return table ? static_cast<void*>(at<void*>(table, 0) + slot) : substitute.entries + 2;
}

#if defined(__cpp_rtti) || defined(__GXX_RTTI)
template <class Named>
const std::type_info* type_of() noexcept {
  return &typeid(Named);
}

inline const std::type_info* type_in_vtable(std::size_t table) {
  AnyFunction entry = nullptr;
  std::memcpy(&entry, reinterpret_cast<const AnyFunction*>(table) - 1, sizeof entry);
  if (entry == fail_without_vtable)
    fail("a `dynamic_cast` or a `typeid` met a class whose virtual table the compiler has left out");
  return function_cast<const std::type_info*>(entry);
}

// Whether a `dynamic_cast` succeeds. That of a reference throws if it does not.
template <class Derived, bool IsReference, bool IsDown, class Base>
bool is_a(const Base* object) {
  if (!object) return false;
  type_in_vtable(any_type(at<std::size_t>(object, 0))->value);
  const Derived* found = IsReference ? std::addressof(dynamic_cast<const Derived&>(*object))
                                     : dynamic_cast<const Derived*>(object);
  const std::conditional_t<IsDown, Base, Derived>* const part = found;
  if (IsDown && found && static_cast<const void*>(part) != object)
    fail("a `dynamic_cast` went across to another part of its object");
  return found != nullptr;
}

template <class Derived, class Base>
long distance_to(const Base* object) {
  return at<char>(dynamic_cast<const Derived*>(object), 0) - at<char>(object, 0);
}
#endif

template <class Result>
GRADSMITH_ANYWHERE void ignore(Result) {}

inline void* allocate_aligned(std::size_t bytes, std::size_t alignment) {
  void* block = nullptr;
  return ::posix_memalign(&block, alignment < sizeof(void*) ? sizeof(void*) : alignment, bytes) == 0
             ? block
             : nullptr;
}

}  // namespace gradsmith

#endif
