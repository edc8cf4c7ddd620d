#include "emu/profile/devinfo.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "base/text.h"

namespace fauxband::emu {

absl::StatusOr<std::vector<DevinfoDevice>> ParseDevinfo(absl::string_view text,
                                                        const std::string& path) {
  FAUX_RETURN_IF_ERROR(CheckIsText(text, path));
  // No-break spaces come from mail and web pages.
  const std::string clean = absl::StrReplaceAll(text, {{"\xc2\xa0", " "}});
  std::vector<DevinfoDevice> devices;
  DevinfoFields* fields = nullptr;
  int number = 0;
  for (const absl::string_view line : SplitLines(clean)) {
    ++number;
    const size_t colon = line.find(':');
    if (colon == absl::string_view::npos) continue;
    const std::string name(absl::StripAsciiWhitespace(line.substr(0, colon)));
    const std::string value(absl::StripAsciiWhitespace(line.substr(colon + 1)));
    if (name == "hca_id") {
      if (value.empty() || !std::ranges::all_of(value, absl::ascii_isgraph)) {
        return ErrnoError(EINVAL, "%s:%d: hca_id: expected a device name", path, number);
      }
      fields = &devices.emplace_back(DevinfoDevice{.name = value, .line = number}).fields;
    } else if (fields != nullptr && name == "port") {
      int port = 0;
      if (!absl::SimpleAtoi(value, &port)) {
        return ErrnoError(EINVAL, "%s:%d: port: expected a number", path, number);
      }
      fields = &devices.back().ports[port];
    } else if (fields != nullptr) {
      // Later blocks of capabilities reuse names such as max_sge. The first is the device's own.
      fields->try_emplace(name, DevinfoValue{value, number});
    }
  }
  if (devices.empty()) {
    return ErrnoError(EINVAL, "%s: no hca_id line; expected the output of ibv_devinfo -v", path);
  }
  return devices;
}

}  // namespace fauxband::emu
