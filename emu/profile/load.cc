#include "emu/profile/load.h"

#include <toml++/toml.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <numeric>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/os.h"
#include "base/spelling.h"
#include "emu/profile/keys.h"
#include "emu/profile/toml_file.h"

namespace fauxband::emu {
namespace {

constexpr BuiltinProfile kBuiltins[] = {
#include "absl/strings/ascii.h"
#include "emu/profile/builtin_profiles.inc"
};

bool IsTable(const std::string& path) {
  return path == "limits" || path == "features" || path == "quirks";
}

// Compares the part after the dot, so that it also finds a key that is in the wrong table.
std::string NearestKey(const std::string& path) {
  std::vector<std::string> paths = {"format",    "name",   "link_layer", "transport", "fw_ver",
                                    "gid_table", "limits", "features",   "quirks"};
  for (const Key& key : Keys()) paths.emplace_back(key.path);
  const auto name = [](const std::string& whole) { return whole.substr(whole.find('.') + 1, 64); };
  return std::ranges::min(paths, {}, [&](const std::string& valid) {
    return std::pair(EditDistance(name(path), name(valid)), valid[0] != path[0]);
  });
}

class Parser {
 public:
  explicit Parser(const std::string& file) : file_(file) {
    profile_.name = std::filesystem::path(file).stem();
    for (const char* feature : kOptInFeatures) FindKey(feature)->set(profile_, 0);
  }

  absl::StatusOr<Profile> Parse(const toml::table& root) {
    FAUX_RETURN_IF_ERROR(CheckFormat(root));
    FAUX_RETURN_IF_ERROR(ReadTable(root, ""));
    FAUX_RETURN_IF_ERROR(SettleTransport());
    FAUX_RETURN_IF_ERROR(SettleGidTable());
    FAUX_RETURN_IF_ERROR(SettleDependencies());
    return profile_;
  }

 private:
  // Comes first, since the keys of a later format would otherwise look like mistakes.
  absl::Status CheckFormat(const toml::table& root) {
    const toml::node* format = root.get("format");
    lines_["format"] = format != nullptr ? format->source().begin.line : 1;
    if (format == nullptr) {
      return Fail("format", absl::StrCat("missing; begin the file with format = ", kProfileFormat));
    }
    if (!format->is_integer()) return Fail("format", "expected a whole number, without quotes");
    if (format->value_exact<int64_t>() != kProfileFormat) {
      return Fail("format", absl::StrCat("this version reads only format = ", kProfileFormat));
    }
    return absl::OkStatus();
  }

  absl::Status ReadTable(const toml::table& table, const std::string& prefix) {
    for (const auto& [name, node] : table) {
      const std::string path = prefix + std::string(name.str());
      lines_[path] = name.source().begin.line;
      FAUX_RETURN_IF_ERROR(ReadValue(path, node));
    }
    return absl::OkStatus();
  }

  absl::Status ReadValue(const std::string& path, const toml::node& node) {
    if (path == "format") return absl::OkStatus();
    if (path == "name") return ReadName(node);
    if (path == "link_layer") return ReadWord(path, node, kLinkLayerNames, profile_.link_layer);
    if (path == "transport") return ReadWord(path, node, kTransportNames, profile_.transport);
    if (path == "fw_ver") return ReadFirmwareVersion(node);
    if (path == "gid_table") return ReadGidTable(node);
    if (IsTable(path)) {
      if (!node.is_table()) return Fail(path, absl::StrCat("expected a table, [", path, "]"));
      return ReadTable(*node.as_table(), path + ".");
    }
    const Key* key = FindKey(path);
    if (key == nullptr) return Fail(path, "unknown key; the nearest is " + NearestKey(path));
    return key->is_switch ? ReadSwitch(*key, node) : ReadNumber(*key, node);
  }

  absl::Status ReadName(const toml::node& node) {
    profile_.name = node.value_exact<std::string>().value_or("");
    return profile_.name.empty() ? Fail("name", "expected some text in quotes") : absl::OkStatus();
  }

  template <typename Enum>
  absl::Status ReadWord(const std::string& path, const toml::node& node,
                        std::span<const char* const> words, Enum& value) {
    const auto word = std::ranges::find(words, node.value_exact<std::string>().value_or(""));
    if (word == words.end()) {
      return Fail(path, absl::StrFormat(R"(expected "%s" or "%s")",
                                        absl::StrJoin(words.first(words.size() - 1), R"(", ")"),
                                        words.back()));
    }
    value = static_cast<Enum>(word - words.begin());
    return absl::OkStatus();
  }

  absl::Status ReadFirmwareVersion(const toml::node& node) {
    profile_.fw_ver = node.value_exact<std::string>().value_or("");
    if (node.is_string() && profile_.fw_ver.size() <= kLongestFirmwareVersion &&
        std::ranges::none_of(profile_.fw_ver, absl::ascii_iscntrl))
      return absl::OkStatus();
    return Fail("fw_ver", absl::StrCat("expected a line of at most ", kLongestFirmwareVersion,
                                       " characters, in quotes"));
  }

  absl::Status ReadGidTable(const toml::node& node) {
    if (!node.is_array())
      return Fail("gid_table", R"(expected a list, such as ["link-local v2", "ipv4 v2"])");
    profile_.gid_table.clear();
    for (const toml::node& entry : *node.as_array()) {
      FAUX_RETURN_IF_ERROR(
          ReadWord("gid_table", entry, kGidKindNames, profile_.gid_table.emplace_back()));
    }
    if (std::ranges::count(profile_.gid_table, GidKind::kEmpty) < std::ssize(profile_.gid_table))
      return absl::OkStatus();
    return Fail("gid_table", "a port needs at least one GID");
  }

  absl::Status ReadSwitch(const Key& key, const toml::node& node) {
    if (!node.is_boolean()) return Fail(key.path, "expected true or false, without quotes");
    key.set(profile_, node.as_boolean()->get() ? 1 : 0);
    return absl::OkStatus();
  }

  absl::Status ReadNumber(const Key& key, const toml::node& node) {
    if (!node.is_integer()) return Fail(key.path, "expected a whole number, without quotes");
    const int64_t value = node.as_integer()->get();
    if (const std::string expected = key.Expects(value); !expected.empty()) {
      return Fail(key.path, absl::StrCat("expected ", expected, ", not ", value));
    }
    key.set(profile_, value);
    return absl::OkStatus();
  }

  // In these three, what the file leaves out gives way to what it says. What it says must agree.
  absl::Status SettleTransport() {
    if (!profile_.is_iwarp()) return absl::OkStatus();
    if (lines_.contains("link_layer") && profile_.link_layer != LinkLayer::kEthernet) {
      return Fail("link_layer", R"(must be "ethernet" while transport is "iwarp")");
    }
    profile_.link_layer = LinkLayer::kEthernet;
    for (const char* feature : kFeaturesThatIwarpLacks) {
      if (lines_.contains(feature) && FindKey(feature)->get(profile_) != 0) {
        return Fail(feature, R"(cannot be true while transport is "iwarp")");
      }
      FindKey(feature)->set(profile_, 0);
    }
    return absl::OkStatus();
  }

  absl::Status SettleGidTable() {
    const size_t room = profile_.limits.gid_tbl_len;
    if (profile_.gid_table.size() <= room) return absl::OkStatus();
    if (lines_.contains("gid_table")) {
      return Fail("gid_table", absl::StrCat("has more entries than limits.gid_tbl_len = ", room));
    }
    profile_.gid_table.resize(room);
    return absl::OkStatus();
  }

  absl::Status SettleDependencies() {
    for (const auto& [feature, needs] : Dependencies()) {
      const Key& need = *FindKey(needs);
      if (FindKey(feature)->get(profile_) == 0 || need.get(profile_) != 0) continue;
      if (lines_.contains(feature)) {
        return Fail(feature, absl::StrCat("cannot be true while ", needs, " is ",
                                          need.is_switch ? "false" : "0"));
      }
      FindKey(feature)->set(profile_, 0);
    }
    if (!lines_.contains("limits.max_sge_rd")) {
      profile_.limits.max_sge_rd = std::min(profile_.limits.max_sge_rd, profile_.limits.max_sge);
    }
    return absl::OkStatus();
  }

  absl::Status Fail(const std::string& path, const std::string& cause) const {
    return ErrnoError(EINVAL, "%s:%d: %s: %s", file_, lines_.at(path),
                      absl::Utf8SafeCHexEscape(path), cause);
  }

  std::string file_;
  Profile profile_;
  // Where each key that the file sets is.
  std::map<std::string, uint32_t> lines_;
};

}  // namespace

std::span<const BuiltinProfile> BuiltinProfiles() { return kBuiltins; }

const BuiltinProfile* FindBuiltinProfile(const std::string& name) {
  const auto* builtin = std::ranges::find(kBuiltins, name, &BuiltinProfile::name);
  return builtin == std::end(kBuiltins) ? nullptr : builtin;
}

absl::StatusOr<Profile> LoadProfile(const std::string& name_or_path) {
  if (const BuiltinProfile* builtin = FindBuiltinProfile(name_or_path)) {
    return ParseProfile(builtin->text, name_or_path);
  }
  const absl::StatusOr<std::string> text = ReadSmallFile(name_or_path, kMaxProfileSize);
  if (ErrnoOf(text.status()) == ENOENT) {
    const auto append = [](std::string* out, const BuiltinProfile& one) { *out += one.name; };
    return ErrnoError(ENOENT, "%s: no such file, nor a built-in profile (%s)", name_or_path,
                      absl::StrJoin(kBuiltins, ", ", append));
  }
  FAUX_RETURN_IF_ERROR(text.status());
  return ParseProfile(*text, name_or_path);
}

absl::StatusOr<Profile> ParseProfile(const std::string& text, const std::string& path) {
  FAUX_ASSIGN_OR_RETURN(const toml::table table, ParseToml(text, path));
  return Parser(path).Parse(table);
}

}  // namespace fauxband::emu
