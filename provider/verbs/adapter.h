#pragma once

#include <memory>
#include <string>

#include "base/status.h"
#include "provider/transport/device.h"
#include "provider/verbs/cm_channel.h"
#include "provider/verbs/event_queue.h"
#include "provider/verbs/handles.h"

namespace fauxband::verbs {

// One opened port of a device: what all the objects made on it share.
struct Adapter {
  static absl::StatusOr<std::unique_ptr<Adapter>> Open(const std::string& instance_data);

  uint8_t port() const { return anchor->port_num; }
  bool is_iwarp() const { return context->device->transport_type == IBV_TRANSPORT_IWARP; }

  CmChannel cm;
  // Stays bound to the address. It knows the port, partition and GID, and hears of removal.
  UniqueCmId anchor;
  // Not librdmacm's, which is shared by the whole process along with its asynchronous events. QPs
  // are therefore given to rdma_cm by number, and their states are ours to change.
  UniqueContext context;
  transport::DeviceInfo info;
  // Destroyed first, since a request in it owns an id.
  EventQueue events;
};

}  // namespace fauxband::verbs
