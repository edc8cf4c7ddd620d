// Making QPs, and connecting them by hand.

#include <array>

#include "absl/strings/str_format.h"
#include "base/verbs_names.h"
#include "conformance/differential/steps.h"

namespace fauxband::differential {
namespace {

constexpr unsigned kRemoteRights =
    IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
// A few packets before it wraps.
constexpr uint32_t kFirstPsn = 0xfffffd;

const char* NameOf(ibv_qp_type type) {
  if (type == IBV_QPT_UD) return "UD";
  return type == IBV_QPT_RC ? "RC" : "UC";
}

// What it takes to get there from the state before.
int MaskFor(ibv_qp_type type, ibv_qp_state state) {
  const auto by_type = [type](int datagram, int connected, int only_reliable) {
    return IBV_QP_STATE | (type == IBV_QPT_UD ? datagram : connected) |
           (type == IBV_QPT_RC ? only_reliable : 0);
  };
  switch (state) {
    case IBV_QPS_INIT:
      return by_type(IBV_QP_QKEY, IBV_QP_ACCESS_FLAGS, 0) | IBV_QP_PKEY_INDEX | IBV_QP_PORT;
    case IBV_QPS_RTR:
      return by_type(0, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN,
                     IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
    case IBV_QPS_RTS:
      return by_type(
                 0, 0,
                 IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC) |
             IBV_QP_SQ_PSN;
    default:
      return IBV_QP_STATE;
  }
}

ibv_qp_attr UsualAttributes(Step& step, const End& end, ibv_qp_state state) {
  const ibv_qp* peer = end.peer->qp() != nullptr ? end.peer->qp() : end.qp();
  return {.qp_state = state,
          .cur_qp_state = end.known_state,
          .path_mtu = IBV_MTU_1024,
          .qkey = kQkey,
          .rq_psn = kFirstPsn,
          .sq_psn = kFirstPsn,
          .dest_qp_num = peer->qp_num,
          .qp_access_flags = kRemoteRights,
          .ah_attr = step.device().path_to_self,
          .alt_ah_attr = step.device().path_to_self,
          .en_sqd_async_notify = 1,
          .max_rd_atomic = 4,
          .max_dest_rd_atomic = 4,
          .min_rnr_timer = 1,
          .port_num = 1,
          .timeout = kAckTimeout,
          .retry_cnt = 1,
          .rnr_retry = 1,
          .alt_port_num = 1};
}

struct Oddity {
  const char* name;
  // The attribute that it is in.
  int bit;
  void (*apply)(ibv_qp_attr&, const Device&);
};

// Some are refused, and some show only later.
constexpr auto kOddities = std::to_array<Oddity>({
    {"no_rights", IBV_QP_ACCESS_FLAGS, [](auto& a, auto&) { a.qp_access_flags = 0; }},
    {"write_right", IBV_QP_ACCESS_FLAGS,
     [](auto& a, auto&) { a.qp_access_flags = IBV_ACCESS_REMOTE_WRITE; }},
    {"read_right", IBV_QP_ACCESS_FLAGS,
     [](auto& a, auto&) { a.qp_access_flags = IBV_ACCESS_REMOTE_READ; }},
    {"local_write_right", IBV_QP_ACCESS_FLAGS,
     [](auto& a, auto&) { a.qp_access_flags |= IBV_ACCESS_LOCAL_WRITE; }},
    {"unknown_right", IBV_QP_ACCESS_FLAGS, [](auto& a, auto&) { a.qp_access_flags |= 1 << 16; }},
    {"port_0", IBV_QP_PORT, [](auto& a, auto&) { a.port_num = 0; }},
    {"port_3", IBV_QP_PORT, [](auto& a, auto&) { a.port_num = 3; }},
    {"bad_pkey_index", IBV_QP_PKEY_INDEX,
     [](auto& a, auto& device) { a.pkey_index = device.port.pkey_tbl_len; }},
    {"other_qkey", IBV_QP_QKEY, [](auto& a, auto&) { ++a.qkey; }},
    {"mtu_512", IBV_QP_PATH_MTU, [](auto& a, auto&) { a.path_mtu = IBV_MTU_512; }},
    {"mtu_4096", IBV_QP_PATH_MTU, [](auto& a, auto&) { a.path_mtu = IBV_MTU_4096; }},
    {"mtu_0", IBV_QP_PATH_MTU, [](auto& a, auto&) { a.path_mtu = {}; }},
    {"absent_qp", IBV_QP_DEST_QPN, [](auto& a, auto&) { a.dest_qp_num = 0xfff00; }},
    {"wide_qp", IBV_QP_DEST_QPN, [](auto& a, auto&) { a.dest_qp_num |= 1 << 24; }},
    {"wide_rq_psn", IBV_QP_RQ_PSN, [](auto& a, auto&) { a.rq_psn |= 1 << 24; }},
    {"later_sq_psn", IBV_QP_SQ_PSN, [](auto& a, auto&) { a.sq_psn = 100; }},
    {"earlier_sq_psn", IBV_QP_SQ_PSN, [](auto& a, auto&) { a.sq_psn -= 100; }},
    {"not_global", IBV_QP_AV, [](auto& a, auto&) { a.ah_attr.is_global = 0; }},
    {"gid_0", IBV_QP_AV, [](auto& a, auto&) { a.ah_attr.grh.sgid_index = 0; }},
    {"empty_gid", IBV_QP_AV, [](auto& a, auto&) { a.ah_attr.grh.sgid_index = 7; }},
    {"path_port_0", IBV_QP_AV, [](auto& a, auto&) { a.ah_attr.port_num = 0; }},
    {"sl_16", IBV_QP_AV, [](auto& a, auto&) { a.ah_attr.sl = 16; }},
    {"no_reads_in", IBV_QP_MAX_DEST_RD_ATOMIC, [](auto& a, auto&) { a.max_dest_rd_atomic = 0; }},
    {"many_reads_in", IBV_QP_MAX_DEST_RD_ATOMIC,
     [](auto& a, auto& device) { a.max_dest_rd_atomic = device.limits.max_qp_rd_atom + 1; }},
    {"no_reads_out", IBV_QP_MAX_QP_RD_ATOMIC, [](auto& a, auto&) { a.max_rd_atomic = 0; }},
    {"many_reads_out", IBV_QP_MAX_QP_RD_ATOMIC,
     [](auto& a, auto& device) { a.max_rd_atomic = device.limits.max_qp_init_rd_atom + 1; }},
    {"rnr_timer_33", IBV_QP_MIN_RNR_TIMER, [](auto& a, auto&) { a.min_rnr_timer = 33; }},
    {"timeout_32", IBV_QP_TIMEOUT, [](auto& a, auto&) { a.timeout = 32; }},
    {"no_retries", IBV_QP_RETRY_CNT, [](auto& a, auto&) { a.retry_cnt = 0; }},
    {"retries_8", IBV_QP_RETRY_CNT, [](auto& a, auto&) { a.retry_cnt = 8; }},
    {"no_rnr_retries", IBV_QP_RNR_RETRY, [](auto& a, auto&) { a.rnr_retry = 0; }},
    {"rnr_retries_8", IBV_QP_RNR_RETRY, [](auto& a, auto&) { a.rnr_retry = 8; }},
    {"wrong_current_state", IBV_QP_CUR_STATE,
     [](auto& a, auto&) { a.cur_qp_state = IBV_QPS_INIT; }},
});

void Modify(Step& step, End& end, ibv_qp_state state, int mask, bool is_odd) {
  ibv_qp_attr attributes = UsualAttributes(step, end, state);
  std::string call = absl::StrFormat("modify_qp(%s %s to %s mask=%#x", end.name,
                                     NameOf(end.qp()->qp_type), StateName(state), mask);
  for (int tries = is_odd ? 20 : 0; tries > 0; --tries) {
    const Oddity& oddity = kOddities[step.dice.Below(kOddities.size())];
    if ((mask & oddity.bit) == 0) continue;
    oddity.apply(attributes, step.device());
    absl::StrAppend(&call, " ", oddity.name);
    break;
  }
  const int error = ibv_modify_qp(end.qp(), &attributes, mask);
  step.Record(call + ")", Outcome(error));
  if (error == 0 && state == IBV_QPS_RESET && (mask & IBV_QP_STATE) != 0) end.ForgetWork();
}

void CreateQp(Step& step, End& end, ibv_qp_init_attr attributes, const std::string& text) {
  attributes.send_cq = step.world.Equip(end).send_cq.get();
  attributes.recv_cq = end.receive_cq.get();
  attributes.srq = end.srq.get();
  end.own_qp.reset(ibv_create_qp(step.world.pd(), &attributes));
  step.Record(absl::StrCat("create_qp(", end.name, " ", text, end.srq != nullptr ? " srq)" : ")"),
              Outcome(end.own_qp.get()));
}

}  // namespace

ibv_qp_init_attr DrawQp(Step& step, std::string& text) {
  const ibv_qp_init_attr attributes = {.cap = {kQueueDepth, kQueueDepth, 2, 2, 32},
                                       .qp_type = step.usual_type,
                                       .sq_sig_all = step.dice.OneIn(4) ? 1 : 0};
  text = absl::StrCat(NameOf(attributes.qp_type), attributes.sq_sig_all != 0 ? " signal_all" : "");
  return attributes;
}

// Both ends of a pair, as far as they get.
void BringUpQps(Step& step) {
  const std::array pair = {&step.end, step.end.peer};
  for (End* end : pair) {
    if (end->qp() != nullptr) return;
  }
  for (End* end : pair) {
    std::string text;
    const ibv_qp_init_attr attributes = DrawQp(step, text);
    CreateQp(step, *end, attributes, text);
    if (end->qp() == nullptr) return;
  }
  for (End* end : pair) {
    for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
      Modify(step, *end, state, MaskFor(step.usual_type, state), step.dice.OneIn(20));
    }
  }
}

void AdvanceQp(Step& step) {
  End& end = step.end;
  if (end.qp() == nullptr) {
    if (step.dice.OneIn(8)) step.usual_type = step.dice.Pick({IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD});
    std::string text;
    const ibv_qp_init_attr attributes = DrawQp(step, text);
    return CreateQp(step, end, attributes, text);
  }
  const ibv_qp_state state = end.known_state;
  if (state == IBV_QPS_RTS) return PostRequest(step);
  if (state == IBV_QPS_SQD || state == IBV_QPS_SQE)
    return Modify(step, end, IBV_QPS_RTS, IBV_QP_STATE, false);
  const auto next = static_cast<ibv_qp_state>(state < IBV_QPS_RTS ? state + 1 : IBV_QPS_RESET);
  Modify(step, end, next, MaskFor(end.qp()->qp_type, next), step.dice.OneIn(3));
}

void ModifyQp(Step& step) {
  End& end = step.end;
  if (end.qp() == nullptr) return;
  const auto state = static_cast<ibv_qp_state>(
      step.dice.OneIn(2) ? step.dice.Below(IBV_QPS_ERR + 1)
                         : (end.known_state + step.dice.Below(2)) % (IBV_QPS_ERR + 1));
  int mask = step.dice.OneIn(2) && state != end.known_state ? MaskFor(end.qp()->qp_type, state)
                                                            : IBV_QP_STATE;
  // Up to IBV_QP_DEST_QPN.
  if (step.dice.OneIn(2)) mask ^= 1 << step.dice.Below(21);
  Modify(step, end, state, mask, step.dice.OneIn(3));
}

// Only what has been set is defined.
void QueryQp(Step& step) {
  ibv_qp* const qp = step.end.qp();
  if (qp == nullptr) return;
  ibv_qp_attr a = {};
  ibv_qp_init_attr initial = {};
  std::string text = Outcome(ibv_query_qp(qp, &a, (IBV_QP_DEST_QPN << 1) - 1, &initial));
  absl::StrAppendFormat(&text, " signal_all=%d srq=%d room=%d", initial.sq_sig_all,
                        initial.srq != nullptr,
                        a.cap.max_send_wr >= kQueueDepth && a.cap.max_inline_data >= 32);
  const bool is_set =
      a.qp_state > IBV_QPS_RESET && a.qp_state < IBV_QPS_ERR && !step.device().is_iwarp();
  if (is_set && qp->qp_type == IBV_QPT_UD)
    absl::StrAppendFormat(&text, " port=%d qkey=%#x", a.port_num, a.qkey);
  if (is_set && qp->qp_type != IBV_QPT_UD)
    absl::StrAppendFormat(&text, " port=%d rights=%#x", a.port_num,
                          a.qp_access_flags & kRemoteRights);
  if (is_set && a.qp_state >= IBV_QPS_RTS && qp->qp_type == IBV_QPT_RC) {
    absl::StrAppendFormat(&text, " mtu=%d in=%d out=%d timeout=%d retry=%d rnr=%d rnr_timer=%d",
                          a.path_mtu, a.max_dest_rd_atomic, a.max_rd_atomic, a.timeout, a.retry_cnt,
                          a.rnr_retry, a.min_rnr_timer);
  }
  step.Record(absl::StrCat("query_qp(", step.end.name, ")"), text);
}

void DestroyQp(Step& step) {
  // iWARP's kernel keeps hold of the QP of an id that connects.
  if (step.end.qp() == nullptr ||
      (step.device().is_iwarp() && step.end.stage == End::Stage::kConnecting))
    return;
  step.end.DestroyQp();
  step.Record(absl::StrCat("destroy_qp(", step.end.name, ")"), "ok");
}

}  // namespace fauxband::differential
