// `clad::tape`, a stack for custom derivatives. Generated code has one of its own.
#ifndef GRADSMITH_CLAD_TAPE_H
#define GRADSMITH_CLAD_TAPE_H

#include <cstddef>
#include <utility>

namespace clad {

// Its elements never move, so a reference to one lasts until it is popped.
template <class Element>
class tape {
 public:
  tape() = default;
  tape(const tape&) = delete;
  tape& operator=(const tape&) = delete;
  ~tape() {
    while (top_) pop_back();
  }

  template <class... Arguments>
  void emplace_back(Arguments&&... arguments) {
    top_ = new Node{Element(std::forward<Arguments>(arguments)...), top_};
    ++size_;
  }
  void pop_back() {
    delete std::exchange(top_, top_->below);
    --size_;
  }
  Element& back() { return top_->element; }
  // It counts from the bottom, and walks down from the top.
  Element& operator[](std::size_t index) {
    Node* node = top_;
    for (std::size_t above = size_ - 1; above != index; --above) node = node->below;
    return node->element;
  }
  std::size_t size() const { return size_; }

 private:
  struct Node {
    Element element;
    Node* below;
  };

  Node* top_ = nullptr;
  std::size_t size_ = 0;
};

template <class Element, class... Arguments>
Element& push(tape<Element>& to, Arguments&&... arguments) {
  to.emplace_back(std::forward<Arguments>(arguments)...);
  return to.back();
}

template <class Element>
Element pop(tape<Element>& from) {
  Element element = std::move(from.back());
  from.pop_back();
  return element;
}

template <class Element>
Element& back(tape<Element>& of) {
  return of.back();
}

}  // namespace clad

#endif
