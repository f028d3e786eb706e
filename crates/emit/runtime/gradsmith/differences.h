// Finite differences of a function that may have side effects: each evaluation runs in a copy of the process.
#ifndef GRADSMITH_DIFFERENCES_H
#define GRADSMITH_DIFFERENCES_H

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cfloat>
#include <cmath>
#include <cstdio>
#include <functional>
#include <vector>

#include "finite.h"
#include "watch.h"

namespace gradsmith {
namespace check {

using Numbers = std::vector<long double>;

inline bool& is_in_copy() {
  static bool flag = false;
  return flag;
}

// Runs `compute` in a silent copy of the process. Returns false if that did not come to its end.
template <class Element, class Compute>
bool in_copy(Compute compute, std::vector<Element>& results) {
  int ends[2];
  if (pipe(ends) != 0) return false;
  const pid_t child = fork();
  if (child == 0) {
    [&]() noexcept {
      is_in_copy() = true;
      const int nowhere = open("/dev/null", O_RDWR);
      for (int stream = 0; stream != 3; ++stream) dup2(nowhere, stream);
      const std::vector<Element> computed = compute();
      const std::size_t count = computed.size();
      std::FILE* out = fdopen(ends[1], "w");
      std::fwrite(&count, sizeof count, 1, out);
      if (count > 0) std::fwrite(computed.data(), sizeof(Element), count, out);
      _exit(std::fflush(out));
    }();
  }
  close(ends[1]);
  std::FILE* in = fdopen(ends[0], "r");
  std::size_t count = 0;
  const bool has_count = std::fread(&count, sizeof count, 1, in) == 1;
  results.resize(count);
  const bool is_whole =
      has_count && (count == 0 || std::fread(results.data(), sizeof(Element), count, in) == count);
  std::fclose(in);
  while (child > 0 && waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
  }
  return is_whole;
}

// An estimate of one derivative, and what a right one may differ from it by.
struct Estimate {
  long double value, rounding, truncation;
  // How far the slopes on the two sides are from their mean.
  long double kink;
};

class Differences {
 public:
  // `outputs` runs the function, and gives the numbers to differentiate.
  Differences(std::function<Numbers()> outputs, bool is_single)
      : outputs_(std::move(outputs)), is_single_(is_single) {}

  // The mixed derivative of each output in these inputs. It is empty if the function failed.
  std::vector<Estimate> along(const std::vector<watch::Number>& inputs) {
    const auto order = static_cast<long double>(inputs.size());
    const bool is_single = is_single_ || inputs[0].size == sizeof(float);
    const long double epsilon = is_single ? FLT_EPSILON : DBL_EPSILON;
    const long double relative = std::exp2(std::round(std::log2(epsilon) / (order + 4)) - 2);
    Sum coarse, fine;
    if (centre_.empty() && !in_copy(outputs_, centre_)) return {};
    if (!central(inputs, relative, coarse) || !central(inputs, relative / 2, fine)) return {};
    std::vector<Estimate> estimates;
    for (std::size_t index = 0; index != centre_.size(); ++index) {
      const long double change = fine.signed_sum[index] - coarse.signed_sum[index];
      const long double value = fine.signed_sum[index] + change / 3;
      const long double rounding =
          20 * epsilon * fine.size[index] + std::sqrt(epsilon) * 10 * std::fabs(value);
      estimates.push_back(
          {value, rounding, 4 * std::fabs(change), inputs.size() == 1 ? std::fabs(fine.bend[index]) : 0});
    }
    return estimates;
  }

 private:
  struct Sum {
    Numbers signed_sum, size, bend;
  };

  // Over the corners of a box around the point.
  bool central(const std::vector<watch::Number>& inputs, long double relative, Sum& sum) {
    Numbers steps, values;
    long double volume = 1;
    for (const watch::Number& input : inputs) {
      // A power of two is added exactly.
      steps.push_back(relative * (input.get() == 0 ? 1 : std::exp2(std::logb(input.get()))));
      volume *= 2 * steps.back();
    }
    sum.signed_sum = sum.size = sum.bend = Numbers(centre_.size());
    for (unsigned corner = 0; corner != 1u << inputs.size(); ++corner) {
      const auto moved = [&] {
        for (std::size_t axis = 0; axis != inputs.size(); ++axis)
          inputs[axis].set(inputs[axis].get() + (corner >> axis & 1 ? -steps[axis] : steps[axis]));
        return outputs_();
      };
      if (!in_copy(moved, values)) return false;
      for (std::size_t index = 0; index != centre_.size(); ++index) {
        sum.signed_sum[index] += (__builtin_parity(corner) ? -values[index] : values[index]) / volume;
        sum.size[index] += std::fabs(values[index]) / volume;
        sum.bend[index] += (values[index] - centre_[index]) / volume;
      }
    }
    return true;
  }

  std::function<Numbers()> outputs_;
  bool is_single_;
  Numbers centre_;
};

}  // namespace check
}  // namespace gradsmith

#endif
