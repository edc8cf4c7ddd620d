#include "emu/settings.h"

#include <cstdlib>
#include <fstream>
#include <map>

#include "base/testing/status_matchers.h"

namespace fauxband::emu {
namespace {

class SettingsTest : public testing::Test {
 protected:
  SettingsTest() {
    for (const char* variable :
         {kProfileVariable, kDevicesVariable, kDeviceNameVariable, kFabricVariable}) {
      unsetenv(variable);
    }
  }
};

TEST_F(SettingsTest, EmptyVariablesCountAsUnset) {
  setenv(kDevicesVariable, "", 1);
  const Settings settings = Must(SettingsFromEnvironment());
  EXPECT_EQ(settings.profile.name, "default");
  EXPECT_EQ(settings.devices, 2);
  EXPECT_EQ(settings.device_name, "faux");
  EXPECT_EQ(settings.fabric, "");
}

TEST_F(SettingsTest, ReadsEachVariable) {
  const std::string path = testing::TempDir() + "/my card.toml";
  std::ofstream(path) << "format = 1\nmtu = 2048\n";
  setenv(kProfileVariable, path.c_str(), 1);
  setenv(kDevicesVariable, "16", 1);
  setenv(kDeviceNameVariable, "mlx5_", 1);
  setenv(kFabricVariable, "/some/where", 1);
  const Settings settings = Must(SettingsFromEnvironment());
  EXPECT_EQ(settings.profile.mtu, 2048);
  EXPECT_EQ(settings.devices, 16);
  EXPECT_EQ(settings.device_name, "mlx5_");
  EXPECT_EQ(settings.fabric, "/some/where");
}

absl::StatusOr<Settings> SettingsOf(const std::map<std::string, std::string>& variables) {
  return SettingsFrom([&](const char* name) -> SettingText {
    return {variables.contains(name) ? variables.at(name) : "", name};
  });
}

TEST(HostSettingsTest, AProcessIsOnTheHostThatItNamesOrThatOfItsRank) {
  std::map<std::string, std::string> variables = {{kHostsVariable, "3"}};
  const auto own_host = [&] { return OwnHost(Must(SettingsOf(variables))).name; };
  EXPECT_EQ(own_host(), "host0");
  variables[kHostFromVariable] = "RANK";
  EXPECT_EQ(own_host(), "host0") << "the launcher has no rank";
  variables["RANK"] = "5";
  EXPECT_EQ(own_host(), "host2");
  variables[kHostVariable] = "HOST1";
  EXPECT_EQ(own_host(), "host1");
}

TEST(HostSettingsTest, ABadChoiceOfHostsIsRefused) {
  EXPECT_THAT(SettingsOf({{kHostsVariable, "0"}}), FailsSaying(kHostsVariable));
  EXPECT_THAT(SettingsOf({{kHostsVariable, "251"}}), FailsSaying("250"));
  EXPECT_THAT(SettingsOf({{kHostVariable, "host1"}}), FailsSaying(kHostVariable));
  EXPECT_THAT(SettingsOf({{kHostFromVariable, "RANK"}, {"RANK", "first"}}), FailsSaying("RANK"));
  EXPECT_THAT(SettingsOf({{kHostsVariable, "2"}, {kTopologyVariable, "lab.toml"}}),
              FailsSaying("exclude each other"));
}

TEST_F(SettingsTest, ErrorNamesTheVariable) {
  const std::pair<const char*, const char*> cases[] = {
      {kDevicesVariable, "0"},      {kDevicesVariable, "17"},    {kDevicesVariable, "2x"},
      {kDeviceNameVariable, "a b"}, {kDeviceNameVariable, "-a"}, {kProfileVariable, "none"}};
  for (const auto& [variable, value] : cases) {
    setenv(variable, value, 1);
    EXPECT_THAT(SettingsFromEnvironment(), FailsSaying(variable));
    unsetenv(variable);
  }
}

// A source with one setting, which it says came from --option.
SettingSource OnlySetting(const std::string& variable, const std::string& text) {
  return [=](const char* wanted) {
    return SettingText{.text = wanted == variable ? text : "", .origin = "--option"};
  };
}

TEST_F(SettingsTest, AnotherSourceReplacesTheEnvironment) {
  setenv(kDeviceNameVariable, "ib", 1);
  const Settings settings = Must(SettingsFrom(OnlySetting(kDevicesVariable, "3")));
  EXPECT_THAT(DeviceNames(settings), testing::ElementsAre("faux0", "faux1", "faux2"));
}

TEST_F(SettingsTest, ErrorNamesTheOriginThatTheSourceGives) {
  for (const char* variable : {kDevicesVariable, kFaultVariable, kCheckVariable, kChecksVariable}) {
    EXPECT_THAT(SettingsFrom(OnlySetting(variable, "nonsense")), FailsSaying("--option: "));
  }
}

}  // namespace
}  // namespace fauxband::emu
