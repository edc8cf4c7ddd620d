// Keeps the targets working without libFuzzer, and what they once found from coming back.

#include <filesystem>
#include <random>

#include "base/os.h"
#include "gtest/gtest.h"
#include "tests/fuzz/targets.h"

namespace fauxband::fuzz {
namespace {

TEST(Seeds, BreakNoPromise) {
  for (const Target& target : kTargets) {
    const std::filesystem::directory_iterator seeds("tests/fuzz/seeds/" + std::string(target.name));
    EXPECT_NE(seeds, end(seeds)) << target.name;
    for (const std::filesystem::path& seed : seeds) {
      std::cout << seed << '\n' << std::flush;
      target.run(ReadSmallFile(seed, 1 << 20).value());
    }
  }
}

TEST(Frames, RandomScriptsBreakNoPromise) {
  std::minstd_rand random(1);
  std::string script(400, '\0');
  for (int round = 0; round < 300; ++round) {
    for (char& byte : script) byte = static_cast<char>(random() >> 8);
    FuzzFrames(script);
    FuzzWirePeer(script);
  }
}

}  // namespace
}  // namespace fauxband::fuzz
