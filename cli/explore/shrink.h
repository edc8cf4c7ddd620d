#pragma once

#include <functional>

#include "cli/explore/scenario.h"
#include "cli/report/run_report.h"

namespace fauxband::cli {

// The fewest faults and preemptions that `still_fails` holds for, in that no single one can go.
// `failure` is the report of `scenario`.
Scenario Shrink(const Scenario& scenario, const RunReport& failure,
                const std::function<bool(const Scenario&)>& still_fails);

}  // namespace fauxband::cli
