// The text of a provider or a program is arbitrary bytes. These make it safe to show.

#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace fauxband {

// Valid UTF-8 on one line: control characters, those that reorder text, and bytes that are not
// UTF-8 become \xNN.
std::string Printable(absl::string_view text);

// The same, but keeps line feeds and tabs.
std::string PrintableLines(absl::string_view text);

// PrintableLines(), as the content of an XML or HTML element or of a quoted attribute.
std::string Markup(absl::string_view text);

}  // namespace fauxband
