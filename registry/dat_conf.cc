#include "registry/dat_conf.h"

#include <dat2/udat.h>
#include <sys/auxv.h>

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/environment.h"
#include "base/os.h"
#include "base/text.h"

namespace fauxband::registry {
namespace {

constexpr size_t kMaxProblems = 20;
constexpr absl::string_view kBlanks = " \t\f\v";

enum Field : uint8_t {
  kName,
  kApiVersion,
  kThreadSafety,
  kDefault,
  kLibrary,
  kProviderVersion,
  kInstanceData,
  kPlatform,
  kFieldCount,
};

// Takes the rest of a field whose opening quote is already gone.
absl::StatusOr<std::string> TakeQuotedField(absl::string_view& line) {
  std::string field;
  while (!absl::ConsumePrefix(&line, "\"")) {
    absl::ConsumePrefix(&line, "\\");
    if (line.empty()) return ErrnoError(EINVAL, "a quote is not closed");
    field += line.front();
    line.remove_prefix(1);
  }
  return field;
}

absl::StatusOr<std::vector<std::string>> SplitFields(absl::string_view line) {
  std::vector<std::string> fields;
  for (;;) {
    line = absl::StripLeadingAsciiWhitespace(line);
    if (line.empty() || line.front() == '#') return fields;
    if (absl::ConsumePrefix(&line, "\"")) {
      FAUX_ASSIGN_OR_RETURN(std::string field, TakeQuotedField(line));
      fields.push_back(std::move(field));
    } else {
      fields.emplace_back(line.substr(0, line.find_first_of(kBlanks)));
      line.remove_prefix(fields.back().size());
    }
  }
}

bool ParseNumber(absl::string_view text, uint32_t* number) {
  return std::ranges::all_of(text, absl::ascii_isdigit) && absl::SimpleAtoi(text, number);
}

bool ParseApiVersion(absl::string_view text, ProviderKey& key) {
  if (!absl::ConsumePrefix(&text, "u") && !absl::ConsumePrefix(&text, "k")) return false;
  const std::vector<absl::string_view> parts = absl::StrSplit(text, '.');
  return parts.size() == 2 && ParseNumber(parts[0], &key.major_version) &&
         ParseNumber(parts[1], &key.minor_version);
}

bool IsProviderVersion(absl::string_view text) {
  const std::vector<absl::string_view> parts = absl::StrSplit(text, '.');
  uint32_t number = 0;
  return parts.size() >= 3 && !parts[0].empty() && ParseNumber(parts[parts.size() - 2], &number) &&
         ParseNumber(parts.back(), &number);
}

// Whether `field` is `word`, as against "non`word`".
absl::StatusOr<bool> ParseChoice(const std::string& field, const std::string& word) {
  if (field == word || field == "non" + word) return field == word;
  return ErrnoError(EINVAL, "expected %s or non%s, not %s", word, word, Quoted(field));
}

// Empty for a comment, and for an entry that is well formed but not for us.
absl::StatusOr<std::optional<ConfEntry>> ParseLine(absl::string_view line) {
  if (absl::StrContains(line, '\0')) {
    return ErrnoError(EINVAL, "the line holds a NUL byte; save the file as UTF-8");
  }
  FAUX_ASSIGN_OR_RETURN(const std::vector<std::string> fields, SplitFields(line));
  if (fields.empty()) return std::nullopt;
  if (fields.size() != kFieldCount) {
    return ErrnoError(EINVAL,
                      "expected 8 fields (name, API version, thread safety, default, library, "
                      "provider version, instance data, platform), found %d; %s",
                      fields.size(),
                      fields.size() < kFieldCount ? "write an empty field as \"\""
                                                  : "put quotes around a field that has spaces");
  }
  ConfEntry entry = {.key = {.ia_name = fields[kName]},
                     .library = fields[kLibrary],
                     .provider_version = fields[kProviderVersion],
                     .instance_data = fields[kInstanceData]};
  if (entry.key.ia_name.empty() || entry.key.ia_name.size() >= DAT_NAME_MAX_LENGTH) {
    return ErrnoError(EINVAL, "an IA name has 1 to %d bytes, not %d", DAT_NAME_MAX_LENGTH - 1,
                      entry.key.ia_name.size());
  }
  if (!ParseApiVersion(fields[kApiVersion], entry.key)) {
    return ErrnoError(EINVAL, "expected an API version such as u2.0, not %s",
                      Quoted(fields[kApiVersion]));
  }
  FAUX_ASSIGN_OR_RETURN(entry.key.thread_safe, ParseChoice(fields[kThreadSafety], "threadsafe"));
  FAUX_ASSIGN_OR_RETURN(const bool is_default, ParseChoice(fields[kDefault], "default"));
  if (entry.library.empty()) return ErrnoError(EINVAL, "the library's name is empty");
  if (!IsProviderVersion(entry.provider_version)) {
    return ErrnoError(EINVAL, "expected a provider version such as dapl.2.0, not %s",
                      Quoted(entry.provider_version));
  }
  if (!is_default || fields[kApiVersion].starts_with('k')) return std::nullopt;
  return entry;
}

std::string InQuotes(const std::string& field) {
  return absl::StrCat("\"", absl::StrReplaceAll(field, {{"\\", "\\\\"}, {"\"", "\\\""}}), "\"");
}

std::string InQuotesIfNeeded(const std::string& field) {
  return field.find_first_of(" \t\f\v\"\\#") == std::string::npos ? field : InQuotes(field);
}

}  // namespace

std::string DescribeVariant(const ProviderKey& key) {
  return absl::StrFormat("u%d.%d %s", key.major_version, key.minor_version,
                         key.thread_safe ? "threadsafe" : "nonthreadsafe");
}

std::string DatConfPath() {
  // The file names code to load, so a set-user-ID program must not take it from its caller.
  const std::string path = getauxval(AT_SECURE) == 0 ? Variable("DAT_OVERRIDE") : "";
  return !path.empty() ? path : "/etc/dat.conf";
}

absl::StatusOr<DatConf> ReadDatConf(const std::string& path) {
  FAUX_ASSIGN_OR_RETURN(const std::string text, ReadSmallFile(path, kMaxDatConfSize));
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    return ErrnoError(EINVAL, "%s: the file is in UTF-16; save it as UTF-8", path);
  }
  return ParseDatConf(text, path);
}

DatConf ParseDatConf(absl::string_view text, const std::string& path) {
  DatConf conf = {.path = path};
  int number = 0;
  size_t bad_lines = 0;
  for (const std::string& line : SplitLines(text)) {
    ++number;
    auto entry = ParseLine(line);
    if (entry.ok() && entry->has_value()) {
      conf.entries.emplace_back(**std::move(entry)).line = number;
    } else if (!entry.ok() && ++bad_lines <= kMaxProblems) {
      conf.problems.push_back(absl::StrCat(path, ":", number, ": ", entry.status().message()));
    }
  }
  if (bad_lines > kMaxProblems) {
    conf.problems.push_back(absl::StrCat(path, ": ", bad_lines - kMaxProblems, " more bad lines"));
  }
  return conf;
}

std::string FormatConfEntry(const ConfEntry& entry) {
  return absl::StrFormat("%s %s default %s %s %s \"\"\n", InQuotesIfNeeded(entry.key.ia_name),
                         DescribeVariant(entry.key), InQuotesIfNeeded(entry.library),
                         InQuotesIfNeeded(entry.provider_version), InQuotes(entry.instance_data));
}

std::string Quoted(absl::string_view text) {
  constexpr size_t kLongest = DAT_NAME_MAX_LENGTH;
  return absl::StrCat("\"", absl::CHexEscape(text.substr(0, kLongest)),
                      text.size() > kLongest ? "...\"" : "\"");
}

}  // namespace fauxband::registry
