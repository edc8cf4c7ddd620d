#include "cli/emulator_options.h"

#include <filesystem>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/deterministic/options.h"
#include "cli/report_options.h"
#include "dropin/launch.h"
#include "emu/profile/load.h"

namespace fauxband::cli {
namespace {

// Makes `path` absolute unless it is empty, and sets `variable` to it.
absl::Status PassPath(const char* variable, std::string& path, Environment& environment) {
  if (path.empty()) return absl::OkStatus();
  std::error_code error;
  const std::filesystem::path absolute = std::filesystem::absolute(path, error);
  if (error) return ErrnoError(error.value(), "%s: %s", path, error.message());
  path = absolute;
  environment.Set(variable, path);
  return absl::OkStatus();
}

// Each process of a run reads the file for itself, so a pipe would serve only the first.
absl::Status PassFile(const char* variable, const char* what, Environment& environment) {
  std::string path = environment.Get(variable);
  std::error_code error;
  if (!path.empty() && !std::filesystem::is_regular_file(path, error)) {
    return ErrnoError(EINVAL, "%s: a %s must be a regular file", path, what);
  }
  return PassPath(variable, path, environment);
}

// Passes the rules themselves and not their file, so that all processes get the same ones.
void PassFaults(const std::vector<emu::Rule>& rules, Environment& environment) {
  environment.Unset(emu::kFaultsVariable);
  if (rules.empty()) return;
  const auto append = [](std::string* out, const emu::Rule& rule) { *out += rule.text; };
  environment.Set(emu::kFaultVariable, absl::StrJoin(rules, "; ", append));
}

}  // namespace

std::vector<Option> RunOptions() {
  std::vector<Option> options = {
      {.name = "profile",
       .value_name = "NAME|FILE",
       .help = "The device profile: a built-in one, such as roce, or a file",
       .variable = emu::kProfileVariable,
       .is_abbreviable = true,
       .suggestions = BuiltinProfileNames},
      {.name = "devices",
       .value_name = "N",
       .help = "How many devices, 1 to 16 (default 2)",
       .variable = emu::kDevicesVariable,
       .is_abbreviable = true},
      {.name = "device-name",
       .value_name = "PREFIX",
       .help = "Name them PREFIX0, PREFIX1, ... (default faux)",
       .variable = emu::kDeviceNameVariable,
       .is_abbreviable = true},
      {.name = "hosts",
       .value_name = "N",
       .help = "How many hosts have such devices, 1 to 250 (default 1)",
       .variable = emu::kHostsVariable},
      {.name = "topology",
       .value_name = "FILE",
       .help = "Take the hosts and their devices from FILE",
       .variable = emu::kTopologyVariable},
      {.name = "host-from",
       .value_name = "VARIABLE",
       .help = "Put a process that has VARIABLE=N on host N",
       .variable = emu::kHostFromVariable},
      {.name = "fabric",
       .value_name = "FOLDER",
       .help = "Share a fabric with other runs that name this folder",
       .variable = emu::kFabricVariable,
       .is_abbreviable = true},
      {.name = "wire",
       .value_name = "ADDRESS[/PREFIX]",
       .help = "Give device 0 this address, and speak RoCE v2 with its subnet",
       .variable = emu::kWireVariable},
      {.name = "preload",
       .value_name = "all|verbs|none",
       .help = "Preload the verbs libraries, and a view of /sys (default all)",
       .variable = dropin::kPreloadVariable,
       .is_abbreviable = true},
      {.name = "timeout",
       .value_name = "DURATION",
       .help = "Then show the fabric's status, and end the command",
       .variable = kTimeoutVariable,
       .is_abbreviable = true},
      {.name = "fault",
       .value_name = "RULE",
       .help = "Inject a fault; may be repeated",
       .variable = emu::kFaultVariable,
       .is_repeatable = true,
       .is_abbreviable = true},
      {.name = "faults",
       .value_name = "FILE",
       .help = "Inject the faults in FILE, one rule to a line",
       .variable = emu::kFaultsVariable,
       .is_abbreviable = true},
      {.name = "seed",
       .value_name = "N",
       .help = "Repeat random faults, or a whole deterministic run",
       .variable = emu::kSeedVariable,
       .is_abbreviable = true},
      {.name = "time-scale",
       .value_name = "FACTOR",
       .help = "Multiply the adapter's timeouts, as by 0.01",
       .variable = emu::kTimeScaleVariable,
       .is_abbreviable = true},
      {.name = "check",
       .help = "Find mistakes that happen to work, and then exit with 86",
       .variable = emu::kCheckVariable,
       .is_abbreviable = true},
      {.name = "checks",
       .value_name = "LIST",
       .help = "Only these checks, as in leak,rnr or all,-cq-size",
       .variable = emu::kChecksVariable,
       .is_abbreviable = true},
      {.name = "quiet",
       .help = "Do not explain errors and refused calls",
       .variable = kQuietVariable,
       .is_abbreviable = true},
      {.name = "explain",
       .value_name = "always|on-failure|never",
       .help = "When to explain them (default always)",
       .variable = kExplainVariable},
      {.name = "pcap",
       .value_name = "FILE",
       .help = "Capture all packets, for Wireshark",
       .variable = emu::kPcapVariable,
       .is_abbreviable = true},
      {.name = "trace",
       .value_name = "FILE",
       .help = "Trace posts, completions, states and faults, for Perfetto",
       .variable = emu::kTraceVariable,
       .is_abbreviable = true},
  };
  for (const Option& option : DeterminismOptions()) options.push_back(option);
  for (const Option& option : ReportOptions()) options.push_back(option);
  return options;
}

std::vector<std::string> BuiltinProfileNames() {
  std::vector<std::string> names;
  for (const emu::BuiltinProfile& profile : emu::BuiltinProfiles())
    names.emplace_back(profile.name);
  return names;
}

SettingSource SourceOf(Arguments arguments, Environment environment) {
  return [arguments = std::move(arguments),
          environment = std::move(environment)](const char* variable) -> SettingText {
    for (const Option& option : arguments.options()) {
      if (absl::NullSafeStringView(option.variable) == variable && arguments.Has(option.name)) {
        return {.text = arguments.Get(option.name), .origin = absl::StrCat("--", option.name)};
      }
    }
    // --explain overrides the variable of --quiet too.
    if (variable == absl::string_view(kQuietVariable) && arguments.Has("explain")) return {};
    return {.text = environment.Get(variable), .origin = variable};
  };
}

absl::StatusOr<EmulatorSetup> SetUpEmulator(const Arguments& arguments, Environment inherited) {
  // These two say the same thing, so either option overrides both variables.
  if (arguments.Has("hosts")) inherited.Unset(emu::kTopologyVariable);
  if (arguments.Has("topology")) inherited.Unset(emu::kHostsVariable);
  if (arguments.Has("explain")) inherited.Unset(kQuietVariable);
  FAUX_ASSIGN_OR_RETURN(emu::Settings settings, emu::SettingsFrom(SourceOf(arguments, inherited)));
  Environment environment = std::move(inherited);
  for (const Option& option : arguments.options()) {
    if (option.variable != nullptr && arguments.Has(option.name)) {
      environment.Set(option.variable, arguments.Get(option.name));
    }
  }
  FAUX_RETURN_IF_ERROR(PassPath(emu::kFabricVariable, settings.fabric, environment));
  FAUX_RETURN_IF_ERROR(PassPath(emu::kPcapVariable, settings.diagnostics->pcap, environment));
  FAUX_RETURN_IF_ERROR(PassPath(emu::kTraceVariable, settings.diagnostics->trace, environment));
  if (emu::FindBuiltinProfile(environment.Get(emu::kProfileVariable)) == nullptr) {
    FAUX_RETURN_IF_ERROR(PassFile(emu::kProfileVariable, "profile", environment));
  }
  FAUX_RETURN_IF_ERROR(PassFile(emu::kTopologyVariable, "topology", environment));
  PassFaults(settings.faults, environment);
  return EmulatorSetup{std::move(settings), std::move(environment)};
}

}  // namespace fauxband::cli
