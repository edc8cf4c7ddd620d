#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/call_stack.h"
#include "cli/report/run_report.h"

namespace fauxband::cli {

// Turns addresses into functions and lines, with elfutils. It reads each binary, and the debug
// information that is installed for it, and asks no server.
class Symbolizer {
 public:
  Symbolizer();
  ~Symbolizer();

  // With a frame for each call that was inlined. It starts in the program, and ends at `main`.
  std::vector<SourceFrame> Describe(const CallStack& stack);

 private:
  class Binary;

  // By path and build id.
  std::map<std::pair<std::string, std::string>, std::unique_ptr<Binary>> binaries_;
};

}  // namespace fauxband::cli
