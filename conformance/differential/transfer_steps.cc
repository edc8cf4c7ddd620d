// Posting receives and requests.

#include <algorithm>
#include <array>

#include "absl/strings/str_format.h"
#include "base/verbs_names.h"
#include "conformance/differential/steps.h"

namespace fauxband::differential {
namespace {

// More than any driver rounds a request for two up to.
constexpr int kTooManySegments = 31;

struct List {
  std::array<ibv_sge, kTooManySegments> segments = {};
  int count = 0;
};

// `text` gets a word for whatever is unusual.
List DrawList(Step& step, const End& end, uint32_t offset, uint32_t length, bool may_be_odd,
              std::string& text) {
  List list = {{{{end.AddressOf(offset), length, end.region->lkey}}}, length > 0 ? 1 : 0};
  ibv_sge& first = list.segments[0];
  if (length == 0 && step.dice.OneIn(2)) {
    list.count = 1;
    text += " empty_segment";
  }
  if (length > 8 && step.dice.OneIn(4)) {
    list.segments[list.count++] = {first.addr + 5, length - 5, first.lkey};
    first.length = 5;
    text += " split";
  }
  switch (may_be_odd && length > 0 ? step.dice.Below(40) : UINT32_MAX) {
    case 0:
      first.lkey = kNoKeys.local;
      text += " bad_lkey";
      break;
    case 1:
      first.addr = end.AddressOf(kMemorySize) - first.length + 1;
      text += " past_region";
      break;
    case 2:
      list.count = kTooManySegments;
      text += " many_segments";
      break;
    case 3:
    case 4:
      first.lkey = end.spare_keys.local;
      text += " spare_lkey";
      break;
    default:
      break;
  }
  return list;
}

void PostReceiveTo(Step& step, End& end, uint32_t length, bool may_be_odd) {
  auto* const slot = std::ranges::find(end.receives, 0);
  if ((end.qp() == nullptr && end.srq == nullptr) || slot == end.receives.end()) return;
  const bool is_shared = end.srq != nullptr && (end.qp() == nullptr || end.qp()->srq != nullptr);
  const uint64_t id = step.NewWorkId();
  std::string text =
      absl::StrFormat("post_%srecv(%s %d length=%d", is_shared ? "srq_" : "", end.name, id, length);
  if (!is_shared) absl::StrAppend(&text, " in ", StateName(end.known_state));
  List list = DrawList(step, end, kReceives + (slot - end.receives.begin()) * kPage, length,
                       may_be_odd, text);
  ibv_recv_wr request = {id, nullptr, list.segments.data(), list.count};
  ibv_recv_wr* refused = nullptr;
  const int error = is_shared ? ibv_post_srq_recv(end.srq.get(), &request, &refused)
                              : ibv_post_recv(end.qp(), &request, &refused);
  step.Record(text + ")", Outcome(error));
  if (error == 0) *slot = id;
}

struct Operation {
  bool fills_sink() const {
    return opcode >= IBV_WR_RDMA_READ && opcode <= IBV_WR_ATOMIC_FETCH_AND_ADD;
  }
  bool is_atomic() const { return fills_sink() && opcode != IBV_WR_RDMA_READ; }

  const char* name;
  ibv_wr_opcode opcode;
  bool takes_receive;
  bool has_target;
};

// The first two suit every type of QP, and the first five UC.
constexpr auto kOperations = std::to_array<Operation>({
    {"send", IBV_WR_SEND, true, false},
    {"send_imm", IBV_WR_SEND_WITH_IMM, true, false},
    {"send", IBV_WR_SEND, true, false},
    {"write", IBV_WR_RDMA_WRITE, false, true},
    {"write_imm", IBV_WR_RDMA_WRITE_WITH_IMM, true, true},
    {"write", IBV_WR_RDMA_WRITE, false, true},
    {"read", IBV_WR_RDMA_READ, false, true},
    {"read", IBV_WR_RDMA_READ, false, true},
    {"swap", IBV_WR_ATOMIC_CMP_AND_SWP, false, true},
    {"add", IBV_WR_ATOMIC_FETCH_AND_ADD, false, true},
    {"send_inv", IBV_WR_SEND_WITH_INV, true, false},
});

const Operation& DrawOperation(Step& step) {
  const ibv_qp_type type = step.end.qp()->qp_type;
  if (step.dice.OneIn(20)) return kOperations[step.dice.Below(kOperations.size())];
  if (step.device().is_iwarp()) return kOperations[step.dice.Pick({0, 3, 6})];
  if (type == IBV_QPT_UD) return kOperations[step.dice.Below(2)];
  return kOperations[step.dice.Below(
      type == IBV_QPT_UC ? 5 : kOperations.size() - (step.end.peer->window_is_bound ? 0 : 1))];
}

// The address and the key.
std::pair<uint64_t, uint32_t> DrawTarget(Step& step, const End& peer, uint32_t length,
                                         std::string& text) {
  const uint64_t address = peer.AddressOf(kTarget);
  switch (step.dice.Below(peer.window != nullptr || peer.spare != nullptr ? 8 : 30)) {
    case 0:
      text += " bad_rkey";
      return {address, kNoKeys.remote};
    case 1:
      text += " past_target";
      return {peer.AddressOf(kMemorySize) - length + 8, peer.region->rkey};
    case 2:
      text += " unaligned";
      return {address + 1, peer.region->rkey};
    case 3:
      text += " spare_rkey";
      return {address, peer.spare_keys.remote};
    case 4:
      text += " window_rkey";
      return {address, peer.window_key};
    default:
      return {address, peer.region->rkey};
  }
}

void AddressDatagram(Step& step, const End& peer, ibv_send_wr& request, std::string& text) {
  const bool has_other_qkey = step.dice.OneIn(12);
  request.wr.ud = {step.world.AddressHandle(),
                   (peer.qp() != nullptr ? peer : step.end).qp()->qp_num,
                   kQkey + (has_other_qkey ? 1 : 0)};
  if (has_other_qkey) text += " other_qkey";
}

unsigned DrawFlags(Step& step, const Operation& operation, uint32_t length, std::string& text) {
  unsigned flags = IBV_SEND_SIGNALED;
  const auto add_if = [&](bool wanted, ibv_send_flags flag, const char* word) {
    if (wanted) flags |= flag, text += word;
  };
  // Drivers round the room for inline data up, each in its own way.
  add_if(step.dice.OneIn(4) && !operation.fills_sink() &&
             (length <= 32 || (length > 1024 && step.dice.OneIn(4))),
         IBV_SEND_INLINE, " inline");
  add_if(step.dice.OneIn(4) && operation.takes_receive, IBV_SEND_SOLICITED, " solicited");
  add_if(step.dice.OneIn(10), IBV_SEND_FENCE, " fence");
  return flags;
}

}  // namespace

void PostReceive(Step& step) {
  PostReceiveTo(step, step.end, step.dice.Pick<uint32_t>({0, 8, 100, kPage, kPage, kPage}),
                /*may_be_odd=*/true);
}

void PostRequest(Step& step) {
  End& end = step.end;
  if (end.qp() == nullptr || end.requests.size() >= kQueueDepth / 4) return;
  if (end.known_state != IBV_QPS_RTS && !step.dice.OneIn(end.known_state < IBV_QPS_RTS ? 30 : 4))
    return;
  // What the side that accepts sends first would only be waited for.
  const bool is_out_of_turn = step.device().is_iwarp() && end.has_accepted && !end.has_heard;
  if (is_out_of_turn && !step.dice.OneIn(10)) return;
  End& peer = step.world.Equip(*end.peer);
  const Operation& operation = DrawOperation(step);
  const bool is_datagram = end.qp()->qp_type == IBV_QPT_UD;
  uint32_t length = step.dice.Pick<uint32_t>({0, 1, 8, 8, 32, 200, 1024, 1025, 2500});
  if (!step.dice.OneIn(12) && (operation.is_atomic() || (is_datagram && length > 1024))) length = 8;
  if (operation.takes_receive && !step.dice.OneIn(12) && std::ranges::max(peer.receives) == 0)
    PostReceiveTo(step, peer, kPage, /*may_be_odd=*/false);

  ibv_send_wr request = {.wr_id = step.NewWorkId(), .opcode = operation.opcode};
  std::string text = absl::StrFormat("post_send(%s %d %s length=%d in %s", end.name, request.wr_id,
                                     operation.name, length, StateName(end.known_state));
  if (is_out_of_turn) text += " out_of_turn";
  request.send_flags = DrawFlags(step, operation, length, text);
  // Inline data has no key, and must be mapped.
  List list = DrawList(step, end, operation.fills_sink() ? kSink : kSource + step.number, length,
                       (request.send_flags & IBV_SEND_INLINE) == 0, text);
  request.sg_list = list.segments.data();
  request.num_sge = list.count;
  request.imm_data =
      operation.opcode == IBV_WR_SEND_WITH_INV ? peer.TakeKeyToInvalidate() : step.number;
  if (is_datagram) {
    AddressDatagram(step, peer, request, text);
  } else if (operation.has_target) {
    const auto [address, key] = DrawTarget(step, peer, length, text);
    request.wr.rdma = {address, key};
    const uint64_t present = *reinterpret_cast<const uint64_t*>(&(*peer.memory)[kTarget]);
    if (operation.is_atomic())
      request.wr.atomic = {address, present + step.dice.Below(2), step.number, key};
  }

  // Only behind a signalled request can a program wait for one that is not.
  ibv_send_wr follower = {
      .wr_id = step.NewWorkId(), .opcode = IBV_WR_RDMA_WRITE, .send_flags = IBV_SEND_SIGNALED};
  if (!is_datagram && step.dice.OneIn(6)) {
    follower.wr.rdma = {peer.AddressOf(kTarget), peer.region->rkey};
    request.next = &follower;
    request.send_flags &= ~IBV_SEND_SIGNALED;
    text += " unsignalled then_empty_write";
  }
  ibv_send_wr* refused = nullptr;
  const int error = ibv_post_send(end.qp(), &request, &refused);
  const std::string outcome = Outcome(error);
  step.Record(text + ")", outcome + (error != 0 && refused != &request ? " without bad_wr" : ""));
  if (error != 0) return;
  if (end.known_state == IBV_QPS_RTS) peer.has_heard = true;
  end.requests[request.next != nullptr ? follower.wr_id : request.wr_id] =
      operation.fills_sink() && request.next == nullptr ? length : 0;
}

}  // namespace fauxband::differential
