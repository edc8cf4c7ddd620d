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
  // An id that stays bound to the IA's address. It supplies the port, P_Key and GID, and receives
  // DEVICE_REMOVAL.
  UniqueCmId anchor;
  // Our own context. The whole process shares librdmacm's, and so would share its asynchronous
  // events. We therefore give rdma_cm only QP numbers, and change the QPs' states ourselves.
  UniqueContext context;
  transport::DeviceInfo info;
  // Destroyed first, since a request in it owns an id.
  EventQueue events;
};

}  // namespace fauxband::verbs
