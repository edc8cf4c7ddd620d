// The steps of a sequence. Each makes a few calls on one end, valid or not.
//
// What a step does follows from its dice and from what the program has observed. So two devices get
// the same calls for as long as they have behaved alike.

#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "conformance/differential/dice.h"
#include "conformance/differential/world.h"

namespace fauxband::differential {

struct Step {
  // Adds a call and its outcome to the record.
  void Record(const std::string& call, const std::string& outcome) {
    absl::StrAppend(&calls, calls.empty() ? "" : ", ", call);
    absl::StrAppend(&outcomes, outcomes.empty() ? "" : ", ", outcome);
  }
  // Unique in the sequence, and never 0.
  uint64_t NewWorkId() { return 10 * number + ++work_ids; }
  const Device& device() const { return world.device(); }

  World& world;
  End& end;
  Dice dice;
  uint32_t number;
  // That of the sequence. Most of its QPs have it, so that they can talk to each other.
  ibv_qp_type usual_type;
  std::string calls;
  std::string outcomes;
  uint32_t work_ids = 0;
};

// In qp_steps.cc.
ibv_qp_init_attr DrawQp(Step& step, std::string& text);
void BringUpQps(Step& step);
void AdvanceQp(Step& step);
void ModifyQp(Step& step);
void QueryQp(Step& step);
void DestroyQp(Step& step);

// In transfer_steps.cc.
void PostReceive(Step& step);
void PostRequest(Step& step);

// In resource_steps.cc.
void ChangeRegion(Step& step);
void ChangeWindow(Step& step);
void ChangeCq(Step& step);
void ChangeSrq(Step& step);
void TryOddCall(Step& step);

// In cm_steps.cc.
void Listen(Step& step);
void AdvanceId(Step& step);
void CallOnId(Step& step);

}  // namespace fauxband::differential
