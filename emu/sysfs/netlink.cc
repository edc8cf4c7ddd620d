#include "emu/sysfs/netlink.h"

#include <linux/netlink.h>
#include <net/if.h>
#include <rdma/rdma_netlink.h>

namespace fauxband::emu {
namespace {

class Attributes {
 public:
  // Starts with what names the device.
  Attributes(const Topology& topology, PortId port) {
    Number<uint32_t>(RDMA_NLDEV_ATTR_DEV_INDEX, DeviceIndexOf(port));
    Text(RDMA_NLDEV_ATTR_DEV_NAME, topology.device(port).name);
  }

  template <typename T>
  void Number(uint16_t type, std::type_identity_t<T> value) {
    Add(type, &value, sizeof value);
  }
  void Text(uint16_t type, const std::string& text) { Add(type, text.c_str(), text.size() + 1); }
  const std::string& bytes() const { return bytes_; }

 private:
  void Add(uint16_t type, const void* value, size_t size) {
    const nlattr header = {static_cast<uint16_t>(sizeof header + size), type};
    bytes_.append(reinterpret_cast<const char*>(&header), sizeof header)
        .append(static_cast<const char*>(value), size);
    bytes_.resize(NLA_ALIGN(bytes_.size()));
  }

  std::string bytes_;
};

}  // namespace

std::string DeviceAttributes(const Topology& topology, PortId device) {
  const DeviceSpec& spec = topology.device(device);
  const Profile& profile = *spec.profile;
  const char* const protocol = profile.link_layer == LinkLayer::kEthernet ? "roce" : "ib";
  Attributes out(topology, device);
  // For a device, this is how many it has.
  out.Number<uint32_t>(RDMA_NLDEV_ATTR_PORT_INDEX, spec.addresses.size());
  out.Text(RDMA_NLDEV_ATTR_FW_VERSION, profile.fw_ver);
  out.Number<uint64_t>(RDMA_NLDEV_ATTR_NODE_GUID, topology.GuidOf(device));
  out.Number<uint64_t>(RDMA_NLDEV_ATTR_SYS_IMAGE_GUID, topology.GuidOf(device));
  out.Number<uint8_t>(RDMA_NLDEV_ATTR_DEV_NODE_TYPE,
                      profile.is_iwarp() ? IBV_NODE_RNIC : IBV_NODE_CA);
  out.Text(RDMA_NLDEV_ATTR_DEV_PROTOCOL, profile.is_iwarp() ? "iw" : protocol);
  return out.bytes();
}

std::string PortAttributes(const Topology& topology, const DevicePort& port) {
  const ibv_port_attr attributes = port.attributes();
  Attributes out(topology, port.id());
  out.Number<uint32_t>(RDMA_NLDEV_ATTR_PORT_INDEX, port.number());
  if (port.is_ethernet()) {
    out.Number<uint32_t>(RDMA_NLDEV_ATTR_NDEV_INDEX, if_nametoindex(port.interface()));
    out.Text(RDMA_NLDEV_ATTR_NDEV_NAME, port.interface());
  } else {
    out.Number<uint64_t>(RDMA_NLDEV_ATTR_CAP_FLAGS, attributes.port_cap_flags);
    out.Number<uint64_t>(RDMA_NLDEV_ATTR_SUBNET_PREFIX,
                         be64toh(LinkLocalGidOf(port.id()).global.subnet_prefix));
    out.Number<uint32_t>(RDMA_NLDEV_ATTR_LID, attributes.lid);
    out.Number<uint32_t>(RDMA_NLDEV_ATTR_SM_LID, attributes.sm_lid);
    out.Number<uint8_t>(RDMA_NLDEV_ATTR_LMC, attributes.lmc);
  }
  out.Number<uint8_t>(RDMA_NLDEV_ATTR_PORT_STATE, attributes.state);
  out.Number<uint8_t>(RDMA_NLDEV_ATTR_PORT_PHYS_STATE, attributes.phys_state);
  return out.bytes();
}

}  // namespace fauxband::emu
