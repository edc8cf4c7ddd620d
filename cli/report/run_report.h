// What there is to say of a run. All its strings are printable, whatever programs put in them.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/record.h"

namespace fauxband::cli {

struct SourceFrame {
  // These three are empty, or 0, if the binary does not tell.
  std::string function;
  std::string file;
  int line = 0;
  std::string binary;
  uint64_t offset = 0;
};

struct SourceStack {
  std::string label;
  std::vector<SourceFrame> frames;
};

// A finding, an explanation, a failed QP or a thread, with all that are equal to it.
struct Notice {
  // Only a finding has one.
  std::string check;
  // These are of the first.
  std::string message;
  std::string host;
  std::string program;
  int pid = 0;
  std::string qp;
  // In decimal, or empty. Many readers of JSON lose bits of so large a number.
  std::string wr_id;
  std::vector<SourceStack> stacks;

  uint64_t count = 0;
  int processes = 0;

  // Of a finding: the line that would accept it, or the place and reason of the one that did.
  std::string accept_with;
  std::string accepted_by;
  std::string reason;

  // Of a failed QP.
  std::string peer;
  std::vector<Record::Packet> packets;
};

struct RuleFirings {
  std::string rule;
  uint64_t fired = 0;
};

struct HostTraffic {
  std::string from;
  std::string to;
  uint64_t packets = 0;
  uint64_t bytes = 0;
};

// A packet that a rule has acted on, as `process=` and `nth=` would name it.
struct PacketFiring {
  std::string rule;
  uint32_t process = 0;
  uint64_t nth = 0;
};

// What only a deterministic run knows.
struct Repeatability {
  double virtual_seconds = 0;
  bool has_own_network = false;
  // The --schedule that repeats it with no help from the seed. Empty if that would be too long.
  std::string schedule;
  // Where its threads were preempted, if --schedule listed only a few.
  std::vector<Notice> preemptions;
  // What can vary on this machine, and what the command did that may not repeat.
  std::vector<std::string> uncontrolled;
  std::vector<std::string> chances;
};

struct RunReport {
  bool ok() const { return status == 0; }

  // What `explore` tried, such as "seed 3".
  std::string name;
  // The `fauxband run` that does the same, for a shell.
  std::string command;
  // Of `fauxband run`, and of its command.
  int status = 0;
  int command_status = 0;
  // Such as "exit status 1" or "hang".
  std::string ending;
  double seconds = 0;

  std::vector<Notice> findings;
  std::vector<Notice> accepted;
  // What --strict objects to.
  std::vector<std::string> objections;
  std::vector<std::string> warnings;
  std::vector<Notice> explanations;
  std::vector<Notice> failures;
  std::vector<RuleFirings> rules;
  std::vector<HostTraffic> traffic;
  uint64_t requests = 0;
  uint64_t receives = 0;
  bool has_served = false;
  // Of a deterministic run that has failed: the thread that crashed or exited with an error, if
  // any, and then those that had not ended when it hung.
  std::vector<Notice> threads;
  Repeatability deterministic;
  // Empty if there were more than rules could list.
  std::vector<PacketFiring> packet_firings;
  // The end of it, where it was captured.
  std::string output;
};

struct ExplorationReport {
  bool ok() const { return failed_runs.empty() && objections.empty(); }

  std::string command;
  std::string summary;
  double seconds = 0;
  std::vector<std::string> objections;
  // Over all its runs.
  std::vector<RuleFirings> rules;
  std::vector<RunReport> failed_runs;
};

}  // namespace fauxband::cli
