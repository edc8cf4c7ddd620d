// Calls that need no device: the names of values, link rates, and reading sysfs.
//
// Programs print these names, and scripts match them, so they are those of libibverbs.

#include <infiniband/verbs.h>

#include <algorithm>
#include <array>
#include <string>

#include "absl/strings/str_cat.h"
#include "base/os.h"

namespace fauxband::dropin {
namespace {

// The value that `names` starts with is `first`.
template <size_t kSize>
const char* Name(const std::array<const char*, kSize>& names, int value, int first = 0) {
  const auto index = static_cast<size_t>(value) - first;
  return index < kSize && names[index] != nullptr ? names[index] : "unknown";
}

// Newer than some of the headers that we build with.
constexpr auto kRate800Gbps = static_cast<ibv_rate>(23);
constexpr auto kRate1200Gbps = static_cast<ibv_rate>(24);

struct Rate {
  ibv_rate code;
  int megabits;
  // Of 2.5 Gb/s. -1 where libibverbs has none.
  int multiple;
};

constexpr auto kRates = std::to_array<Rate>({
    {IBV_RATE_2_5_GBPS, 2500, 1},     {IBV_RATE_5_GBPS, 5000, 2},
    {IBV_RATE_10_GBPS, 10000, 4},     {IBV_RATE_14_GBPS, 14062, -1},
    {IBV_RATE_20_GBPS, 20000, 8},     {IBV_RATE_25_GBPS, 25781, -1},
    {IBV_RATE_28_GBPS, 28125, 11},    {IBV_RATE_30_GBPS, 30000, 12},
    {IBV_RATE_40_GBPS, 40000, 16},    {IBV_RATE_50_GBPS, 53125, 20},
    {IBV_RATE_56_GBPS, 56250, -1},    {IBV_RATE_60_GBPS, 60000, 24},
    {IBV_RATE_80_GBPS, 80000, 32},    {IBV_RATE_100_GBPS, 103125, -1},
    {IBV_RATE_112_GBPS, 112500, -1},  {IBV_RATE_120_GBPS, 120000, 48},
    {IBV_RATE_168_GBPS, 168750, -1},  {IBV_RATE_200_GBPS, 206250, -1},
    {IBV_RATE_300_GBPS, 309375, -1},  {IBV_RATE_400_GBPS, 425000, 160},
    {IBV_RATE_600_GBPS, 637500, 240}, {kRate800Gbps, 850000, 320},
    {kRate1200Gbps, 1275000, 480},
});

// `to` of the rate whose `from` is `value`.
template <typename From, typename To>
To Convert(From Rate::*from, From value, To Rate::*to, To unknown) {
  const auto* found = std::ranges::find(kRates, value, from);
  return found != kRates.end() && value > 0 ? found->*to : unknown;
}

}  // namespace

extern "C" {

const char* ibv_node_type_str(ibv_node_type node_type) {
  static constexpr std::array kNames = {"InfiniBand channel adapter",
                                        "InfiniBand switch",
                                        "InfiniBand router",
                                        "iWARP NIC",
                                        "usNIC",
                                        "usNIC UDP",
                                        "unspecified"};
  return Name(kNames, node_type, IBV_NODE_CA);
}

const char* ibv_port_state_str(ibv_port_state port_state) {
  static constexpr std::array kNames = {"no state change (NOP)", "down", "init", "armed", "active",
                                        "active defer"};
  return Name(kNames, port_state);
}

const char* ibv_event_type_str(ibv_event_type event) {
  static constexpr std::array kNames = {"CQ error",
                                        "local work queue catastrophic error",
                                        "invalid request local work queue error",
                                        "local access violation work queue error",
                                        "communication established",
                                        "send queue drained",
                                        "path migrated",
                                        "path migration request error",
                                        "local catastrophic error",
                                        "port active",
                                        "port error",
                                        "LID change",
                                        "P_Key change",
                                        "SM change",
                                        "SRQ catastrophic error",
                                        "SRQ limit reached",
                                        "last WQE reached",
                                        "client reregistration",
                                        "GID table change",
                                        "WQ fatal"};
  return Name(kNames, event);
}

const char* ibv_wc_status_str(ibv_wc_status status) {
  static constexpr std::array kNames = {"success",
                                        "local length error",
                                        "local QP operation error",
                                        "local EE context operation error",
                                        "local protection error",
                                        "Work Request Flushed Error",
                                        "memory management operation error",
                                        "bad response error",
                                        "local access error",
                                        "remote invalid request error",
                                        "remote access error",
                                        "remote operation error",
                                        "transport retry counter exceeded",
                                        "RNR retry counter exceeded",
                                        "local RDD violation error",
                                        "remote invalid RD request",
                                        "aborted error",
                                        "invalid EE context number",
                                        "invalid EE context state",
                                        "fatal error",
                                        "response timeout error",
                                        "general error",
                                        "TM error",
                                        "TM software rendezvous"};
  return Name(kNames, status);
}

const char* ibv_wr_opcode_str(ibv_wr_opcode opcode) {
  static constexpr auto kNames = std::to_array<const char*>(
      {"rdma-write", "rdma-write-with-imm", "send", "send-with-imm", "rdma-read",
       "atomic-cmp-and-swp", "atomic-fetch-and-add", "local-inv", "bind-mw", "send-with-inv", "tso",
       "driver1", nullptr, nullptr, "flush", "atomic-write"});
  return Name(kNames, opcode);
}

int ibv_rate_to_mult(ibv_rate rate) { return Convert(&Rate::code, rate, &Rate::multiple, -1); }
int ibv_rate_to_mbps(ibv_rate rate) { return Convert(&Rate::code, rate, &Rate::megabits, -1); }

ibv_rate mult_to_ibv_rate(int mult) {
  return Convert(&Rate::multiple, mult, &Rate::code, IBV_RATE_MAX);
}

ibv_rate mbps_to_ibv_rate(int mbps) {
  return Convert(&Rate::megabits, mbps, &Rate::code, IBV_RATE_MAX);
}

const char* ibv_get_sysfs_path() { return "/sys"; }

// Gives the length of the file's text without its last line break, or -1.
int ibv_read_sysfs_file(const char* dir, const char* file, char* buf, size_t size) {
  absl::StatusOr<std::string> text = ReadSmallFile(absl::StrCat(dir, "/", file), size);
  if (text.ok() && text->ends_with('\n')) text->pop_back();
  if (!text.ok() || text->size() >= size) {
    errno = text.ok() ? EFBIG : ErrnoOf(text.status());
    return -1;
  }
  buf[text->copy(buf, size)] = '\0';
  return static_cast<int>(text->size());
}

}  // extern "C"

}  // namespace fauxband::dropin
