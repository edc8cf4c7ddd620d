// The calls of rdma_cm. Nothing is sent to any address but the device's own.

#include <arpa/inet.h>

#include <array>
#include <numeric>
#include <optional>

#include "absl/strings/str_format.h"
#include "base/verbs_names.h"
#include "conformance/differential/steps.h"

namespace fauxband::differential {
namespace {

constexpr int kResolveMs = 2000;
// Below the ephemeral ports, and never bound.
constexpr uint16_t kDeadPort = 7000;

// For an id that has no QP. No device has it, and Linux would take a second use for a stale one.
uint32_t NewAbsentQp() {
  static uint32_t count = 0;
  return 0xf00000 + count++ % 0xf0000;
}

std::string Label(const End& end) {
  constexpr std::array kStages = {"idle",     "bound",       "listening",  "resolving", "resolved",
                                  "routing",  "routed",      "connecting", "responded", "requested",
                                  "accepted", "established", "over"};
  return absl::StrCat(end.name, " ", kStages[static_cast<size_t>(end.stage)],
                      end.qp() == nullptr ? " no_qp" : "");
}

// Records a call, and on success takes the id to `next`.
void RecordCm(Step& step, const std::string& call, const std::string& details, int result,
              std::optional<End::Stage> next = std::nullopt) {
  const std::string outcome = CmOutcome(result);
  step.Record(absl::StrCat(call, "(", Label(step.end), details, ")"), outcome);
  if (result == 0) step.end.stage = next.value_or(step.end.stage);
}

// Many of its calls crash on an id that has no device.
bool IsSafeInLibrdmacm(const Step& step) { return step.end.id->verbs != nullptr; }

void CreateId(Step& step) {
  rdma_cm_id* id = nullptr;
  RecordCm(step, "create_id", "",
           rdma_create_id(step.world.cm_channel(), &id, nullptr, RDMA_PS_TCP));
  step.end.id.reset(id);
  if (id != nullptr) ShortenTimeout(id);
}

// In network order. That of another end's id, listeners first, or 0.
uint16_t PortOfAnother(Step& step, std::string& text) {
  for (const bool must_listen : {true, false}) {
    for (const End& other : step.world.ends()) {
      if (&other == &step.end || other.id == nullptr || rdma_get_src_port(other.id.get()) == 0 ||
          (must_listen && other.stage != End::Stage::kListening))
        continue;
      absl::StrAppend(&text, " port_of=", other.name);
      return rdma_get_src_port(other.id.get());
    }
  }
  return 0;
}

void BindTo(Step& step, sockaddr_in address, const std::string& text) {
  RecordCm(step, "bind_addr", text,
           rdma_bind_addr(step.end.id.get(), reinterpret_cast<sockaddr*>(&address)),
           End::Stage::kBound);
}

void BindAddress(Step& step) {
  sockaddr_in address = step.device().address;
  std::string text;
  if (step.dice.OneIn(3)) {
    address.sin_addr = {};
    text = " wildcard";
  } else if (step.dice.OneIn(8)) {
    inet_pton(AF_INET, "203.0.113.9", &address.sin_addr);
    text = " foreign";
  }
  if (step.dice.OneIn(2)) address.sin_port = PortOfAnother(step, text);
  BindTo(step, address, text);
}

void StartListening(Step& step) {
  RecordCm(step, "listen", "", rdma_listen(step.end.id.get(), 4), End::Stage::kListening);
}

void ResolveAddress(Step& step) {
  sockaddr_in address = step.device().address;
  std::string text;
  if (!step.dice.OneIn(12)) address.sin_port = PortOfAnother(step, text);
  if (address.sin_port == 0) address.sin_port = htons(kDeadPort);
  RecordCm(step, "resolve_addr", text,
           rdma_resolve_addr(step.end.id.get(), nullptr, reinterpret_cast<sockaddr*>(&address),
                             kResolveMs),
           End::Stage::kResolving);
}

void ResolveRoute(Step& step) {
  if (IsSafeInLibrdmacm(step))
    RecordCm(step, "resolve_route", "", rdma_resolve_route(step.end.id.get(), kResolveMs),
             End::Stage::kRouting);
}

void CreateQpOfId(Step& step) {
  End& end = step.end;
  if (!IsSafeInLibrdmacm(step)) return;
  std::string text;
  ibv_qp_init_attr attributes = DrawQp(step, text);
  attributes.send_cq = end.send_cq.get();
  attributes.recv_cq = end.receive_cq.get();
  attributes.srq = end.srq.get();
  const std::string call =
      absl::StrCat("create_qp(", Label(end), " ", text, end.srq != nullptr ? " srq)" : ")");
  step.Record(call, CmOutcome(rdma_create_qp(end.id.get(), step.world.pd(), &attributes)));
}

// `usual` is the most that fits on InfiniBand.
rdma_conn_param DrawTerms(Step& step, uint8_t usual, std::string& text) {
  static const std::array<uint8_t, UINT8_MAX> kData = [] {
    std::array<uint8_t, UINT8_MAX> data = {};
    std::iota(data.begin(), data.end(), 1);
    return data;
  }();
  const auto depth = [&step] {
    return step.dice.OneIn(step.device().is_iwarp() ? 24 : 4) ? step.dice.Pick<uint8_t>({0, 1, 2})
                                                              : uint8_t{4};
  };
  rdma_conn_param terms = {.private_data = kData.data(),
                           .private_data_len = step.dice.OneIn(16)
                                                   ? static_cast<uint8_t>(usual + 1)
                                                   : step.dice.Pick<uint8_t>({0, 8, usual}),
                           .responder_resources = depth(),
                           .initiator_depth = depth(),
                           .flow_control = step.dice.Pick<uint8_t>({0, 1}),
                           .retry_count = 1,
                           .qp_num = NewAbsentQp()};
  text = absl::StrFormat(" data=%d in=%d out=%d", terms.private_data_len, terms.responder_resources,
                         terms.initiator_depth);
  if (step.dice.OneIn(24)) {
    terms.initiator_depth = step.device().limits.max_qp_init_rd_atom + 1;
    text += " many_reads";
  }
  return terms;
}

void Connect(Step& step) {
  if (!IsSafeInLibrdmacm(step)) return;
  std::string text;
  rdma_conn_param terms = DrawTerms(step, 56, text);
  RecordCm(step, "connect", text, rdma_connect(step.end.id.get(), &terms), End::Stage::kConnecting);
}

void Accept(Step& step) {
  if (!IsSafeInLibrdmacm(step)) return;
  std::string text;
  rdma_conn_param terms = DrawTerms(step, 196, text);
  const int result = rdma_accept(step.end.id.get(), &terms);
  RecordCm(step, "accept", text, result, End::Stage::kAccepted);
  step.end.has_accepted |= result == 0;
}

void Reject(Step& step) {
  std::string text;
  const rdma_conn_param terms = DrawTerms(step, 148, text);
  RecordCm(step, "reject", absl::StrCat(" data=", terms.private_data_len),
           rdma_reject(step.end.id.get(), terms.private_data, terms.private_data_len),
           End::Stage::kOver);
}

void Establish(Step& step) {
  RecordCm(step, "establish", "", rdma_establish(step.end.id.get()), End::Stage::kEstablished);
}

void Disconnect(Step& step) {
  if (IsSafeInLibrdmacm(step)) RecordCm(step, "disconnect", "", rdma_disconnect(step.end.id.get()));
}

void Notify(Step& step) {
  RecordCm(step, "notify", "", rdma_notify(step.end.id.get(), IBV_EVENT_COMM_EST));
}

void SetOption(Step& step) {
  const int name = step.dice.Pick<int>({RDMA_OPTION_ID_TOS, RDMA_OPTION_ID_REUSEADDR,
                                        RDMA_OPTION_ID_REUSEADDR, RDMA_OPTION_ID_AFONLY, 9});
  int value = step.dice.OneIn(4) ? 0 : 1;
  const size_t size = (name == RDMA_OPTION_ID_TOS) != step.dice.OneIn(8) ? 1 : sizeof value;
  RecordCm(step, "set_option", absl::StrFormat(" name=%d value=%d size=%d", name, value, size),
           rdma_set_option(step.end.id.get(), RDMA_OPTION_ID, name, &value, size));
}

void AskForAttributes(Step& step) {
  const ibv_qp_state state = step.dice.Pick({IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS, IBV_QPS_ERR});
  ibv_qp_attr a = {.qp_state = state};
  int mask = 0;
  const int result = rdma_init_qp_attr(step.end.id.get(), &a, &mask);
  RecordCm(step, "init_qp_attr", absl::StrCat(" ", StateName(state)), result);
  if (result != 0) return;
  absl::StrAppendFormat(&step.outcomes, " mask=%#x rights=%#x in=%d out=%d retry=%d rnr=%d", mask,
                        a.qp_access_flags, a.max_dest_rd_atomic, a.max_rd_atomic, a.retry_cnt,
                        a.rnr_retry);
}

void DestroyId(Step& step) {
  RecordCm(step, "destroy_id", "", 0);
  step.end.DestroyId();
}

}  // namespace

void Listen(Step& step) {
  if (step.end.id != nullptr) return;
  CreateId(step);
  BindTo(step, step.device().address, "");
  StartListening(step);
}

// What a correct program would do next.
void AdvanceId(Step& step) {
  using enum End::Stage;
  End& end = step.end;
  if (end.id == nullptr) CreateId(step);
  if ((end.stage == kRouted || end.stage == kRequested) && end.qp() == nullptr &&
      !step.dice.OneIn(12))
    CreateQpOfId(step);
  switch (end.stage) {
    case kIdle:
    case kBound:
      return ResolveAddress(step);
    case kResolved:
      return ResolveRoute(step);
    case kRouted:
      return Connect(step);
    case kRequested:
      return Accept(step);
    case kResponded:
      return Establish(step);
    case kEstablished:
      return PostRequest(step);
    case kOver:
      return step.dice.OneIn(2) ? Disconnect(step) : DestroyId(step);
    default:
      return;
  }
}

void CallOnId(Step& step) {
  if (step.end.id == nullptr) {
    CreateId(step);
    return step.dice.Pick({BindAddress, SetOption, StartListening})(step);
  }
  const auto call = step.dice.Pick({BindAddress, StartListening, ResolveAddress, ResolveRoute,
                                    CreateQpOfId, Connect, Accept, Reject, Reject, Establish,
                                    Disconnect, Disconnect, Disconnect, Notify, SetOption,
                                    AskForAttributes, AskForAttributes, DestroyId, DestroyId});
  const End::Stage stage = step.end.stage;
  // On iWARP these two wait until the other side has answered.
  if (step.device().is_iwarp() && stage == End::Stage::kConnecting &&
      (call == Disconnect || call == DestroyId))
    return;
  // Linux goes on repeating a REQ or a REP that has been taken back, and its id cannot be destroyed
  // for a minute.
  if ((stage == End::Stage::kConnecting || stage == End::Stage::kAccepted) &&
      (call == Accept || call == Reject || call == Establish))
    return;
  call(step);
}

}  // namespace fauxband::differential
