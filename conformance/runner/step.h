// Lets the runner read a case's last NoteStep() after the case's process has crashed or hung.

#pragma once

#include <array>
#include <memory>
#include <string>

#include "base/status.h"

namespace fauxband::conformance {

struct Step {
  struct Unmap {
    void operator()(Step* step) const;
  };
  using Mapping = std::unique_ptr<Step, Unmap>;

  // In memory that this process shares with the children that it forks later.
  static absl::StatusOr<Mapping> Create();

  // In the child: makes NoteStep() write here.
  void StartRecording();

  std::string What() const;
  // "file:line"
  std::string Where() const;

  // A provider that corrupts memory may leave these without their final NUL.
  std::array<char, 256> what;
  std::array<char, 128> where;
};

}  // namespace fauxband::conformance
