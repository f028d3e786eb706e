// Swings up a pole on a cart with the least effort, by trapezoidal collocation and Ipopt: once with the
// exact Hessian, and once with Ipopt's estimate of it. An argument names an SVG file for its spy plot.
// flags: -I/usr/include/coin -DHAVE_CSTDDEF -lipopt
#include <IpIpoptApplication.hpp>
#include <IpSolveStatistics.hpp>
#include <IpTNLP.hpp>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <vector>

#include "clad/Differentiator/Differentiator.h"
#include "gradsmith/pattern_files.h"

// What x holds for each node in time. All but the force are states. The pole hangs at angle 0.
enum Field { position, angle, speed, spin, force, field_count };
constexpr int kStates = 4, kNodes = 81;
constexpr int kVariables = field_count * kNodes, kConstraints = kStates * (kNodes - 1);

constexpr double kStep = 2.0 / (kNodes - 1), kCartMass = 1, kPoleMass = 0.3, kLength = 0.5, kGravity = 9.81;
constexpr double kGoal[kStates] = {1, 3.141592653589793, 0, 0};
constexpr double kLimits[field_count] = {2, HUGE_VAL, HUGE_VAL, HUGE_VAL, 20};

void rates(const double* node, double* out) {
  const double sine = std::sin(node[angle]), cosine = std::cos(node[angle]);
  const double pull = kPoleMass * sine * (kLength * node[spin] * node[spin] + kGravity * cosine);
  const double acceleration = (node[force] + pull) / (kCartMass + kPoleMass * sine * sine);
  out[position] = node[speed];
  out[angle] = node[spin];
  out[speed] = acceleration;
  out[spin] = -(acceleration * cosine + kGravity * sine) / kLength;
}

double effort(const double* x) {
  double sum = 0;
  for (int k = 0; k < kNodes - 1; ++k) {
    const double *node = x + field_count * k, *next = node + field_count;
    sum += 0.5 * kStep * (node[force] * node[force] + next[force] * next[force]);
  }
  return sum;
}

// These are all 0 if the path obeys the dynamics.
void defects(const double* x, double* g) {
  for (int k = 0; k < kNodes - 1; ++k) {
    const double *node = x + field_count * k, *next = node + field_count;
    double before[kStates], after[kStates];
    rates(node, before);
    rates(next, after);
    for (int i = 0; i < kStates; ++i)
      g[kStates * k + i] = next[i] - node[i] - 0.5 * kStep * (before[i] + after[i]);
  }
}

double lagrangian(const double* x, double weight, const double* multipliers) {
  double g[kConstraints], sum = weight * effort(x);
  defects(x, g);
  for (int i = 0; i < kConstraints; ++i) sum += multipliers[i] * g[i];
  return sum;
}

const auto gradient = clad::gradient(effort, "x");
const auto jacobian = gradsmith::sparse_jacobian(defects, "x[:kVariables]", "g[:kConstraints]");
const auto hessian = gradsmith::sparse_hessian(lagrangian, "x[:kVariables]");

struct SwingUp : Ipopt::TNLP {
  // A pattern does not depend on which values are 0, so any point gives it.
  SwingUp() {
    double zeros[kVariables] = {}, g[kConstraints] = {};
    jacobian_pattern = jacobian.pattern(zeros, g);
    hessian_pattern = hessian.pattern(zeros, 0.0, g);
  }

  bool get_nlp_info(int& n, int& m, int& in_jacobian, int& in_hessian, IndexStyleEnum& style) override {
    n = kVariables;
    m = kConstraints;
    in_jacobian = static_cast<int>(jacobian_pattern.size());
    in_hessian = static_cast<int>(hessian_pattern.size());
    style = C_STYLE;
    return true;
  }

  bool get_bounds_info(int n, double* low, double* high, int m, double* g_low, double* g_high) override {
    for (int i = 0; i < n; ++i) {
      high[i] = kLimits[i % field_count];
      low[i] = -high[i];
    }
    for (int i = 0; i < kStates; ++i) {
      low[i] = high[i] = 0;
      low[n - field_count + i] = high[n - field_count + i] = kGoal[i];
    }
    std::fill_n(g_low, m, 0.0);
    std::fill_n(g_high, m, 0.0);
    return true;
  }

  // A straight line to the goal, with no force.
  bool get_starting_point(int n, bool, double* x, bool, double*, double*, int, bool, double*) override {
    std::fill_n(x, n, 0.0);
    for (int k = 0; k < kNodes; ++k)
      for (int i = 0; i < kStates; ++i) x[field_count * k + i] = kGoal[i] * k / (kNodes - 1);
    return true;
  }

  bool eval_f(int, const double* x, bool, double& value) override {
    value = effort(x);
    return true;
  }

  bool eval_grad_f(int n, const double* x, bool, double* slopes) override {
    std::fill_n(slopes, n, 0.0);
    gradient.execute(x, slopes);
    return true;
  }

  bool eval_g(int, const double* x, bool, int, double* g) override {
    defects(x, g);
    return true;
  }

  bool eval_jac_g(int, const double* x, bool, int, int, int* rows, int* columns, double* values) override {
    if (!values) return give(jacobian_pattern, rows, columns);
    double g[kConstraints] = {};
    jacobian.execute(x, g, jacobian_pattern, values);
    return true;
  }

  bool eval_h(int, const double* x, bool, double weight, int, const double* multipliers, bool, int, int* rows,
              int* columns, double* values) override {
    if (!values) return give(hessian_pattern, rows, columns);
    hessian.execute(x, weight, multipliers, hessian_pattern, values);
    return true;
  }

  void finalize_solution(Ipopt::SolverReturn, int, const double*, const double*, const double*, int,
                         const double*, const double*, double, const Ipopt::IpoptData*,
                         Ipopt::IpoptCalculatedQuantities*) override {}

  static bool give(const gradsmith::Pattern& pattern, int* rows, int* columns) {
    std::copy_n(pattern.row_indices().begin(), pattern.size(), rows);
    std::copy_n(pattern.column_indices.begin(), pattern.size(), columns);
    return true;
  }

  gradsmith::Pattern jacobian_pattern, hessian_pattern;
};

struct Result {
  bool solved = false;
  int iterations = 0;
  double effort = 0;
};

Result solve(const char* approximation) {
  const Ipopt::SmartPtr<Ipopt::IpoptApplication> ipopt = IpoptApplicationFactory();
  ipopt->Options()->SetStringValue("hessian_approximation", approximation);
  ipopt->Options()->SetStringValue("sb", "yes");  // no banner
  ipopt->Options()->SetIntegerValue("print_level", 0);
  const Ipopt::SmartPtr<Ipopt::TNLP> problem = new SwingUp;
  Ipopt::ApplicationReturnStatus status = ipopt->Initialize();
  if (status == Ipopt::Solve_Succeeded) status = ipopt->OptimizeTNLP(problem);
  if (status != Ipopt::Solve_Succeeded) {
    std::printf("%-15s failed with status %d\n", approximation, status);
    return {};
  }
  const Result result = {true, ipopt->Statistics()->IterationCount(), ipopt->Statistics()->FinalObjective()};
  std::printf("%-15s %3d iterations, effort %.10f\n", approximation, result.iterations, result.effort);
  return result;
}

int main(int argc, char** argv) {
  if (argc > 1) {
    std::ofstream file(argv[1]);
    file << gradsmith::spy_plot(SwingUp().hessian_pattern, gradsmith::Symmetry::symmetric) << std::flush;
    if (!file) {
      std::fprintf(stderr, "cannot write %s\n", argv[1]);
      return 1;
    }
  }

  const Result exact = solve("exact"), estimated = solve("limited-memory");
  const bool good = exact.solved && estimated.solved && exact.iterations <= estimated.iterations &&
                    std::fabs(exact.effort - estimated.effort) <= 1e-7 * exact.effort;
  std::puts(good ? "Both reached the same optimum."
                 : "The exact Hessian did not do as well as the estimate.");
  return good ? 0 : 1;
}
