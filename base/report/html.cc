#include "base/report/html.h"

#include "absl/strings/str_cat.h"
#include "base/report/escape.h"

namespace fauxband {
namespace {

constexpr const char* kHead = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --line: #8884; --passed: #17733a; --failed: #c01c28;
        --known: #8a5a00; --skipped: #666; }
@media (prefers-color-scheme: dark) {
  :root { --passed: #6fd08c; --failed: #ff8a8a; --known: #e5b95c; --skipped: #aaa; }
}
body { font: 15px/1.45 system-ui, sans-serif; max-width: 70rem; margin: 2rem auto; padding: 0 1rem; }
h1, td, li { overflow-wrap: anywhere; }
h2 { margin: 2rem 0 .4rem; }
table { border-collapse: collapse; margin: .6rem 0; }
th, td { padding: .15rem 1.2rem .15rem 0; text-align: left; vertical-align: top; }
pre { font: 13px/1.4 ui-monospace, monospace; white-space: pre-wrap; overflow-wrap: anywhere;
      background: #8881; padding: .5rem; max-height: 20rem; overflow: auto; }
small { color: var(--skipped); }
.passed { color: var(--passed); } .failed { color: var(--failed); }
.known { color: var(--known); } .skipped { color: var(--skipped); }
)";

}  // namespace

std::string HtmlPage(absl::string_view title, absl::string_view style, absl::string_view body) {
  return absl::StrCat(kHead, style, "</style>\n<title>", Markup(title), "</title>\n<h1>",
                      Markup(title), "</h1>\n", body, "</html>\n");
}

}  // namespace fauxband
