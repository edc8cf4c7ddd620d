// Makes seeded random sequences of verbs and rdma_cm calls, and prints what it observes.
//
// usage: sequences DEVICE IPV4-ADDRESS [--idle-machine]
//
// Each line of the input is a seed, perhaps followed by the numbers of the only steps to take. An
// empty line ends the program. The output has a line for each step that has made a call or seen
// something, and then "end". Its fields are the step's number, its calls, their outcomes, and each
// observation, with tabs between them.
//
// A device that works in the kernel needs --idle-machine, and a machine that has nothing else to
// do.

#include <iostream>
#include <iterator>
#include <set>
#include <sstream>

#include "absl/strings/str_join.h"
#include "conformance/differential/steps.h"

namespace fauxband::differential {
namespace {

using Action = void (*)(Step&);

constexpr uint32_t kSteps = 32;

struct Plan {
  size_t end;
  Action action;
};

Action DrawSharedAction(Dice& dice) {
  return dice.Pick({PostRequest, PostRequest, PostRequest, PostRequest, PostRequest, PostReceive,
                    PostReceive, ChangeRegion, ChangeWindow, ChangeCq, QueryQp});
}

// Two pairs of QPs that are connected by hand. Most of the time goes to the first.
Plan PlanByHand(uint32_t number, Dice& dice, bool starts_connected) {
  if (number == 0) return {dice.Below(4), ChangeSrq};
  if (number == 1 && starts_connected) return {0, BringUpQps};
  const size_t end = dice.Below(starts_connected && dice.OneIn(5) ? 4 : 2);
  if (dice.OneIn(2)) return {end, DrawSharedAction(dice)};
  return {end, dice.Pick({AdvanceQp, AdvanceQp, AdvanceQp, AdvanceQp, AdvanceQp, AdvanceQp,
                          AdvanceQp, BringUpQps, BringUpQps, ModifyQp, ModifyQp, ModifyQp,
                          DestroyQp, ChangeSrq, TryOddCall, TryOddCall})};
}

// The first steps, up to `script`, connect a to b through the listener c.
Plan PlanWithCm(uint32_t number, Dice& dice, uint32_t script) {
  if (number == 0) return {dice.Below(4), ChangeSrq};
  if (number == 1) return {2, Listen};
  if (number < script) return {number < 5 ? 0U : 1U, AdvanceId};
  const size_t end = dice.Below(dice.OneIn(4) ? 4 : 2);
  if (dice.OneIn(3)) return {end, DrawSharedAction(dice)};
  if (dice.OneIn(30)) return {end, DestroyQp};
  return {end, dice.OneIn(3) ? CallOnId : AdvanceId};
}

std::string RunSequence(const Device& device, uint32_t seed, const std::set<uint32_t>& only) {
  Dice shape(seed, kSteps);
  // iWARP has little to show without rdma_cm.
  const bool has_cm = device.is_iwarp() ? !shape.OneIn(8) : shape.OneIn(2);
  const ibv_qp_type type =
      has_cm || device.is_iwarp()
          ? IBV_QPT_RC
          : shape.Pick({IBV_QPT_RC, IBV_QPT_RC, IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD});
  const uint32_t script = shape.Pick<uint32_t>({2, 5, 6, 6});
  World world(device);
  std::string report;
  for (uint32_t number = 0; number < kSteps; ++number) {
    if (!only.empty() && !only.contains(number)) continue;
    Dice dice(seed, number);
    const Plan plan =
        has_cm ? PlanWithCm(number, dice, script) : PlanByHand(number, dice, script > 2);
    // A program may be late to take its events.
    const bool takes_cm_events = has_cm && (number + 1 < script || !dice.OneIn(4));
    Step step = {world, world.Equip(world.ends()[plan.end]), dice, number, type};
    plan.action(step);
    if (step.calls.empty() && !takes_cm_events) continue;
    const std::vector<std::string> observed = world.Observe(takes_cm_events);
    if (step.calls.empty() && observed.empty()) continue;
    absl::StrAppend(&report, number, "\t", step.calls, "\t", step.outcomes,
                    observed.empty() ? "" : "\t", absl::StrJoin(observed, "\t"), "\n");
  }
  return report;
}

}  // namespace
}  // namespace fauxband::differential

int main(int argc, char** argv) try {
  if (argc < 3 || argc > 4 || (argc == 4 && argv[3] != std::string("--idle-machine"))) {
    std::cerr << "usage: sequences DEVICE IPV4-ADDRESS [--idle-machine]\n";
    return 2;
  }
  const fauxband::differential::Device device(argv[1], argv[2], argc == 4);
  for (std::string line; std::getline(std::cin, line) && !line.empty();) {
    std::istringstream words(line);
    uint32_t seed = 0;
    if (!(words >> seed)) throw std::runtime_error("expected a seed, not " + line);
    const std::set<uint32_t> only(std::istream_iterator<uint32_t>{words}, {});
    std::cout << fauxband::differential::RunSequence(device, seed, only) << "end\n" << std::flush;
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "sequences: " << error.what() << '\n';
  return 2;
}
