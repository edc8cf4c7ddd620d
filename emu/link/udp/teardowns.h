// CM-5 on the wire. Linux sends a DREQ, a DREP or a REJ for each connection of a process that has
// died. Here each process keeps those messages ready in a file, and the gateway sends them.

#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "base/guarded_fd.h"
#include "base/socket_address.h"
#include "base/time.h"
#include "emu/wire/cm_message.h"

namespace fauxband::emu {

struct Teardown {
  SocketAddress to;
  // With the wire's ids. A `source_id` of 0 marks a free place in the file.
  Message message;
};

// A process's end. Not thread-safe.
class TeardownFile {
 public:
  explicit TeardownFile(UniqueFd file) : file_(GuardedFd::Hide(std::move(file))) {}

  int fd() const { return file_.get(); }
  // Takes the place of the last with that `source_id`.
  void Set(const Teardown& teardown);
  void Erase(uint32_t source_id);

 private:
  void Write(size_t place, const Teardown& teardown) const;

  GuardedFd file_;
  absl::flat_hash_map<uint32_t, size_t> places_;
  std::vector<size_t> free_places_;
};

// The gateway's end. The run may end at any moment, so each message is first sent three times in
// quick succession. A DREQ is then repeated as Linux would, until it is answered. Not thread-safe.
class TeardownQueue {
 public:
  // Takes those in the file of a process that has died.
  void AddAll(int file, Time now);
  // A DREP has come for it.
  void Cancel(const SocketAddress& from, uint32_t source_id);

  Time next_due() const { return due_.empty() ? kNever : due_.begin()->first; }
  // Whether one has yet to have its quick tries.
  bool is_urgent() const { return urgent_ > 0; }
  void SendDue(Time now, absl::FunctionRef<void(const Teardown&)> send);

 private:
  struct Entry {
    Teardown teardown;
    int tries = 0;
  };
  using Entries = std::multimap<Time, Entry>;

  void Insert(Time due, const Entry& entry);
  Entry Extract(Entries::iterator position);

  Entries due_;
  // By `source_id`.
  absl::flat_hash_map<uint32_t, Entries::iterator> positions_;
  size_t urgent_ = 0;
};

}  // namespace fauxband::emu
