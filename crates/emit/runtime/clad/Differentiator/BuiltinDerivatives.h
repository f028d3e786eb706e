// The names that custom derivatives are written with. gradsmith refuses a derivative that would need such
// a rule or annotation, at the user's line; it never ignores one.
#ifndef GRADSMITH_CLAD_BUILTIN_DERIVATIVES_H
#define GRADSMITH_CLAD_BUILTIN_DERIVATIVES_H

#ifdef __clang__
#define CLAD_NONDIFFERENTIABLE __attribute__((annotate("non_differentiable")))
#else
#define CLAD_NONDIFFERENTIABLE
#endif

namespace clad {

template <class Value, class Tangent>
struct ValueAndPushforward {
  Value value;
  Tangent pushforward;
};

template <class Value, class Adjoint>
struct ValueAndAdjoint {
  Value value;
  Adjoint adjoint;
};

template <class Class>
struct Tag {};

namespace custom_derivatives {}

}  // namespace clad

#endif
