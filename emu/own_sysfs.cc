#include "emu/own_sysfs.h"

#include <new>

#include "base/environment.h"
#include "base/guest_scope.h"
#include "emu/sysfs/counters.h"
#include "emu/sysfs/tree.h"

// Of dropin/sysfs/redirect.c. Null unless that is preloaded.
extern "C" [[gnu::weak]] void fauxband_sysfs_follow(bool (*name_tree)(char* tree, size_t size));

namespace fauxband::emu {
namespace {

std::atomic<const std::atomic<Emulator*>*> followed = nullptr;

HostState StateOfOwnHost(Emulator& emulator) {
  HostState state;
  for (Adapter& adapter : emulator.adapters()) {
    for (const DevicePort& port : adapter.ports()) {
      const uint32_t bit = HostState::BitOf(port.id());
      if (!port.is_up()) state.down |= bit;
      if (port.has_moved_gids()) state.moved_gids |= bit;
      if (adapter.is_removed()) state.removed |= bit;
    }
  }
  return state;
}

bool NameOwnTree(char* tree, size_t size) try {
  const GuestScope guest;
  Emulator* const emulator = *followed.load();
  const std::string root = Variable(kSysfsVariable);
  if (emulator == nullptr || root.empty()) return false;
  const HostState state = emulator->AsOfNow([emulator] { return StateOfOwnHost(*emulator); });
  const auto path = ProvideTree(root, emulator->topology(), emulator->host(), state);
  return path.ok() && std::cmp_less(absl::SNPrintF(tree, size, "%s", path->native()), size);
} catch (const std::bad_alloc&) {
  return false;
}

}  // namespace

void JoinSysfs(const std::atomic<Emulator*>& own) {
  const std::string root = Variable(kSysfsVariable);
  if (root.empty()) return;
  const GuestScope guest;
  followed = &own;
  if (fauxband_sysfs_follow != nullptr) fauxband_sysfs_follow(NameOwnTree);
  Emulator& emulator = *own.load();
  const Emulator::Lock lock(emulator);
  // The device works all the same.
  PublishCounters(root, emulator.node()).IgnoreError();
}

}  // namespace fauxband::emu
