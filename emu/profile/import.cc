#include "emu/profile/import.h"

#include <infiniband/verbs.h>

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "emu/profile/devinfo.h"
#include "emu/profile/format.h"
#include "emu/profile/keys.h"

namespace fauxband::emu {
namespace {

constexpr const char* kNotShown = "ibv_devinfo does not show this";

absl::StatusOr<const DevinfoDevice*> ChooseDevice(const std::vector<DevinfoDevice>& devices,
                                                  const std::string& path,
                                                  const std::string& name) {
  if (name.empty() && devices.size() == 1) return devices.data();
  const auto found = std::ranges::find(devices, name, &DevinfoDevice::name);
  if (found != devices.end()) return &*found;
  const auto append = [](std::string* out, const DevinfoDevice& device) { *out += device.name; };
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
  for (const auto& [number, fields] : device.ports) {
    const auto state = fields.find("state");
    if (state != fields.end() && state->second.text.starts_with("PORT_ACTIVE")) return number;
  }
  return device.ports.begin()->first;
}

class Importer {
 public:
  Importer(const DevinfoDevice& device, int port, std::string path)
      : device_(device), path_(std::move(path)), fields_(device.fields) {
    fields_.insert(device.ports.at(port).begin(), device.ports.at(port).end());
    profile_.name = device.name;
  }

  absl::StatusOr<std::string> Import() {
    FAUX_RETURN_IF_ERROR(ReadLink());
    for (const Key& key : Keys()) {
      if (key.table() == "limits" || key.name().starts_with("vendor_")) {
        FAUX_RETURN_IF_ERROR(ReadLimit(key));
      }
    }
    FAUX_RETURN_IF_ERROR(ReadFeatures());
    return FormatProfile(profile_, remarks_);
  }

 private:
  absl::Status ReadLink() {
    FAUX_ASSIGN_OR_RETURN(const std::string link_layer, Word("link_layer"));
    if (link_layer == "Ethernet") {
      profile_.link_layer = LinkLayer::kEthernet;
    } else if (link_layer != "InfiniBand" && link_layer != "IB") {
      return Unexpected("link_layer", "InfiniBand or Ethernet");
    }
    FAUX_ASSIGN_OR_RETURN(const uint64_t mtu, Number("active_mtu"));
    if (!IsMtu(mtu)) return Unexpected("active_mtu", "256, 512, 1024, 2048 or 4096");
    profile_.mtu = mtu;
    return absl::OkStatus();
  }

  absl::Status ReadLimit(const Key& key) {
    const std::string name = key.name();
    if (name == "max_inline_data" || name == "locked_memory") {
      remarks_[key.path] = kNotShown;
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
    if (value > key.most) {
      remarks_[key.path] = absl::StrCat("lowered from ", value, " to the emulator's ceiling");
    } else if (value < key.least) {
      remarks_[key.path] = absl::StrCat("raised from ", value, " to the emulator's floor");
    }
    key.set(profile_, std::clamp(value, key.least, key.most));
    return absl::OkStatus();
  }

  absl::Status ReadFeatures() {
    FAUX_ASSIGN_OR_RETURN(const std::string transport, Word("transport"));
    FAUX_ASSIGN_OR_RETURN(const std::string atomics, Word("atomic_cap"));
    FAUX_ASSIGN_OR_RETURN(const uint64_t flags, Number("device_cap_flags"));
    const bool is_iwarp = absl::EqualsIgnoreCase(transport, "iWARP");
    Features& features = profile_.features;
    features.uc = features.ud = features.immediate_data = features.cq_resize = !is_iwarp;
    for (const char* guessed : {"features.uc", "features.immediate_data", "features.cq_resize"}) {
      remarks_[guessed] =
          absl::StrCat(kNotShown, "; usual for ", is_iwarp ? "iWARP" : "this transport");
    }
    features.atomics = atomics != "ATOMIC_NONE";
    features.send_with_invalidate = (flags & IBV_DEVICE_MEM_MGT_EXTENSIONS) != 0;
    features.srq_resize = (flags & IBV_DEVICE_SRQ_RESIZE) != 0;
    for (const auto& [feature, needs] : Dependencies()) {
      if (FindKey(needs)->get(profile_) == 0) FindKey(feature)->set(profile_, 0);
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
    uint64_t value = 0;
    if (word.starts_with("0x") ? absl::SimpleHexAtoi(word, &value)
                               : absl::SimpleAtoi(word, &value)) {
      return value;
    }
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
