// Carries the derivatives of messages between two ranks, on a communicator that the user's code never sees.
// Sending never waits, and what arrives early is kept. So a sweep waits only where the original has.
#ifndef GRADSMITH_MESSAGE_CHANNEL_H
#define GRADSMITH_MESSAGE_CHANNEL_H

#include <array>
#include <deque>
#include <map>

#include "message_layout.h"

namespace gradsmith {
namespace messages {

using Numbers = std::vector<double>;

// Both ends of a message know the same: its communicator, its tag, and how many such came before it.
struct Label {
  long group, tag, number;
};

class Channel {
 public:
  // The first use is collective.
  static Channel& of_world() {
    static Channel channel;
    return channel;
  }

  void begin_call() { ++call_; }

  // `peer` is a rank in the world.
  void post(int peer, bool is_adjoint, const Label& label, Numbers numbers) {
    const Heading heading = heading_of(is_adjoint, label);
    numbers.insert(numbers.end(), heading.begin(), heading.end());
    for (int is_done = 1; is_done && !posted_.empty();) {
      require(MPI_Test(&posted_.front().request, &is_done, MPI_STATUS_IGNORE));
      if (is_done) posted_.pop_front();
    }
    posted_.push_back({std::move(numbers), MPI_REQUEST_NULL});
    Posted& last = posted_.back();
    require(MPI_Isend(last.numbers.data(), static_cast<int>(last.numbers.size()), MPI_DOUBLE, peer, 0, own_,
                      &last.request));
  }

  Numbers fetch(int peer, bool is_adjoint, const Label& label) {
    const auto wanted = std::make_pair(peer, heading_of(is_adjoint, label));
    while (!early_.count(wanted)) {
      MPI_Status status;
      int count = 0;
      require(MPI_Probe(peer, 0, own_, &status));
      require(MPI_Get_count(&status, MPI_DOUBLE, &count));
      Numbers numbers(static_cast<std::size_t>(count));
      require(MPI_Recv(numbers.data(), count, MPI_DOUBLE, peer, 0, own_, MPI_STATUS_IGNORE));
      Heading heading;
      std::copy_n(numbers.end() - static_cast<long>(heading.size()), heading.size(), heading.begin());
      numbers.resize(numbers.size() - heading.size());
      early_[{peer, heading}] = std::move(numbers);
    }
    Numbers numbers = std::move(early_[wanted]);
    early_.erase(wanted);
    return numbers;
  }

  void end_call() {
    for (Posted& posted : posted_) require(MPI_Wait(&posted.request, MPI_STATUS_IGNORE));
    posted_.clear();
  }

 private:
  using Heading = std::array<double, 4>;
  struct Posted {
    Numbers numbers;
    MPI_Request request;
  };

  Channel() { require(MPI_Comm_dup(MPI_COMM_WORLD, &own_)); }

  // A faster rank may be in its next call already.
  Heading heading_of(bool is_adjoint, const Label& label) const {
    return {{static_cast<double>(2 * call_ + is_adjoint), static_cast<double>(label.group),
             static_cast<double>(label.tag), static_cast<double>(label.number)}};
  }

  MPI_Comm own_;
  long call_ = 0;
  std::deque<Posted> posted_;
  std::map<std::pair<int, Heading>, Numbers> early_;
};

// What all ranks of a communicator know of it.
struct Group {
  explicit Group(MPI_Comm communicator) {
    int is_between = 0, size = 0;
    require(MPI_Comm_test_inter(communicator, &is_between));
    if (is_between) fail("a derivative cannot follow a message on an intercommunicator");
    require(MPI_Comm_rank(communicator, &rank));
    require(MPI_Comm_size(communicator, &size));
    std::vector<int> ranks(static_cast<std::size_t>(size));
    std::iota(ranks.begin(), ranks.end(), 0);
    in_world.resize(ranks.size());
    MPI_Group own, world;
    require(MPI_Comm_group(communicator, &own));
    require(MPI_Comm_group(MPI_COMM_WORLD, &world));
    require(MPI_Group_translate_ranks(own, size, ranks.data(), world, in_world.data()));
    MPI_Group_free(&own);
    MPI_Group_free(&world);
    for (const int member : in_world) name = (name * 1009 + member + 1) % 4503599627370449;
  }

  int rank = 0;
  std::vector<int> in_world;
  // A double holds it exactly.
  long name = 0;
};

}  // namespace messages
}  // namespace gradsmith

#endif
