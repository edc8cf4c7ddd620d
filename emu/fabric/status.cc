#include "emu/fabric/status.h"

#include <unistd.h>

#include <cerrno>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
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
  if (!qp.failure().empty()) absl::StrAppend(&row, "      ", absl::CHexEscape(qp.failure()), "\n");
  return row;
}

std::string DescribeAdapter(Adapter& adapter) {
  const Adapter::Quotas& held = adapter.quotas();
  const DevicePort::Counters& dropped = adapter.port().counters();
  const char* state = adapter.port().is_up() ? "up" : (adapter.has_failed() ? "failed" : "down");
  std::string text = absl::StrFormat(
      "  %s, %s: pd %d, mr %d, mw %d, cq %d, srq %d, ah %d, qp %d; dropped for checksum %d, "
      "P_Key %d, Q_Key %d, no receive %d\n",
      adapter.name(), state, held.pd.users(), held.mr.users(), held.mw.users(), held.cq.users(),
      held.srq.users(), held.ah.users(), held.qp.users(), dropped.bad_checksum, dropped.bad_pkey,
      dropped.bad_qkey, dropped.no_receive);
  if (held.qp.in_use()) {
    absl::StrAppendFormat(&text, kRow, "QP", "TYPE", "STATE", "PEER", "SEND-Q", "RECV-Q", "SEND-CQ",
                          "RECV-CQ", "REQUESTS", "RECEIVES", "RETRIES", "RNR");
  }
  for (QueuePair* qp : adapter.qps().InOrder()) text += DescribeQp(*qp);
  return text;
}

}  // namespace

std::string DescribeStatus(Node& node) {
  std::string text =
      absl::StrFormat("%s, pid %d, profile %s\n", absl::CHexEscape(program_invocation_short_name),
                      getpid(), absl::CHexEscape(node.profile().name));
  for (Adapter& adapter : node.adapters()) {
    if (adapter.CountObjects() > 0 || !adapter.port().is_up()) text += DescribeAdapter(adapter);
  }
  return text;
}

}  // namespace fauxband::emu
