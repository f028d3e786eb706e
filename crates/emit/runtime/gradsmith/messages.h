// MPI in a derivative. The front end's stand_ins/messages.h says how these are called.
//
// A message is made once. Its place in the log keeps what it brought, so a step that runs again from a
// checkpoint waits for no other rank.
#ifndef GRADSMITH_MESSAGES_H
#define GRADSMITH_MESSAGES_H

#include <memory>
#include <tuple>
#include <unordered_map>

#include "message_channel.h"
#include "message_collectives.h"
#include "tape.h"

namespace gradsmith {
namespace messages {

template <class = void>
struct Log {
  static thread_local long position;
};
template <class Unused>
thread_local long Log<Unused>::position = 0;

struct Message;

struct Completed {
  int index;
  MPI_Request request;
  MPI_Status status;
  Message* receive;
};

struct Message {
  enum Kind { kSend, kReceive, kCollective, kCompletion };
  enum Mode { kSynchronous = 1, kNonblocking = 2 };

  Kind kind = kCompletion;
  int number_size = 0;
  bool is_passed = false, is_over = false;
  Layout sources, targets;
  // One slot after another: the values, then the tangents that each forward sweep adds to those before.
  Numbers out, in, out_adjoints, in_adjoints;

  std::unique_ptr<Collective> collective;
  std::vector<Completed> completed;

  // Between two ranks. The values travel as the original's do, and a wildcard gives way to what it matched.
  MPI_Comm group = MPI_COMM_NULL;
  MPI_Request request = MPI_REQUEST_NULL;
  int peer = 0, tag = 0, mode = 0;
  std::vector<char> bytes;
  int peer_in_world = MPI_PROC_NULL;
  Label label = {};
};

// All that one call of a derivative knows.
class Call {
 public:
  static Call*& current() {
    static thread_local Call* call = nullptr;
    return call;
  }

  Call(int own_slots, bool is_reversed, bool has_pairs)
      : slots(static_cast<std::size_t>(own_slots)),
        channel(has_pairs ? &Channel::of_world() : nullptr),
        keeps_log_(is_reversed) {
    if (current()) fail("a derivative that uses MPI cannot run within another");
    if (channel) channel->begin_call();
    current() = this;
    Log<>::position = 0;
  }
  Call(const Call&) = delete;
  ~Call() { current() = nullptr; }

  void end() {
    if (!under_way.empty()) fail("a derivative must wait for each nonblocking message that it starts");
    if (channel) channel->end_call();
    for (MPI_Comm& own : to_free) require(MPI_Comm_free(&own));
  }

  // `make` fills it, unless the log has it.
  template <class Make>
  long at(long position, Message::Kind kind, int number_size, Make make) {
    if (!keeps_log_) forget();
    const auto entry = log_.emplace(position, Message());
    Message& message = entry.first->second;
    if (entry.second) {
      message.kind = kind;
      message.number_size = number_size;
      make(message);
      message.out.resize(slots * static_cast<std::size_t>(message.sources.size()));
    }
    return reinterpret_cast<long>(&message);
  }

  const Group& group(MPI_Comm communicator) {
    auto found = groups_.find(communicator);
    if (found == groups_.end()) found = groups_.emplace(communicator, Group(communicator)).first;
    return found->second;
  }

  // Messages with one envelope arrive in the order in which they were sent, and match receives in theirs.
  void label(Message& message) {
    if (message.peer == MPI_PROC_NULL) return;
    const Group& own = group(message.group);
    if (named_.emplace(own.name, message.group).first->second != message.group)
      fail("a derivative cannot send or receive on two communicators that have the same ranks");
    message.peer_in_world = own.in_world.at(static_cast<std::size_t>(message.peer));
    message.label = {own.name, message.tag,
                     counts_[std::make_tuple(message.kind, message.peer_in_world, own.name, message.tag)]++};
  }

  const std::size_t slots;
  Channel* const channel;
  std::map<MPI_Request, Message*> under_way;
  std::vector<MPI_Comm> to_free;
  // In the order in which they were posted.
  std::vector<Message*> unlabelled;
  // Its adjoints are needed until the next message is reversed.
  Message* reversed = nullptr;

 private:
  void forget() {
    for (auto entry = log_.begin(); entry != log_.end();) {
      const Message& message = entry->second;
      const bool is_needed =
          message.kind != Message::kCompletion && (!message.is_passed || message.request != MPI_REQUEST_NULL);
      entry = is_needed ? std::next(entry) : log_.erase(entry);
    }
  }

  const bool keeps_log_;
  std::unordered_map<long, Message> log_;
  std::map<MPI_Comm, Group> groups_;
  std::map<long, MPI_Comm> named_;
  std::map<std::tuple<int, int, long, int>, long> counts_;
};

inline Call& call() { return *Call::current(); }
inline Message& of(long message) { return *reinterpret_cast<Message*>(message); }

inline void begin(Tape& tape, int slots, bool is_reversed, bool has_pairs) {
  tape.own(new Call(slots, is_reversed, has_pairs), [](void* own) { delete static_cast<Call*>(own); });
}
inline void end() { call().end(); }

inline void free_at_end(MPI_Comm group) {
  std::vector<MPI_Comm>& all = call().to_free;
  if (!std::count(all.begin(), all.end(), group)) all.push_back(group);
}

// Messages between two ranks

inline MPI_Datatype type_of(const Message& message) {
  return message.number_size == sizeof(float) ? MPI_FLOAT : MPI_DOUBLE;
}

inline void address(Message& message, Layout& layout, int count, MPI_Datatype type, int peer, int tag,
                    MPI_Comm group) {
  if (peer != MPI_PROC_NULL) layout.add(message.number_size, type, 0, count);
  message.bytes.resize(static_cast<std::size_t>(layout.size() * message.number_size));
  message.peer = peer, message.tag = tag, message.group = group;
}

// MPI may give the same request to all that are over at once. Those hold no buffer.
inline void note_under_way(Message& message) {
  int is_over = 0;
  if (message.kind == Message::kSend)
    require(MPI_Request_get_status(message.request, &is_over, MPI_STATUS_IGNORE));
  if (!is_over && message.peer != MPI_PROC_NULL) call().under_way[message.request] = &message;
}

inline long send(long position, int size, int count, MPI_Datatype type, int peer, int tag, MPI_Comm group,
                 int mode) {
  return call().at(position, Message::kSend, size, [&](Message& message) {
    address(message, message.sources, count, type, peer, tag, group);
    message.mode = mode;
    call().label(message);
  });
}

inline long receive(long position, int size, int count, MPI_Datatype type, int peer, int tag,
                    MPI_Comm group) {
  return call().at(position, Message::kReceive, size, [&](Message& message) {
    address(message, message.targets, count, type, peer, tag, group);
    require(MPI_Irecv(message.bytes.data(), static_cast<int>(message.targets.size()), type_of(message), peer,
                      tag, group, &message.request));
    note_under_way(message);
    if (peer != MPI_PROC_NULL) call().unlabelled.push_back(&message);
  });
}

template <class Real>
void pack(Message& message) {
  const std::vector<Real> values(message.out.begin(), message.out.begin() + message.sources.size());
  std::copy_n(reinterpret_cast<const char*>(values.data()), message.bytes.size(), message.bytes.begin());
}

template <class Real>
void unpack(Message& message) {
  std::vector<Real> values(static_cast<std::size_t>(message.targets.size()));
  std::copy_n(message.bytes.begin(), values.size() * sizeof(Real), reinterpret_cast<char*>(values.data()));
  message.in.assign(values.begin(), values.end());
}

inline void pass_out(Message& message) {
  const int count = static_cast<int>(message.sources.size());
  message.number_size == sizeof(float) ? pack<float>(message) : pack<double>(message);
  if (call().slots > 1 && message.peer != MPI_PROC_NULL)
    call().channel->post(message.peer_in_world, false, message.label,
                         {message.out.begin() + count, message.out.end()});
  require((message.mode & Message::kSynchronous ? MPI_Issend : MPI_Isend)(
      message.bytes.data(), count, type_of(message), message.peer, message.tag, message.group,
      &message.request));
  if (message.mode & Message::kNonblocking) return note_under_way(message);
  require(MPI_Wait(&message.request, MPI_STATUS_IGNORE));
  message.bytes = {};
}

inline void note_match(Message& receive, const MPI_Status& status) {
  int count = 0;
  require(MPI_Get_count(&status, type_of(receive), &count));
  if (count == MPI_UNDEFINED) fail("a message covers part of a number");
  receive.targets.shorten(count);
  receive.peer = status.MPI_SOURCE, receive.tag = status.MPI_TAG;
  receive.is_over = true;
}

// An earlier receive that this one's message would have fitted has had its own, which may come first.
inline void label_in_order(Message& receive) {
  std::vector<Message*>& unlabelled = call().unlabelled;
  const auto is_rival = [&](const Message* own) {
    return own->group == receive.group && (own->peer == receive.peer || own->peer == MPI_ANY_SOURCE) &&
           (own->tag == receive.tag || own->tag == MPI_ANY_TAG);
  };
  while (std::count(unlabelled.begin(), unlabelled.end(), &receive)) {
    const auto first = std::find_if(unlabelled.begin(), unlabelled.end(), is_rival);
    Message& earlier = **first;
    if (&earlier == &receive) {
      call().label(receive);
      unlabelled.erase(first);
      continue;
    }
    MPI_Status status;
    for (int is_over = earlier.is_over; !is_over;) {
      require(MPI_Request_get_status(earlier.request, &is_over, &status));
      if (is_over) note_match(earlier, status);
    }
    label_in_order(earlier);
  }
}

inline void pass_in(Message& message) {
  label_in_order(message);
  message.number_size == sizeof(float) ? unpack<float>(message) : unpack<double>(message);
  message.bytes = {};
  if (call().slots == 1 || message.peer == MPI_PROC_NULL) return;
  const Numbers tangents = call().channel->fetch(message.peer_in_world, false, message.label);
  message.in.insert(message.in.end(), tangents.begin(), tangents.end());
}

// Waits and tests

inline void note_completed(Message& completion, int index, MPI_Request before, MPI_Request after,
                           const MPI_Status& status) {
  const auto found = call().under_way.find(before);
  Message* const message = found == call().under_way.end() ? nullptr : found->second;
  const bool is_receive = message && message->kind == Message::kReceive;
  completion.completed.push_back({index, after, status, is_receive ? message : nullptr});
  if (!message) return;
  call().under_way.erase(found);
  message->request = MPI_REQUEST_NULL;
  if (is_receive)
    note_match(*message, status);
  else
    message->bytes = {};
}

inline long complete(long position, int kind, bool waits, int count, const MPI_Request* given) {
  enum { kAll, kAny, kSome };
  return call().at(position, Message::kCompletion, 0, [&](Message& completion) {
    std::vector<MPI_Request> requests(given, given + count);
    std::vector<MPI_Status> statuses(requests.size() + 1);
    std::vector<int> indices(requests.size() + 1);
    int is_over = 1, found = count;
    if (kind == kAll) {
      require(waits ? MPI_Waitall(count, requests.data(), statuses.data())
                    : MPI_Testall(count, requests.data(), &is_over, statuses.data()));
      std::iota(indices.begin(), indices.end(), 0);
      found = is_over ? count : 0;
    } else if (kind == kAny) {
      require(waits ? MPI_Waitany(count, requests.data(), indices.data(), statuses.data())
                    : MPI_Testany(count, requests.data(), indices.data(), &is_over, statuses.data()));
      found = indices[0] != MPI_UNDEFINED;
    } else {
      require((waits ? MPI_Waitsome : MPI_Testsome)(count, requests.data(), &found, indices.data(),
                                                    statuses.data()));
      is_over = found == MPI_UNDEFINED;
      if (is_over) found = 0;
    }
    completion.is_over = is_over;
    for (std::size_t which = 0; which < static_cast<std::size_t>(found); ++which) {
      const int index = indices[which];
      note_completed(completion, index, given[index], requests[static_cast<std::size_t>(index)],
                     statuses[which]);
    }
  });
}

inline long complete_one(long position, long receive) {
  const MPI_Request request = std::exchange(of(receive).request, MPI_REQUEST_NULL);
  return complete(position, 0, true, 1, &request);
}

// Collective calls

template <class Describe>
long collective(long position, int size, Collective::Kind kind, int root, MPI_Comm group, Describe describe) {
  return call().at(position, Message::kCollective, size, [&](Message& message) {
    const Group& own = call().group(group);
    message.collective.reset(new Collective{kind, group, root, own.rank, 0, {}, {}, {}});
    describe(message, *message.collective, static_cast<int>(own.in_world.size()));
  });
}

inline void add_parts(Layout& layout, Parts& parts, int size, int ranks, int count, const int* counts,
                      const int* starts, MPI_Datatype type) {
  for (int rank = 0; rank < ranks; ++rank)
    parts.add(
        layout.add(size, type, starts ? starts[rank] : long{rank} * count, counts ? counts[rank] : count));
}

inline long broadcast(long position, int size, int count, MPI_Datatype type, int root, MPI_Comm group) {
  return collective(position, size, Collective::kBroadcast, root, group,
                    [&](Message& message, Collective& own, int) {
                      own.count = message.targets.add(size, type, 0, count);
                      if (own.rank == root) message.sources = message.targets;
                    });
}

inline long reduce(long position, int size, int count, MPI_Datatype type, MPI_Op operation, int root,
                   MPI_Comm group) {
  if (operation != MPI_SUM && operation != MPI_MIN && operation != MPI_MAX)
    fail("MPI_Reduce and MPI_Allreduce have derivatives only with MPI_SUM, MPI_MIN and MPI_MAX");
  const Collective::Kind kind = operation == MPI_SUM   ? Collective::kSum
                                : operation == MPI_MIN ? Collective::kLeast
                                                       : Collective::kGreatest;
  return collective(position, size, kind, root, group, [&](Message& message, Collective& own, int) {
    own.count = message.sources.add(size, type, 0, count);
    if (root == kEveryRank || root == own.rank) message.targets = message.sources;
  });
}

// A gather or a scatter.
inline long collect(long position, int size, int kind, bool is_in_place, int own_count, MPI_Datatype own_type,
                    int count, const int* counts, const int* starts, MPI_Datatype type, int root,
                    MPI_Comm group) {
  const auto describe = [&](Message& message, Collective& own, int ranks) {
    const bool gathers = own.kind == Collective::kGather, has_whole = root == kEveryRank || root == own.rank;
    Layout &part = gathers ? message.sources : message.targets,
           &whole = gathers ? message.targets : message.sources;
    if (has_whole) add_parts(whole, own.parts, size, ranks, count, counts, starts, type);
    if (!is_in_place || !has_whole) {
      own.count = part.add(size, own_type, 0, own_count);
    } else if (gathers) {
      const int rank = own.rank;
      own.count =
          part.add(size, type, starts ? starts[rank] : long{rank} * count, counts ? counts[rank] : count);
    } else {
      // The root's part stays where it is.
      own.parts.counts[static_cast<std::size_t>(root)] = 0;
    }
  };
  return collective(position, size, static_cast<Collective::Kind>(kind), root, group, describe);
}

inline long exchange(long position, int size, int out_count, const int* out_counts, const int* out_starts,
                     MPI_Datatype out_type, int in_count, const int* in_counts, const int* in_starts,
                     MPI_Datatype in_type, MPI_Comm group) {
  return collective(
      position, size, Collective::kExchange, 0, group, [&](Message& message, Collective& own, int ranks) {
        add_parts(message.sources, own.sent, size, ranks, out_count, out_counts, out_starts, out_type);
        add_parts(message.targets, own.parts, size, ranks, in_count, in_counts, in_starts, in_type);
      });
}

// The three linear steps, and their transposes

inline std::size_t place(const Layout& layout, std::size_t slot, long index) {
  return slot * static_cast<std::size_t>(layout.size()) + static_cast<std::size_t>(index);
}

inline void put(long message, int slot, long index, double value) {
  if (!of(message).is_passed)
    of(message).out[place(of(message).sources, static_cast<std::size_t>(slot), index)] = value;
}

inline double take(long message, int slot, long index) {
  return of(message).in[place(of(message).targets, static_cast<std::size_t>(slot), index)];
}

inline void pass(long number) {
  Message& message = of(number);
  if (std::exchange(message.is_passed, true)) return;
  if (message.kind == Message::kSend) pass_out(message);
  if (message.kind == Message::kReceive) pass_in(message);
  if (message.kind == Message::kCollective) {
    message.in.resize(place(message.targets, call().slots, 0));
    for (std::size_t slot = 0; slot < call().slots; ++slot)
      message.collective->run(message.out.data() + place(message.sources, slot, 0),
                              message.in.data() + place(message.targets, slot, 0), slot == 0);
  }
  message.out = Numbers();
}

inline void add_to_taken(long message, int slot, long index, double adjoint) {
  Numbers& adjoints = of(message).in_adjoints;
  adjoints.resize(place(of(message).targets, call().slots, 0));
  adjoints[place(of(message).targets, static_cast<std::size_t>(slot), index)] += adjoint;
}

inline void pass_back(long number) {
  Message& message = of(number);
  if (Message* const later = std::exchange(call().reversed, &message)) later->out_adjoints = Numbers();
  Numbers in = std::move(message.in_adjoints), &out = message.out_adjoints;
  in.resize(place(message.targets, call().slots, 0));
  out.resize(place(message.sources, call().slots, 0));
  if (message.kind == Message::kCollective) {
    for (std::size_t slot = 0; slot < call().slots; ++slot)
      message.collective->run_transposed(in.data() + place(message.targets, slot, 0),
                                         out.data() + place(message.sources, slot, 0));
  } else if (message.peer != MPI_PROC_NULL && message.kind == Message::kReceive) {
    call().channel->post(message.peer_in_world, true, message.label, std::move(in));
  } else if (message.peer != MPI_PROC_NULL) {
    out = call().channel->fetch(message.peer_in_world, true, message.label);
  }
}

inline double adjoint_of_put(long message, int slot, long index) {
  return of(message).out_adjoints[place(of(message).sources, static_cast<std::size_t>(slot), index)];
}

inline long outgoing(long message) { return of(message).sources.size(); }
inline long incoming(long message) { return of(message).targets.size(); }
inline long source(long message, long index) { return of(message).sources[index]; }
inline long target(long message, long index) { return of(message).targets[index]; }
inline int number_size(long message) { return of(message).number_size; }
inline const char* key(long message) { return reinterpret_cast<const char*>(message); }

// From here on the user's code has the request, unless the message must keep its buffer.
inline MPI_Request request(long message) {
  const auto found = call().under_way.find(of(message).request);
  if (found != call().under_way.end() && found->second == &of(message)) return of(message).request;
  of(message).is_passed = of(message).is_passed || of(message).peer == MPI_PROC_NULL;
  return std::exchange(of(message).request, MPI_REQUEST_NULL);
}

inline const Completed& one_of(long completion, int which) {
  return of(completion).completed[static_cast<std::size_t>(which)];
}
inline bool is_over(long completion) { return of(completion).is_over; }
inline int completed(long completion) { return static_cast<int>(of(completion).completed.size()); }
inline int index_of(long completion, int which) { return one_of(completion, which).index; }
inline long receive_of(long completion, int which) {
  return reinterpret_cast<long>(one_of(completion, which).receive);
}
inline MPI_Request request_of(long completion, int which) { return one_of(completion, which).request; }
inline const MPI_Status* status_of(long completion, int which) { return &one_of(completion, which).status; }

}  // namespace messages
}  // namespace gradsmith

#endif
