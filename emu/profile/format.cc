#include "emu/profile/format.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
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
  std::string text =
      absl::StrFormat("format = %d\nname = %s\nlink_layer = \"%s\"\n", kProfileFormat,
                      TomlString(profile.name), LinkLayerName(profile.link_layer));
  std::string table;
  for (const Key& key : Keys()) {
    if (key.table() != table) {
      table = key.table();
      absl::StrAppend(&text, "\n[", table, "]\n");
    }
    absl::StrAppend(&text, key.name(), " = ", FormatValue(key, key.get(profile)));
    if (const auto remark = remarks.find(key.path); remark != remarks.end()) {
      absl::StrAppend(&text, "  # ", remark->second);
    }
    text += '\n';
  }
  return text;
}

}  // namespace fauxband::emu
