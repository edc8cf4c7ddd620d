// One emulated device, as one process sees it.
//
// Nothing in this folder is thread-safe or does I/O: see emu/emulator.h for the way in. Objects
// are made by their own Create functions, and must be destroyed before what they were made from.

#pragma once

#include <infiniband/verbs.h>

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

  // For the adapter's own objects.
  Node& node() const { return node_; }
  Host& host() const { return host_; }
  Quotas& quotas() { return quotas_; }
  KeyTable& keys() { return keys_; }
  Numbered<QueuePair>& qps() { return qps_; }
  Numbered<AddressHandle>& address_handles() { return address_handles_; }

 private:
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
};

}  // namespace fauxband::emu
