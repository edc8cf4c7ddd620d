// Which processes of this machine are on which host of a fabric, whether or not they use a device.

#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/status.h"
#include "base/time.h"
#include "cli/process_table.h"
#include "emu/topology/topology.h"

namespace fauxband::cli {

struct Resident {
  pid_t pid;
  emu::HostIndex host;
  // It has been on the host since then at least.
  Time since;
  // The folder of the run that started it. Empty if that is not known.
  std::string run_folder;
};

// Notes that this process is on `host` from now on, whatever it does to its environment.
absl::Status RecordPlacement(const std::string& fabric, emu::HostIndex host);

// A process is on the host that its variables name, or else that of its record, or else that of its
// parent. This process is left out, and so are those that nothing has placed.
std::vector<Resident> ListResidents(const std::string& fabric, const emu::Topology& topology,
                                    emu::HostIndex host, const ProcessControl& control);

}  // namespace fauxband::cli
