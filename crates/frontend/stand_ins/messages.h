// MPI's calls on floating-point numbers. Each asks the runtime for a message, puts numbers into it, passes
// it, and takes numbers out. Those three steps are linear, and gradsmith/messages.h has their transposes.
#if __cplusplus >= 201402L
extern "C++" {
#include "intrinsics.h"

namespace gradsmith {
namespace messages {

// How many messages the call has made. A checkpoint puts it back, and the runtime then replays them.
template <class = void>
struct Log {
  static thread_local long position;
};

// The first two arguments are the position, and the size of a number.
long send(long, int, int count, MPI_Datatype, int peer, int tag, MPI_Comm, int mode) noexcept;
long receive(long, int, int count, MPI_Datatype, int peer, int tag, MPI_Comm) noexcept;
long broadcast(long, int, int count, MPI_Datatype, int root, MPI_Comm) noexcept;
long reduce(long, int, int count, MPI_Datatype, MPI_Op, int root, MPI_Comm) noexcept;
long collect(long, int, int kind, bool is_in_place, int own_count, MPI_Datatype own_type, int count,
             const int* counts, const int* starts, MPI_Datatype, int root, MPI_Comm) noexcept;
long exchange(long, int, int out_count, const int* out_counts, const int* out_starts, MPI_Datatype,
              int in_count, const int* in_counts, const int* in_starts, MPI_Datatype, MPI_Comm) noexcept;
long complete(long, int kind, bool waits, int count, const MPI_Request*) noexcept;
long complete_one(long, long message) noexcept;
void free_at_end(MPI_Comm) noexcept;

void put(long message, int slot, long index, double value) noexcept;
void pass(long message) noexcept;
double take(long message, int slot, long index) noexcept;

long outgoing(long message) noexcept;
long incoming(long message) noexcept;
// In numbers, from the start of the buffer.
long source(long message, long index) noexcept;
long target(long message, long index) noexcept;
int number_size(long message) noexcept;
const char* key(long message) noexcept;
MPI_Request request(long message) noexcept;

// What a wait or a test has found.
bool is_over(long completion) noexcept;
int completed(long completion) noexcept;
int index_of(long completion, int which) noexcept;
long receive_of(long completion, int which) noexcept;
MPI_Request request_of(long completion, int which) noexcept;
const MPI_Status* status_of(long completion, int which) noexcept;

}  // namespace messages

namespace stand_in {
namespace mpi {

using namespace messages;

// As the runtime has them.
enum { kStandard, kSynchronous, kNonblocking };
enum { kAll, kAny, kSome };
enum { kGather, kScatter };
constexpr int kEveryRank = -1;

inline long next() { return Log<>::position++; }

// `MPI_IN_PLACE` and `MPI_STATUS_IGNORE` are at or next to null.
template <class Object>
bool is_absent(const Object* address) {
  return !address || address == reinterpret_cast<const Object*>(1) ||
         address == reinterpret_cast<const Object*>(-1);
}

template <class Real>
void deliver(long message, Real* to) {
  pass(message);
  for (long index = 0, count = incoming(message); index < count; ++index)
    to[target(message, index)] = Real(take(message, 0, index));
}

template <class Real>
int carry(long message, const Real* from, Real* to) {
  for (long index = 0, count = outgoing(message); index < count; ++index)
    messages::put(message, 0, index, from[source(message, index)]);
  deliver(message, to);
  return 0;
}

template <class Real>
long sent(const Real* from, int count, MPI_Datatype type, int peer, int tag, MPI_Comm group, int mode) {
  const long message = send(next(), sizeof(Real), count, type, peer, tag, group, mode);
  for (long index = 0, numbers = outgoing(message); index < numbers; ++index)
    messages::put(message, 0, index, from[source(message, index)]);
  pass(message);
  return message;
}

template <class Real>
int received(long message, Real* to, MPI_Status* status) {
  const long completion = complete_one(next(), message);
  if (!is_absent(status)) *status = *status_of(completion, 0);
  deliver(message, to);
  return 0;
}

// A receive's buffer is written only now. With `indices`, the statuses are packed as they are.
inline long finish(int kind, bool waits, int count, MPI_Request* requests, MPI_Status* statuses,
                   int* indices) {
  const long completion = complete(next(), kind, waits, count, requests);
  for (int which = 0, all = completed(completion); which < all; ++which) {
    const int index = index_of(completion, which);
    requests[index] = request_of(completion, which);
    if (indices) indices[which] = index;
    if (!is_absent(statuses)) statuses[which] = *status_of(completion, which);
    const long message = receive_of(completion, which);
    if (message == 0) continue;
    if (number_size(message) == sizeof(float))
      deliver(message, *annex<float>(key(message)));
    else
      deliver(message, *annex<double>(key(message)));
  }
  return completion;
}

inline int test_all(bool waits, int count, MPI_Request* requests, int* flag, MPI_Status* statuses) {
  const long completion = finish(kAll, waits, count, requests, statuses, nullptr);
  if (flag) *flag = is_over(completion);
  return 0;
}

inline int test_any(bool waits, int count, MPI_Request* requests, int* index, int* flag, MPI_Status* status) {
  *index = MPI_UNDEFINED;
  const long completion = finish(kAny, waits, count, requests, status, index);
  if (flag) *flag = is_over(completion);
  return 0;
}

inline int test_some(bool waits, int count, MPI_Request* requests, int* found, int* indices,
                     MPI_Status* statuses) {
  const long completion = finish(kSome, waits, count, requests, statuses, indices);
  *found = completed(completion) == 0 && is_over(completion) ? MPI_UNDEFINED : completed(completion);
  return 0;
}

// `whole` has a part for each rank. Its counts and starts are null if they are all of `count`.
template <class Real>
int gather(const Real* own, int own_count, MPI_Datatype own_type, Real* whole, int count, const int* counts,
           const int* starts, MPI_Datatype type, int root, MPI_Comm group) {
  const bool is_in_place = is_absent(own);
  return carry(collect(next(), sizeof(Real), kGather, is_in_place, own_count, own_type, count, counts, starts,
                       type, root, group),
               is_in_place ? whole : own, whole);
}

template <class Real>
int scatter(const Real* whole, int count, const int* counts, const int* starts, MPI_Datatype type, Real* own,
            int own_count, MPI_Datatype own_type, int root, MPI_Comm group) {
  return carry(collect(next(), sizeof(Real), kScatter, is_absent(own), own_count, own_type, count, counts,
                       starts, type, root, group),
               whole, own);
}

// Each has the name of MPI's without its prefix. Those that take no buffer are templates for the exporter's
// sake.
namespace calls {

#define CALL(name, ...)          \
  template <class Real = double> \
  int name(__VA_ARGS__)
#define BUFFER(name) Real *name, int name##_count, MPI_Datatype name##_type
#define PARTS(name) Real *name, const int *name##_counts, const int *name##_starts, MPI_Datatype name##_type
#define ENVELOPE int peer, int tag, MPI_Comm group
#define SENDS(blocking, nonblocking, mode)                                                       \
  CALL(blocking, const BUFFER(from), ENVELOPE) {                                                 \
    return sent(from, from_count, from_type, peer, tag, group, mode), 0;                         \
  }                                                                                              \
  CALL(nonblocking, const BUFFER(from), ENVELOPE, MPI_Request* handle) {                         \
    *handle = request(sent(from, from_count, from_type, peer, tag, group, mode | kNonblocking)); \
    return 0;                                                                                    \
  }

SENDS(Send, Isend, kStandard)
SENDS(Rsend, Irsend, kStandard)
SENDS(Ssend, Issend, kSynchronous)

CALL(Recv, BUFFER(to), ENVELOPE, MPI_Status* status) {
  return received(receive(next(), sizeof(Real), to_count, to_type, peer, tag, group), to, status);
}

CALL(Irecv, BUFFER(to), ENVELOPE, MPI_Request* handle) {
  const long message = receive(next(), sizeof(Real), to_count, to_type, peer, tag, group);
  *annex<Real>(key(message)) = to;
  *handle = request(message);
  return 0;
}

CALL(Sendrecv, const BUFFER(from), int receiver, int from_tag, BUFFER(to), ENVELOPE, MPI_Status* status) {
  const long message = receive(next(), sizeof(Real), to_count, to_type, peer, tag, group);
  sent(from, from_count, from_type, receiver, from_tag, group, kStandard);
  return received(message, to, status);
}

CALL(Sendrecv_replace, BUFFER(both), int receiver, int from_tag, ENVELOPE, MPI_Status* status) {
  return Sendrecv<Real>(both, both_count, both_type, receiver, from_tag, both, both_count, both_type, peer,
                        tag, group, status);
}

CALL(Wait, MPI_Request* handle, MPI_Status* status) { return test_all(true, 1, handle, nullptr, status); }
CALL(Test, MPI_Request* handle, int* flag, MPI_Status* status) {
  return test_all(false, 1, handle, flag, status);
}
CALL(Waitall, int count, MPI_Request* handles, MPI_Status* statuses) {
  return test_all(true, count, handles, nullptr, statuses);
}
CALL(Testall, int count, MPI_Request* handles, int* flag, MPI_Status* statuses) {
  return test_all(false, count, handles, flag, statuses);
}
CALL(Waitany, int count, MPI_Request* handles, int* index, MPI_Status* status) {
  return test_any(true, count, handles, index, nullptr, status);
}
CALL(Testany, int count, MPI_Request* handles, int* index, int* flag, MPI_Status* status) {
  return test_any(false, count, handles, index, flag, status);
}
CALL(Waitsome, int count, MPI_Request* handles, int* found, int* indices, MPI_Status* statuses) {
  return test_some(true, count, handles, found, indices, statuses);
}
CALL(Testsome, int count, MPI_Request* handles, int* found, int* indices, MPI_Status* statuses) {
  return test_some(false, count, handles, found, indices, statuses);
}

// The reverse sweep needs it.
CALL(Comm_free, MPI_Comm* group) {
  free_at_end(*group);
  *group = MPI_COMM_NULL;
  return 0;
}

CALL(Bcast, BUFFER(both), int root, MPI_Comm group) {
  return carry(broadcast(next(), sizeof(Real), both_count, both_type, root, group), both, both);
}

CALL(Reduce, const Real* from, BUFFER(to), MPI_Op operation, int root, MPI_Comm group) {
  return carry(reduce(next(), sizeof(Real), to_count, to_type, operation, root, group),
               is_absent(from) ? to : from, to);
}
CALL(Allreduce, const Real* from, BUFFER(to), MPI_Op operation, MPI_Comm group) {
  return Reduce<Real>(from, to, to_count, to_type, operation, kEveryRank, group);
}

CALL(Gather, const BUFFER(own), BUFFER(all), int root, MPI_Comm group) {
  return gather(own, own_count, own_type, all, all_count, nullptr, nullptr, all_type, root, group);
}
CALL(Gatherv, const BUFFER(own), PARTS(all), int root, MPI_Comm group) {
  return gather(own, own_count, own_type, all, 0, all_counts, all_starts, all_type, root, group);
}
CALL(Allgather, const BUFFER(own), BUFFER(all), MPI_Comm group) {
  return gather(own, own_count, own_type, all, all_count, nullptr, nullptr, all_type, kEveryRank, group);
}
CALL(Allgatherv, const BUFFER(own), PARTS(all), MPI_Comm group) {
  return gather(own, own_count, own_type, all, 0, all_counts, all_starts, all_type, kEveryRank, group);
}
CALL(Scatter, const BUFFER(all), BUFFER(own), int root, MPI_Comm group) {
  return scatter(all, all_count, nullptr, nullptr, all_type, own, own_count, own_type, root, group);
}
CALL(Scatterv, const PARTS(all), BUFFER(own), int root, MPI_Comm group) {
  return scatter(all, 0, all_counts, all_starts, all_type, own, own_count, own_type, root, group);
}

CALL(Alltoall, const BUFFER(from), BUFFER(to), MPI_Comm group) {
  if (is_absent(from)) from = to, from_count = to_count, from_type = to_type;
  return carry(exchange(next(), sizeof(Real), from_count, nullptr, nullptr, from_type, to_count, nullptr,
                        nullptr, to_type, group),
               from, to);
}
CALL(Alltoallv, const PARTS(from), PARTS(to), MPI_Comm group) {
  if (is_absent(from)) from = to, from_counts = to_counts, from_starts = to_starts, from_type = to_type;
  return carry(exchange(next(), sizeof(Real), 0, from_counts, from_starts, from_type, 0, to_counts, to_starts,
                        to_type, group),
               from, to);
}

#undef SENDS
#undef ENVELOPE
#undef PARTS
#undef BUFFER
#undef CALL

}  // namespace calls
}  // namespace mpi
}  // namespace stand_in
}  // namespace gradsmith
}
#endif
