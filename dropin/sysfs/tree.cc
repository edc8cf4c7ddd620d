#include "dropin/sysfs/tree.h"

#include <endian.h>

#include <fstream>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "emu/hca/port.h"

namespace fauxband::dropin {
namespace {

namespace fs = std::filesystem;

// Throws, as the rest of <filesystem> does here.
void Write(const fs::path& path, const absl::AlphaNum& line) {
  fs::create_directories(path.parent_path());
  if (!(std::ofstream(path) << line.Piece() << '\n' << std::flush)) {
    throw fs::filesystem_error("cannot write", path, {errno, std::generic_category()});
  }
}

std::string Grouped(uint64_t value) {
  return absl::StrFormat("%04x:%04x:%04x:%04x", value >> 48, value >> 32 & 0xffff,
                         value >> 16 & 0xffff, value & 0xffff);
}

void WritePort(const fs::path& folder, const emu::DevicePort& port) {
  const ibv_port_attr attributes = port.attributes();
  Write(folder / "state", "4: ACTIVE");
  Write(folder / "phys_state", "5: LinkUp");
  Write(folder / "rate", "100 Gb/sec (4X EDR)");
  Write(folder / "link_layer", port.is_ethernet() ? "Ethernet" : "InfiniBand");
  Write(folder / "lid", absl::StrFormat("0x%x", attributes.lid));
  Write(folder / "lid_mask_count", attributes.lmc);
  Write(folder / "sm_lid", absl::StrFormat("0x%x", attributes.sm_lid));
  Write(folder / "sm_sl", attributes.sm_sl);
  Write(folder / "cap_mask", absl::StrFormat("0x%08x", attributes.port_cap_flags));
  // Every run pays for each file, so of the tables there is only what programs look for.
  Write(folder / "pkeys/0", absl::StrFormat("0x%04x", emu::DevicePort::Pkey(0)));
  for (uint32_t index = 0; const std::optional<ibv_gid> gid = port.Gid(index); ++index) {
    const std::string name = std::to_string(index);
    Write(folder / "gids" / name, Grouped(be64toh(gid->global.subnet_prefix)) + ":" +
                                      Grouped(be64toh(gid->global.interface_id)));
    Write(folder / "gid_attrs/types" / name, port.is_ethernet() ? "RoCE v2" : "IB/RoCE v1");
    if (port.is_ethernet()) Write(folder / "gid_attrs/ndevs" / name, "lo");
  }
}

void WriteDevice(const fs::path& root, const emu::Topology& topology, emu::PortId id) {
  const std::string& name = topology.device(id).name;
  const fs::path device = root / "sys/class/infiniband" / name;
  Write(device / "node_type", "1: CA");
  Write(device / "node_desc", "Fauxband " + topology.NameOfDevice(id));
  Write(device / "node_guid", Grouped(emu::GuidOf(id)));
  Write(device / "sys_image_guid", Grouped(emu::GuidOf(id)));
  Write(device / "device/numa_node", -1);
  fs::create_directories(device / "device/net/lo");

  const std::string file = absl::StrCat("uverbs", emu::DeviceIndexOf(id));
  Write(root / "sys/class/infiniband_verbs" / file / "ibdev", name);
  // A character device that anyone may read and write.
  fs::create_symlink("/dev/null", root / "dev/infiniband" / file);
}

void WriteHost(const fs::path& root, const emu::Topology& topology, emu::HostIndex host) {
  fs::create_directories(root / "dev/infiniband");
  fs::create_symlink("/dev/null", root / "dev/infiniband/rdma_cm");
  Write(root / "sys/class/infiniband_verbs/abi_version", 6);
  for (const emu::PortId port : topology.PortsOf(host)) {
    if (port == emu::DeviceOf(port)) WriteDevice(root, topology, port);
    WritePort(root / "sys/class/infiniband" / topology.device(port).name / "ports" /
                  std::to_string(emu::PortNumberOf(port)),
              emu::DevicePort(topology, port));
  }
}

}  // namespace

absl::Status WriteSysfsTrees(const fs::path& root, const emu::Topology& topology) try {
  for (size_t host = 0; host < topology.hosts().size(); ++host) {
    const std::string index = std::to_string(host);
    WriteHost(root / index, topology, host);
    fs::create_symlink(index, root / absl::AsciiStrToLower(topology.hosts()[host].name));
  }
  return absl::OkStatus();
} catch (const fs::filesystem_error& error) {
  return ErrnoError(error.code().value(), "%s: %s", error.path1().string(), error.code().message());
}

}  // namespace fauxband::dropin
