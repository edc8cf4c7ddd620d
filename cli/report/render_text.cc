#include <algorithm>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "cli/report/render.h"

namespace fauxband::cli {
namespace {

std::string PlaceOf(const SourceFrame& frame) {
  const auto name = [](const std::string& path) {
    return std::filesystem::path(path).filename().string();
  };
  if (frame.line > 0) return absl::StrCat(name(frame.file), ":", frame.line);
  return absl::StrCat(name(frame.binary), "+0x", absl::Hex(frame.offset));
}

std::string AsCommandData(const std::string& text) {
  return absl::StrReplaceAll(text, {{"%", "%25"}, {"\r", "%0D"}, {"\n", "%0A"}});
}

std::string AsCommandProperty(const std::string& text) {
  return absl::StrReplaceAll(AsCommandData(text), {{":", "%3A"}, {",", "%2C"}});
}

}  // namespace

std::string WhoOf(const Notice& notice) {
  std::vector<std::string> parts = {notice.host, notice.program,
                                    notice.pid != 0 ? absl::StrCat("(pid ", notice.pid, ")") : "",
                                    notice.qp};
  std::erase(parts, "");
  return absl::StrJoin(parts, " ");
}

std::string HowOften(const Notice& notice) {
  if (notice.count <= 1) return "";
  return absl::StrCat(
      notice.count, " times",
      notice.processes > 1 ? absl::StrCat(" in ", notice.processes, " processes") : "");
}

std::string StacksText(const Notice& notice) {
  constexpr size_t kWidestColumn = 40;
  std::string text;
  for (const SourceStack& stack : notice.stacks) {
    size_t width = 1;
    for (const SourceFrame& frame : stack.frames)
      width = std::clamp(frame.function.size(), width, kWidestColumn);
    absl::StrAppend(&text, "\n  ", stack.label);
    for (const SourceFrame& frame : stack.frames)
      absl::StrAppendFormat(&text, "\n    %-*s  %s", width,
                            frame.function.empty() ? "?" : frame.function, PlaceOf(frame));
  }
  return text;
}

std::string FindingText(const Notice& finding) {
  const std::string often = HowOften(finding);
  return absl::StrCat(
      "check ", finding.check, ": ", WhoOf(finding), often.empty() ? "" : ", ", often, "\n  ",
      finding.message, StacksText(finding),
      finding.accept_with.empty() ? "" : "\n  to accept this: ", finding.accept_with);
}

std::string NoticeText(const Notice& notice) {
  return absl::StrCat(WhoOf(notice), ": ", notice.message, StacksText(notice));
}

std::string GithubAnnotation(const Notice& finding, const std::string& workspace) {
  std::string place;
  for (const SourceStack& stack : finding.stacks) {
    for (const SourceFrame& frame : stack.frames) {
      const std::filesystem::path file = frame.file;
      const std::string relative = file.is_absolute() ? file.lexically_relative(workspace) : file;
      if (!place.empty() || frame.line == 0 || relative.empty() || relative.starts_with(".."))
        continue;
      place = absl::StrCat("file=", AsCommandProperty(relative), ",line=", frame.line, ",");
    }
  }
  return absl::StrCat("::error ", place, "title=", AsCommandProperty("Fauxband " + finding.check),
                      "::", AsCommandData(FindingText(finding)));
}

}  // namespace fauxband::cli
