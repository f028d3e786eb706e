// `clad::array`, which owns its elements, and `clad::array_ref`, a view, with element-wise arithmetic.
#ifndef GRADSMITH_CLAD_ARRAY_REF_H
#define GRADSMITH_CLAD_ARRAY_REF_H

#include <cassert>
#include <cstddef>
#include <initializer_list>
#include <type_traits>
#include <utility>

namespace clad {

template <class Element>
class array;

template <class Element>
class array_ref {
 public:
  constexpr array_ref() = default;
  constexpr array_ref(Element* first, std::size_t size = 1) : first_(first), size_(size) {}
  constexpr array_ref(const array_ref&) = default;

  // Copies the elements.
  array_ref& operator=(const array_ref& other) {
    return combine(other, [](Element& own, Element value) { own = value; });
  }
  template <class Other>
  array_ref& operator=(const array_ref<Other>& other) {
    return combine(other, [](Element& own, Other value) { own = value; });
  }
  array_ref& operator=(Element number) {
    return combine(number, [](Element& own, Element value) { own = value; });
  }

  constexpr std::size_t size() const { return size_; }
  constexpr Element* ptr() const { return first_; }
  constexpr Element* begin() const { return first_; }
  constexpr Element* end() const { return first_ + size_; }
  constexpr operator Element*() const { return first_; }
  constexpr Element& operator*() const { return *first_; }

  array_ref slice(std::size_t offset, std::size_t size) const {
    assert(offset + size <= size_);
    return {first_ + offset, size};
  }

#define GRADSMITH_UPDATE(op)                                                        \
  template <class Operand>                                                          \
  array_ref& operator op(const Operand & operand) {                                 \
    return combine(operand, [](Element& own, const auto& value) { own op value; }); \
  }
  GRADSMITH_UPDATE(+=)
  GRADSMITH_UPDATE(-=)
  GRADSMITH_UPDATE(*=)
  GRADSMITH_UPDATE(/=)
#undef GRADSMITH_UPDATE

 protected:
  template <class Other, class Operation>
  array_ref& combine(const array_ref<Other>& other, Operation operation) {
    assert(other.size() == size_);
    for (std::size_t index = 0; index != size_; ++index) operation(first_[index], other.ptr()[index]);
    return *this;
  }

  // As many as it has itself.
  template <class Other, class Operation>
  array_ref& combine(const Other* first, Operation operation) {
    return combine(array_ref<const Other>(first, size_), operation);
  }

  template <class Number, class Operation, class = std::enable_if_t<std::is_arithmetic<Number>::value>>
  array_ref& combine(Number number, Operation operation) {
    for (Element& own : *this) operation(own, number);
    return *this;
  }

  Element* first_ = nullptr;
  std::size_t size_ = 0;
};

template <class Element>
class array : public array_ref<Element> {
 public:
  array() = default;
  array(std::size_t size) : array_ref<Element>(new Element[size](), size) {}
  template <class Number>
  array(std::size_t size, Number fill) : array(size) {
    for (Element& own : *this) own = fill;
  }
  array(const Element* first, std::size_t size) : array(size) {
    for (Element& own : *this) own = *first++;
  }
  array(std::initializer_list<Element> elements) : array(elements.begin(), elements.size()) {}
  template <class Other>
  array(const array_ref<Other>& other) : array(other.size()) {
    array_ref<Element>::operator=(other);
  }
  array(const array& other) : array(other.ptr(), other.size()) {}
  array(array&& other) noexcept { swap(other); }
  ~array() { delete[] this->first_; }

  array& operator=(array other) noexcept {
    swap(other);
    return *this;
  }
  array& operator=(std::initializer_list<Element> elements) { return *this = array(elements); }
  template <class Other>
  array& operator=(const Other* first) {
    array_ref<Element>::operator=(array_ref<const Other>(first, this->size_));
    return *this;
  }
  template <class Number, class = std::enable_if_t<std::is_arithmetic<Number>::value>>
  array& operator=(Number number) {
    array_ref<Element>::operator=(static_cast<Element>(number));
    return *this;
  }

 private:
  void swap(array& other) noexcept {
    std::swap(this->first_, other.first_);
    std::swap(this->size_, other.size_);
  }
};

#define GRADSMITH_ARITHMETIC(op)                                                                           \
  template <class Element, class Operand>                                                                  \
  array<std::remove_const_t<Element>> operator op(const array_ref<Element>& left, const Operand & right) { \
    array<std::remove_const_t<Element>> result(left);                                                      \
    result op## = right;                                                                                   \
    return result;                                                                                         \
  }                                                                                                        \
  template <class Number, class Element, class = std::enable_if_t<std::is_arithmetic<Number>::value>>      \
  array<std::remove_const_t<Element>> operator op(Number left, const array_ref<Element>& right) {          \
    return array<std::remove_const_t<Element>>(right.size(), left) op right;                               \
  }
GRADSMITH_ARITHMETIC(+)
GRADSMITH_ARITHMETIC(-)
GRADSMITH_ARITHMETIC(*)
GRADSMITH_ARITHMETIC(/)
#undef GRADSMITH_ARITHMETIC

template <class Element>
array<std::remove_const_t<Element>> operator-(const array_ref<Element>& operand) {
  return operand * -1;
}

template <class Element>
array<Element> zero_vector(std::size_t size) {
  return array<Element>(size);
}

template <class Element>
array<Element> one_hot_vector(std::size_t size, std::size_t position) {
  assert(position < size);
  array<Element> vector(size);
  vector.ptr()[position] = 1;
  return vector;
}

}  // namespace clad

#endif
