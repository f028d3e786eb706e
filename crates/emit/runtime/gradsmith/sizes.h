// A `std::vector` that is given for an adjoint or a direction must be as long as its argument, or else empty.
#ifndef GRADSMITH_SIZES_H
#define GRADSMITH_SIZES_H

#include "forms.h"

namespace gradsmith {

// 0 for all but a vector of floating-point numbers, or a pointer to one.
template <class Vector, class = typename Vector::allocator_type,
          class = std::enable_if_t<std::is_floating_point<typename Vector::value_type>::value>>
auto length_of(const Vector& vector, int) -> decltype(vector.capacity()) {
  return vector.size();
}
template <class Vector, class = typename Vector::allocator_type>
auto length_of(Vector* const& vector, int) -> decltype(length_of(*vector, 0)) {
  return vector ? length_of(*vector, 0) : 0;
}
template <class Other>
std::size_t length_of(const Other&, long) {
  return 0;
}

inline void check_lengths(const Derivative& derivative, const std::size_t* arguments,
                          const std::size_t* given, std::size_t count) {
  for (const AdjointSlot* slot = derivative.slots; count > 0 && slot->name; ++slot, ++given, --count)
    if (*given > 0 && slot->is_used && *given < arguments[slot->parameter])
      refuse_given(derivative, "a vector that is shorter than", slot->name);
}

}  // namespace gradsmith

#endif
