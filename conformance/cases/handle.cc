// Every call, given a handle that is no good.

#include <vector>

#include "conformance/fixture/fixture.h"

namespace fauxband::conformance {
namespace {

enum class Flaw { kNull, kFreed, kWrongKind };

// Some providers lack some calls, which other cases hold against them.
#define EXPECT_REFUSED_OR_LACKING(call, refusal) \
  EXPECT_RETURNS(call, refusal, DAT_MODEL_NOT_SUPPORTED, DAT_NOT_IMPLEMENTED)

class Handle : public Fixture {
 protected:
  DAT_HANDLE Flawed(DAT_HANDLE_TYPE kind, Flaw flaw) {
    if (flaw == Flaw::kNull) return nullptr;
    if (flaw == Flaw::kWrongKind) return kind == DAT_HANDLE_TYPE_PZ ? async_evd() : pz();
    DAT_HANDLE object = NewObject(kind);
    MUST(FreeObject(kind, object));
    return object;
  }

  // Makes every call whose first argument is of this kind. The other arguments are good.
  void ExpectEveryCallRefuses(DAT_HANDLE_TYPE kind, Flaw flaw) {
    // First, since an object that is made later could take the place of the freed one.
    good_ = NewEp();
    cr_evd_ = NewEvd(DAT_EVD_CR_FLAG);
    segment_ = good_.buffer.Local(0, 8);
    DAT_HANDLE bad = Flawed(kind, flaw);
    switch (kind) {
      case DAT_HANDLE_TYPE_IA:
        return CallIa(bad);
      case DAT_HANDLE_TYPE_PZ:
        return CallPz(bad);
      case DAT_HANDLE_TYPE_LMR:
        return CallLmr(bad);
      case DAT_HANDLE_TYPE_RMR:
        return CallRmr(bad);
      case DAT_HANDLE_TYPE_EVD:
        return CallEvd(bad);
      case DAT_HANDLE_TYPE_CNO:
        return CallCno(bad);
      case DAT_HANDLE_TYPE_EP:
        return CallEp(bad);
      case DAT_HANDLE_TYPE_CR:
        return CallCr(bad);
      case DAT_HANDLE_TYPE_SRQ:
        return CallSrq(bad);
      default:
        return CallServicePoint(kind, bad);
    }
  }

 private:
  void CallIa(DAT_IA_HANDLE bad) {
    constexpr DAT_RETURN kRefused = BadHandle(DAT_INVALID_HANDLE_IA);
    DAT_IA_ATTR attributes = {};
    DAT_CONN_QUAL qualifier = 20'000;
    Buffer b = good_.buffer;
    EXPECT_RETURNS(dat_ia_query(bad, &made_, DAT_IA_FIELD_ALL, &attributes, 0, nullptr), kRefused);
    EXPECT_RETURNS(dat_pz_create(bad, &made_), kRefused);
    EXPECT_RETURNS(dat_cno_create(bad, kNoAgent, &made_), kRefused);
    EXPECT_RETURNS(dat_evd_create(bad, 4, nullptr, DAT_EVD_DTO_FLAG, &made_), kRefused);
    EXPECT_RETURNS(dat_ep_create(bad, pz(), good_.recv_evd, good_.request_evd, good_.connect_evd,
                                 nullptr, &made_),
                   kRefused);
    EXPECT_RETURNS(dat_lmr_create(bad, DAT_MEM_TYPE_VIRTUAL, {.for_va = b.data}, b.size, pz(),
                                  DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &made_, &b.lmr_context,
                                  &b.rmr_context, nullptr, nullptr),
                   kRefused);
    EXPECT_RETURNS(dat_lmr_sync_rdma_read(bad, &segment_, 1), kRefused);
    EXPECT_RETURNS(dat_lmr_sync_rdma_write(bad, &segment_, 1), kRefused);
    EXPECT_RETURNS(dat_psp_create(bad, qualifier, cr_evd_, DAT_PSP_CONSUMER_FLAG, &made_),
                   kRefused);
    EXPECT_RETURNS(dat_psp_create_any(bad, &qualifier, cr_evd_, DAT_PSP_CONSUMER_FLAG, &made_),
                   kRefused);
    EXPECT_RETURNS(dat_rsp_create(bad, qualifier, good_.handle, cr_evd_, &made_), kRefused);
    EXPECT_RETURNS(dat_ia_close(bad, DAT_CLOSE_ABRUPT_FLAG), kRefused);
  }

  void CallPz(DAT_PZ_HANDLE bad) {
    constexpr DAT_RETURN kRefused = BadHandle(DAT_INVALID_HANDLE_PZ);
    DAT_PZ_PARAM param = {};
    EXPECT_RETURNS(dat_pz_query(bad, DAT_PZ_FIELD_ALL, &param), kRefused);
    if (limits().max_rmrs > 0) EXPECT_REFUSED_OR_LACKING(TryNewRmr(bad, &made_), kRefused);
    EXPECT_RETURNS(dat_pz_free(bad), kRefused);
  }

  static void CallLmr(DAT_LMR_HANDLE bad) {
    constexpr DAT_RETURN kRefused = BadHandle(DAT_INVALID_HANDLE_LMR);
    DAT_LMR_PARAM param = {};
    EXPECT_RETURNS(dat_lmr_query(bad, DAT_LMR_FIELD_ALL, &param), kRefused);
    EXPECT_RETURNS(dat_lmr_free(bad), kRefused);
  }

  void CallRmr(DAT_RMR_HANDLE bad) {
    constexpr DAT_RETURN kRefused = BadHandle(DAT_INVALID_HANDLE_RMR);
    DAT_RMR_PARAM param = {};
    DAT_RMR_CONTEXT context = 0;
    EXPECT_RETURNS(dat_rmr_query(bad, DAT_RMR_FIELD_ALL, &param), kRefused);
    EXPECT_RETURNS(
        PostBind(bad, good_, good_.buffer, segment_, DAT_MEM_PRIV_REMOTE_READ_FLAG, &context),
        kRefused);
    EXPECT_RETURNS(dat_rmr_free(bad), kRefused);
  }

  static void CallEvd(DAT_EVD_HANDLE bad) {
    DAT_EVD_PARAM param = {};
    DAT_EVENT event = {};
    DAT_COUNT more = 0;
    EXPECT_RETURNS(dat_evd_query(bad, DAT_EVD_FIELD_ALL, &param), DAT_INVALID_HANDLE);
    EXPECT_RETURNS(dat_evd_dequeue(bad, &event), DAT_INVALID_HANDLE);
    EXPECT_RETURNS(dat_evd_wait(bad, 0, 1, &event, &more), DAT_INVALID_HANDLE);
    EXPECT_RETURNS(PostSoftwareEvent(bad, 1), DAT_INVALID_HANDLE);
    EXPECT_RETURNS(dat_evd_resize(bad, 4), DAT_INVALID_HANDLE);
    EXPECT_RETURNS(dat_evd_enable(bad), DAT_INVALID_HANDLE);
    EXPECT_RETURNS(dat_evd_disable(bad), DAT_INVALID_HANDLE);
    EXPECT_RETURNS(dat_evd_set_unwaitable(bad), DAT_INVALID_HANDLE);
    EXPECT_RETURNS(dat_evd_clear_unwaitable(bad), DAT_INVALID_HANDLE);
    EXPECT_RETURNS(dat_evd_modify_cno(bad, nullptr), DAT_INVALID_HANDLE);
    EXPECT_RETURNS(dat_evd_free(bad), DAT_INVALID_HANDLE);
  }

  void CallCno(DAT_CNO_HANDLE bad) {
    constexpr DAT_RETURN kRefused = BadHandle(DAT_INVALID_HANDLE_CNO);
    DAT_CNO_PARAM param = {};
    EXPECT_RETURNS(dat_cno_query(bad, DAT_CNO_FIELD_ALL, &param), kRefused);
    EXPECT_RETURNS(dat_cno_wait(bad, 0, &made_), kRefused);
    EXPECT_RETURNS(dat_cno_modify_agent(bad, kNoAgent), kRefused);
    EXPECT_REFUSED_OR_LACKING(dat_cno_trigger(bad, &made_), kRefused);
    EXPECT_RETURNS(dat_cno_free(bad), kRefused);
  }

  void CallEp(DAT_EP_HANDLE bad) {
    constexpr DAT_RETURN kRefused = BadHandle(DAT_INVALID_HANDLE_EP);
    const Endpoint ep = {.handle = bad};
    const DAT_RMR_TRIPLET remote = good_.buffer.Remote(0, 8);
    DAT_EP_PARAM param = {.ep_attr = Attributes()};
    DAT_BOOLEAN idle = DAT_FALSE;
    DAT_COUNT count = 0;
    EXPECT_RETURNS(dat_ep_query(bad, DAT_EP_FIELD_ALL, &param), kRefused);
    EXPECT_RETURNS(dat_ep_get_status(bad, &param.ep_state, &idle, &idle), kRefused);
    EXPECT_RETURNS(dat_ep_modify(bad, DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS, &param), kRefused);
    EXPECT_RETURNS(Connect(bad, 20'000), kRefused);
    EXPECT_RETURNS(dat_ep_disconnect(bad, DAT_CLOSE_ABRUPT_FLAG), kRefused);
    EXPECT_RETURNS(dat_ep_reset(bad), kRefused);
    EXPECT_RETURNS(Send(ep, {segment_}), kRefused);
    EXPECT_RETURNS(Receive(ep, {segment_}), kRefused);
    EXPECT_RETURNS(Write(ep, {segment_}, remote), kRefused);
    EXPECT_RETURNS(Read(ep, {segment_}, remote), kRefused);
    EXPECT_REFUSED_OR_LACKING(dat_ep_recv_query(bad, &count, &count), kRefused);
    EXPECT_REFUSED_OR_LACKING(dat_ep_set_watermark(bad, DAT_HW_DEFAULT, DAT_HW_DEFAULT), kRefused);
    EXPECT_RETURNS(dat_ep_free(bad), kRefused);
  }

  void CallCr(DAT_CR_HANDLE bad) const {
    constexpr DAT_RETURN kRefused = BadHandle(DAT_INVALID_HANDLE_CR);
    DAT_CR_PARAM param = {};
    EXPECT_RETURNS(dat_cr_query(bad, DAT_CR_FIELD_ALL, &param), kRefused);
    EXPECT_RETURNS(Accept(bad, good_.handle), kRefused);
    EXPECT_REFUSED_OR_LACKING(dat_cr_handoff(bad, 20'000), kRefused);
    EXPECT_RETURNS(Reject(bad), kRefused);
  }

  void CallSrq(DAT_SRQ_HANDLE bad) {
    NeedSrqs();
    constexpr DAT_RETURN kRefused = BadHandle(DAT_INVALID_HANDLE_SRQ);
    DAT_SRQ_PARAM param = {};
    EXPECT_RETURNS(dat_srq_query(bad, DAT_SRQ_FIELD_ALL, &param), kRefused);
    EXPECT_RETURNS(PostToSrq(bad, {segment_}), kRefused);
    EXPECT_RETURNS(dat_srq_resize(bad, 4), kRefused);
    EXPECT_REFUSED_OR_LACKING(dat_srq_set_lw(bad, 1), kRefused);
    EXPECT_RETURNS(dat_srq_free(bad), kRefused);
  }

  static void CallServicePoint(DAT_HANDLE_TYPE kind, DAT_HANDLE bad) {
    if (kind == DAT_HANDLE_TYPE_PSP) {
      DAT_PSP_PARAM param = {};
      EXPECT_RETURNS(dat_psp_query(bad, DAT_PSP_FIELD_ALL, &param),
                     BadHandle(DAT_INVALID_HANDLE_PSP));
      EXPECT_RETURNS(dat_psp_free(bad), BadHandle(DAT_INVALID_HANDLE_PSP));
    } else if (kind == DAT_HANDLE_TYPE_RSP) {
      DAT_RSP_PARAM param = {};
      EXPECT_RETURNS(dat_rsp_query(bad, DAT_RSP_FIELD_ALL, &param),
                     BadHandle(DAT_INVALID_HANDLE_RSP));
      EXPECT_RETURNS(dat_rsp_free(bad), BadHandle(DAT_INVALID_HANDLE_RSP));
    } else {
      DAT_CSP_PARAM param = {};
      EXPECT_REFUSED_OR_LACKING(dat_csp_query(bad, DAT_CSP_FIELD_ALL, &param),
                                BadHandle(DAT_INVALID_HANDLE_CSP));
      EXPECT_REFUSED_OR_LACKING(dat_csp_free(bad), BadHandle(DAT_INVALID_HANDLE_CSP));
    }
  }

  Endpoint good_;
  DAT_EVD_HANDLE cr_evd_ = nullptr;
  DAT_LMR_TRIPLET segment_ = {};
  DAT_HANDLE made_ = nullptr;
};

std::vector<Variant<Flaw>> FlawsButNull() {
  return {{"Freed", Flaw::kFreed}, {"WrongKind", Flaw::kWrongKind}};
}

REQUIRED_FOR_EACH(Handle, NullIsRefused, "GEN-2", AllKinds()) {
  ExpectEveryCallRefuses(param, Flaw::kNull);
}

REQUIRED_FOR_EACH(Handle, FreedIsRefused, "GEN-2", AllKinds()) {
  ExpectEveryCallRefuses(param, Flaw::kFreed);
}

REQUIRED_FOR_EACH(Handle, WrongKindIsRefused, "GEN-2", AllKinds()) {
  ExpectEveryCallRefuses(param, Flaw::kWrongKind);
}

REQUIRED_FOR_EACH(Handle, PzArgumentIsChecked, "GEN-2", FlawsButNull()) {
  constexpr DAT_RETURN kRefused = BadHandle(DAT_INVALID_HANDLE_PZ);
  EpOptions parts = Complete();
  Buffer buffer = NewBuffer();
  parts.pz = Flawed(DAT_HANDLE_TYPE_PZ, param);
  DAT_HANDLE made = nullptr;
  EXPECT_RETURNS(TryNewEp(parts, &made), kRefused);
  EXPECT_RETURNS(Register(buffer, DAT_MEM_TYPE_VIRTUAL, {.for_va = buffer.data},
                          DAT_MEM_PRIV_ALL_FLAG, parts.pz),
                 kRefused);
  DAT_SRQ_ATTR attributes = {.max_recv_dtos = 1, .max_recv_iov = 1};
  if (provider().srq_supported == DAT_TRUE) {
    EXPECT_RETURNS(dat_srq_create(ia(), parts.pz, &attributes, &made), kRefused);
  }
}

REQUIRED_FOR_EACH(Handle, EvdArgumentIsChecked, "GEN-2", FlawsButNull()) {
  const EpOptions good = Complete();
  DAT_EVD_HANDLE bad = Flawed(DAT_HANDLE_TYPE_EVD, param);
  DAT_HANDLE made = nullptr;
  EXPECT_RETURNS(dat_ep_create(ia(), pz(), bad, good.request_evd, good.connect_evd, nullptr, &made),
                 BadHandle(DAT_INVALID_HANDLE_EVD_RECV));
  EXPECT_RETURNS(dat_ep_create(ia(), pz(), good.recv_evd, bad, good.connect_evd, nullptr, &made),
                 BadHandle(DAT_INVALID_HANDLE_EVD_REQUEST));
  EXPECT_RETURNS(dat_ep_create(ia(), pz(), good.recv_evd, good.request_evd, bad, nullptr, &made),
                 BadHandle(DAT_INVALID_HANDLE_EVD_CONN));
  EXPECT_RETURNS(dat_psp_create(ia(), 20'000, bad, DAT_PSP_CONSUMER_FLAG, &made),
                 BadHandle(DAT_INVALID_HANDLE_EVD_CR));
}

REQUIRED_FOR_EACH(Handle, CnoArgumentIsChecked, "GEN-2 EVD-CREATE-1 CNO-MOD-1", FlawsButNull()) {
  DAT_EVD_HANDLE evd = NewSoftwareEvd();
  DAT_CNO_HANDLE bad = Flawed(DAT_HANDLE_TYPE_CNO, param);
  EXPECT_RETURNS(dat_evd_modify_cno(evd, bad), BadHandle(DAT_INVALID_HANDLE_CNO));
  EXPECT_RETURNS(dat_evd_create(ia(), 4, bad, DAT_EVD_SOFTWARE_FLAG, &evd),
                 BadHandle(DAT_INVALID_HANDLE_CNO));
}

REQUIRED_FOR_EACH(Handle, EpArgumentIsChecked, "GEN-2", FlawsButNull()) {
  constexpr DAT_RETURN kRefused = BadHandle(DAT_INVALID_HANDLE_EP);
  const Scene scene = Reach(kActivePending);
  const DAT_CONN_QUAL qualifier = UnusedQualifier();
  DAT_EP_HANDLE bad = Flawed(DAT_HANDLE_TYPE_EP, param);
  DAT_RSP_HANDLE rsp = nullptr;
  EXPECT_RETURNS(Accept(scene.cr, bad), kRefused);
  EXPECT_RETURNS(dat_rsp_create(ia(), qualifier, bad, scene.listener.evd, &rsp), kRefused);
  EXPECT_RETURNS(
      dat_ep_dup_connect(scene.peer.handle, bad, Patience(), 0, nullptr, DAT_QOS_BEST_EFFORT),
      kRefused);
}

REQUIRED_FOR_EACH(Handle, SrqArgumentIsChecked, "GEN-2", FlawsButNull()) {
  NeedSrqs();
  EpOptions parts = Complete();
  parts.srq = Flawed(DAT_HANDLE_TYPE_SRQ, param);
  DAT_EP_HANDLE ep = nullptr;
  EXPECT_RETURNS(TryNewEp(parts, &ep), BadHandle(DAT_INVALID_HANDLE_SRQ));
}

REQUIRED(Handle, CallsOnAnyObjectNeedALiveOne, "GEN-2 CTX-1") {
  for (const Flaw flaw : {Flaw::kNull, Flaw::kFreed}) {
    DAT_HANDLE bad = Flawed(DAT_HANDLE_TYPE_PZ, flaw);
    DAT_CONTEXT context = {};
    DAT_HANDLE_TYPE kind = {};
    EXPECT_RETURNS(dat_get_consumer_context(bad, &context), DAT_INVALID_HANDLE);
    EXPECT_RETURNS(dat_set_consumer_context(bad, context), DAT_INVALID_HANDLE);
    EXPECT_RETURNS(dat_get_handle_type(bad, &kind), DAT_INVALID_HANDLE);
  }
}

ADVISORY(Handle, FreedIsNotReusedAtOnce, "GEN-2") {
  DAT_PZ_HANDLE freed = Flawed(DAT_HANDLE_TYPE_PZ, Flaw::kFreed);
  for (int i = 0; i < 16; ++i) {
    DAT_PZ_HANDLE next = NewPz();
    ASSERT_NE(next, freed);
    MUST(dat_pz_free(next));
  }
}

ADVISORY(Handle, ObjectOfAnotherIaIsRefused, "GEN-2 IA-OPEN-1") {
  const EpOptions foreign = Complete();
  SwitchTo(OpenIa());
  DAT_EP_HANDLE ep = nullptr;
  EXPECT_RETURNS(TryNewEp(Complete({.pz = foreign.pz}), &ep), DAT_INVALID_HANDLE,
                 DAT_INVALID_PARAMETER);
  EXPECT_RETURNS(TryNewEp(Complete({.recv_evd = foreign.recv_evd}), &ep), DAT_INVALID_HANDLE,
                 DAT_INVALID_PARAMETER);
}

}  // namespace
}  // namespace fauxband::conformance
