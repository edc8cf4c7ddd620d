#include "emu/profile/import.h"

#include <infiniband/verbs.h>

#include <algorithm>
#include <array>
#include <optional>
#include <tuple>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/newer_verbs.h"
#include "base/text.h"
#include "emu/profile/devinfo.h"
#include "emu/profile/format.h"
#include "emu/profile/keys.h"
#include "emu/profile/load.h"

namespace fauxband::emu {
namespace {

constexpr const char* kNotShown = "ibv_devinfo does not show this";

// The cards whose driver a built-in profile describes.
struct CardFamily {
  uint32_t vendor_id;
  uint32_t first_part;
  uint32_t last_part;
  const char* profile;
};

// The first that matches counts.
constexpr auto kFamilies = std::to_array<CardFamily>({
    {0x02c9, 4097, 4112, "connectx3"},
    {0x02c9, 25408, 26488, "connectx3"},
    {0x02c9, 4113, 4200, "connectx6"},
    {0x02c9, 41682, 41695, "connectx6"},
    {0x8086, 0x1591, 0x159b, "e810"},
});
constexpr uint32_t kBroadcom = 0x14e4;

// Besides the quirks.
constexpr std::array kUnshownKeys = {"limits.max_inline_data",  "limits.max_inline_data_ud",
                                     "limits.locked_memory",    "features.uc",
                                     "features.immediate_data", "features.cq_resize"};

// Of a line such as "fe80::1, RoCE v2". Old versions print no type. Nothing for another address.
std::optional<GidKind> KindOfGid(const std::string& text) {
  const std::string address(absl::StripAsciiWhitespace(text.substr(0, text.find(','))));
  const bool is_v1 = absl::StrContains(text, "v1");
  if (address.starts_with("fe80:")) return is_v1 ? GidKind::kLinkLocalV1 : GidKind::kLinkLocalV2;
  if (!address.starts_with("::ffff:") && !address.starts_with("0000:0000:0000:0000:0000:ffff:"))
    return std::nullopt;
  return is_v1 ? GidKind::kIpv4V1 : GidKind::kIpv4V2;
}

absl::StatusOr<const DevinfoDevice*> ChooseDevice(const std::vector<DevinfoDevice>& devices,
                                                  const std::string& path,
                                                  const std::string& name) {
  if (name.empty() && devices.size() == 1) return devices.data();
  const auto found = std::ranges::find(devices, name, &DevinfoDevice::choice);
  if (found != devices.end()) return &*found;
  const auto append = [](std::string* out, const DevinfoDevice& device) { *out += device.choice; };
  return ErrnoError(EINVAL, "%s: %s; choose with --device from: %s", path,
                    name.empty() ? "there are several devices" : "there is no device " + name,
                    absl::StrJoin(devices, ", ", append));
}

absl::StatusOr<int> ChoosePort(const DevinfoDevice& device, const std::string& path, int wanted) {
  if (device.ports.empty() || (wanted != 0 && !device.ports.contains(wanted))) {
    return ErrnoError(EINVAL, "%s:%d: %s has no port%s", path, device.line, device.name,
                      wanted != 0 ? absl::StrCat(" ", wanted) : "; is the output cut short?");
  }
  if (wanted != 0) return wanted;
  return std::ranges::max_element(
             device.ports, {},
             [](const auto& port) {
               const auto state = port.second.find("state");
               return std::pair(
                   port.second.contains("max_msg_sz"),
                   state != port.second.end() && state->second.text.starts_with("PORT_ACTIVE"));
             })
      ->first;
}

class Importer {
 public:
  Importer(const DevinfoDevice& device, int port, std::string path)
      : device_(device), path_(std::move(path)), fields_(device.fields) {
    fields_.insert(device.ports.at(port).begin(), device.ports.at(port).end());
    profile_.name = device.name;
  }

  absl::StatusOr<std::string> Import() {
    FAUX_RETURN_IF_ERROR(ReadTransport());
    FAUX_RETURN_IF_ERROR(ReadLink());
    ReadRate();
    for (const Key& key : Keys()) {
      if (key.table() == "limits" || key.name().starts_with("vendor_")) {
        FAUX_RETURN_IF_ERROR(ReadLimit(key));
      }
    }
    FAUX_RETURN_IF_ERROR(GuessWhatIsNotShown());
    FAUX_RETURN_IF_ERROR(ReadFeatures());
    ReadGidTable();
    return FormatProfile(profile_, remarks_);
  }

 private:
  absl::Status ReadTransport() {
    FAUX_ASSIGN_OR_RETURN(const std::string transport, Word("transport"));
    if (absl::EqualsIgnoreCase(transport, "iWARP")) profile_.transport = TransportType::kIwarp;
    if (profile_.is_iwarp() || absl::EqualsIgnoreCase(transport, "InfiniBand"))
      return absl::OkStatus();
    return ErrnoError(EOPNOTSUPP,
                      "%s:%d: %s cannot be modelled: its transport is \"%s\", as that of EFA or "
                      "usNIC is, and the emulator has only InfiniBand, RoCE and iWARP",
                      path_, fields_.at("transport").line, device_.name,
                      absl::CHexEscape(transport.substr(0, 80)));
  }

  absl::Status ReadLink() {
    const std::string link_layer =
        Word("link_layer").value_or(profile_.is_iwarp() ? "Ethernet" : "InfiniBand");
    if (!fields_.contains("link_layer"))
      remarks_["link_layer"] = "a guess from the transport; the listing has no link_layer";
    if (link_layer == "Ethernet" || profile_.is_iwarp()) {
      profile_.link_layer = LinkLayer::kEthernet;
    } else if (link_layer != "InfiniBand" && link_layer != "IB") {
      return Unexpected("link_layer", "InfiniBand or Ethernet");
    }
    FAUX_ASSIGN_OR_RETURN(const uint64_t mtu, Number("active_mtu"));
    if (const std::string expected = FindKey("mtu")->Expects(mtu); !expected.empty())
      return Unexpected("active_mtu", expected.c_str());
    profile_.mtu = mtu;
    const std::string version = Word("fw_ver").value_or("");
    if (!version.empty() && version.size() <= kLongestFirmwareVersion &&
        std::ranges::all_of(version, absl::ascii_isprint)) {
      profile_.fw_ver = version;
    } else {
      remarks_["fw_ver"] = "the listing has none that fits";
    }
    return absl::OkStatus();
  }

  // Of "4X" and "25.0 Gbps".
  void ReadRate() {
    for (const auto& [field, path, scale] : {std::tuple("active_width", "active_width", 1),
                                             {"active_speed", "active_speed_mbps", 1000}}) {
      const Key& key = *FindKey(path);
      const std::string word = Word(field).value_or("");
      double number = 0;
      const bool is_number = absl::SimpleAtod(word.substr(0, word.find_first_of("X ")), &number) &&
                             number > 0 && number < 1000;
      if (is_number && key.Expects(number * scale).empty()) {
        key.set(profile_, number * scale);
        if (!Word("state").value_or("").starts_with("PORT_ACTIVE"))
          remarks_[path] = "of a port that is not active";
      } else {
        remarks_[path] = "a guess; the listing has none that the emulator knows";
      }
    }
  }

  void ReadGidTable() {
    std::vector<GidKind>& table = profile_.gid_table;
    const size_t room = profile_.limits.gid_tbl_len;
    table.resize(std::min(table.size(), room));
    if (profile_.link_layer != LinkLayer::kEthernet || profile_.is_iwarp()) return;
    std::vector<GidKind> listed;
    std::vector<size_t> left_out;
    bool has_types = true;
    for (size_t index = 0; index < room; ++index) {
      const auto field = fields_.find(absl::StrCat("GID[", index, "]"));
      if (field == fields_.end()) continue;
      const std::optional<GidKind> kind = KindOfGid(field->second.text);
      has_types &= absl::StrContains(field->second.text, "RoCE");
      if (!kind.has_value()) left_out.push_back(index);
      listed.resize(index + 1, GidKind::kEmpty);
      listed.back() = kind.value_or(GidKind::kEmpty);
    }
    std::vector<std::string> notes;
    if (!has_types) notes.emplace_back("v2 is a guess, since the listing has no types");
    if (!left_out.empty())
      notes.push_back("the emulator has no global IPv6 address for GID " +
                      absl::StrJoin(left_out, ", "));
    if (std::ranges::count(listed, GidKind::kEmpty) < std::ssize(listed)) {
      table = listed;
    } else {
      notes.emplace_back("a guess; the listing has no GID to go by");
    }
    if (!notes.empty()) remarks_["gid_table"] = absl::StrJoin(notes, "; ");
  }

  // From the built-in profile of a card with the same driver, or else from the default one.
  absl::Status GuessWhatIsNotShown() {
    const auto* family = std::ranges::find_if(kFamilies, [this](const CardFamily& each) {
      return each.vendor_id == profile_.vendor_id && profile_.vendor_part_id >= each.first_part &&
             profile_.vendor_part_id <= each.last_part;
    });
    const char* const other = profile_.is_iwarp() ? "iwarp" : "default";
    FAUX_ASSIGN_OR_RETURN(const Profile model,
                          LoadProfile(family != kFamilies.end() ? family->profile : other));
    for (const Key& key : Keys()) {
      if (key.table() != "quirks" && std::ranges::count(kUnshownKeys, std::string(key.path)) == 0)
        continue;
      key.set(profile_, key.get(model));
      remarks_[key.path] = absl::StrCat(kNotShown, "; a guess from the profile ", model.name);
    }
    if (profile_.vendor_id == kBroadcom) {
      profile_.quirks.cannot_allocate_windows = true;
      remarks_["quirks.cannot_allocate_windows"] =
          absl::StrCat(kNotShown, "; a guess from the driver bnxt_re");
    }
    return absl::OkStatus();
  }

  absl::Status ReadLimit(const Key& key) {
    const std::string name = key.name();
    if (std::ranges::count(kUnshownKeys, std::string(key.path)) > 0) return absl::OkStatus();
    if ((name == "num_comp_vectors" || name == "max_res_rd_atom") && !fields_.contains(name)) {
      remarks_[key.path] = "a guess; the listing has none";
      return absl::OkStatus();
    }
    // ibv_devinfo leaves these two out for a device that has no SRQs.
    if (name.starts_with("max_srq_") && profile_.limits.max_srq == 0) {
      key.set(profile_, 0);
      return absl::OkStatus();
    }
    FAUX_ASSIGN_OR_RETURN(const uint64_t value, Number(name));
    if (name == "max_sge_rd" && value == 0) {
      remarks_[key.path] = "the device reports 0, which means max_sge";
      key.set(profile_, profile_.limits.max_sge);
      return absl::OkStatus();
    }
    if (name == "max_ah" && value == 0 && !profile_.is_iwarp()) {
      remarks_[key.path] = "the device reports 0, which old drivers do for no limit";
      key.set(profile_, key.most);
      return absl::OkStatus();
    }
    if (value > key.most) {
      remarks_[key.path] = absl::StrCat("lowered from ", value, " to the emulator's ceiling");
    } else if (value < key.least) {
      remarks_[key.path] = absl::StrCat("raised from ", value, " to the emulator's floor");
    }
    key.set(profile_, std::clamp(value, key.least, key.most));
    return absl::OkStatus();
  }

  absl::Status ReadFeatures() {
    FAUX_ASSIGN_OR_RETURN(const std::string atomics, Word("atomic_cap"));
    FAUX_ASSIGN_OR_RETURN(const uint64_t flags, Number("device_cap_flags"));
    const uint64_t more_flags = Number("device_cap_flags_ex").value_or(0);
    Features& features = profile_.features;
    features.atomics = atomics != "ATOMIC_NONE";
    features.send_with_invalidate = (flags & IBV_DEVICE_MEM_MGT_EXTENSIONS) != 0;
    features.srq_resize = (flags & IBV_DEVICE_SRQ_RESIZE) != 0;
    features.on_demand_paging = fields_.contains("ODP_SUPPORT");
    features.atomic_write = (more_flags & kDeviceAtomicWrite) != 0;
    features.flush = (more_flags & kDeviceFlush) != 0;
    const auto switch_off = [this](const char* feature, const std::string& why) {
      if (FindKey(feature)->get(profile_) != 0) remarks_[feature] = why;
      FindKey(feature)->set(profile_, 0);
    };
    for (const char* feature : kFeaturesThatIwarpLacks) {
      if (profile_.is_iwarp()) switch_off(feature, "the emulator's iWARP lacks this");
    }
    for (const auto& [feature, needs] : Dependencies()) {
      if (FindKey(needs)->get(profile_) == 0) switch_off(feature, absl::StrCat("it needs ", needs));
    }
    return absl::OkStatus();
  }

  // A value without the code in brackets that follows some: "1024" for "1024 (3)".
  absl::StatusOr<std::string> Word(const std::string& name) const {
    const auto field = fields_.find(name);
    if (field == fields_.end()) {
      return ErrnoError(EINVAL, "%s:%d: %s has no %s; expected all the output of ibv_devinfo -v",
                        path_, device_.line, device_.name, name);
    }
    const std::string& text = field->second.text;
    return std::string(absl::StripAsciiWhitespace(text.substr(0, text.find('('))));
  }

  absl::StatusOr<uint64_t> Number(const std::string& name) const {
    FAUX_ASSIGN_OR_RETURN(const std::string word, Word(name));
    if (const std::optional<uint64_t> value = ParseDecimalOrHex(word)) return *value;
    // A driver's "no limit" is printed through a signed type.
    if (word == "-1") return UINT32_MAX;
    return Unexpected(name, "a number");
  }

  absl::Status Unexpected(const std::string& name, const char* expected) const {
    const DevinfoValue& value = fields_.at(name);
    return ErrnoError(EINVAL, "%s:%d: %s: expected %s, not \"%s\"", path_, value.line, name,
                      expected, absl::CHexEscape(value.text.substr(0, 80)));
  }

  const DevinfoDevice& device_;
  std::string path_;
  // The device's and its port's.
  DevinfoFields fields_;
  Profile profile_;
  Remarks remarks_;
};

}  // namespace

absl::StatusOr<std::string> ImportProfile(const std::string& devinfo, const std::string& path,
                                          const ImportChoice& choice) {
  FAUX_ASSIGN_OR_RETURN(const std::vector<DevinfoDevice> devices, ParseDevinfo(devinfo, path));
  FAUX_ASSIGN_OR_RETURN(const DevinfoDevice* device, ChooseDevice(devices, path, choice.device));
  FAUX_ASSIGN_OR_RETURN(const int port, ChoosePort(*device, path, choice.port));
  FAUX_ASSIGN_OR_RETURN(const std::string text, Importer(*device, port, path).Import());
  return absl::StrCat("# Port ", port, " of ", device->name, ", from ibv_devinfo -v.\n", text);
}

}  // namespace fauxband::emu
