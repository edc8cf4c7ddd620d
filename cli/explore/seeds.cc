// explore --seeds

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "cli/deterministic/options.h"
#include "cli/emulator_options.h"
#include "cli/explore/exploration.h"

namespace fauxband::cli {
namespace {

constexpr std::array kDefaultFaults = {"drop rate=2%", "duplicate rate=2%", "reorder rate=2%"};

// A command that is missing, or that fails before it has used a device, says nothing about faults.
absl::Status CheckThatFaultsMatter(Exploration& exploration, const Trial& failed) {
  if (failed.outcome.processes > 0 || !exploration.HasCommandFailed(failed))
    return absl::OkStatus();
  FAUX_ASSIGN_OR_RETURN(const Trial unharmed,
                        exploration.TryWithoutFaults(exploration.setting().base));
  return exploration.HasCommandFailed(unharmed) ? FailsAnyway("no fault", unharmed)
                                                : absl::OkStatus();
}

}  // namespace

absl::StatusOr<int> TrySeeds(Exploration& exploration, uint64_t count) {
  const Exploration::Setting& setting = exploration.setting();
  Arguments base = setting.base;
  FAUX_ASSIGN_OR_RETURN(const auto determinism,
                        DeterminismFrom(SourceOf(base, setting.environment)));
  if (setting.emulator.faults.empty()) {
    for (const char* rule : kDefaultFaults) base.Add("fault", rule);
  } else if (!determinism.has_value() &&
             std::ranges::none_of(setting.emulator.faults, &emu::Rule::is_random)) {
    return ErrnoError(EINVAL, "no rule has a rate= or a range, so every seed would do the same");
  }
  for (uint64_t done = 0; done < count; ++done) {
    Arguments arguments = base;
    const std::string seed = absl::StrCat(setting.emulator.seed.value_or(1) + done);
    arguments.Add("seed", seed);
    exploration.ShowProgress(absl::StrFormat("seed %s, %d of %d; findings so far: %d", seed,
                                             done + 1, count, exploration.found()));
    FAUX_ASSIGN_OR_RETURN(const Trial trial, exploration.Try(arguments));
    if (done == 0) FAUX_RETURN_IF_ERROR(CheckThatFaultsMatter(exploration, trial));
    if (exploration.HasFailed(trial))
      exploration.Note("seed " + seed, trial.report.ending, arguments, trial);
  }
  return exploration.Conclude(
      absl::StrFormat("%d seeds tried, %d passed", count, count - exploration.found()));
}

}  // namespace fauxband::cli
