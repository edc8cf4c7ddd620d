#include "emu/hca/qp_states.h"

#include <array>
#include <string>

#include "absl/strings/str_cat.h"
#include "base/verbs_names.h"
#include "emu/hca/adapter.h"

namespace fauxband::emu {
namespace {

struct MaskByType {
  int For(ibv_qp_type type) const {
    if (type == IBV_QPT_UD) return ud;
    return type == IBV_QPT_RC ? connected | rc_only : connected;
  }

  int ud = 0;
  int connected = 0;
  int rc_only = 0;
};

struct Transition {
  ibv_qp_state from;
  ibv_qp_state to;
  MaskByType required;
  MaskByType optional;
};

constexpr MaskByType kInitial = {
    .ud = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY,
    .connected = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
};

constexpr MaskByType kWhileSending = {
    .ud = IBV_QP_CUR_STATE | IBV_QP_QKEY,
    .connected = IBV_QP_CUR_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE,
    .rc_only = IBV_QP_MIN_RNR_TIMER,
};

constexpr int kRetryRules = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY;

// Besides these, any state may go to RESET, and any but RESET to ERR, with no attributes.
constexpr std::array kTransitions = {
    Transition{IBV_QPS_RESET, IBV_QPS_INIT, kInitial, {}},
    Transition{IBV_QPS_INIT, IBV_QPS_INIT, {}, kInitial},
    Transition{IBV_QPS_INIT,
               IBV_QPS_RTR,
               {.connected = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN,
                .rc_only = IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER},
               {.ud = IBV_QP_PKEY_INDEX | IBV_QP_QKEY,
                .connected = IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS | IBV_QP_ALT_PATH}},
    Transition{IBV_QPS_RTR,
               IBV_QPS_RTS,
               {.ud = IBV_QP_SQ_PSN,
                .connected = IBV_QP_SQ_PSN,
                .rc_only = kRetryRules | IBV_QP_MAX_QP_RD_ATOMIC},
               kWhileSending},
    Transition{IBV_QPS_RTS, IBV_QPS_RTS, {}, kWhileSending},
    Transition{IBV_QPS_RTS,
               IBV_QPS_SQD,
               {},
               {.ud = IBV_QP_EN_SQD_ASYNC_NOTIFY, .connected = IBV_QP_EN_SQD_ASYNC_NOTIFY}},
    Transition{IBV_QPS_SQD,
               IBV_QPS_SQD,
               {},
               {.ud = IBV_QP_PKEY_INDEX | IBV_QP_QKEY,
                .connected = IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS | IBV_QP_AV | IBV_QP_ALT_PATH |
                             IBV_QP_PATH_MIG_STATE,
                .rc_only = kRetryRules | IBV_QP_PORT | IBV_QP_MIN_RNR_TIMER |
                           IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_MAX_DEST_RD_ATOMIC}},
    Transition{IBV_QPS_SQD, IBV_QPS_RTS, {}, kWhileSending},
    Transition{IBV_QPS_SQE,
               IBV_QPS_RTS,
               {},
               {.ud = IBV_QP_CUR_STATE | IBV_QP_QKEY,
                .connected = IBV_QP_CUR_STATE | IBV_QP_ACCESS_FLAGS}},
};

std::string MaskNames(unsigned mask) {
  // In the order of their bits.
  static constexpr std::array kNames = {"STATE",
                                        "CUR_STATE",
                                        "EN_SQD_ASYNC_NOTIFY",
                                        "ACCESS_FLAGS",
                                        "PKEY_INDEX",
                                        "PORT",
                                        "QKEY",
                                        "AV",
                                        "PATH_MTU",
                                        "TIMEOUT",
                                        "RETRY_CNT",
                                        "RNR_RETRY",
                                        "RQ_PSN",
                                        "MAX_QP_RD_ATOMIC",
                                        "ALT_PATH",
                                        "MIN_RNR_TIMER",
                                        "SQ_PSN",
                                        "MAX_DEST_RD_ATOMIC",
                                        "PATH_MIG_STATE",
                                        "CAP",
                                        "DEST_QPN"};
  std::string names;
  for (size_t bit = 0; bit < 32; ++bit) {
    if ((mask >> bit & 1) == 0) continue;
    absl::StrAppend(
        &names, names.empty() ? "" : ", ",
        bit < kNames.size() ? absl::StrCat("IBV_QP_", kNames[bit]) : absl::StrCat("bit ", bit));
  }
  return names;
}

absl::Status CheckAlternatePath(Adapter& adapter, const ibv_qp_attr& attributes) {
  if (adapter.port().is_ethernet())
    return ErrnoError(EINVAL, "only InfiniBand has alternate paths");
  if (attributes.alt_port_num != attributes.alt_ah_attr.port_num) {
    return ErrnoError(EINVAL, "alt_port_num is %d, but alt_ah_attr.port_num is %d",
                      attributes.alt_port_num, attributes.alt_ah_attr.port_num);
  }
  return adapter.CheckPath(attributes.alt_ah_attr);
}

}  // namespace

QpChange ReliableInit(unsigned access, uint8_t port_number) {
  return {{.qp_state = IBV_QPS_INIT, .qp_access_flags = access, .port_num = port_number},
          IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS};
}

std::array<QpChange, 3> DatagramStart(uint32_t qkey, uint8_t port_number, uint16_t pkey_index) {
  return {{
      {{.qp_state = IBV_QPS_INIT, .qkey = qkey, .pkey_index = pkey_index, .port_num = port_number},
       IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY},
      {{.qp_state = IBV_QPS_RTR}, IBV_QP_STATE},
      {{.qp_state = IBV_QPS_RTS}, IBV_QP_STATE | IBV_QP_SQ_PSN},
  }};
}

absl::Status CheckTransition(ibv_qp_type type, ibv_qp_state from, ibv_qp_state to, int mask) {
  bool legal = to == IBV_QPS_RESET || (to == IBV_QPS_ERR && from != IBV_QPS_RESET);
  int required = 0;
  int optional = 0;
  for (const Transition& transition : kTransitions) {
    if (transition.from != from || transition.to != to) continue;
    legal = true;
    required = transition.required.For(type);
    optional = transition.optional.For(type);
  }
  if (!legal) {
    return ErrnoError(EINVAL, "a QP cannot go from %s to %s", StateName(from), StateName(to));
  }
  if (const int missing = required & ~mask; missing != 0) {
    return ErrnoError(EINVAL, "going from %s to %s also needs %s", StateName(from), StateName(to),
                      MaskNames(missing));
  }
  if (const int extra = mask & ~(IBV_QP_STATE | required | optional); extra != 0) {
    return ErrnoError(EINVAL, "going from %s to %s does not take %s for this type of QP",
                      StateName(from), StateName(to), MaskNames(extra));
  }
  return absl::OkStatus();
}

absl::Status CheckAttributes(Adapter& adapter, const ibv_qp_attr& attributes, int mask) {
  const Limits& limits = adapter.limits();
  absl::Status status;
  const auto check = [&](int bit, const char* name, uint64_t value, uint64_t low, uint64_t high) {
    if ((mask & bit) == 0 || (low <= value && value <= high)) return;
    status.Update(
        ErrnoError(EINVAL, "%s is %d; this device takes %d to %d", name, value, low, high));
  };
  const ibv_qp_attr& a = attributes;
  check(IBV_QP_PORT, "port_num", a.port_num, 1, adapter.ports().size());
  check(IBV_QP_PKEY_INDEX, "pkey_index", a.pkey_index, 0, std::max(limits.pkey_tbl_len, 1U) - 1);
  check(IBV_QP_DEST_QPN, "dest_qp_num", a.dest_qp_num, 0, kMulticastQp);
  check(IBV_QP_TIMEOUT, "timeout", a.timeout, 0, 31);
  check(IBV_QP_RETRY_CNT, "retry_cnt", a.retry_cnt, 0, 7);
  check(IBV_QP_RNR_RETRY, "rnr_retry", a.rnr_retry, 0, 7);
  check(IBV_QP_MIN_RNR_TIMER, "min_rnr_timer", a.min_rnr_timer, 0, 31);
  check(IBV_QP_MAX_QP_RD_ATOMIC, "max_rd_atomic", a.max_rd_atomic, 0, limits.max_qp_init_rd_atom);
  check(IBV_QP_MAX_DEST_RD_ATOMIC, "max_dest_rd_atomic", a.max_dest_rd_atomic, 0,
        limits.max_qp_rd_atom);
  if ((mask & IBV_QP_PATH_MTU) != 0) {
    check(IBV_QP_PATH_MTU, "path_mtu", a.path_mtu, IBV_MTU_256, adapter.port().mtu());
  }
  // Programs pass the rights of their regions here too.
  constexpr unsigned kKnownRights = 0x3ffU | 0x3ffU * IBV_ACCESS_OPTIONAL_FIRST;
  if ((mask & IBV_QP_ACCESS_FLAGS) != 0 && (a.qp_access_flags & ~kKnownRights) != 0) {
    status.Update(ErrnoError(EINVAL, "qp_access_flags has the unknown bits %#x",
                             a.qp_access_flags & ~kKnownRights));
  }
  if ((mask & IBV_QP_AV) != 0) status.Update(adapter.CheckPath(a.ah_attr));
  if ((mask & IBV_QP_ALT_PATH) != 0) status.Update(CheckAlternatePath(adapter, a));
  return status;
}

void CopyAttributes(const ibv_qp_attr& from, int mask, ibv_qp_attr& to) {
  const auto copy = [&](int bit, auto... fields) {
    if ((mask & bit) != 0) ((to.*fields = from.*fields), ...);
  };
  using A = ibv_qp_attr;
  copy(IBV_QP_EN_SQD_ASYNC_NOTIFY, &A::en_sqd_async_notify);
  copy(IBV_QP_ACCESS_FLAGS, &A::qp_access_flags);
  copy(IBV_QP_PKEY_INDEX, &A::pkey_index);
  copy(IBV_QP_PORT, &A::port_num);
  copy(IBV_QP_QKEY, &A::qkey);
  copy(IBV_QP_AV, &A::ah_attr);
  copy(IBV_QP_PATH_MTU, &A::path_mtu);
  copy(IBV_QP_TIMEOUT, &A::timeout);
  copy(IBV_QP_RETRY_CNT, &A::retry_cnt);
  copy(IBV_QP_RNR_RETRY, &A::rnr_retry);
  copy(IBV_QP_RQ_PSN, &A::rq_psn);
  copy(IBV_QP_MAX_QP_RD_ATOMIC, &A::max_rd_atomic);
  copy(IBV_QP_ALT_PATH, &A::alt_ah_attr, &A::alt_pkey_index, &A::alt_port_num, &A::alt_timeout);
  copy(IBV_QP_MIN_RNR_TIMER, &A::min_rnr_timer);
  copy(IBV_QP_SQ_PSN, &A::sq_psn);
  copy(IBV_QP_MAX_DEST_RD_ATOMIC, &A::max_dest_rd_atomic);
  copy(IBV_QP_PATH_MIG_STATE, &A::path_mig_state);
  copy(IBV_QP_DEST_QPN, &A::dest_qp_num);
  // Programs pass random 32-bit numbers, and drivers keep the low bits.
  to.rq_psn &= kPsnMask;
  to.sq_psn &= kPsnMask;
}

}  // namespace fauxband::emu
