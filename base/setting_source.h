// Where the text of settings comes from: the environment, or a command's options on top of it.

#pragma once

#include <functional>
#include <string>
#include <utility>

#include "base/environment.h"
#include "base/status.h"

namespace fauxband {

struct SettingText {
  // Empty if the user did not choose one.
  std::string text;
  // The name that an error blames, such as "--devices" or "FAUXBAND_DEVICES".
  std::string origin;
};

// Looks a setting up by the name of its variable.
using SettingSource = std::function<SettingText(const char* variable)>;

// The source that is this process's environment.
inline SettingText FromProcessEnvironment(const char* variable) {
  return {.text = Variable(variable), .origin = variable};
}

// Sets `setting` to what `parse` makes of its text, or leaves it alone if there is no text.
// An error starts with the text's origin.
template <typename T, typename Parse>
absl::Status ReadSetting(const SettingSource& source, const char* variable, Parse parse,
                         T& setting) {
  const SettingText given = source(variable);
  if (given.text.empty()) return absl::OkStatus();
  absl::StatusOr<T> value = parse(given.text);
  if (!value.ok()) {
    return ErrnoError(ErrnoOf(value.status()), "%s: %s", given.origin, value.status().message());
  }
  setting = *std::move(value);
  return absl::OkStatus();
}

}  // namespace fauxband
