#include "dropin/sysfs/tree.h"

#include <endian.h>

#include <fstream>
#include <string>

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

void WriteDevice(const fs::path& root, const emu::Settings& settings, emu::DeviceIndex index) {
  const std::string name = absl::StrCat(settings.device_name, index);
  const fs::path device = root / "sys/class/infiniband" / name;
  Write(device / "node_type", "1: CA");
  Write(device / "node_desc", "Fauxband " + name);
  Write(device / "node_guid", Grouped(emu::GuidOf(index)));
  Write(device / "sys_image_guid", Grouped(emu::GuidOf(index)));
  Write(device / "device/numa_node", -1);
  fs::create_directories(device / "device/net/lo");
  WritePort(device / "ports/1", emu::DevicePort(settings.profile, index, settings.devices));

  const std::string file = absl::StrCat("uverbs", index);
  Write(root / "sys/class/infiniband_verbs" / file / "ibdev", name);
  // A character device that anyone may read and write.
  fs::create_symlink("/dev/null", root / "dev/infiniband" / file);
}

}  // namespace

absl::Status WriteSysfsTree(const fs::path& root, const emu::Settings& settings) try {
  fs::create_directories(root / "dev/infiniband");
  fs::create_symlink("/dev/null", root / "dev/infiniband/rdma_cm");
  Write(root / "sys/class/infiniband_verbs/abi_version", 6);
  for (int index = 0; index < settings.devices; ++index) WriteDevice(root, settings, index);
  return absl::OkStatus();
} catch (const fs::filesystem_error& error) {
  return ErrnoError(error.code().value(), "%s: %s", error.path1().string(), error.code().message());
}

}  // namespace fauxband::dropin
