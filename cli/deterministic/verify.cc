#include "cli/deterministic/verify.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <optional>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/os.h"
#include "base/report/escape.h"
#include "cli/output.h"
#include "cli/supervisor.h"
#include "emu/checks/exit_status.h"

namespace fauxband::cli {
namespace {

constexpr size_t kComparedAtOnce = 1 << 20;
constexpr size_t kLongestLineShown = 200;

// One of the things that a run has written.
struct Product {
  std::string name;
  UniqueFd content;
  bool is_text = true;
};

struct Recording {
  int status;
  // The standard output first.
  std::vector<Product> products;
};

bool AreOneFile(int first, int second) {
  struct stat one = {};
  struct stat other = {};
  return fstat(first, &one) == 0 && fstat(second, &other) == 0 && one.st_dev == other.st_dev &&
         one.st_ino == other.st_ino;
}

void CopyAll(int from, int to) {
  std::string part;
  for (off_t done = 0;
       !(part = ReadPart(from, done, kComparedAtOnce)).empty() && WriteAll(to, part);)
    done += static_cast<off_t>(part.size());
}

absl::StatusOr<Recording> RecordRun(const Supervisor& signals, const std::function<int(int)>& run,
                                    const std::vector<std::string>& files) {
  Recording recording;
  std::vector<Product>& products = recording.products;
  for (const char* name : {"the output", "the standard error", "the steps"}) {
    FAUX_ASSIGN_OR_RETURN(UniqueFd content, MemoryFile());
    products.push_back({name, std::move(content)});
  }
  const pid_t child = fork();
  if (child < 0) return LastSystemError("cannot start a process");
  if (child == 0) {
    // Two streams that go to one place keep their order.
    dup2(products[AreOneFile(STDOUT_FILENO, STDERR_FILENO) ? 0 : 1].content.get(), STDERR_FILENO);
    dup2(products[0].content.get(), STDOUT_FILENO);
    signals.RestoreSignals();
    _exit(run(products[2].content.get()));
  }
  recording.status = ShellStatusOf(*signals.Await(child));
  for (const std::string& path : files) {
    FAUX_ASSIGN_OR_RETURN(UniqueFd content, MemoryFile());
    CopyAll(UniqueFd(open(path.c_str(), O_RDONLY | O_CLOEXEC)).get(), content.get());
    products.push_back({Printable(path), std::move(content), /*is_text=*/false});
  }
  return recording;
}

std::string LineAt(const Product& product, off_t start) {
  const std::string text = ReadPart(product.content.get(), start, kLongestLineShown);
  return text.empty() ? "(the end)" : Printable(text.substr(0, text.find('\n')));
}

std::optional<std::string> FirstDifference(const Product& first, const Product& second) {
  int64_t line = 1;
  off_t line_start = 0;
  for (off_t offset = 0;; offset += kComparedAtOnce) {
    const std::string one = ReadPart(first.content.get(), offset, kComparedAtOnce);
    const std::string other = ReadPart(second.content.get(), offset, kComparedAtOnce);
    if (one.empty() && other.empty()) return std::nullopt;
    const absl::string_view same(one.data(), std::ranges::mismatch(one, other).in1 - one.begin());
    line += std::ranges::count(same, '\n');
    if (const size_t end = same.rfind('\n'); end != absl::string_view::npos)
      line_start = offset + static_cast<off_t>(end) + 1;
    if (one == other) continue;
    if (!first.is_text) return absl::StrCat(first.name, ", at byte ", offset + same.size());
    return absl::StrCat(first.name, ", at line ", line, "\n  first:  ", LineAt(first, line_start),
                        "\n  second: ", LineAt(second, line_start));
  }
}

}  // namespace

absl::StatusOr<int> RunTwice(const std::function<int(int journal)>& run,
                             const std::vector<std::string>& files) {
  const Supervisor signals;
  const off_t start_of_input = lseek(STDIN_FILENO, 0, SEEK_CUR);
  FAUX_ASSIGN_OR_RETURN(const Recording first, RecordRun(signals, run, files));
  CopyAll(first.products[0].content.get(), STDOUT_FILENO);
  CopyAll(first.products[1].content.get(), STDERR_FILENO);
  const bool has_not_run = lseek(first.products[2].content.get(), 0, SEEK_END) == 0;
  const int signal = first.status - kKilledBySignal;
  if (has_not_run || signal == SIGINT || signal == SIGQUIT) return first.status;

  if (start_of_input >= 0) lseek(STDIN_FILENO, start_of_input, SEEK_SET);
  FAUX_ASSIGN_OR_RETURN(const Recording second, RecordRun(signals, run, files));
  std::vector<std::string> differences;
  if (first.status != second.status)
    differences.push_back(
        absl::StrCat("the exit status: ", first.status, ", and then ", second.status));
  for (size_t index = 0; index < first.products.size(); ++index) {
    if (auto difference = FirstDifference(first.products[index], second.products[index]))
      differences.push_back(*std::move(difference));
  }
  for (const std::string& difference : differences) Report("a second run differs in " + difference);
  if (differences.empty()) Report("a second run was the same, step for step");
  return differences.empty() ? first.status : emu::kExitFindings;
}

}  // namespace fauxband::cli
