#include "emu/topology/load.h"

#include <netinet/in.h>
#include <toml++/toml.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/os.h"
#include "base/spelling.h"
#include "base/text.h"
#include "emu/profile/load.h"
#include "emu/profile/toml_file.h"

namespace fauxband::emu {
namespace {

constexpr int kTopologyFormat = 1;
constexpr size_t kMaxTopologySize = 1 << 20;
// The limit of a verbs device's name, and of a label in DNS.
constexpr size_t kLongestName = 63;

// A key of the file, for reading its value and for blaming it.
struct Field {
  std::string path;
  // Of the key, or of its table if it is missing.
  uint32_t line;
  // Null if it is missing.
  const toml::node* node;
};

Field FieldOf(const toml::table& table, const std::string& prefix, const char* key) {
  const toml::node* node = table.get(key);
  const uint32_t line = (node != nullptr ? *node : table).source().begin.line;
  return {prefix + key, std::max(line, 1U), node};
}

// The line on which each name or address was first used.
using FirstUses = std::map<std::string, uint32_t>;

class TopologyParser {
 public:
  TopologyParser(const std::string& file, const DeviceDefaults& defaults)
      : file_(file), defaults_(defaults) {}

  absl::StatusOr<Topology> Parse(const toml::table& root) {
    // First, since the keys of a later format would otherwise look like mistakes.
    FAUX_RETURN_IF_ERROR(CheckFormat(FieldOf(root, "", "format")));
    FAUX_RETURN_IF_ERROR(CheckKeys(root, "", {"format", "host"}));
    const Field field = FieldOf(root, "", "host");
    FAUX_ASSIGN_OR_RETURN(const auto tables, ReadTables(field, kMaxHosts));
    if (tables.empty()) return Fail(field, "missing; begin each host with [[host]]");
    std::vector<HostSpec> hosts;
    for (const toml::table* table : tables) {
      FAUX_ASSIGN_OR_RETURN(HostSpec host, ReadHost(*table, hosts.size()));
      hosts.push_back(std::move(host));
    }
    return Topology(std::move(hosts));
  }

 private:
  absl::Status CheckFormat(const Field& field) const {
    if (field.node == nullptr) {
      return Fail(field, absl::StrCat("missing; begin the file with format = ", kTopologyFormat));
    }
    if (!field.node->is_integer()) return Fail(field, "expected a whole number, without quotes");
    if (field.node->value_exact<int64_t>() == kTopologyFormat) return absl::OkStatus();
    return Fail(field, absl::StrCat("this version reads only format = ", kTopologyFormat));
  }

  absl::StatusOr<HostSpec> ReadHost(const toml::table& table, HostIndex index) {
    const auto field = [&table](const char* key) { return FieldOf(table, "host.", key); };
    FAUX_RETURN_IF_ERROR(CheckKeys(table, "host.", {"name", "profile", "device"}));
    if (field("name").node == nullptr) return Fail(field("name"), "missing");
    HostSpec host;
    FAUX_ASSIGN_OR_RETURN(host.name, ReadName(field("name"), "", host_names_));
    DeviceDefaults defaults = defaults_;
    FAUX_ASSIGN_OR_RETURN(defaults.profile, ReadProfile(field("profile"), defaults_.profile));
    FAUX_ASSIGN_OR_RETURN(const auto tables, ReadTables(field("device"), kMaxDevices));

    // A host that lists no devices has the default ones.
    if (tables.empty()) host.devices = DefaultDevices(index, defaults);
    for (const DeviceSpec& device : host.devices) {
      FAUX_RETURN_IF_ERROR(ClaimAddress(field("name"), device.addresses[0], /*is_default=*/true));
    }
    FirstUses device_names;
    for (const toml::table* device_table : tables) {
      const PortId id = PortAt(index, static_cast<int>(host.devices.size()));
      FAUX_ASSIGN_OR_RETURN(DeviceSpec device,
                            ReadDevice(*device_table, id, defaults, device_names));
      host.devices.push_back(std::move(device));
    }
    return host;
  }

  absl::StatusOr<DeviceSpec> ReadDevice(const toml::table& table, PortId id,
                                        const DeviceDefaults& defaults, FirstUses& names) {
    const auto field = [&table](const char* key) { return FieldOf(table, "host.device.", key); };
    FAUX_RETURN_IF_ERROR(
        CheckKeys(table, "host.device.", {"name", "profile", "ports", "addresses"}));
    DeviceSpec device;
    FAUX_ASSIGN_OR_RETURN(
        device.name,
        ReadName(field("name"), absl::StrCat(defaults.prefix, DeviceIndexOf(id)), names));
    FAUX_ASSIGN_OR_RETURN(device.profile, ReadProfile(field("profile"), defaults.profile));
    FAUX_ASSIGN_OR_RETURN(device.addresses, ReadAddresses(field("addresses")));
    const bool has_defaults = device.addresses.empty();
    FAUX_ASSIGN_OR_RETURN(
        const int ports, ReadPortCount(field("ports"), has_defaults ? 1 : device.addresses.size()));
    for (int number = 1; has_defaults && number <= ports; ++number) {
      device.addresses.push_back(DefaultAddressOf(PortAt(HostOf(id), DeviceIndexOf(id), number)));
    }
    if (std::ssize(device.addresses) != ports) {
      return Fail(field("addresses"),
                  absl::StrCat("expected one for each port, and ports = ", ports));
    }
    for (const SocketAddress& address : device.addresses) {
      FAUX_RETURN_IF_ERROR(ClaimAddress(field("addresses"), address, has_defaults));
    }
    return device;
  }

  absl::StatusOr<std::vector<const toml::table*>> ReadTables(const Field& field,
                                                             size_t limit) const {
    std::vector<const toml::table*> tables;
    if (field.node == nullptr) return tables;
    if (!field.node->is_array_of_tables()) {
      return Fail(field, absl::StrCat("expected tables that each begin with [[", field.path, "]]"));
    }
    for (const toml::node& element : *field.node->as_array()) {
      if (tables.size() == limit) {
        return Fail({field.path, element.source().begin.line},
                    absl::StrCat("the limit is ", limit));
      }
      tables.push_back(element.as_table());
    }
    return tables;
  }

  absl::StatusOr<std::string> ReadText(const Field& field) const {
    if (!field.node->is_string()) return Fail(field, "expected some text in quotes");
    return field.node->as_string()->get();
  }

  // Fault rules ignore letter case, so names must differ in more than that.
  absl::StatusOr<std::string> ReadName(const Field& field, std::string name,
                                       FirstUses& uses) const {
    if (field.node != nullptr) {
      FAUX_ASSIGN_OR_RETURN(name, ReadText(field));
    }
    if (const absl::Status valid = CheckName(name, kLongestName); !valid.ok()) {
      return Fail(field, valid.message());
    }
    const auto [first, is_new] = uses.emplace(absl::AsciiStrToLower(name), field.line);
    if (is_new) return name;
    return Fail(field, absl::StrCat("\"", name, "\" is already used on line ", first->second));
  }

  absl::StatusOr<std::shared_ptr<const Profile>> ReadProfile(
      const Field& field, const std::shared_ptr<const Profile>& inherited) {
    if (field.node == nullptr) return inherited;
    FAUX_ASSIGN_OR_RETURN(const std::string name, ReadText(field));
    std::shared_ptr<const Profile>& known = profiles_[name];
    if (known != nullptr) return known;
    if (name.empty() || std::ranges::any_of(name, absl::ascii_iscntrl)) {
      return Fail(field, "expected the name of a built-in profile, or a file's path");
    }
    const bool is_builtin = FindBuiltinProfile(name) != nullptr;
    const std::filesystem::path path = std::filesystem::path(file_).parent_path() / name;
    // Each process reads it for itself, which a pipe allows only once.
    std::error_code ignored;
    if (!is_builtin && std::filesystem::is_other(path, ignored)) {
      return Fail(field, "a profile must be a regular file");
    }
    const absl::StatusOr<Profile> profile = LoadProfile(is_builtin ? name : path.string());
    if (!profile.ok()) return Fail(field, profile.status().message());
    return known = std::make_shared<Profile>(*profile);
  }

  absl::StatusOr<int> ReadPortCount(const Field& field, size_t otherwise) const {
    if (field.node == nullptr) return otherwise;
    const int64_t count = field.node->value_exact<int64_t>().value_or(0);
    if (count >= 1 && count <= kMaxPortsPerDevice) return count;
    return Fail(field, "expected 1 or 2, without quotes");
  }

  absl::StatusOr<std::vector<SocketAddress>> ReadAddresses(const Field& field) const {
    std::vector<SocketAddress> addresses;
    if (field.node == nullptr) return addresses;
    const toml::array* list = field.node->as_array();
    if (list == nullptr || list->empty() || list->size() > kMaxPortsPerDevice) {
      return Fail(field, R"(expected a list of one or two, such as ["10.0.0.1"])");
    }
    for (const toml::node& element : *list) {
      const Field item = {field.path, element.source().begin.line, &element};
      FAUX_ASSIGN_OR_RETURN(const std::string text, ReadText(item));
      const SocketAddress parsed = SocketAddress::Parse(text).value_or(SocketAddress());
      const uint32_t address = parsed.family() == AF_INET ? parsed.ipv4().value_or(0) : 0;
      if (address >> 24 == 0 || IN_MULTICAST(address) || IN_BADCLASS(address)) {
        return Fail(item, absl::StrCat("expected a unicast IPv4 address such as 10.0.0.1, not \"",
                                       absl::CHexEscape(text.substr(0, 80)), "\""));
      }
      addresses.push_back(parsed);
    }
    return addresses;
  }

  absl::Status ClaimAddress(const Field& field, const SocketAddress& address, bool is_default) {
    const auto [first, is_new] = addresses_.emplace(address.ToString(), field.line);
    if (is_new) return absl::OkStatus();
    return Fail(field, absl::StrCat(is_default ? "the default address " : "", first->first,
                                    " is already used on line ", first->second));
  }

  absl::Status CheckKeys(const toml::table& table, const std::string& prefix,
                         const std::vector<std::string>& known) const {
    for (const auto& [key, node] : table) {
      const std::string name(key.str().substr(0, 80));
      if (std::ranges::count(known, name) > 0) continue;
      return Fail({prefix + name, key.source().begin.line},
                  "unknown key; the nearest is " + prefix + NearestWord(name, known));
    }
    return absl::OkStatus();
  }

  absl::Status Fail(const Field& field, absl::string_view cause) const {
    return ErrnoError(EINVAL, "%s:%d: %s: %s", file_, field.line,
                      absl::Utf8SafeCHexEscape(field.path), cause);
  }

  const std::string& file_;
  const DeviceDefaults& defaults_;
  FirstUses host_names_;
  FirstUses addresses_;
  std::map<std::string, std::shared_ptr<const Profile>> profiles_;
};

}  // namespace

absl::StatusOr<Topology> ParseTopology(const std::string& text, const std::string& path,
                                       const DeviceDefaults& defaults) {
  FAUX_RETURN_IF_ERROR(CheckIsText(text, path));
  FAUX_ASSIGN_OR_RETURN(const toml::table table, ParseToml(text, path));
  return TopologyParser(path, defaults).Parse(table);
}

absl::StatusOr<Topology> LoadTopology(const std::string& path, const DeviceDefaults& defaults) {
  FAUX_ASSIGN_OR_RETURN(const std::string text, ReadSmallFile(path, kMaxTopologySize));
  return ParseTopology(text, path, defaults);
}

}  // namespace fauxband::emu
