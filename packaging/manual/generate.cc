// generate OUTPUT TEMPLATE...: joins the templates, and fills in their placeholders from the
// definitions of the commands.

#include <fstream>
#include <span>

#include "absl/strings/str_replace.h"
#include "base/os.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "packaging/manual/completion_tables.h"
#include "packaging/manual/man_page.h"

namespace fauxband::manual {
namespace {

constexpr size_t kMaxTemplateSize = size_t{1} << 20;

absl::Status Generate(const std::string& output, std::span<char*> templates) {
  std::string text;
  for (const char* path : templates) {
    FAUX_ASSIGN_OR_RETURN(const std::string part, ReadSmallFile(path, kMaxTemplateSize));
    text += part;
  }
  const std::vector<Command> commands = cli::AllCommands();
  text = absl::StrReplaceAll(text, {{"@VERSION@", cli::kVersion},
                                    {"@COMMANDS@\n", CommandsSection(commands)},
                                    {"# @TABLES@\n", CompletionTables(commands)},
                                    {"# shellcheck shell=bash\n", ""}});
  if (!(std::ofstream(output) << text << std::flush)) return LastSystemError(output);
  return absl::OkStatus();
}

}  // namespace
}  // namespace fauxband::manual

int main(int argc, char** argv) {
  const absl::Status status =
      argc > 2 ? fauxband::manual::Generate(argv[1], {argv + 2, argv + argc})
               : fauxband::ErrnoError(EINVAL, "usage: generate OUTPUT TEMPLATE...");
  return status.ok() ? 0 : fauxband::cli::Fail(status);
}
