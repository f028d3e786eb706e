// MPI's collective calls as linear maps, each with its transpose. All ranks make those in the same order, on
// the user's own communicator, where they match no other message.
#ifndef GRADSMITH_MESSAGE_COLLECTIVES_H
#define GRADSMITH_MESSAGE_COLLECTIVES_H

#include <cmath>

#include "message_layout.h"

namespace gradsmith {
namespace messages {

constexpr int kEveryRank = -1;

// The numbers of each rank, side by side.
struct Parts {
  void add(int count) {
    starts.push_back(counts.empty() ? 0 : starts.back() + counts.back());
    counts.push_back(count);
  }

  std::vector<int> counts, starts;
};

struct Collective {
  enum Kind { kGather, kScatter, kBroadcast, kSum, kLeast, kGreatest, kExchange };

  // From `out` to `in`. The values come first, and settle which rank holds each extreme.
  void run(const double* out, double* in, bool is_of_values) {
    if (kind == kLeast || kind == kGreatest)
      return is_of_values ? find_extremes(out, in) : add_up(held(out).data(), in);
    if (kind == kSum) return add_up(out, in);
    if (kind == kBroadcast) return spread(out, in);
    if (kind == kGather) return gather(out, in);
    if (kind == kScatter) return scatter(out, in);
    exchange(out, sent, in, parts);
  }

  // From the adjoints of `in` to those of `out`.
  void run_transposed(const double* in, double* out) const {
    if (kind == kBroadcast) return add_up(in, out);
    if (kind == kScatter) return gather(in, out);
    if (kind == kExchange) return exchange(in, parts, out, sent);
    if (kind == kGather && root == kEveryRank)
      return require(MPI_Reduce_scatter(in, out, parts.counts.data(), MPI_DOUBLE, MPI_SUM, group));
    if (kind == kGather) return scatter(in, out);
    if (root == kEveryRank) add_up(in, out);
    if (root != kEveryRank) spread(in, out);
    if (kind != kSum) std::copy_n(held(out).data(), count, out);
  }

  Kind kind;
  MPI_Comm group;
  int root, rank;
  // Of each rank, or of this rank's own part.
  int count;
  Parts parts, sent;
  std::vector<int> holders;

 private:
  void add_up(const double* from, double* to) const {
    require(root == kEveryRank ? MPI_Allreduce(from, to, count, MPI_DOUBLE, MPI_SUM, group)
                               : MPI_Reduce(from, to, count, MPI_DOUBLE, MPI_SUM, root, group));
  }

  void spread(const double* from, double* to) const {
    if (rank == root) std::copy_n(from, count, to);
    require(MPI_Bcast(to, count, MPI_DOUBLE, root, group));
  }

  void gather(const double* from, double* to) const {
    const int *const counts = parts.counts.data(), *const starts = parts.starts.data();
    require(root == kEveryRank
                ? MPI_Allgatherv(from, count, MPI_DOUBLE, to, counts, starts, MPI_DOUBLE, group)
                : MPI_Gatherv(from, count, MPI_DOUBLE, to, counts, starts, MPI_DOUBLE, root, group));
  }

  void scatter(const double* from, double* to) const {
    require(MPI_Scatterv(from, parts.counts.data(), parts.starts.data(), MPI_DOUBLE, to, count, MPI_DOUBLE,
                         root, group));
  }

  void exchange(const double* from, const Parts& out, double* to, const Parts& in) const {
    require(MPI_Alltoallv(from, out.counts.data(), out.starts.data(), MPI_DOUBLE, to, in.counts.data(),
                          in.starts.data(), MPI_DOUBLE, group));
  }

  // Ties go as if lower ranks had numbers of greater size. So all reductions of a number and of its negative
  // choose as one neighbour of the input does.
  void find_extremes(const double* from, double* to) {
    struct Located {
      double value;
      int rank;
    };
    std::vector<Located> found;
    for (int index = 0; index < count; ++index)
      found.push_back({from[index], std::signbit(from[index]) == (kind == kLeast) ? rank : ~rank});
    require(MPI_Allreduce(MPI_IN_PLACE, found.data(), count, MPI_DOUBLE_INT,
                          kind == kLeast ? MPI_MINLOC : MPI_MAXLOC, group));
    for (const Located& own : found) {
      if (root == kEveryRank || root == rank) *to++ = own.value;
      holders.push_back(own.rank < 0 ? ~own.rank : own.rank);
    }
  }

  // With zeros where another rank holds the extreme.
  std::vector<double> held(const double* numbers) const {
    std::vector<double> own;
    for (const int holder : holders) own.push_back(holder == rank ? numbers[own.size()] : 0);
    return own;
  }
};

}  // namespace messages
}  // namespace gradsmith

#endif
