// One emulated device, as one process sees it.
//
// Nothing in this folder is thread-safe or does I/O: see emu/emulator.h for the way in. Objects
// are made by their own Create functions, and must be destroyed before what they were made from.

#pragma once

#include <infiniband/verbs.h>

#include <functional>
#include <map>
#include <string>

#include "base/status.h"
#include "emu/hca/key_table.h"
#include "emu/hca/multicast.h"
#include "emu/hca/numbered.h"
#include "emu/hca/port.h"
#include "emu/hca/quota.h"
#include "emu/profile/profile.h"
#include "emu/wire/frame.h"
#include "emu/wire/host.h"

namespace fauxband::emu {

class AddressHandle;
class Node;
class QueuePair;

class Adapter {
 public:
  struct Quotas {
    Quota pd, mr, mw, cq, qp, srq, ah;
  };

  Adapter(Node& node, DeviceIndex index, int device_count, std::string name);
  Adapter(const Adapter&) = delete;
  Adapter& operator=(const Adapter&) = delete;

  DeviceIndex index() const { return index_; }
  const std::string& name() const { return name_; }
  const Profile& profile() const { return profile_; }
  const Limits& limits() const { return profile_.limits; }
  ibv_device_attr attributes() const;
  DevicePort& port() { return port_; }
  MulticastGroups& multicast_groups() { return multicast_groups_; }

  // EOPNOTSUPP if the profile lacks the feature.
  absl::Status Require(bool Features::*feature, const char* what) const;

  // Call this before doing anything for `call`, a verb that a fault rule can name. It gives that
  // rule's error, or EIO once the device has failed.
  absl::Status Admit(const char* call, uint32_t qp = 0) const;

  // Events of the port and the device go to each subscriber, which may only take note.
  int Subscribe(std::function<void(ibv_event_type)> handler);
  void Unsubscribe(int subscription) { subscribers_.erase(subscription); }

  // For faults. A device that has failed stays so, and its QPs go to ERR.
  void SetPortUp(bool up);
  void Fail(const std::string& cause);
  bool has_failed() const { return !failure_.empty(); }
  // How many objects hold one of the quotas.
  int CountObjects() const;

  // For the adapter's own objects.
  Node& node() const { return node_; }
  Host& host() const { return host_; }
  Quotas& quotas() { return quotas_; }
  KeyTable& keys() { return keys_; }
  Numbered<QueuePair>& qps() { return qps_; }
  Numbered<AddressHandle>& address_handles() { return address_handles_; }

 private:
  void Announce(ibv_event_type event) const;

  Node& node_;
  Host& host_;
  const Profile& profile_;
  DeviceIndex index_;
  std::string name_;
  DevicePort port_;
  Quotas quotas_;
  KeyTable keys_;
  Numbered<QueuePair> qps_;
  Numbered<AddressHandle> address_handles_;
  MulticastGroups multicast_groups_;
  int next_subscription_ = 0;
  std::map<int, std::function<void(ibv_event_type)>> subscribers_;
  std::string failure_;
};

}  // namespace fauxband::emu
