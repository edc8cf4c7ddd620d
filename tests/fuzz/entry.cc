// What libFuzzer calls. $FUZZ_TARGET names the target, so that one link serves them all.

#include <algorithm>
#include <cstdint>

#include "base/environment.h"
#include "tests/fuzz/targets.h"

namespace fauxband::fuzz {

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const auto* const target =
      std::ranges::find(kTargets, Variable("FUZZ_TARGET"), &Target::name);
  Promise(target != kTargets.end(), "FUZZ_TARGET names a folder of tests/fuzz/seeds");
  target->run({data, data + size});
  return 0;
}

}  // namespace fauxband::fuzz
