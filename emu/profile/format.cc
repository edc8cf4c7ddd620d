#include "emu/profile/format.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "emu/profile/keys.h"

namespace fauxband::emu {
namespace {

std::string TomlString(const std::string& text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += absl::ascii_iscntrl(c) ? absl::StrFormat("\\u%04x", c) : std::string(1, c);
  }
  return quoted + "\"";
}

std::string FormatValue(const Key& key, uint64_t value) {
  if (key.is_switch) return value != 0 ? "true" : "false";
  return key.name() == "vendor_id" ? absl::StrFormat("0x%06x", value) : absl::StrCat(value);
}

}  // namespace

std::string FormatProfile(const Profile& profile, const Remarks& remarks) {
  std::string text;
  const auto add = [&](const std::string& path, const std::string& value) {
    absl::StrAppend(&text, path.substr(path.find('.') + 1), " = ", value);
    if (const auto remark = remarks.find(path); remark != remarks.end())
      absl::StrAppend(&text, "  # ", remark->second);
    text += '\n';
  };
  const auto append_gid = [](std::string* out, GidKind kind) {
    *out += TomlString(kGidKindNames[static_cast<size_t>(kind)]);
  };
  add("format", absl::StrCat(kProfileFormat));
  add("name", TomlString(profile.name));
  add("link_layer", TomlString(kLinkLayerNames[static_cast<size_t>(profile.link_layer)]));
  add("transport", TomlString(kTransportNames[static_cast<size_t>(profile.transport)]));
  add("fw_ver", TomlString(profile.fw_ver));
  add("gid_table", absl::StrCat("[", absl::StrJoin(profile.gid_table, ", ", append_gid), "]"));
  std::string table;
  for (const Key& key : Keys()) {
    if (key.table() != table) {
      table = key.table();
      absl::StrAppend(&text, "\n[", table, "]\n");
    }
    add(key.path, FormatValue(key, key.get(profile)));
  }
  return text;
}

}  // namespace fauxband::emu
