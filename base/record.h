// What a process has to tell `fauxband run`. It appends raw records to a file in the run's folder,
// and the command symbolises, groups, suppresses and renders them.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "base/call_stack.h"

namespace fauxband {

// Not for users: where the processes of one `fauxband run` leave things for it.
inline constexpr const char* kRunFolderVariable = "FAUXBAND_RUN_FOLDER";

struct Record {
  enum class Kind : uint8_t {
    kFinding,
    kExplanation,
    // The refusal of something that programs ask for to learn whether it exists.
    kQuestion,
    // A QP has failed.
    kFailure,
    // The process is on the host that `message` names.
    kHost,
  };

  struct Stack {
    // Such as "posted at".
    std::string label;
    CallStack calls;
  };

  struct Packet {
    bool is_outbound;
    bool is_lost;
    std::string text;
  };

  Kind kind;
  std::string check;
  std::string message;
  // As "faux0 qp 0x008002", or empty.
  std::string qp;
  std::optional<uint64_t> wr_id;
  std::vector<Stack> stacks;
  // Of a failure: the QP's peer, and the last packets between the two.
  std::string peer;
  std::vector<Packet> packets;
  // How many more times it has happened since the process last told of it.
  uint64_t count = 1;
  // Filled in by AppendRecord.
  std::string program;
  int pid = 0;
};

inline std::string RecordsIn(const std::string& run_folder) { return run_folder + "/records"; }

// False if the folder is gone, or there is no descriptor or room. Leaves errno alone.
bool AppendRecord(const std::string& run_folder, Record record);
// From one line of the file.
std::optional<Record> ParseRecord(absl::string_view line);

// A finding as a process prints it when no command does, with addresses in place of lines.
std::string DescribeRecord(const Record& finding);

}  // namespace fauxband
