#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace fauxband {

// A page that needs no other file, and runs no script. `title` is text, and heads the page too.
// `style` adds to the common rules, which colour the classes passed, failed, known and skipped.
std::string HtmlPage(absl::string_view title, absl::string_view style, absl::string_view body);

}  // namespace fauxband
