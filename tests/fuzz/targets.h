// The fuzz targets. Each takes any bytes, and aborts if the code under test breaks a promise.

#pragma once

#include <array>
#include <cstdlib>
#include <iostream>
#include <string>
#include <string_view>

namespace fauxband::fuzz {

void FuzzDatConf(const std::string& input);
void FuzzFaultRules(const std::string& input);
void FuzzDeviceListing(const std::string& input);
void FuzzTopology(const std::string& input);
void FuzzFrames(const std::string& input);
void FuzzPacket(const std::string& input);
void FuzzWirePeer(const std::string& input);

struct Target {
  // Also that of its folder in seeds/.
  std::string_view name;
  void (*run)(const std::string& input);
};

inline constexpr std::array<Target, 7> kTargets = {{{"dat_conf", FuzzDatConf},
                                                    {"fault_rules", FuzzFaultRules},
                                                    {"device_listing", FuzzDeviceListing},
                                                    {"topology", FuzzTopology},
                                                    {"frames", FuzzFrames},
                                                    {"packet", FuzzPacket},
                                                    {"wire_peer", FuzzWirePeer}}};

inline void Promise(bool kept, const char* promise, const std::string& evidence = "") {
  if (kept) return;
  std::cerr << "broken promise: " << promise << "\n" << evidence << "\n";
  std::abort();
}

}  // namespace fauxband::fuzz
