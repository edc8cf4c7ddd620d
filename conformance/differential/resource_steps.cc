// Regions, windows, CQs and SRQs, and calls that leave nothing behind.

#include <array>

#include "absl/strings/str_format.h"
#include "conformance/differential/steps.h"

namespace fauxband::differential {
namespace {

unsigned DrawRights(Step& step) {
  // Local write and the three remote rights.
  return step.dice.Below(16) | (step.dice.OneIn(3) ? 0 : unsigned{IBV_ACCESS_LOCAL_WRITE}) |
         (step.dice.OneIn(2) ? unsigned{IBV_ACCESS_MW_BIND} : 0);
}

// The library of siw unmaps a queue before it asks the kernel.
bool SurvivesRefusedDestruction(const Step& step) { return !step.device().is_iwarp(); }

// `object` stays as it is if the call fails.
template <typename T, typename Deleter>
void TryToDestroy(Step& step, const char* call, std::unique_ptr<T, Deleter>& object,
                  int (*destroy)(T*)) {
  const int error = destroy(object.get());
  step.Record(absl::StrCat(call, "(", step.end.name, ")"), Outcome(error));
  if (error == 0) std::ignore = object.release();
}

void Reregister(Step& step) {
  End& end = step.end;
  const int flags =
      step.dice.Pick<int>({IBV_REREG_MR_CHANGE_ACCESS, IBV_REREG_MR_CHANGE_ACCESS,
                           IBV_REREG_MR_CHANGE_PD, IBV_REREG_MR_CHANGE_TRANSLATION, 0, 8});
  const unsigned rights =
      (flags == IBV_REREG_MR_CHANGE_ACCESS) != step.dice.OneIn(8) ? DrawRights(step) : 0;
  const int result = ibv_rereg_mr(end.spare.get(), flags, step.world.other_pd(), end.memory->data(),
                                  kPage, rights);
  step.Record(absl::StrFormat("rereg_mr(%s flags=%d rights=%#x)", end.name, flags, rights),
              result == 0 ? "ok" : absl::StrCat(result, " ", Outcome(errno)));
  end.spare_keys = {end.spare->lkey, end.spare->rkey};
}

void Bind(Step& step) {
  End& end = step.end;
  const bool to_spare = end.spare != nullptr && step.dice.OneIn(2);
  const ibv_mw_bind_info range = {
      .mr = (to_spare ? end.spare : end.region).get(),
      .addr = end.AddressOf(kTarget),
      .length = step.dice.Pick<uint64_t>({kPage, kPage, kPage, 64, 0, kMemorySize}),
      .mw_access_flags = step.dice.Below(8) * IBV_ACCESS_REMOTE_WRITE};
  const uint64_t id = step.NewWorkId();
  int error = 0;
  if (end.window->type == IBV_MW_TYPE_1) {
    ibv_mw_bind bind = {id, IBV_SEND_SIGNALED, range};
    error = ibv_bind_mw(end.qp(), end.window.get(), &bind);
  } else {
    ibv_send_wr request = {.wr_id = id, .opcode = IBV_WR_BIND_MW, .send_flags = IBV_SEND_SIGNALED};
    request.bind_mw = {end.window.get(), ibv_inc_rkey(end.window->rkey), range};
    ibv_send_wr* refused = nullptr;
    error = ibv_post_send(end.qp(), &request, &refused);
    if (error == 0) end.window->rkey = request.bind_mw.rkey;
  }
  step.Record(absl::StrFormat("bind_mw(%s %d type=%d%s length=%d rights=%#x)", end.name, id,
                              end.window->type, to_spare ? " spare" : "", range.length,
                              range.mw_access_flags),
              Outcome(error));
  if (error == 0) end.requests[id] = 0;
  end.window_key = end.window->rkey;
}

void Invalidate(Step& step) {
  End& end = step.end;
  const bool is_of_region = step.dice.OneIn(8) && end.spare != nullptr;
  ibv_send_wr request = {
      .wr_id = step.NewWorkId(), .opcode = IBV_WR_LOCAL_INV, .send_flags = IBV_SEND_SIGNALED};
  request.invalidate_rkey = is_of_region ? end.spare_keys.remote : end.TakeKeyToInvalidate();
  ibv_send_wr* refused = nullptr;
  const int error = ibv_post_send(end.qp(), &request, &refused);
  step.Record(absl::StrFormat("local_inv(%s %d %s)", end.name, request.wr_id,
                              is_of_region ? "region" : absl::StrCat("type=", end.window->type)),
              Outcome(error));
  if (error == 0) end.requests[request.wr_id] = 0;
}

template <auto kDestroy, typename T>
std::string OutcomeOfMaking(T* made) {
  const std::string outcome = Outcome(made);
  if (made != nullptr) kDestroy(made);
  return outcome;
}

template <typename Change>
std::string TryQp(Step& step, Change change) {
  ibv_qp_init_attr attributes = {.send_cq = step.end.send_cq.get(),
                                 .recv_cq = step.end.receive_cq.get(),
                                 .cap = {1, 1, 1, 1},
                                 .qp_type = IBV_QPT_RC};
  change(attributes, step.device().limits);
  return OutcomeOfMaking<ibv_destroy_qp>(ibv_create_qp(step.world.pd(), &attributes));
}

std::string TryCq(Step& step, int size, int vector) {
  return OutcomeOfMaking<ibv_destroy_cq>(
      ibv_create_cq(step.device().context, size, nullptr, nullptr, vector));
}

std::string TrySrq(Step& step, uint32_t depth, uint32_t segments) {
  ibv_srq_init_attr attributes = {.attr = {depth, segments}};
  return OutcomeOfMaking<ibv_destroy_srq>(ibv_create_srq(step.world.pd(), &attributes));
}

std::string TryRegion(Step& step, uint64_t address, size_t length, unsigned rights,
                      uint64_t skew = 0) {
  return OutcomeOfMaking<ibv_dereg_mr>(ibv_reg_mr_iova2(
      step.world.pd(), reinterpret_cast<void*>(address), length, address + skew, rights));
}

template <typename Change>
std::string TryPath(Step& step, Change change) {
  ibv_ah_attr path = step.device().path_to_self;
  change(path);
  return OutcomeOfMaking<ibv_destroy_ah>(ibv_create_ah(step.world.pd(), &path));
}

std::string TryGroup(Step& step, int (*call)(ibv_qp*, const ibv_gid*, uint16_t),
                     uint8_t first_byte) {
  ibv_qp* const qp = step.end.qp();
  if (qp == nullptr) return "no QP";
  const ibv_gid group = {{first_byte, 0x0e, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}};
  const int error = call(qp, &group, 0xc001);
  if (error == 0) ibv_detach_mcast(qp, &group, 0xc001);
  return Outcome(error);
}

struct OddCall {
  const char* name;
  std::string (*make)(Step&);
};

constexpr auto kOddCalls = std::to_array<OddCall>({
    {"create_qp(deep)", [](Step& s) { return TryQp(s, [](auto& a, auto& most) { a.cap.max_send_wr = most.max_qp_wr + 1; }); }},
    {"create_qp(deep_receives)", [](Step& s) { return TryQp(s, [](auto& a, auto& most) { a.cap.max_recv_wr = most.max_qp_wr + 1; }); }},
    {"create_qp(wide)", [](Step& s) { return TryQp(s, [](auto& a, auto& most) { a.cap.max_send_sge = most.max_sge + 1; }); }},
    {"create_qp(much_inline)", [](Step& s) { return TryQp(s, [](auto& a, auto&) { a.cap.max_inline_data = 5000; }); }},
    {"create_qp(no_sends)", [](Step& s) { return TryQp(s, [](auto& a, auto&) { a.cap.max_send_wr = 0; }); }},
    {"create_qp(no_receives)", [](Step& s) { return TryQp(s, [](auto& a, auto&) { a.cap.max_recv_wr = 0; }); }},
    {"create_qp(no_segments)", [](Step& s) { return TryQp(s, [](auto& a, auto&) { a.cap.max_send_sge = a.cap.max_recv_sge = 0; }); }},
    {"create_qp(no_type)", [](Step& s) { return TryQp(s, [](auto& a, auto&) { a.qp_type = {}; }); }},
    {"create_cq(empty)", [](Step& s) { return TryCq(s, 0, 0); }},
    {"create_cq(negative)", [](Step& s) { return TryCq(s, -1, 0); }},
    {"create_cq(deep)", [](Step& s) { return TryCq(s, s.device().limits.max_cqe + 1, 0); }},
    {"create_cq(bad_vector)", [](Step& s) { return TryCq(s, 1, s.device().context->num_comp_vectors); }},
    {"create_srq(empty)", [](Step& s) { return TrySrq(s, 0, 1); }},
    {"create_srq(no_segments)", [](Step& s) { return TrySrq(s, 1, 0); }},
    {"create_srq(deep)", [](Step& s) { return TrySrq(s, s.device().limits.max_srq_wr + 1, 1); }},
    {"create_srq(wide)", [](Step& s) { return TrySrq(s, 1, s.device().limits.max_srq_sge + 1); }},
    {"reg_mr(no_page)", [](Step& s) { return TryRegion(s, s.end.AddressOf(0), 0, 0); }},
    {"reg_mr(empty)", [](Step& s) { return TryRegion(s, s.end.AddressOf(8), 0, 0); }},
    {"reg_mr(null)", [](Step& s) { return TryRegion(s, 0, 8, 0); }},
    {"reg_mr(wraps)", [](Step& s) { return TryRegion(s, s.end.AddressOf(8), SIZE_MAX, 0); }},
    {"reg_mr(skewed)", [](Step& s) { return TryRegion(s, s.end.AddressOf(0), 8, 0, 8); }},
    {"reg_mr(unknown_right)", [](Step& s) { return TryRegion(s, s.end.AddressOf(0), 8, 1 << 16); }},
    {"reg_mr(relaxed)", [](Step& s) { return TryRegion(s, s.end.AddressOf(0), 8, IBV_ACCESS_RELAXED_ORDERING); }},
    {"reg_mr(constant)", [](Step& s) { return TryRegion(s, reinterpret_cast<uintptr_t>("constant"), 8, IBV_ACCESS_LOCAL_WRITE); }},
    {"reg_mr(constant_for_windows)", [](Step& s) { return TryRegion(s, reinterpret_cast<uintptr_t>("constant"), 8, IBV_ACCESS_MW_BIND); }},
    {"create_ah(not_global)", [](Step& s) { return TryPath(s, [](auto& path) { path.is_global = 0; }); }},
    {"create_ah(port_0)", [](Step& s) { return TryPath(s, [](auto& path) { path.port_num = 0; }); }},
    {"create_ah(gid_0)", [](Step& s) { return TryPath(s, [](auto& path) { path.grh.sgid_index = 0; }); }},
    {"create_ah(empty_gid)", [](Step& s) { return TryPath(s, [](auto& path) { path.grh.sgid_index = 7; }); }},
    {"create_ah(to_zeros)", [](Step& s) { return TryPath(s, [](auto& path) { path.grh.dgid = {}; }); }},
    {"alloc_mw(no_type)", [](Step& s) { return OutcomeOfMaking<ibv_dealloc_mw>(ibv_alloc_mw(s.world.pd(), {})); }},
    {"attach_mcast(group)", [](Step& s) { return TryGroup(s, ibv_attach_mcast, 0xff); }},
    {"attach_mcast(unicast)", [](Step& s) { return TryGroup(s, ibv_attach_mcast, 0xfe); }},
    {"detach_mcast(group)", [](Step& s) { return TryGroup(s, ibv_detach_mcast, 0xff); }},
    {"dealloc_pd(in_use)", [](Step& s) { return Outcome(ibv_dealloc_pd(s.world.pd())); }},
    {"destroy_comp_channel(in_use)", [](Step& s) { return Outcome(ibv_destroy_comp_channel(s.end.send_cq->channel)); }},
    {"query_port(0)", [](Step& s) { ibv_port_attr port; return Outcome(ibv_query_port(s.device().context, 0, &port)); }},
    {"query_gid(beyond)", [](Step& s) { ibv_gid_entry entry; return Outcome(ibv_query_gid_ex(s.device().context, 1, s.device().port.gid_tbl_len, &entry, 0)); }},
    {"query_gid(empty)", [](Step& s) { ibv_gid_entry entry; return Outcome(ibv_query_gid_ex(s.device().context, 1, 7, &entry, 0)); }},
});

}  // namespace

void ChangeRegion(Step& step) {
  End& end = step.end;
  if (end.spare != nullptr)
    return step.dice.OneIn(5) ? Reregister(step)
                              : TryToDestroy(step, "dereg_mr", end.spare, ibv_dereg_mr);
  const unsigned rights = DrawRights(step);
  const bool is_elsewhere = step.dice.OneIn(6);
  end.spare.reset(ibv_reg_mr(is_elsewhere ? step.world.other_pd() : step.world.pd(),
                             end.memory->data(), kSink, rights));
  step.Record(
      absl::StrFormat("reg_mr(%s rights=%#x%s)", end.name, rights, is_elsewhere ? " other_pd" : ""),
      Outcome(end.spare.get()));
  if (end.spare != nullptr) end.spare_keys = {end.spare->lkey, end.spare->rkey};
}

void ChangeWindow(Step& step) {
  End& end = step.end;
  if (end.window == nullptr) {
    const ibv_mw_type type = step.dice.Pick({IBV_MW_TYPE_1, IBV_MW_TYPE_2});
    end.window.reset(ibv_alloc_mw(step.world.pd(), type));
    step.Record(absl::StrFormat("alloc_mw(%s type=%d)", end.name, type), Outcome(end.window.get()));
    if (end.window == nullptr) return;
    end.window_key = end.window->rkey;
    end.window_is_bound = false;
  } else if (step.dice.OneIn(6)) {
    return TryToDestroy(step, "dealloc_mw", end.window, ibv_dealloc_mw);
  }
  if (end.qp() == nullptr || end.known_state != IBV_QPS_RTS ||
      end.requests.size() >= kQueueDepth / 4)
    return;
  // The library of rxe would look for an address handle.
  if (end.qp()->qp_type == IBV_QPT_UD) return;
  return step.dice.OneIn(end.window_is_bound ? 2 : 12) ? Invalidate(step) : Bind(step);
}

void ChangeCq(Step& step) {
  End& end = step.end;
  const bool is_for_sends = step.dice.OneIn(3);
  ibv_cq* const cq = (is_for_sends ? end.send_cq : end.receive_cq).get();
  const std::string name = end.name + (is_for_sends ? " send" : " recv");
  if (step.dice.OneIn(8) && end.qp() != nullptr && SurvivesRefusedDestruction(step))
    return step.Record("destroy_cq(" + name + ")", Outcome(ibv_destroy_cq(cq)));
  if (step.dice.OneIn(5)) {
    const int size = step.dice.Pick({0, 100, 200});
    const int error = ibv_resize_cq(cq, size);
    return step.Record(absl::StrFormat("resize_cq(%s %d)", name, size),
                       Outcome(error) + (error == 0 && cq->cqe < size ? " smaller" : ""));
  }
  const int only_solicited = step.dice.OneIn(3) ? 1 : 0;
  step.Record(absl::StrFormat("req_notify_cq(%s solicited=%d)", name, only_solicited),
              Outcome(ibv_req_notify_cq(cq, only_solicited)));
}

void ChangeSrq(Step& step) {
  End& end = step.end;
  if (end.srq == nullptr) {
    if (end.qp() != nullptr) return;
    ibv_srq_init_attr attributes = {.attr = {kQueueDepth, 2}};
    end.srq.reset(ibv_create_srq(step.world.pd(), &attributes));
    return step.Record("create_srq(" + end.name + ")", Outcome(end.srq.get()));
  }
  if (step.dice.OneIn(4) && (end.qp() == nullptr || SurvivesRefusedDestruction(step))) {
    TryToDestroy(step, "destroy_srq", end.srq, ibv_destroy_srq);
    if (end.srq == nullptr) end.receives = {};
    return;
  }
  ibv_srq_attr attributes = {.max_wr = step.dice.Pick<uint32_t>({0, 20, 40}),
                             .srq_limit = step.dice.Pick<uint32_t>({0, 1, 2, 1000})};
  const int mask = step.dice.Pick<int>(
      {IBV_SRQ_LIMIT, IBV_SRQ_LIMIT, IBV_SRQ_MAX_WR, IBV_SRQ_LIMIT | IBV_SRQ_MAX_WR});
  const std::string call = absl::StrFormat("modify_srq(%s mask=%d depth=%d limit=%d)", end.name,
                                           mask, attributes.max_wr, attributes.srq_limit);
  step.Record(call, Outcome(ibv_modify_srq(end.srq.get(), &attributes, mask)));
  const int error = ibv_query_srq(end.srq.get(), &attributes);
  step.Record("query_srq(" + end.name + ")",
              absl::StrCat(Outcome(error), " limit=", attributes.srq_limit));
}

void TryOddCall(Step& step) {
  const OddCall& call = kOddCalls[step.dice.Below(kOddCalls.size())];
  step.Record(call.name, call.make(step));
}

}  // namespace fauxband::differential
