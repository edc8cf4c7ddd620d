// fauxband explore: runs a command under many faults, and says which ones it does not survive.

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/os.h"
#include "cli/commands.h"
#include "cli/emulator_options.h"
#include "cli/trial.h"

namespace fauxband::cli {
namespace {

constexpr const char* kExploreUsage =
    R"(Usage: fauxband explore --seeds N [OPTIONS] [--] CMD [ARG...]
       fauxband explore --calls [OPTIONS] [--] CMD [ARG...]

Runs CMD many times, each as `fauxband run` would, and prints the command that
repeats each finding. Exits with 1 if there is one. A run has 30s by default.

With --seeds, a run that does not exit with 0 is a finding. Without --fault or
--faults, 2% of packets each are dropped, duplicated and reordered.
With --calls, a crash, a hang or a leak is a finding, and an error exit is not.

)";

constexpr const char* kDefaultFaults = "drop rate=2%\nduplicate rate=2%\nreorder rate=2%";
constexpr uint64_t kMaxTrials = 10'000'000;

std::vector<Option> Options() {
  std::vector<Option> options = {
      {"seeds", "N", "Try N seeds, from --seed or else from 1"},
      {"calls", nullptr, "Fail each call that creates a resource, one at a time"}};
  // Each trial needs a fabric of its own.
  std::ranges::copy_if(kEmulatorOptions, std::back_inserter(options), [](const Option& option) {
    return option.name != absl::string_view("fabric");
  });
  return options;
}

// On a terminal, one line that is rewritten. Elsewhere, a line now and then.
class Progress {
 public:
  Progress() = default;
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { Erase(); }

  void Show(const std::string& text) {
    if (on_terminal_) {
      absl::FPrintF(stderr, "\r\033[K%s", text);
    } else if (MonotonicNow() >= next_line_) {
      Report(text);
      next_line_ = MonotonicNow() + std::chrono::seconds(5);
    }
  }

  void Erase() const {
    if (on_terminal_) absl::FPrintF(stderr, "\r\033[K");
  }

 private:
  const bool on_terminal_ = isatty(STDERR_FILENO) != 0;
  Time next_line_ = {};
};

class Exploration {
 public:
  explicit Exploration(Arguments arguments) : base_(std::move(arguments)) {
    base_.options.erase("seeds");
    base_.options.erase("calls");
    if (std::getenv(kTimeoutVariable) == nullptr) base_.options.emplace("timeout", "30s");
  }

  absl::StatusOr<int> TrySeeds(const std::string& count_text) {
    uint64_t count = 0;
    if (!absl::SimpleAtoi(count_text, &count) || count < 1 || count > kMaxTrials) {
      return ErrnoError(EINVAL, "--seeds: expected 1 to %d, not \"%s\"", kMaxTrials, count_text);
    }
    FAUX_ASSIGN_OR_RETURN(const emu::Settings settings, ExportEmulatorOptions(base_));
    if (settings.faults.empty()) {
      base_.options["fault"] = kDefaultFaults;
    } else if (std::ranges::none_of(settings.faults,
                                    [](const emu::Rule& rule) { return rule.rate.has_value(); })) {
      return ErrnoError(EINVAL, "no rule has a rate=, so every seed would do the same");
    }
    for (uint64_t done = 0; done < count; ++done) {
      Arguments trial = base_;
      const std::string seed = trial.options["seed"] =
          absl::StrCat(settings.seed.value_or(1) + done);
      progress_.Show(
          absl::StrFormat("seed %s, %d of %d; %d findings", seed, done + 1, count, found_));
      FAUX_ASSIGN_OR_RETURN(const Trial result, RunTrial(trial));
      if (result.ending() != Ending::kSuccess) Note("seed " + seed, trial, result);
    }
    return Conclude(absl::StrFormat("%d seeds tried, %d passed", count, count - found_));
  }

  absl::StatusOr<int> TryCalls() {
    FAUX_ASSIGN_OR_RETURN(const uint32_t processes, RunUnharmed());
    uint64_t handled = 0;
    for (uint32_t process = 1; process <= processes; ++process) {
      for (uint64_t call = 1;; ++call) {
        Arguments trial = base_;
        std::string& rules = trial.options["fault"];
        absl::StrAppend(&rules, rules.empty() ? "" : "\n", "fail-call process=", process,
                        " nth=", call);
        progress_.Show(absl::StrFormat("process %d of %d, call %d; %d findings", process, processes,
                                       call, found_));
        FAUX_ASSIGN_OR_RETURN(const Trial result, RunTrial(trial));
        if (result.outcome.firings == 0) break;
        if (result.ending() == Ending::kSuccess || result.ending() == Ending::kError) {
          ++handled;
          continue;
        }
        Note(absl::StrFormat("call %d of process %d, %s", call, process,
                             result.outcome.failed_call.data()),
             trial, result);
      }
    }
    return Conclude(
        absl::StrFormat("%d calls failed in turn, %d handled", handled + found_, handled));
  }

 private:
  // Makes sure that the command works with no call failed. Gives its number of processes.
  absl::StatusOr<uint32_t> RunUnharmed() {
    const bool chose_checks = !base_.options.emplace("checks", "leak").second;
    progress_.Show("running the command with no call failed");
    FAUX_ASSIGN_OR_RETURN(Trial result, RunTrial(base_));
    if (result.ending() == Ending::kCheckFailed && !chose_checks) {
      progress_.Erase();
      Report("the command leaks even with no call failed, so leaks are not looked for");
      base_.options.erase("checks");
      FAUX_ASSIGN_OR_RETURN(result, RunTrial(base_));
    }
    if (result.ending() != Ending::kSuccess) {
      return ErrnoError(EINVAL, "the command must work with no call failed, but: %s\n%s",
                        result.Describe(), result.last_lines);
    }
    if (result.outcome.processes == 0) {
      return ErrnoError(EINVAL, "the command never used an emulated device");
    }
    return result.outcome.processes;
  }

  void Note(const std::string& what, const Arguments& trial, const Trial& result) {
    ++found_;
    progress_.Erase();
    Print(absl::StrFormat("%s: %s\n%s  %s\n", what, result.Describe(), result.last_lines,
                          CommandLine(trial)));
  }

  int Conclude(const std::string& summary) const {
    progress_.Erase();
    const int status =
        Print(absl::StrFormat("%s, %d finding%s\n", summary, found_, found_ == 1 ? "" : "s"));
    return status == 0 && found_ > 0 ? 1 : status;
  }

  Arguments base_;
  Progress progress_;
  uint64_t found_ = 0;
};

}  // namespace

absl::StatusOr<int> ExploreCommand(const std::vector<std::string>& args) {
  const std::vector<Option> options = Options();
  FAUX_ASSIGN_OR_RETURN(const Arguments arguments,
                        ParseArguments(args, options, OptionsEnd::kAtFirstOperand));
  if (arguments.help) return Print(kExploreUsage + DescribeOptions(options));
  const bool by_seed = arguments.options.contains("seeds");
  if (by_seed == arguments.options.contains("calls") || arguments.operands.empty()) {
    return ErrnoError(EINVAL, "expected explore --seeds N -- CMD, or explore --calls -- CMD");
  }
  unsetenv(emu::kFabricVariable);
  Exploration exploration(arguments);
  return by_seed ? exploration.TrySeeds(arguments.options.at("seeds")) : exploration.TryCalls();
}

}  // namespace fauxband::cli
