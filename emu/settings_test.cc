#include "emu/settings.h"

#include <cstdlib>
#include <fstream>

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
