// dat.conf, the file that says which library serves each IA name. See docs/registry.md.

#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "base/status.h"

namespace fauxband::registry {

inline constexpr size_t kMaxDatConfSize = size_t{1} << 20;

// What a provider is registered under, and what a consumer asks for.
struct ProviderKey {
  std::string ia_name;
  uint32_t major_version = 2;
  uint32_t minor_version = 0;
  bool thread_safe = false;

  bool operator==(const ProviderKey&) const = default;
};

// "u2.0 nonthreadsafe"
std::string DescribeVariant(const ProviderKey& key);

struct ConfEntry {
  ProviderKey key;
  std::string library;
  std::string provider_version;
  std::string instance_data;
  int line = 0;
};

struct DatConf {
  std::string path;
  // The user-level default entries, in file order. The registry uses no others.
  std::vector<ConfEntry> entries;
  // "FILE:LINE: cause", for the lines that were skipped as malformed.
  std::vector<std::string> problems;
};

// $DAT_OVERRIDE, or else /etc/dat.conf.
std::string DatConfPath();

absl::StatusOr<DatConf> ReadDatConf(const std::string& path);
DatConf ParseDatConf(absl::string_view text, const std::string& path);

// The line, with its newline, that parses as `entry`. No field may hold a line break.
std::string FormatConfEntry(const ConfEntry& entry);

// `text` in quotes, fit for a message whatever bytes it holds.
std::string Quoted(absl::string_view text);

}  // namespace fauxband::registry
