#include "emu/sysfs/tree.h"

#include <endian.h>
#include <unistd.h>

#include <fstream>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/os.h"
#include "emu/hca/port.h"
#include "emu/profile/link_rates.h"
#include "emu/sysfs/counters.h"
#include "emu/sysfs/netlink.h"

namespace fauxband::emu {
namespace {

namespace fs = std::filesystem;

constexpr uint32_t kMellanox = 0x02c9;

// Throws, as the rest of <filesystem> does here.
void WriteBytes(const fs::path& path, absl::string_view bytes) {
  fs::create_directories(path.parent_path());
  if (!(std::ofstream(path) << bytes << std::flush)) {
    throw fs::filesystem_error("cannot write", path, {errno, std::generic_category()});
  }
}

void Write(const fs::path& path, const absl::AlphaNum& line) {
  WriteBytes(path, absl::StrCat(line, "\n"));
}

std::string Grouped(uint64_t value) {
  return absl::StrFormat("%04x:%04x:%04x:%04x", value >> 48, value >> 32 & 0xffff,
                         value >> 16 & 0xffff, value & 0xffff);
}

void WritePort(const fs::path& folder, const DevicePort& port) {
  const ibv_port_attr attributes = port.attributes();
  const Profile& profile = port.profile();
  Write(folder / "state", port.is_up() ? "4: ACTIVE" : "1: DOWN");
  Write(folder / "phys_state", port.is_up() ? "5: LinkUp" : "2: Polling");
  Write(folder / "rate",
        absl::StrFormat("%g Gb/sec (%dX %s)",
                        profile.active_width * profile.active_speed_mbps / 1000.0,
                        profile.active_width,
                        kLaneSpeedNames[BitNumberOf(profile.active_speed_mbps, kLaneSpeedsMbps)]));
  WriteBytes(folder / "counters/.recipe", CounterRecipe(port.id()));
  Write(folder / "link_layer", port.is_ethernet() ? "Ethernet" : "InfiniBand");
  Write(folder / "lid", absl::StrFormat("0x%x", attributes.lid));
  Write(folder / "lid_mask_count", attributes.lmc);
  Write(folder / "sm_lid", absl::StrFormat("0x%x", attributes.sm_lid));
  Write(folder / "sm_sl", attributes.sm_sl);
  Write(folder / "cap_mask", absl::StrFormat("0x%08x", attributes.port_cap_flags));
  // Every run pays for each file, so of the tables there is only what programs look for.
  Write(folder / "pkeys/0", absl::StrFormat("0x%04x", DevicePort::Pkey(0)));
  for (uint32_t index = 0; index < profile.limits.gid_tbl_len; ++index) {
    const std::optional<ibv_gid> gid = port.Gid(index);
    if (!gid.has_value()) continue;
    const std::string name = std::to_string(index);
    Write(folder / "gids" / name, Grouped(be64toh(gid->global.subnet_prefix)) + ":" +
                                      Grouped(be64toh(gid->global.interface_id)));
    Write(folder / "gid_attrs/types" / name,
          port.GidType(index) == IBV_GID_TYPE_ROCE_V2 ? "RoCE v2" : "IB/RoCE v1");
    Write(folder / "gid_attrs/ndevs" / name, port.interface());
  }
}

void WriteDevice(const fs::path& root, const Topology& topology, PortId id) {
  const std::string& name = topology.device(id).name;
  const fs::path device = root / "sys/class/infiniband" / name;
  const Profile& profile = *topology.device(id).profile;
  Write(device / "node_type", profile.is_iwarp() ? "4: RNIC" : "1: CA");
  Write(device / "fw_ver", profile.fw_ver);
  Write(device / "hca_type",
        absl::StrCat(profile.vendor_id == kMellanox ? "MT" : "FAUX", profile.vendor_part_id));
  WriteBytes(root / "netlink" / absl::StrCat(DeviceIndexOf(id), ".0"),
             DeviceAttributes(topology, id));
  Write(device / "node_desc", "Fauxband " + topology.NameOfDevice(id));
  Write(device / "node_guid", Grouped(topology.GuidOf(id)));
  Write(device / "sys_image_guid", Grouped(topology.GuidOf(id)));
  Write(device / "device/numa_node", -1);
  fs::create_directories(device / "device/net" / topology.InterfaceOf(id));

  const std::string file = absl::StrCat("uverbs", DeviceIndexOf(id));
  Write(root / "sys/class/infiniband_verbs" / file / "ibdev", name);
  // A character device that anyone may read and write.
  fs::create_symlink("/dev/null", root / "dev/infiniband" / file);
}

void WriteHost(const fs::path& root, const Topology& topology, HostIndex host,
               const HostState& state) {
  fs::create_directories(root / "dev/infiniband");
  fs::create_directories(root / "sys/class/infiniband");
  fs::create_symlink("/dev/null", root / "dev/infiniband/rdma_cm");
  Write(root / "sys/class/infiniband_verbs/abi_version", 6);
  for (const PortId id : topology.PortsOf(host)) {
    if ((state.removed & HostState::BitOf(id)) != 0) continue;
    if (id == DeviceOf(id)) WriteDevice(root, topology, id);
    DevicePort port(topology, id);
    port.set_up((state.down & HostState::BitOf(id)) == 0);
    port.set_moved_gids((state.moved_gids & HostState::BitOf(id)) != 0);
    WritePort(root / "sys/class/infiniband" / topology.device(id).name / "ports" /
                  std::to_string(port.number()),
              port);
    WriteBytes(root / "netlink" / absl::StrCat(DeviceIndexOf(id), ".", port.number()),
               PortAttributes(topology, port));
  }
}

std::string NameOfTree(HostIndex host, const HostState& state) {
  return absl::StrFormat("%d.%x.%x.%x", host, state.down, state.moved_gids, state.removed);
}

// Where this thread makes what it then renames, so that nobody sees it half done.
fs::path Draft(const fs::path& root) {
  return root / absl::StrFormat("draft.%d.%d", ThreadId(), MonotonicNow().count());
}

absl::Status StatusOf(const fs::filesystem_error& error) {
  return ErrnoError(error.code().value(), "%s: %s", error.path1().string(), error.code().message());
}

}  // namespace

absl::Status WriteSysfsTrees(const fs::path& root, const Topology& topology) try {
  WriteBytes(root / kCountersFile, "");
  for (size_t host = 0; host < topology.hosts().size(); ++host) {
    const std::string index = std::to_string(host);
    WriteHost(root / NameOfTree(host, {}), topology, host, {});
    fs::create_symlink(NameOfTree(host, {}), root / index);
    fs::create_symlink(index, root / absl::AsciiStrToLower(topology.hosts()[host].name));
  }
  return absl::OkStatus();
} catch (const fs::filesystem_error& error) {
  return StatusOf(error);
}

absl::StatusOr<fs::path> ProvideTree(const fs::path& root, const Topology& topology, HostIndex host,
                                     const HostState& state) try {
  fs::path tree = root / NameOfTree(host, state);
  if (fs::exists(tree)) return tree;
  const NoWriteSignals no_signals;
  const fs::path draft = Draft(root);
  // This fails once the run has ended, and so does not bring its folder back.
  fs::create_directory(draft);
  WriteHost(draft, topology, host, state);
  // Another process may have been quicker.
  if (rename(draft.c_str(), tree.c_str()) != 0) fs::remove_all(draft);
  return tree;
} catch (const fs::filesystem_error& error) {
  return StatusOf(error);
}

absl::StatusOr<bool> ShowTree(const fs::path& root, const Topology& topology, HostIndex host,
                              const HostState& state) try {
  const fs::path link = root / std::to_string(host);
  if (fs::read_symlink(link) == NameOfTree(host, state)) return false;
  FAUX_RETURN_IF_ERROR(ProvideTree(root, topology, host, state).status());
  const fs::path draft = Draft(root);
  fs::create_symlink(NameOfTree(host, state), draft);
  fs::rename(draft, link);
  return true;
} catch (const fs::filesystem_error& error) {
  return StatusOf(error);
}

}  // namespace fauxband::emu
