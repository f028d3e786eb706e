// The memory of one call of a derivative: a stack of values, blocks that last until the call is over, and
// derivatives keyed by address. A thread keeps this memory for its next call, and frees it when it ends.
#ifndef GRADSMITH_TAPE_H
#define GRADSMITH_TAPE_H

#include <sched.h>

#include <memory>

#include "memory.h"

namespace gradsmith {
namespace memory {

// The tangents of some numbers in an array of unknown length.
struct KeyedBlock {
  std::uintptr_t start;
  std::size_t bytes;
  char* tangents;
};

// What only the tapes of some derivatives hold: the tapes of a team's threads, memory of the GPU's, the
// ranges that may overlap, the decisions at borders, checkpoints, or the graph of a matrix.
class Extension {
 public:
  virtual ~Extension() = default;
  virtual void clear() = 0;
};

// What a `Tape` keeps on the heap, so that the rest of it can stay in registers.
class Workspace {
 public:
  // A call that starts inside another gets a workspace of its own.
  static Workspace* acquire() { return spare() ? spare().release() : new Workspace; }

  void clear() {
    blocks.clear();
    table.clear();
    lasting.clear();
    if (checkpoints) checkpoints->clear();
    keyed_blocks.clear();
    if (crew) crew->clear();
    if (on_gpu) on_gpu->clear();
    if (tracker) tracker->clear();
  }

  // A thread's tape is taken up again by the same thread of the next team.
  void release(const char* top) {
    if (root != this) {
      stack_used = static_cast<std::size_t>(top - stack.room().next);
      return;
    }
    owned.free_all();
    clear();
    spare().reset(this);
  }

  GRADSMITH_RARE Room grow_stack(const char* top) {
    const std::size_t used = static_cast<std::size_t>(top - stack.room().next);
    stack.resize(used < 2048 ? 4096 : 2 * used);
    return stack.room(used);
  }

  Arena blocks;
  Block stack;
  std::size_t stack_used = 0;
  AddressTable table;
  // What the table points to, which outlasts the blocks of an iteration that is run again.
  Arena lasting;
  OwnedBlocks owned;
  // By the multiple of 2^48 that tells their arrays apart.
  List<KeyedBlock> keyed_blocks;
  // Take the derivatives of memory that holds nothing active. The reverse sweep must not spoil the zero that
  // an earlier sweep's tangent reads.
  alignas(long double) unsigned char discarded[2][sizeof(long double)] = {};
  std::unique_ptr<Extension> crew, on_gpu, tracker, borders, checkpoints, graphs[2], search;
  // That of the call, whose table, graph and count of turns at the lock all threads use.
  Workspace* root = this;
  long turns = 0;
  bool is_busy = false;

 private:
  static std::unique_ptr<Workspace>& spare() {
    static thread_local std::unique_ptr<Workspace> workspace;
    return workspace;
  }
};

// Keeps other threads from the table and the graph.
class RootAccess {
 public:
  explicit RootAccess(Workspace* own) : own_(own) { lock(own); }
  RootAccess(const RootAccess&) = delete;
  ~RootAccess() { unlock(own_); }

  static void lock(Workspace* own) {
    while (own != own->root && __atomic_test_and_set(&own->root->is_busy, __ATOMIC_ACQUIRE)) sched_yield();
  }
  static void unlock(Workspace* own) {
    if (own != own->root) __atomic_clear(&own->root->is_busy, __ATOMIC_RELEASE);
  }

  Workspace* operator->() const { return own_->root; }

 private:
  Workspace* own_;
};

}  // namespace memory

class Tape {
 public:
  Tape() : workspace_(memory::Workspace::acquire()), stack_(workspace_->stack.room()) {}
  explicit Tape(memory::Workspace& of_thread)
      : workspace_(&of_thread), stack_(of_thread.stack.room(of_thread.stack_used)) {}
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;
  ~Tape() { workspace_->release(stack_.next); }

  memory::Workspace& workspace() const { return *workspace_; }

  template <class... Scalars>
  void push(Scalars... values) {
    std::size_t bytes = 0;
    const std::size_t sums[] = {(bytes += sizeof values)...};
    static_cast<void>(sums);
    if (stack_.bytes() < bytes) stack_ = workspace_->grow_stack(stack_.next);
    char* next = stack_.next;
    const char* const ends[] = {(std::memcpy(next, &values, sizeof values), next += sizeof values)...};
    static_cast<void>(ends);
    stack_.next = next;
  }

  template <class Scalar>
  Scalar pop() {
    Scalar value;
    stack_.next -= sizeof value;
    std::memcpy(&value, stack_.next, sizeof value);
    return value;
  }

  template <class Scalar, class Count>
  Scalar* reserve(Count count) {
    return static_cast<Scalar*>(allocate(static_cast<std::size_t>(count) * sizeof(Scalar)));
  }

  void* allocate(std::size_t bytes) { return workspace_->blocks.uninitialised(bytes); }
  void* shadow(std::size_t bytes) { return workspace_->blocks.zeroed(bytes); }

  void own(void* block, memory::OwnedBlocks::Release release) { workspace_->owned.add(block, release); }
  void disown(void* block) { workspace_->owned.remove(block); }

  std::size_t bytes_in_use() const {
    return workspace_->blocks.bytes_in_use() +
           static_cast<std::size_t>(stack_.next - workspace_->stack.room().next);
  }

  void* mark() const { return workspace_->blocks.mark(); }
  void release(void* mark) { workspace_->blocks.release_to(mark); }

  static std::size_t shadow_size(const void* block) {
    std::size_t bytes = 0;
    if (block) std::memcpy(&bytes, static_cast<const char*>(block) - sizeof bytes, sizeof bytes);
    return bytes;
  }

  void* regrow(const void* old, std::size_t bytes) {
    const std::size_t before = shadow_size(old);
    return old ? std::memcpy(shadow(bytes), old, before < bytes ? before : bytes) : shadow(bytes);
  }

  template <class Real>
  __attribute__((always_inline)) Real* slot(const volatile Real* address, const volatile Real* shadow_address,
                                            unsigned level = 0) {
    if (is_storage(address, shadow_address)) return const_cast<Real*>(shadow_address);
    void* const listed = in_keyed_block(address, shadow_address);
    return static_cast<Real*>(listed ? listed : entry(key(shadow_address, level)));
  }

  // g++ stops inlining it once a monitored twin calls it too.
  template <class Real>
  __attribute__((always_inline)) Real* slot_if_any(const volatile Real* address,
                                                   const volatile Real* shadow_address, unsigned level = 0) {
    if (is_storage(address, shadow_address)) return const_cast<Real*>(shadow_address);
    if (void* listed = in_keyed_block(address, shadow_address)) return static_cast<Real*>(listed);
    const memory::RootAccess root(workspace_);
    void* found = root->table.find(key(shadow_address, level));
    return static_cast<Real*>(found ? found : std::memset(workspace_->discarded[level % 2], 0, sizeof(Real)));
  }

  bool has_slot(const volatile void* address, const volatile void* shadow_address) {
    return in_keyed_block(address, shadow_address) ||
           memory::RootAccess(workspace_)->table.find(key(shadow_address, 0));
  }

  // Zeroed room for two words, which belongs to an object's address. No level of the table has such a key.
  void* annex(const volatile void* object, std::uintptr_t number) {
    return entry(key(object, 15) + (number << 48));
  }

  // Memory with no shadow has its own address in place of one. An array of unknown length has that address
  // plus a multiple of 2^48, which differs for each parameter.
  static bool is_storage(const volatile void* address, const volatile void* shadow_address) {
    return (key(shadow_address, 0) - key(address, 0)) << 16 != 0;
  }

 private:
  void* in_keyed_block(const volatile void* address, const volatile void* shadow_address) const {
    const std::size_t number = (key(shadow_address, 0) - key(address, 0)) >> 48;
    const memory::List<memory::KeyedBlock>& blocks = workspace_->root->keyed_blocks;
    if (number == 0 || number >= blocks.size()) return nullptr;
    const std::uintptr_t offset = key(address, 0) - blocks[number].start;
    return offset < blocks[number].bytes ? blocks[number].tangents + offset : nullptr;
  }

  void* entry(std::uintptr_t own_key) {
    const memory::RootAccess root(workspace_);
    void* found = root->table.find(own_key);
    if (!found) {
      found = std::memset(root->lasting.uninitialised(sizeof(long double)), 0, sizeof(long double));
      root->table.insert(own_key, found);
    }
    return found;
  }

  // GCC would put a sum into the relocation of a thread-local variable, which has no room for it.
  static std::uintptr_t key(const volatile void* address, unsigned level) {
    return reinterpret_cast<std::uintptr_t>(address) ^ (std::uintptr_t{level} << 60);
  }

  memory::Workspace* workspace_;
  memory::Room stack_;
};

}  // namespace gradsmith

#endif
