// Bundle adjustment with Ceres, once with gradsmith's Jacobians and once with Ceres' own Jets.
// flags: -I/usr/include/eigen3 -lceres -lglog
#include <ceres/autodiff_cost_function.h>
#include <ceres/problem.h>
#include <ceres/rotation.h>
#include <ceres/solver.h>

#include <array>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

#include "gradsmith/ceres.h"

// A camera is a rotation vector, a translation and a focal length.
using Camera = std::array<double, 7>;
using Point = std::array<double, 3>;

struct ReprojectionError {
  template <class T>
  bool operator()(const T* camera, const T* point, T* residuals) const {
    T seen[3];
    ceres::AngleAxisRotatePoint(camera, point, seen);
    for (int i = 0; i < 3; ++i) seen[i] += camera[3 + i];
    residuals[0] = camera[6] * seen[0] / seen[2] - x;
    residuals[1] = camera[6] * seen[1] / seen[2] - y;
    return true;
  }

  double x, y;  // in pixels
};

// The one line in which the two ways differ.
using Generated = gradsmith::CostFunction<ReprojectionError, 2, 7, 3>;
using WithJets = ceres::AutoDiffCostFunction<ReprojectionError, 2, 7, 3>;

struct Observation {
  int camera, point;
  double x, y;
};

struct Scene {
  std::vector<Camera> cameras;
  std::vector<Point> points;
  std::vector<Observation> observations;
};

// Noisy pictures of a cloud of points, and a poor guess at where everything is.
Scene make_scene(int camera_count, int point_count) {
  std::mt19937 engine(1);
  std::normal_distribution<double> normal;
  auto noise = [&](double size) { return size * normal(engine); };

  Scene scene;
  for (int c = 0; c < camera_count; ++c)
    scene.cameras.push_back({noise(0.3), 0.4 * (c - 2), noise(0.1), noise(0.5), noise(0.5), 8, 800});
  for (int p = 0; p < point_count; ++p) scene.points.push_back({noise(1), noise(1), noise(1)});
  for (int c = 0; c < camera_count; ++c) {
    for (int p = 0; p < point_count; ++p) {
      double pixel[2];
      ReprojectionError{0, 0}(scene.cameras[c].data(), scene.points[p].data(), pixel);
      scene.observations.push_back({c, p, pixel[0] + noise(0.5), pixel[1] + noise(0.5)});
    }
  }

  // The first two cameras stay put, which fixes the scene's place and scale.
  for (int c = 2; c < camera_count; ++c)
    for (int i = 0; i < 6; ++i) scene.cameras[c][i] += noise(0.1);
  for (Point& point : scene.points)
    for (double& coordinate : point) coordinate += noise(0.3);
  // No rotation at all is a common first guess, and there the angle has no derivative.
  for (int i = 0; i < 3; ++i) scene.cameras[2][i] = 0;
  return scene;
}

template <class Cost>
ceres::Solver::Summary solve(const char* name, Scene scene) {
  ceres::Problem problem;
  for (const Observation& seen : scene.observations)
    problem.AddResidualBlock(new Cost(new ReprojectionError{seen.x, seen.y}), nullptr,
                             scene.cameras[seen.camera].data(), scene.points[seen.point].data());
  for (int c = 0; c < 2; ++c) problem.SetParameterBlockConstant(scene.cameras[c].data());

  ceres::Solver::Options options;
  options.linear_solver_type = ceres::DENSE_SCHUR;
  options.function_tolerance = 1e-10;
  ceres::Solver::Summary summary;
  ceres::Solve(options, &problem, &summary);
  std::printf("%-10s %2zu iterations, cost from %.6g to %.12g\n", name, summary.iterations.size() - 1,
              summary.initial_cost, summary.final_cost);
  return summary;
}

int main() {
  const Scene scene = make_scene(6, 300);
  const auto generated = solve<Generated>("gradsmith", scene), jets = solve<WithJets>("Jets", scene);

  const int lag = static_cast<int>(generated.iterations.size()) - static_cast<int>(jets.iterations.size());
  const bool alike = generated.termination_type == ceres::CONVERGENCE &&
                     jets.termination_type == ceres::CONVERGENCE && std::abs(lag) <= 1 &&
                     std::fabs(generated.final_cost - jets.final_cost) <= 1e-9 * jets.final_cost;
  std::puts(alike ? "Both converged alike." : "They did not converge alike.");
  return alike ? 0 : 1;
}
