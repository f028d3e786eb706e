// The adjoints of containers that have no shadow: those that are resized, and those made of nodes. The tape's
// table holds them during the call, by the address of each number.
#ifndef GRADSMITH_KEYED_CONTAINERS_H
#define GRADSMITH_KEYED_CONTAINERS_H

#include <memory>
#include <utility>
#include <vector>

#include "objects.h"
#include "tape.h"

namespace gradsmith {
namespace keyed {

struct Pair {
  const void* number;
  void* adjoint;
  // Adds what is at the second address to the first, and clears it.
  void (*move)(void*, void*);
};

struct Pairs {
  std::vector<Pair> all;
  // Before the call, an adjoint that holds anything must match its argument.
  bool is_strict;
};

// Each of these finds the numbers of one kind of object, and the same numbers of its adjoint.
template <class Real>
struct Number {
  static void pair(const void* number, void* adjoint, Pairs& pairs) {
    const auto move = [](void* to, void* from) {
      *static_cast<Real*>(to) += std::exchange(*static_cast<Real*>(from), Real(0));
    };
    pairs.all.push_back({number, adjoint, move});
  }
};

template <long Offset, long Count, long Step, class Part>
struct At {
  static void pair(const void* object, void* adjoint, Pairs& pairs) {
    for (long offset = Offset; offset < Offset + Count * Step; offset += Step)
      Part::pair(at<char>(object, offset), at<char>(adjoint, offset), pairs);
  }
};

template <class... Parts>
struct Members {
  static void pair(const void* object, void* adjoint, Pairs& pairs) {
    const int each[] = {0, (Parts::pair(object, adjoint, pairs), 0)...};
    static_cast<void>(each);
  }
};

template <class Container, class Element>
struct InOrder {
  static void pair(const void* object, void* adjoint, Pairs& pairs) {
    Container& adjoints = *static_cast<Container*>(adjoint);
    auto next = std::begin(adjoints);
    for (const auto& element : *static_cast<const Container*>(object)) {
      if (next == std::end(adjoints)) {
        if (pairs.is_strict && next != std::begin(adjoints)) fail("an adjoint is shorter than its argument");
        return;
      }
      Element::pair(std::addressof(element), std::addressof(*next++), pairs);
    }
  }
};

template <class Map, class Element>
struct ByKey {
  static void pair(const void* object, void* adjoint, Pairs& pairs) {
    Map& adjoints = *static_cast<Map*>(adjoint);
    for (const auto& entry : *static_cast<const Map*>(object)) {
      const auto found = adjoints.find(entry.first);
      if (found != adjoints.end())
        Element::pair(std::addressof(entry.second), std::addressof(found->second), pairs);
      else if (pairs.is_strict && !adjoints.empty())
        fail("the adjoint of a map lacks one of its keys");
    }
  }
};

// Eigen's, by row and column.
template <class Matrix, class Element>
struct Dense {
  static void pair(const void* object, void* adjoint, Pairs& pairs) {
    const Matrix& matrix = *static_cast<const Matrix*>(object);
    Matrix& adjoints = *static_cast<Matrix*>(adjoint);
    for (long column = 0; column < matrix.cols() && column < adjoints.cols(); ++column)
      for (long row = 0; row < matrix.rows() && row < adjoints.rows(); ++row)
        Element::pair(&matrix.coeffRef(row, column), &adjoints.coeffRef(row, column), pairs);
  }
};

using Finder = void (*)(const void*, void*, Pairs&);

template <class Kind>
void* finder() {
  return function_cast<void*>(static_cast<Finder>(Kind::pair));
}

struct Parameter {
  Finder find;
  const void* object;
  void* adjoint;
  Pairs on_entry;
};

inline void* slot(Tape& tape, const Pair& pair) {
  return tape.slot(static_cast<const char*>(pair.number), static_cast<const char*>(pair.number));
}

inline Parameter*& parameter(Tape& tape, int index) {
  return *static_cast<Parameter**>(tape.annex(&tape.workspace(), static_cast<std::uintptr_t>(index)));
}

inline void open(Tape& tape, int index, void* find, const void* object, void* adjoint) {
  Parameter* const own = new Parameter{function_cast<Finder>(find), object, adjoint, {{}, true}};
  tape.own(own, [](void* ended) { delete static_cast<Parameter*>(ended); });
  parameter(tape, index) = own;
  if (object && adjoint) own->find(object, adjoint, own->on_entry);
  for (const Pair& pair : own->on_entry.all) slot(tape, pair);
}

// Between the sweeps, the adjoint is the seed of what the container holds by then.
inline void seed(Tape& tape, int index) {
  const Parameter& own = *parameter(tape, index);
  Pairs now = {{}, false};
  if (own.object && own.adjoint) own.find(own.object, own.adjoint, now);
  for (const Pair& pair : now.all) pair.move(slot(tape, pair), pair.adjoint);
}

inline void close(Tape& tape, int index) {
  for (const Pair& pair : parameter(tape, index)->on_entry.all) pair.move(pair.adjoint, slot(tape, pair));
}

}  // namespace keyed
}  // namespace gradsmith

#endif
