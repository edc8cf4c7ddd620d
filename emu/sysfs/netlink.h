// The attributes with which RDMA netlink describes a device and a port. dropin/sysfs/netlink.c
// sends them.

#pragma once

#include <string>

#include "emu/hca/port.h"
#include "emu/topology/topology.h"

namespace fauxband::emu {

std::string DeviceAttributes(const Topology& topology, PortId device);
std::string PortAttributes(const Topology& topology, const DevicePort& port);

}  // namespace fauxband::emu
