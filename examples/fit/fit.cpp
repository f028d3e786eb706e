// Fits a damped oscillation to noisy measurements by gradient descent.
#include <cmath>
#include <cstdio>
#include <random>
#include <vector>

#include "clad/Differentiator/Differentiator.h"

enum Parameter { amplitude, damping, frequency, phase, parameter_count };

double model(const double* params, double t) {
  const double envelope = params[amplitude] * std::exp(-params[damping] * t);
  return envelope * std::cos(params[frequency] * t + params[phase]);
}

// The mean squared error of the model over n measurements.
double loss(const double* params, const double* times, const double* readings, int n) {
  double sum = 0;
  for (int i = 0; i < n; ++i) {
    const double residual = model(params, times[i]) - readings[i];
    sum += residual * residual;
  }
  return sum / n;
}

int main() {
  const char* const names[parameter_count] = {"amplitude", "damping", "frequency", "phase"};
  const double truth[parameter_count] = {2.0, 0.4, 3.0, 0.5};

  const int n = 400;
  std::vector<double> times(n), readings(n);
  std::mt19937 engine(1);
  std::normal_distribution<double> noise(0, 0.05);
  for (int i = 0; i < n; ++i) {
    times[i] = 6.0 * i / n;
    readings[i] = model(truth, times[i]) + noise(engine);
  }

  // gradsmith finds this request and writes the derivative of loss with respect to params.
  auto loss_gradient = clad::gradient(loss, "params");

  const double learning_rate = 0.2;
  double params[parameter_count] = {1.0, 1.0, 2.5, 0.0};
  for (int step = 0; step <= 400; ++step) {
    if (step % 50 == 0)
      std::printf("step %3d   loss %.6f\n", step, loss(params, times.data(), readings.data(), n));
    double slopes[parameter_count] = {};
    loss_gradient.execute(params, times.data(), readings.data(), n, slopes);
    for (int k = 0; k < parameter_count; ++k) params[k] -= learning_rate * slopes[k];
  }

  bool converged = true;
  std::printf("\n%-10s %8s %8s\n", "parameter", "fitted", "true");
  for (int k = 0; k < parameter_count; ++k) {
    std::printf("%-10s %8.4f %8.4f\n", names[k], params[k], truth[k]);
    converged = converged && std::fabs(params[k] - truth[k]) < 0.05;
  }
  std::puts(converged ? "\nThe fit converged." : "\nThe fit did not converge.");
  return converged ? 0 : 1;
}
