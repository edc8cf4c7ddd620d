// <fauxband/fauxband.h>. It only converts and forwards.

#include <fauxband/fauxband.h>

#include <new>
#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "emu/checks/finding_list.h"
#include "emu/emulator.h"
#include "emu/faults/faults.h"
#include "emu/profile/load.h"
#include "emu/simulation.h"
#include "emu/topology/load.h"

namespace fauxband::emu {
namespace {

using Result = absl::StatusOr<int64_t>;

thread_local std::string last_error;
thread_local std::string last_finding;
// Not destroyed at exit, when the program's own objects may still refer to it.
Simulation* simulation = nullptr;

template <typename Body>
int64_t Return(Body body) {
  Result result = 0;
  try {
    result = body();
  } catch (const std::bad_alloc&) {
    result = ErrnoError(ENOMEM, "out of memory");
  }
  if (result.ok()) return *result;
  last_error = absl::StrCat(result.status().message());
  errno = ErrnoOf(result.status());
  return -1;
}

// `body` gets the current emulator, under its lock.
template <typename Body>
int64_t WithEmulator(Body body) {
  return Return([&]() -> Result {
    FAUX_ASSIGN_OR_RETURN(Emulator * emulator, Emulator::Current());
    return emulator->Run(
        [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) -> Result { return body(*emulator); });
  });
}

template <typename Body>
int64_t WithSimulation(Body body) {
  return Return([&]() -> Result {
    if (simulation == nullptr) return ErrnoError(EINVAL, "no simulation has been started");
    return body();
  });
}

absl::Status NoSuchRule(int id) { return ErrnoError(ENOENT, "there is no fault rule %d", id); }

Result CountObjects(Emulator& emulator) {
  int64_t count = 0;
  for (const Adapter& adapter : emulator.node().adapters()) count += adapter.CountObjects();
  return count;
}

absl::StatusOr<ListedFinding> FindingAt(int index) {
  std::optional<ListedFinding> finding = GetListedFinding(index);
  if (!finding.has_value()) return ErrnoError(ENOENT, "there is no finding %d", index);
  return *std::move(finding);
}

Result StartSimulation(const Settings& settings) {
  if (simulation != nullptr) return ErrnoError(EBUSY, "a simulation is running already");
  FAUX_ASSIGN_OR_RETURN(std::unique_ptr<Simulation> started, Simulation::Start(settings));
  simulation = started.release();
  return 0;
}

}  // namespace

extern "C" {

const char* fauxband_last_error() { return last_error.c_str(); }

int fauxband_fault_add(const char* rule) {
  return WithEmulator([rule](Emulator& emulator) -> Result {
    if (rule == nullptr) return ErrnoError(EINVAL, "the rule is null");
    return emulator.faults().Add(rule);
  });
}

int fauxband_fault_remove(int id) {
  return WithEmulator([id](Emulator& emulator) -> Result {
    if (!emulator.faults().Remove(id)) return NoSuchRule(id);
    return 0;
  });
}

void fauxband_fault_clear() {
  WithEmulator([](Emulator& emulator) -> Result {
    emulator.faults().Clear();
    return 0;
  });
}

int64_t fauxband_fault_count(int id) {
  return WithEmulator([id](Emulator& emulator) -> Result {
    const std::optional<uint64_t> count = emulator.faults().CountOf(id);
    if (!count) return NoSuchRule(id);
    return *count;
  });
}

int64_t fauxband_object_count() { return WithEmulator(CountObjects); }

int fauxband_checks_enable(const char* list) {
  return WithEmulator(
      [list](Emulator& emulator) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) -> Result {
        if (list == nullptr) return ErrnoError(EINVAL, "the list is null");
        FAUX_ASSIGN_OR_RETURN(const Checks checks, ParseChecks(list));
        FAUX_ASSIGN_OR_RETURN(const int64_t objects, CountObjects(emulator));
        if (objects > 0) return ErrnoError(EBUSY, "the program holds %d objects already", objects);
        emulator.EnableChecks(checks);
        return 0;
      });
}

int fauxband_finding_expect(const char* check) {
  return Return([check]() -> Result {
    const std::optional<Check> known = FindCheck(absl::NullSafeStringView(check));
    if (!known.has_value())
      return ErrnoError(EINVAL, "no check is named \"%s\"; there are: %s",
                        absl::CHexEscape(absl::NullSafeStringView(check)), NamesOf(~Checks()));
    ExpectFindings(*known);
    return 0;
  });
}

int fauxband_finding_count() { return static_cast<int>(CountListedFindings()); }

const char* fauxband_finding_check(int index) {
  const int64_t check = Return([index]() -> Result {
    FAUX_ASSIGN_OR_RETURN(const ListedFinding finding, FindingAt(index));
    return IndexOf(finding.check);
  });
  return check < 0 ? nullptr : NameOf(static_cast<Check>(check));
}

const char* fauxband_finding_text(int index) {
  const int64_t result = Return([index]() -> Result {
    FAUX_ASSIGN_OR_RETURN(ListedFinding finding, FindingAt(index));
    last_finding = std::move(finding.text);
    return 0;
  });
  return result < 0 ? nullptr : last_finding.c_str();
}

void fauxband_finding_clear() { ClearListedFindings(); }

int fauxband_simulation_start(const char* profile, int devices, uint64_t seed) {
  return fauxband_simulation_start_hosts(1, profile, devices, seed);
}

int fauxband_simulation_start_hosts(int hosts, const char* profile, int devices, uint64_t seed) {
  return Return([&]() -> Result {
    Settings settings = {.devices = devices, .seed = seed, .hosts = hosts};
    if (profile != nullptr) {
      FAUX_ASSIGN_OR_RETURN(settings.profile, LoadProfile(profile));
    }
    return StartSimulation(settings);
  });
}

int fauxband_simulation_start_topology(const char* path, uint64_t seed) {
  return Return([&]() -> Result {
    if (path == nullptr) return ErrnoError(EINVAL, "the path is null");
    Settings settings = {.seed = seed};
    FAUX_ASSIGN_OR_RETURN(settings.topology, LoadTopology(path, DeviceDefaultsOf(settings)));
    return StartSimulation(settings);
  });
}

int fauxband_simulation_use_host(const char* host) {
  return WithSimulation([host]() -> Result {
    if (host == nullptr) return ErrnoError(EINVAL, "the host is null");
    FAUX_RETURN_IF_ERROR(simulation->UseHost(host));
    return 0;
  });
}

int fauxband_simulation_stop() {
  return WithSimulation([]() -> Result {
    FAUX_ASSIGN_OR_RETURN(const int64_t objects, CountObjects(simulation->emulator()));
    if (objects > 0) {
      return ErrnoError(EBUSY, "the program still holds %d objects of the simulation", objects);
    }
    delete std::exchange(simulation, nullptr);
    return 0;
  });
}

int64_t fauxband_simulation_now() {
  return WithSimulation([]() -> Result { return simulation->Now().count(); });
}

int fauxband_simulation_run_for(int64_t duration) {
  return WithSimulation([duration]() -> Result {
    if (duration < 0 || Time(duration) >= kNever - simulation->Now()) {
      return ErrnoError(EINVAL, "cannot run for %d ns", duration);
    }
    simulation->RunFor(Time(duration));
    return 0;
  });
}

int fauxband_simulation_run_until(int (*done)(void*), void* context, int64_t timeout) {
  return WithSimulation([&]() -> Result {
    if (done == nullptr) return ErrnoError(EINVAL, "the condition is null");
    const absl::Status ended = simulation->RunUntil([&] { return done(context) != 0; },
                                                    timeout < 0 ? kNever : Time(timeout));
    if (ended.ok()) return 0;
    return ErrnoError(absl::IsDeadlineExceeded(ended) ? ETIMEDOUT : EDEADLK, "%s", ended.message());
  });
}

}  // extern "C"

}  // namespace fauxband::emu
