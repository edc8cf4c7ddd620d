#include "cli/deterministic/options.h"

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "base/duration.h"
#include "base/hints.h"
#include "base/text.h"
#include "emu/settings.h"

namespace fauxband::cli {
namespace {

absl::StatusOr<Breakpoint> ParseBreakpoint(const std::string& text) {
  const size_t at = text.rfind('@');
  const bool has_process = at != std::string::npos;
  Breakpoint breakpoint = {has_process ? text.substr(0, at) : ""};
  const std::string when = has_process ? text.substr(at + 1) : text;
  if (absl::EqualsIgnoreCase(when, "finding")) return breakpoint;
  if (breakpoint.process.empty()) {
    return ErrnoError(EINVAL, "expected finding, PROCESS@finding or PROCESS@TIME, not \"%s\"",
                      absl::CHexEscape(text));
  }
  FAUX_ASSIGN_OR_RETURN(breakpoint.time, ParseDuration(when));
  return breakpoint;
}

}  // namespace

std::vector<Option> DeterminismOptions() {
  return {
      {.name = "deterministic",
       .help = "Run one thread at a time, in virtual time, by the seed",
       .variable = kDeterministicVariable},
      {.name = "schedule",
       .value_name = "switches|stalls|in-turn|LIST",
       .help = "Where its threads lose the CPU (default switches)",
       .variable = kScheduleVariable},
      {.name = "virtual-timeout",
       .value_name = "DURATION",
       .help = "As --timeout, but in its virtual time",
       .variable = kVirtualTimeoutVariable},
      {.name = "verify",
       .help = "Run it twice, and show the first difference",
       .variable = kVerifyVariable},
      {.name = "gdb",
       .value_name = "finding|PROCESS@TIME",
       .help = "Stop it there, and attach gdb",
       .variable = kGdbVariable},
      {.name = "debugger",
       .value_name = "COMMAND",
       .help = "Attach with COMMAND -p PID (default gdb)",
       .variable = kDebuggerVariable},
  };
}

absl::StatusOr<Time> ParseTimeout(const std::string& text) {
  FAUX_ASSIGN_OR_RETURN(const Time timeout, ParseDuration(text));
  return timeout > Time() ? timeout : kNever;
}

absl::StatusOr<std::optional<Determinism>> DeterminismFrom(const SettingSource& source) {
  bool is_on = false;
  Determinism determinism;
  FAUX_RETURN_IF_ERROR(ReadSetting(source, kDeterministicVariable, ParseSwitch, is_on));
  FAUX_RETURN_IF_ERROR(ReadSetting(source, kVerifyVariable, ParseSwitch, determinism.verifies));
  if (!is_on) {
    for (const char* variable :
         {kScheduleVariable, kVirtualTimeoutVariable, kGdbVariable, kVerifyVariable}) {
      const SettingText given = source(variable);
      if (variable == kVerifyVariable ? determinism.verifies : !given.text.empty())
        return ErrnoError(EINVAL, "%s needs --deterministic", given.origin);
    }
    return std::nullopt;
  }
  FAUX_RETURN_IF_ERROR(
      ReadSetting(source, kScheduleVariable, lockstep::ParseSchedule, determinism.schedule));
  FAUX_RETURN_IF_ERROR(
      ReadSetting(source, kVirtualTimeoutVariable, ParseTimeout, determinism.virtual_timeout));
  if (!source(kGdbVariable).text.empty()) {
    FAUX_RETURN_IF_ERROR(
        ReadSetting(source, kGdbVariable, ParseBreakpoint, determinism.breakpoint.emplace()));
  }
  if (const std::string given = source(kDebuggerVariable).text; !given.empty())
    determinism.debugger = given;
  if (determinism.verifies && determinism.breakpoint.has_value())
    return ErrnoError(EINVAL, "--verify and --gdb exclude each other");
  if (!source(kVirtualTimeVariable).text.empty())
    return ErrnoError(EINVAL, "a deterministic run cannot be inside another; an ordinary run can");
  if (const SettingText wire = source(emu::kWireVariable); !wire.text.empty()) {
    return ErrnoError(EINVAL,
                      "%s: a deterministic run cannot be on the wire, where peers and packets go "
                      "by real time and would not repeat",
                      wire.origin);
  }
  if (const SettingText fabric = source(emu::kFabricVariable); !fabric.text.empty()) {
    return ErrnoError(
        EINVAL, "%s: a deterministic run cannot share a fabric with processes that go by real time",
        fabric.origin);
  }
  return determinism;
}

void UnsetDeterminismVariables(Environment& environment) {
  for (const Option& option : DeterminismOptions()) environment.Unset(option.variable);
}

}  // namespace fauxband::cli
