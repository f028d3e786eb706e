// Compares the sizes of what is given for adjoints and directions with those of the arguments.
#ifndef GRADSMITH_SIZES_H
#define GRADSMITH_SIZES_H

#include <cstring>
#include <memory>
#include <typeinfo>

#include "lengths.h"
#include "shapes.h"

namespace gradsmith {
namespace sizes {

template <class Scalar>
Scalar read(const char* object, long offset) {
  Scalar value;
  std::memcpy(&value, object + offset, sizeof value);
  return value;
}

inline long count_in(const char* object, const Container& container) {
  if (container.form == Container::kInPlace) return container.count;
  const long count = read<long>(object, container.count);
  if (container.form == Container::kUpToEnd)
    return (count - read<long>(object, container.elements)) / container.element_bytes;
  return container.columns < 0 ? count : count * read<long>(object, container.columns);
}

// What is wrong with the containers in `given`, from the one at `index` in the table on, or null. One that
// has no storage stands for derivatives that are zero, or not wanted.
inline const char* fault_in(const Container* table, int index, const char* argument, const char* given) {
  for (const Container* container = table + index; container->form != Container::kNoMore; ++container) {
    const auto elements_in = [&](const char* object) {
      return container->form == Container::kInPlace ? object + container->elements
                                                    : read<const char*>(object, container->elements);
    };
    const char *const own = elements_in(argument), *const other = elements_in(given);
    const long count = count_in(argument, *container);
    if (!other || count == 0) continue;
    if (other == own && container->is_parameter) return "a view of the very elements of";
    if (other == own) continue;
    if (count_in(given, *container) < count) return "a container that is shorter than that of";
    if (container->form == Container::kMatrix &&
        (count_in(given, *container) != count ||
         read<long>(given, container->count) != read<long>(argument, container->count)))
      return "a matrix of another shape than that of";
    for (long element = 0; container->inner >= 0 && element != count; ++element) {
      const long offset = element * container->element_bytes;
      if (const char* fault = fault_in(table, container->inner, own + offset, other + offset)) return fault;
    }
  }
  return nullptr;
}

// The standard's containers that are no single block.
template <class Object, class = typename Object::allocator_type>
auto is_shorter(const Object* given, const Object* argument, int) -> decltype(given->size() < 1) {
  return given->size() != 0 && given->size() < argument->size();
}
inline bool is_shorter(const volatile void*, const volatile void*, long) { return false; }

// An adjoint that no constructor has run on has no class to compare.
#if defined(__cpp_rtti) || defined(__GXX_RTTI)
template <class Object, class = std::enable_if_t<sizeof(Object) != 0>,
          class = std::enable_if_t<std::is_polymorphic<Object>::value>>
bool is_of_other_class(const Object* given, const Object* argument, Fitted& fitted, int) {
  const auto table = [](const void* object) {
    return read<const void*>(static_cast<const char*>(object), 0);
  };
  if (!table(given) || table(given) == table(argument) || typeid(*given) == typeid(*argument)) return false;
  if (typeid(*given) != typeid(Object)) return typeid(*argument) != typeid(Object);
  fitted.bytes = sizeof(Object);
  return false;
}
#endif
inline bool is_of_other_class(const volatile void*, const volatile void*, Fitted&, long) { return false; }

template <class Parameter>
const char* fault_in_object(const void* argument, Fitted& fitted) {
  using Wanted = std::remove_cv_t<shapes::Wanted<Parameter>>;
  using Object = std::conditional_t<std::is_class<Wanted>::value, Wanted, char>;
  const Object *const given = static_cast<const Object*>(fitted.address), *const own =
                                                                              static_cast<const Object*>(
                                                                                  argument);
  if (is_of_other_class(given, own, fitted, 0)) return "an object of another class than that of";
  return is_shorter(given, own, 0) ? "a container that is shorter than that of" : nullptr;
}

// Of what an argument's adjoint mirrors.
template <class Class>
const void* address_in(Self<Class> self, std::false_type /*is_pointer*/) {
  return self.object;
}
template <class Object>
const void* address_in(const Object& object, std::false_type) {
  return reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(std::addressof(object)));
}
template <class Object>
const void* address_in(Object* pointer, std::true_type) {
  return reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(pointer));
}

}  // namespace sizes

// The sizes in one call. Bare pointers have none, and a GPU compares none.
template <bool AreAllBare, class... Parameters>
class Sizes {
 public:
  GRADSMITH_ANYWHERE explicit Sizes(const Derivative&, Parameters&...) {}
  GRADSMITH_ANYWHERE void add(const AdjointSlot&, const Fitted&) {}
  GRADSMITH_ANYWHERE void enforce() {}
};

#ifndef __CUDA_ARCH__
template <class... Parameters>
class Sizes<false, Parameters...> {
 public:
  explicit Sizes(const Derivative& derivative, Parameters&... arguments)
      : objects_{sizes::address_in(arguments, std::is_pointer<Parameters>())..., nullptr},
        list_{&derivative, extents_, extents_},
        outer_(lengths::of_this_thread()) {}
  Sizes(const Sizes&) = delete;
  ~Sizes() { lengths::of_this_thread() = outer_; }

  // Stops the program at a container that is too short.
  void add(const AdjointSlot& slot, const Fitted& fitted) {
    if (!slot.is_used) return;
    const bool is_compared = (fitted.is_object || fitted.covers) && fitted.address && !slot.is_for_result;
    const std::size_t bytes = is_compared ? compared(slot, fitted) : fitted.bytes;
    list(bytes == kUnknown ? nullptr : slot.name, fitted.address, bytes);
    // An unknown length, and a reach of -1, are the largest.
    may_be_short_ |= bytes < static_cast<std::size_t>(slot.reach);
  }

  // From now on, and while this lives, the derivative is held to the lengths that are known.
  void enforce() {
    if (!may_be_short_) return;
    for (const void* object : objects_)
      if (object) list(nullptr, object, 0);
    lengths::of_this_thread() = &list_;
  }

 private:
  // Returns the room that the object is then known to have.
  std::size_t compared(const AdjointSlot& slot, const Fitted& given) const {
    Fitted fitted = given;
    using Finder = const char* (*)(const void*, Fitted&);
    static constexpr Finder finders[] = {sizes::fault_in_object<Parameters>..., nullptr};
    const char* const argument = static_cast<const char*>(objects_[slot.parameter]);
    if (!argument) return fitted.bytes;
    const char* fault = nullptr;
    if (fitted.covers)
      fault = fitted.covers(fitted.address, argument) ? nullptr : "a container of another shape than that of";
    else if (!(fault = finders[slot.parameter](argument, fitted)) && slot.containers)
      fault = sizes::fault_in(slot.containers, 0, argument, static_cast<const char*>(fitted.address));
    if (fault) refuse_given(*list_.derivative, fault, slot.name);
    return fitted.bytes;
  }

  void list(const char* name, const void* start, std::size_t bytes) {
    *list_.last++ = {name, lengths::place(start), lengths::place(start) + (name ? bytes : 0), 0};
  }

  const void* objects_[sizeof...(Parameters) + 1];
  // A direction, two adjoints and the argument for each parameter, and something for the result.
  lengths::Extent extents_[4 * sizeof...(Parameters) + 1];
  lengths::List list_;
  lengths::List* outer_;
  bool may_be_short_ = false;
};
#endif

}  // namespace gradsmith

#endif
