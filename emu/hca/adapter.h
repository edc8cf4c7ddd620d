// One emulated device, as one process sees it.
//
// Nothing in this folder is thread-safe or does I/O: see emu/emulator.h for the way in. Objects
// are made by their own Create functions, and must be destroyed before what they were made from.

#pragma once

#include <infiniband/verbs.h>

#include <atomic>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/status.h"
#include "emu/hca/key_table.h"
#include "emu/hca/multicast.h"
#include "emu/hca/port.h"
#include "emu/hca/qp_table.h"
#include "emu/hca/quota.h"
#include "emu/profile/profile.h"
#include "emu/wire/frame.h"
#include "emu/wire/link.h"

namespace fauxband::emu {

class AddressHandle;
class Node;
class QueuePair;

class Adapter {
 public:
  struct Quotas {
    Quota pd, mr, mw, cq, qp, srq, ah;
  };

  // Takes an event of the device, with port number 0, or of one of its ports.
  using Subscriber = std::function<void(ibv_event_type event, uint8_t port_number)>;

  Adapter(Node& node, PortId id);
  Adapter(const Adapter&) = delete;
  Adapter& operator=(const Adapter&) = delete;

  PortId id() const { return id_; }
  uint64_t guid() const { return ports_.front().guid(); }
  HostIndex host() const { return HostOf(id_); }
  // Among the devices of its host.
  int index() const { return DeviceIndexOf(id_); }
  const std::string& name() const { return name_; }
  // For messages: the name, after that of its host if there are several.
  const std::string& label() const { return label_; }
  const Profile& profile() const { return profile_; }
  const Limits& limits() const { return profile_.limits; }
  ibv_device_attr attributes() const;
  std::span<DevicePort> ports() { return ports_; }
  // `number` has passed CheckPort.
  DevicePort& port(int number = 1) { return ports_[number - 1]; }
  absl::Status CheckPort(uint32_t number) const;
  // Checks the near end of a path. Whether anything is at its far end shows only in use (QP-8).
  absl::Status CheckPath(const ibv_ah_attr& path) const;
  MulticastGroups& multicast_groups() { return multicast_groups_; }

  // EOPNOTSUPP if the profile lacks the feature.
  absl::Status Require(bool Features::*feature, const char* what) const;

  // Call this before doing anything for `call`, a verb that a fault rule can name. It gives that
  // rule's error, or EIO once the device has failed.
  absl::Status Admit(const char* call, uint32_t qp = 0) const;

  // Events of the port and the device go to each subscriber, which may only take note.
  int Subscribe(Subscriber subscriber);
  void Unsubscribe(int subscription) { subscribers_.erase(subscription); }

  // For faults. A device that has failed stays so, and its QPs go to ERR.
  void SetPortUp(DevicePort& port, bool up);
  void Fail(const std::string& cause);
  // It fails, and is gone until it restarts. What was opened before stays dead.
  void Remove(const std::string& cause);
  void MoveGids(DevicePort& port, bool moved);
  // Its host has power again, or it is back.
  void Restart();
  bool has_failed() const { return !failure_.empty(); }
  bool is_removed() const { return is_removed_; }
  // How often it has been removed. Thread-safe.
  int removals() const { return removals_; }
  // How many objects hold one of the quotas.
  int CountObjects() const;

  // For the adapter's own objects.
  Node& node() const { return node_; }
  Link& link() const { return link_; }
  Quotas& quotas() { return quotas_; }
  // The sum of max_dest_rd_atomic over its QPs.
  uint64_t& responder_resources() { return responder_resources_; }
  KeyTable& keys() { return keys_; }
  QpTable& qps() { return qps_; }
  NumberMap<AddressHandle>& address_handles() { return address_handles_; }
  uint32_t AddAddressHandle(AddressHandle& handle) {
    return last_address_handle_ =
               address_handles_.AddAfter(last_address_handle_, UINT32_MAX, handle);
  }

 private:
  void Announce(ibv_event_type event, uint8_t port_number) const;

  Node& node_;
  Link& link_;
  const Profile& profile_;
  const PortId id_;
  const std::string name_;
  const std::string label_;
  std::vector<DevicePort> ports_;
  Quotas quotas_;
  KeyTable keys_;
  QpTable qps_;
  NumberMap<AddressHandle> address_handles_;
  uint32_t last_address_handle_ = 0;
  MulticastGroups multicast_groups_;
  int next_subscription_ = 0;
  std::map<int, Subscriber> subscribers_;
  std::string failure_;
  bool is_removed_ = false;
  std::atomic<int> removals_ = 0;
  uint64_t responder_resources_ = 0;
};

}  // namespace fauxband::emu
