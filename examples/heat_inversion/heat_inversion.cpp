// Finds the conductivity of a plate from its temperature at a later time. Each rank has some of the rows.
//
//   mpirun -n 2 heat_inversion                 fits a small plate
//   mpirun -n 2 heat_inversion SIDE STEPS      times the original and its gradient
#include <mpi.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "clad/Differentiator/Differentiator.h"

struct Strip {
  int side, steps;
  int first_row, rows;
  int above, below;
};

// The rows of `u` lie between two that belong to the neighbours. The plate's edge stays at 0.
void diffuse(const double* conductivity, std::vector<double>& u, const Strip& strip) {
  const int side = strip.side, rows = strip.rows, steps = strip.steps;
  std::vector<double> next(u.size());
#pragma clad checkpoint loop
  for (int step = 0; step < steps; ++step) {
    MPI_Sendrecv(&u[side], side, MPI_DOUBLE, strip.above, 0, &u[(rows + 1) * side], side, MPI_DOUBLE,
                 strip.below, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(&u[rows * side], side, MPI_DOUBLE, strip.below, 1, &u[0], side, MPI_DOUBLE, strip.above, 1,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int row = 1; row <= rows; ++row)
      for (int i = row * side + 1; i < (row + 1) * side - 1; ++i)
        next[i] =
            u[i] + conductivity[i - side] * (u[i - 1] + u[i + 1] + u[i - side] + u[i + side] - 4 * u[i]);
    u.swap(next);
  }
}

// This rank's part of the objective.
double misfit(const double* conductivity, const std::vector<double>& start, const std::vector<double>& seen,
              const Strip& strip) {
  std::vector<double> u = start;
  diffuse(conductivity, u, strip);
  double sum = 0;
  for (int i = strip.side; i < (strip.rows + 1) * strip.side; ++i) sum += (u[i] - seen[i]) * (u[i] - seen[i]);
  return sum;
}

double total(double own) {
  MPI_Allreduce(MPI_IN_PLACE, &own, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return own;
}

template <class Run>
double least_seconds(Run run) {
  double least = HUGE_VAL;
  for (int round = 0; round < 5; ++round) {
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    run();
    MPI_Barrier(MPI_COMM_WORLD);
    least = std::min(least, MPI_Wtime() - start);
  }
  return least;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0, ranks = 1;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const bool is_timed = argc == 3;
  const int side = is_timed ? std::atoi(argv[1]) : 24, first_row = side * rank / ranks;
  const Strip strip = {side,
                       is_timed ? std::atoi(argv[2]) : 20,
                       first_row,
                       side * (rank + 1) / ranks - first_row,
                       rank > 0 ? rank - 1 : MPI_PROC_NULL,
                       rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL};

  const int cells = strip.rows * side;
  std::vector<double> truth(cells), guess(cells, 0.1), slopes(cells), start(cells + 2 * side);
  for (int i = 0; i < cells; ++i) {
    const double x = (i % side) / (side - 1.0), y = (first_row + i / side + 1) / (side + 1.0);
    truth[i] = 0.1 + 0.05 * std::exp(-20 * (std::pow(x - 0.4, 2) + std::pow(y - 0.6, 2)));
    start[side + i] = std::sin(3 * M_PI * x) * std::sin(3 * M_PI * y);
  }
  std::vector<double> seen = start;
  diffuse(truth.data(), seen, strip);

  const auto gradient = gradsmith::value_and_gradient(misfit, "conductivity");
  const auto evaluate = [&] {
    std::fill(slopes.begin(), slopes.end(), 0.0);
    return total(gradient.execute(guess.data(), start, seen, strip, slopes.data()));
  };
  bool is_good = true;
  if (is_timed) {
    const double original = least_seconds([&] { total(misfit(guess.data(), start, seen, strip)); });
    const double derivative = least_seconds(evaluate);
    if (rank == 0) std::printf("ranks %d: original %.4f s, gradient %.4f s\n", ranks, original, derivative);
  } else {
    const double before = evaluate();
    double after = before;
    for (int round = 0; round < 300; ++round, after = evaluate())
      for (int i = 0; i < cells; ++i) guess[i] = std::clamp(guess[i] - 0.1 * slopes[i], 0.01, 0.24);
    is_good = after < 1e-3 * before;
    if (rank == 0) std::printf("The misfit fell from %.6g to %.3g.\n", before, after);
  }
  MPI_Finalize();
  return !is_good;
}
