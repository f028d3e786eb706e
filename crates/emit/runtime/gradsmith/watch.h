// What a derivative reports while it runs, if it estimates its rounding error or is being checked.
#ifndef GRADSMITH_WATCH_H
#define GRADSMITH_WATCH_H

#include <cstddef>
#include <unordered_set>
#include <vector>

namespace gradsmith {
namespace watch {

// A number of any floating type.
struct Number {
  long double get() const {
    return size == sizeof(float)    ? *static_cast<float*>(address)
           : size == sizeof(double) ? *static_cast<double*>(address)
                                    : *static_cast<long double*>(address);
  }
  void set(long double value) const {
    if (size == sizeof(float))
      *static_cast<float*>(address) = static_cast<float>(value);
    else if (size == sizeof(double))
      *static_cast<double*>(address) = static_cast<double>(value);
    else
      *static_cast<long double*>(address) = value;
  }

  void* address;
  std::size_t size;
};

// How sure it is that a number is one of the caller's.
enum class Sight { input, perhaps_local, first_of_array, copy };

// A number among the inputs that the function has used.
struct Touched {
  Number number, derivative;
  // Both as they were at first, and the derivative at the end.
  long double value, before, after;
  Sight sight;
};

// The innermost one of a thread hears the reports.
class Watcher {
 public:
  Watcher() : outer_(current()) { current() = this; }
  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;
  virtual ~Watcher() { current() = outer_; }

  static Watcher*& current() {
    static thread_local Watcher* innermost = nullptr;
    return innermost;
  }

  void touch(Number number, Number derivative, Sight sight) {
    if (seen_.insert(derivative.address).second)
      touched.push_back({number, derivative, number.get(), derivative.get(), 0, sight});
  }
  virtual void round(double /*adjoint*/, double /*value*/, const char* /*name*/) {}
  virtual void finish() {
    for (Touched& own : touched) own.after = own.derivative.get();
    if (outer_) outer_->hear_of(touched);
  }
  // What a watcher inside this one has heard.
  virtual void hear_of(const std::vector<Touched>& inner) { touched = inner; }

  std::vector<Touched> touched;

 private:
  Watcher* outer_;
  std::unordered_set<void*> seen_;
};

class Estimate : public Watcher {
 public:
  using Model = double (*)(double adjoint, double value, const char* name);

  Estimate(void* error, Model model) : error_(static_cast<double*>(error)), model_(model) {}

  void round(double adjoint, double value, const char* name) override {
    *error_ += model_(adjoint, value, name);
  }
  void finish() override {
    for (const Touched& own : touched)
      round(static_cast<double>(own.derivative.get()), static_cast<double>(own.value), "input");
    Watcher::finish();
  }
  void hear_of(const std::vector<Touched>&) override {}

 private:
  double* error_;
  Model model_;
};

template <class Real>
Real rounded(Real value, const char* /*name*/) {
  return value;
}

template <class Real>
void rounded_pullback(Real value, const char* name, Real adjoint, Real* d_value, const char* /*d_name*/) {
  *d_value += adjoint;
  Watcher::current()->round(static_cast<double>(adjoint), static_cast<double>(value), name);
}

// Memory with no shadow has its own address in place of one.
template <class Real>
void touch(const volatile Real* number, const volatile Real* derivative, int sight) {
  if (Watcher::current() && derivative && number != derivative)
    Watcher::current()->touch({const_cast<Real*>(number), sizeof(Real)},
                              {const_cast<Real*>(derivative), sizeof(Real)}, static_cast<Sight>(sight));
}

inline void finish() {
  if (Watcher::current()) Watcher::current()->finish();
}

}  // namespace watch
}  // namespace gradsmith

#endif
