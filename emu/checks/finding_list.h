// The findings that a program can ask for through the C API. They are of the whole process, since
// some are made only as a simulation ends. Thread-safe.

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "base/record.h"
#include "emu/checks/check.h"

namespace fauxband::emu {

struct ListedFinding {
  Check check;
  std::string text;
};

// Lists it unless one with this key is listed. True if the program expects its check.
bool ListFinding(uint64_t key, Check check, const Record& finding);

size_t CountListedFindings();
std::optional<ListedFinding> GetListedFinding(size_t index);
void ExpectFindings(Check check);
// Forgets what is listed, and what is expected.
void ClearListedFindings();

}  // namespace fauxband::emu
