// Fits the hyperparameters of a Gaussian process to samples of it, by BFGS on the marginal likelihood.
// flags: -I/usr/include/eigen3
#include <Eigen/Cholesky>
#include <cmath>
#include <cstdio>
#include <random>

#include "clad/Differentiator/Differentiator.h"

using Eigen::Matrix3d;
using Eigen::MatrixXd;
using Eigen::Vector3d;
using Eigen::VectorXd;

// The optimiser moves their logarithms, which keeps them positive.
enum Parameter { length_scale, amplitude, noise, parameter_count };

MatrixXd covariance(const Vector3d& logs, const VectorXd& times) {
  const double length = std::exp(logs[length_scale]), variance = std::exp(2 * logs[amplitude]);
  const Eigen::Index n = times.size();
  MatrixXd k(n, n);
  for (Eigen::Index j = 0; j < n; ++j) {
    k(j, j) = variance + std::exp(2 * logs[noise]);
    for (Eigen::Index i = j + 1; i < n; ++i) {
      const double distance = (times[i] - times[j]) / length;
      k(i, j) = k(j, i) = variance * std::exp(-0.5 * distance * distance);
    }
  }
  return k;
}

// The negative log-likelihood per reading, up to a constant. Each column of `readings` is an independent run.
double loss(const Vector3d& logs, const VectorXd& times, const MatrixXd& readings) {
  const Eigen::LLT<MatrixXd> llt(covariance(logs, times));
  const MatrixXd weights = llt.solve(readings);
  const double misfit = 0.5 * readings.cwiseProduct(weights).sum() / readings.cols();
  return (misfit + llt.matrixLLT().diagonal().array().log().sum()) / times.size();
}

int main() {
  const char* const names[parameter_count] = {"length scale", "amplitude", "noise"};
  const Vector3d truth(0.8, 1.5, 0.2);

  const int n = 100, runs = 16;
  std::mt19937 engine(1);
  std::uniform_real_distribution<double> moment(0, 25);
  std::normal_distribution<double> normal;
  const VectorXd times = VectorXd::NullaryExpr(n, [&] { return moment(engine); });
  const MatrixXd white = MatrixXd::NullaryExpr(n, runs, [&] { return normal(engine); });
  const MatrixXd readings = covariance(truth.array().log(), times).llt().matrixL() * white;

  // The derivative treats the factorisation and the solve as matrix operations, and reuses the factor.
  const auto loss_and_gradient = gradsmith::value_and_gradient(loss, "logs");

  Vector3d logs = Vector3d::Zero(), slopes = Vector3d::Zero();
  double value = loss_and_gradient.execute(logs, times, readings, &slopes);
  Matrix3d inverse_hessian = Matrix3d::Identity();
  const double tolerance = 1e-5;
  for (int step = 0; step < 100 && slopes.norm() > tolerance; ++step) {
    std::printf("step %2d   loss %9.6f   gradient %.1e\n", step, value, slopes.norm());
    Vector3d move = -inverse_hessian * slopes;
    if (move.norm() > 1) move.normalize();
    while (move.norm() > 1e-12 && loss(logs + move, times, readings) > value + 1e-4 * slopes.dot(move))
      move /= 2;
    logs += move;

    const Vector3d old_slopes = slopes;
    slopes.setZero();
    value = loss_and_gradient.execute(logs, times, readings, &slopes);
    const Vector3d change = slopes - old_slopes;
    const double curvature = change.dot(move);
    if (curvature <= 0) continue;
    const Matrix3d shear = Matrix3d::Identity() - move * change.transpose() / curvature;
    inverse_hessian = shear * inverse_hessian * shear.transpose() + move * move.transpose() / curvature;
  }

  bool converged = slopes.norm() <= tolerance;
  std::printf("\n%-12s %8s %8s\n", "parameter", "fitted", "true");
  for (int k = 0; k < parameter_count; ++k) {
    const double fitted = std::exp(logs[k]);
    std::printf("%-12s %8.4f %8.4f\n", names[k], fitted, truth[k]);
    converged = converged && std::fabs(fitted / truth[k] - 1) < 0.2;
  }
  std::puts(converged ? "\nThe fit converged." : "\nThe fit did not converge.");
  return converged ? 0 : 1;
}
