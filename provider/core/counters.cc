#include "provider/core/counters.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/os.h"

namespace fauxband::provider {
namespace {

struct Name {
  DAT_HANDLE_TYPE owner;
  int index;
  const char* text;
};

// clang-format off
#define IA(name) Name{DAT_HANDLE_TYPE_IA, DCNT_IA_##name, "DCNT_IA_" #name}
#define EP(name) Name{DAT_HANDLE_TYPE_EP, DCNT_EP_##name, "DCNT_EP_" #name}
#define EVD(name) Name{DAT_HANDLE_TYPE_EVD, DCNT_EVD_##name, "DCNT_EVD_" #name}

// The counters that are kept.
constexpr std::array kNames = {
    IA(PZ_CREATE), IA(PZ_FREE), IA(LMR_CREATE), IA(LMR_FREE), IA(RMR_CREATE), IA(RMR_FREE),
    IA(PSP_CREATE), IA(PSP_CREATE_ANY), IA(PSP_FREE), IA(RSP_CREATE), IA(RSP_FREE),
    IA(EVD_CREATE), IA(EVD_FREE), IA(EP_CREATE), IA(EP_FREE), IA(SRQ_CREATE), IA(SRQ_FREE),
    IA(SP_CR), IA(SP_CR_ACCEPTED), IA(SP_CR_REJECTED), IA(ASYNC_ERROR), IA(ASYNC_QP_ERROR),
    IA(CM_LISTEN), IA(CM_REQ_TX), IA(CM_REQ_RX), IA(CM_USER_REJ_TX), IA(CM_USER_REJ_RX),
    IA(CM_ACTIVE_EST), IA(CM_PASSIVE_EST), IA(CM_AH_REQ_TX), IA(CM_AH_REQ_RX), IA(CM_AH_RESOLVED),
    IA(CM_ERR_REQ_FULLQ), IA(CM_ERR_REFUSED), IA(CM_ERR_TIMEOUT),
    IA(DIAG_ERR_SQ_RAE), IA(DIAG_ERR_SQ_RIRE), IA(DIAG_ERR_SQ_RREE), IA(DIAG_ERR_SQ_TREE),

    EP(CONNECT), EP(DISCONNECT), EP(POST_SEND), EP(POST_SEND_DATA), EP(POST_SEND_UD),
    EP(POST_SEND_UD_DATA), EP(POST_RECV), EP(POST_RECV_DATA), EP(POST_WRITE), EP(POST_WRITE_DATA),
    EP(POST_WRITE_IMM), EP(POST_WRITE_IMM_DATA), EP(POST_READ), EP(POST_READ_DATA),
    EP(POST_CMP_SWAP), EP(POST_FETCH_ADD), EP(RECV), EP(RECV_DATA), EP(RECV_UD), EP(RECV_UD_DATA),
    EP(RECV_IMM), EP(RECV_IMM_DATA), EP(RECV_RDMA_IMM), EP(RECV_RDMA_IMM_DATA),

    EVD(WAIT), EVD(WAIT_BLOCKED), EVD(WAIT_NOTIFY), EVD(DEQUEUE), EVD(DEQUEUE_FOUND),
    EVD(DEQUEUE_NOT_FOUND), EVD(DEQUEUE_POLL), EVD(DEQUEUE_POLL_FOUND),
};
// clang-format on

#undef IA
#undef EP
#undef EVD

std::string NameOf(DAT_HANDLE_TYPE owner, int index) {
  for (const Name& name : kNames) {
    if (name.owner == owner && name.index == index) return name.text;
  }
  return absl::StrCat("counter ", index);
}

// Empty if `which` is out of range.
std::span<uint64_t> Select(std::span<uint64_t> counters, int which) {
  if (which < 0 || which > std::ssize(counters)) return {};
  return which == std::ssize(counters) ? counters : counters.subspan(which, 1);
}

}  // namespace

void IaCounters::Count(DAT_IA_COUNTERS counter) {
  const DAT_IA_COUNTER_TYPE group = counter >= DCNT_IA_DIAG_ERR_RQ_RAE ? DCNT_IA_DIAG : DCNT_IA_CM;
  if (counter < DCNT_IA_CM_LISTEN || running_[group]) ++values_[counter];
}

DAT_RETURN IaCounters::SetRunning(int group, bool running) {
  if (group < 0 || group >= std::ssize(running_)) return BadArgument(DAT_INVALID_ARG2);
  running_[group] = running;
  return kOk;
}

DAT_RETURN QueryCounters(std::span<uint64_t> counters, int which, DAT_UINT64* values, bool reset) {
  const std::span<uint64_t> selected = Select(counters, which);
  if (selected.empty()) return BadArgument(DAT_INVALID_ARG2);
  if (values == nullptr) return BadArgument(DAT_INVALID_ARG3);
  std::ranges::copy(selected, values);
  if (reset) std::ranges::fill(selected, 0);
  return kOk;
}

DAT_RETURN PrintCounters(std::span<uint64_t> counters, DAT_HANDLE_TYPE owner, int which,
                         bool reset) {
  const std::span<uint64_t> selected = Select(counters, which);
  if (selected.empty()) return BadArgument(DAT_INVALID_ARG2);
  for (uint64_t& value : selected) {
    if (value != 0 || selected.size() == 1) {
      Report(absl::StrCat(NameOf(owner, &value - counters.data()), " = ", value));
    }
    if (reset) value = 0;
  }
  return kOk;
}

}  // namespace fauxband::provider
