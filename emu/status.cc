#include "emu/status.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/verbs_names.h"
#include "emu/hca/queue_pair.h"

namespace fauxband::emu {
namespace {

constexpr absl::string_view kRow = "    %-8s %-4s %-5s %-8s %11s %11s %11s %11s %9s %9s %7s %5s\n";

std::string Fill(uint64_t used, uint64_t size) { return absl::StrCat(used, "/", size); }

std::string Hex(uint32_t number) { return absl::StrFormat("%#08x", number); }

std::string DescribeQp(QueuePair& qp) {
  const ibv_qp_attr& attributes = qp.attributes();
  const char* type = qp.type() == IBV_QPT_RC ? "RC" : (qp.type() == IBV_QPT_UC ? "UC" : "UD");
  const QueuePair::Counters& counters = qp.counters();
  const SharedReceiveQueue* srq = qp.srq();
  std::string row =
      absl::StrFormat(kRow, Hex(qp.number()), type, StateName(qp.state()),
                      attributes.dest_qp_num != 0 ? Hex(attributes.dest_qp_num) : "-",
                      Fill(qp.sends().slots_taken(), qp.sends().depth()),
                      srq != nullptr ? "srq " + Fill(srq->size(), srq->attributes().max_wr)
                                     : Fill(qp.receives_posted(), attributes.cap.max_recv_wr),
                      Fill(qp.send_cq().size(), qp.send_cq().capacity()),
                      Fill(qp.receive_cq().size(), qp.receive_cq().capacity()),
                      absl::StrCat(counters.requests), absl::StrCat(counters.receives),
                      absl::StrCat(counters.retries), absl::StrCat(counters.rnr_waits));
  if (IsRemote(qp.peer_port()) ||
      (qp.node().topology().has_many_hosts() && qp.peer_port() != kNoPort)) {
    absl::StrAppend(&row, "      to ", qp.peer_name(), "\n");
  }
  if (!qp.failure().empty()) absl::StrAppend(&row, "      ", absl::CHexEscape(qp.failure()), "\n");
  return row;
}

// "up", or with two ports "port 1 up, port 2 down".
std::string DescribePorts(Adapter& adapter) {
  if (adapter.has_failed()) return "failed";
  return absl::StrJoin(adapter.ports(), ", ", [&adapter](std::string* out, const DevicePort& port) {
    if (adapter.ports().size() > 1) absl::StrAppend(out, "port ", port.number(), " ");
    *out += port.is_up() ? "up" : "down";
  });
}

std::string DescribeAdapter(Adapter& adapter) {
  const Adapter::Quotas& held = adapter.quotas();
  const auto dropped = [&adapter](uint64_t DevicePort::Counters::*counter) {
    uint64_t sum = 0;
    for (DevicePort& port : adapter.ports()) sum += port.counters().*counter;
    return sum;
  };
  using Counters = DevicePort::Counters;
  std::string text = absl::StrFormat(
      "  %s, %s: pd %d, mr %d, mw %d, cq %d, srq %d, ah %d, qp %d; dropped for checksum %d, "
      "P_Key %d, Q_Key %d, no receive %d, stopped peer %d\n",
      adapter.label(), DescribePorts(adapter), held.pd.users(), held.mr.users(), held.mw.users(),
      held.cq.users(), held.srq.users(), held.ah.users(), held.qp.users(),
      dropped(&Counters::bad_checksum), dropped(&Counters::bad_pkey), dropped(&Counters::bad_qkey),
      dropped(&Counters::no_receive), dropped(&Counters::stopped_peer));
  if (held.qp.in_use()) {
    absl::StrAppendFormat(&text, kRow, "QP", "TYPE", "STATE", "PEER", "SEND-Q", "RECV-Q", "SEND-CQ",
                          "RECV-CQ", "REQUESTS", "RECEIVES", "RETRIES", "RNR");
  }
  for (QueuePair* qp : adapter.qps().InOrder()) text += DescribeQp(*qp);
  return text;
}

}  // namespace

std::string DescribeStatus(Node& node) {
  const Topology& topology = node.topology();
  std::string text = absl::CHexEscape(program_invocation_short_name);
  if (topology.has_many_hosts())
    absl::StrAppend(&text, " on ", topology.hosts()[node.current_host()].name);
  std::vector<std::string> profiles;
  for (const Adapter& adapter : node.adapters()) {
    const std::string name = absl::CHexEscape(adapter.profile().name);
    if (std::ranges::count(profiles, name) == 0) profiles.push_back(name);
  }
  absl::StrAppendFormat(&text, ", pid %d, profile %s\n", getpid(),
                        absl::StrJoin(profiles, " and "));
  for (Adapter& adapter : node.adapters()) {
    if (adapter.CountObjects() > 0 || !std::ranges::all_of(adapter.ports(), &DevicePort::is_up)) {
      text += DescribeAdapter(adapter);
    }
  }
  return text;
}

}  // namespace fauxband::emu
