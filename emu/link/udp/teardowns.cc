#include "emu/link/udp/teardowns.h"

#include <unistd.h>

#include <chrono>

#include "base/guest_scope.h"
#include "base/os.h"
#include "emu/wire/timer.h"

namespace fauxband::emu {
namespace {

constexpr int kQuickTries = 3;
constexpr Time kQuickInterval = std::chrono::milliseconds(5);
// Between the messages of one process, so that they do not overrun the peer.
constexpr Time kSpacing = std::chrono::microseconds(20);

}  // namespace

void TeardownFile::Set(const Teardown& teardown) {
  const size_t next = free_places_.empty() ? places_.size() : free_places_.back();
  const auto [entry, is_new] = places_.try_emplace(teardown.message.source_id, next);
  if (is_new && !free_places_.empty()) free_places_.pop_back();
  Write(entry->second, teardown);
}

void TeardownFile::Erase(uint32_t source_id) {
  const auto entry = places_.find(source_id);
  if (entry == places_.end()) return;
  Write(entry->second, {});
  free_places_.push_back(entry->second);
  places_.erase(entry);
}

// If this fails, the peer learns of a death as it does of a crash: when its requests time out.
void TeardownFile::Write(size_t place, const Teardown& teardown) const {
  const GuestScope guest;
  const NoWriteSignals no_signals;
  std::ignore =
      pwrite(fd(), &teardown, sizeof teardown, static_cast<off_t>(place * sizeof teardown));
}

void TeardownQueue::AddAll(int file, Time now) {
  Entry entry = {};
  constexpr ssize_t kSize = sizeof entry.teardown;
  for (off_t at = 0; pread(file, &entry.teardown, kSize, at) == kSize; at += kSize) {
    if (entry.teardown.message.source_id == 0) continue;
    Insert(now, entry);
    now += kSpacing;
  }
}

void TeardownQueue::Cancel(const SocketAddress& from, uint32_t source_id) {
  const auto found = positions_.find(source_id);
  if (found != positions_.end() && found->second->second.teardown.to.SameHost(from))
    Extract(found->second);
}

void TeardownQueue::SendDue(Time now, absl::FunctionRef<void(const Teardown&)> send) {
  while (next_due() <= now) {
    Entry entry = Extract(due_.begin());
    send(entry.teardown);
    if (++entry.tries < kQuickTries) {
      Insert(now + kQuickInterval, entry);
    } else if (entry.teardown.message.kind == Message::Kind::kDreq &&
               entry.tries < kQuickTries + kMaxCmRetries) {
      Insert(now + AckTimeout(kResponseTimeoutCode), entry);
    }
  }
}

void TeardownQueue::Insert(Time due, const Entry& entry) {
  const uint32_t id = entry.teardown.message.source_id;
  if (const auto earlier = positions_.find(id); earlier != positions_.end())
    Extract(earlier->second);
  positions_[id] = due_.emplace(due, entry);
  if (entry.tries < kQuickTries) ++urgent_;
}

TeardownQueue::Entry TeardownQueue::Extract(Entries::iterator position) {
  const Entry entry = due_.extract(position).mapped();
  positions_.erase(entry.teardown.message.source_id);
  if (entry.tries < kQuickTries) --urgent_;
  return entry;
}

}  // namespace fauxband::emu
