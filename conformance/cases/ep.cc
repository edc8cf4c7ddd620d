// Making, changing and querying endpoints.

#include <string>
#include <vector>

#include "conformance/fixture/fixture.h"

namespace fauxband::conformance {
namespace {

class Ep : public Fixture {
 protected:
  DAT_RETURN TryWith(const DAT_EP_ATTR& attributes) {
    if (!parts_) parts_ = Complete();
    parts_->attributes = attributes;
    return TryNewEp(*parts_, &made_);
  }

  DAT_EP_HANDLE made_ = nullptr;

 private:
  std::optional<EpOptions> parts_;
};

struct Idle {
  DAT_BOOLEAN receives = DAT_FALSE;
  DAT_BOOLEAN requests = DAT_FALSE;
};

Idle IdleOf(DAT_EP_HANDLE ep) {
  DAT_EP_STATE state = {};
  Idle idle;
  MUST(dat_ep_get_status(ep, &state, &idle.receives, &idle.requests));
  return idle;
}

// An attribute, and the IA's limit on it.
struct Bound {
  DAT_COUNT DAT_EP_ATTR::*attribute;
  DAT_COUNT DAT_IA_ATTR::*limit;
};

std::vector<Variant<Bound>> Bounds() {
  return {{"RecvDtos", {&DAT_EP_ATTR::max_recv_dtos, &DAT_IA_ATTR::max_dto_per_ep}},
          {"RequestDtos", {&DAT_EP_ATTR::max_request_dtos, &DAT_IA_ATTR::max_dto_per_ep}},
          {"RecvIov", {&DAT_EP_ATTR::max_recv_iov, &DAT_IA_ATTR::max_iov_segments_per_dto}},
          {"RequestIov", {&DAT_EP_ATTR::max_request_iov, &DAT_IA_ATTR::max_iov_segments_per_dto}},
          {"ReadsIn", {&DAT_EP_ATTR::max_rdma_read_in, &DAT_IA_ATTR::max_rdma_read_per_ep_in}},
          {"ReadsOut", {&DAT_EP_ATTR::max_rdma_read_out, &DAT_IA_ATTR::max_rdma_read_per_ep_out}}};
}

REQUIRED(Ep, QueryRepeatsTheCreation, "EP-CREATE-1 GEN-3") {
  const Endpoint ep = NewEp();
  const DAT_EP_PARAM param = QueryEp(ep.handle);
  EXPECT_EQ(param.pz_handle, pz());
  EXPECT_EQ(param.recv_evd_handle, ep.recv_evd);
  EXPECT_EQ(param.request_evd_handle, ep.request_evd);
  EXPECT_EQ(param.connect_evd_handle, ep.connect_evd);
  EXPECT_EQ(param.srq_handle, nullptr);
  EXPECT_EQ(param.ep_attr.service_type, DAT_SERVICE_TYPE_RC);
  for (const Variant<Bound>& bound : Bounds()) {
    EXPECT_GE(param.ep_attr.*bound.value.attribute, Attributes().*bound.value.attribute)
        << bound.name;
  }
}

// A provider may make its queues only when it connects.
ADVISORY(Ep, DeepestRequestQueueConnects, "EP-CREATE-2") {
  constexpr DAT_COUNT kDeepestOfAnyCard = 32768;
  DAT_EP_ATTR deepest = Attributes();
  deepest.max_request_dtos = std::min(limits().max_dto_per_ep, kDeepestOfAnyCard);
  deepest.max_request_iov = deepest.max_rdma_read_iov = deepest.max_rdma_write_iov = 1;
  ExpectMessagePasses(NewPair({.attributes = deepest}));
}

REQUIRED(Ep, DefaultAttributesWork, "EP-CREATE-1") {
  Pair pair = {NewEp(), NewEp()};
  for (Endpoint* ep : {&pair.active, &pair.passive}) {
    MUST(dat_ep_free(ep->handle));
    MUST(dat_ep_create(ia(), pz(), ep->recv_evd, ep->request_evd, ep->connect_evd, nullptr,
                       &ep->handle));
  }
  ExpectMessagePasses(Join(pair.active, pair.passive));
}

REQUIRED(Ep, EvdsAreOptional, "EP-CREATE-1") {
  MUST(TryNewEp({.pz = pz()}, &made_));
  EXPECT_EQ(QueryEp(made_).recv_evd_handle, nullptr);
  EXPECT_EQ(QueryEp(made_).connect_evd_handle, nullptr);
}

ADVISORY(Ep, PzIsOptional, "EP-CREATE-1") {
  MUST(TryNewEp({}, &made_));
  EXPECT_EQ(QueryEp(made_).pz_handle, nullptr);
}

ADVISORY(Ep, SenderNeedsNoReceiveEvd, "EP-CREATE-1") {
  EpOptions parts = Complete();
  parts.recv_evd = nullptr;
  parts.attributes->max_recv_dtos = 0;
  MUST(TryNewEp(parts, &made_));
  const Endpoint sender = {made_, nullptr, parts.request_evd, parts.connect_evd, NewBuffer()};
  ExpectMessagePasses(Join(sender, NewEp()));
}

ADVISORY(Ep, EachEvdMustTakeItsStream, "EP-CREATE-1") {
  DAT_EVD_HANDLE wrong = NewEvd(DAT_EVD_CR_FLAG);
  EXPECT_RETURNS(TryNewEp(Complete({.recv_evd = wrong}), &made_),
                 BadHandle(DAT_INVALID_HANDLE_EVD_RECV));
  EXPECT_RETURNS(TryNewEp(Complete({.request_evd = wrong}), &made_),
                 BadHandle(DAT_INVALID_HANDLE_EVD_REQUEST));
  EXPECT_RETURNS(TryNewEp(Complete({.connect_evd = wrong}), &made_),
                 BadHandle(DAT_INVALID_HANDLE_EVD_CONN));
}

ADVISORY_FOR_EACH(Ep, AttributeStaysWithinTheIasLimit, "EP-CREATE-2", Bounds()) {
  DAT_EP_ATTR attributes = Attributes();
  attributes.*param.attribute = Above(limits().*param.limit);
  EXPECT_RETURNS(TryWith(attributes), BadArgument(6));
  attributes.*param.attribute = -1;
  EXPECT_RETURNS(TryWith(attributes), BadArgument(6));
  attributes.*param.attribute = limits().*param.limit;
  EXPECT_RETURNS(TryWith(attributes), DAT_SUCCESS, DAT_INSUFFICIENT_RESOURCES);
}

ADVISORY(Ep, AQueueHasBothDepthAndEvdOrNeither, "EP-CREATE-2") {
  for (const auto depth : {&DAT_EP_ATTR::max_recv_dtos, &DAT_EP_ATTR::max_request_dtos}) {
    DAT_EP_ATTR attributes = Attributes();
    attributes.*depth = 0;
    EXPECT_RETURNS(TryWith(attributes), BadArgument(6));
  }
  for (const auto evd : {&EpOptions::recv_evd, &EpOptions::request_evd}) {
    EpOptions parts = Complete();
    parts.*evd = nullptr;
    EXPECT_RETURNS(TryNewEp(parts, &made_), BadArgument(6));
  }
}

ADVISORY(Ep, ReceivesCannotBeSuppressed, "EP-CREATE-2") {
  EXPECT_RETURNS(TryWith(AttributesWithFlags(DAT_COMPLETION_SUPPRESS_FLAG, 0)), BadArgument(6));
}

// The manual pages forbid these, but name no error.
ADVISORY(Ep, StreamsOfOneEvdNotifyAlike, "EP-CREATE-3") {
  NeedCompletionFlag(DAT_COMPLETION_UNSIGNALLED_FLAG);
  const DAT_EP_ATTR unsignalled = AttributesWithFlags(DAT_COMPLETION_UNSIGNALLED_FLAG, 0);
  const Endpoint first = NewEp({.attributes = unsignalled});
  EXPECT_RETURNS(TryNewEp(Complete({.recv_evd = first.recv_evd}), &made_), DAT_INVALID_PARAMETER);
  MUST(TryNewEp(Complete({.recv_evd = first.recv_evd, .attributes = unsignalled}), &made_));

  MUST(dat_ep_free(made_));
  MUST(dat_ep_free(first.handle));
  EXPECT_RETURNS(TryNewEp(Complete({.recv_evd = first.recv_evd}), &made_), DAT_SUCCESS);
}

ADVISORY(Ep, SolicitedWaitReceivesKeepToThemselves, "EP-CREATE-3") {
  NeedCompletionFlag(DAT_COMPLETION_SOLICITED_WAIT_FLAG);
  DAT_EVD_HANDLE evd = NewEvd(DAT_EVD_DTO_FLAG);
  const DAT_EP_ATTR solicited = AttributesWithFlags(DAT_COMPLETION_SOLICITED_WAIT_FLAG, 0);
  EXPECT_RETURNS(
      TryNewEp(Complete({.recv_evd = evd, .request_evd = evd, .attributes = solicited}), &made_),
      DAT_INVALID_PARAMETER);
}

ADVISORY(Ep, OtherEventsShareOnlyWithThresholdMode, "EP-CREATE-3") {
  NeedCompletionFlag(DAT_COMPLETION_UNSIGNALLED_FLAG);
  DAT_EVD_HANDLE evd = NewEvd(DAT_EVD_DTO_FLAG | DAT_EVD_CONNECTION_FLAG);
  const DAT_EP_ATTR unsignalled = AttributesWithFlags(0, DAT_COMPLETION_UNSIGNALLED_FLAG);
  EXPECT_RETURNS(
      TryNewEp(Complete({.request_evd = evd, .connect_evd = evd, .attributes = unsignalled}),
               &made_),
      DAT_INVALID_PARAMETER);
}

REQUIRED(Ep, ModifyChangesOnlyMaskedFields, "EP-MODIFY-1") {
  const Endpoint ep = NewEp();
  const DAT_EP_PARAM before = QueryEp(ep.handle);
  DAT_EP_PARAM wanted = {.pz_handle = NewPz()};
  wanted.ep_attr.max_recv_dtos = std::min(12, limits().max_dto_per_ep);
  MUST(dat_ep_modify(ep.handle, DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS, &wanted));

  const DAT_EP_PARAM after = QueryEp(ep.handle);
  EXPECT_GE(after.ep_attr.max_recv_dtos, wanted.ep_attr.max_recv_dtos);
  EXPECT_EQ(after.ep_attr.max_request_dtos, before.ep_attr.max_request_dtos);
  EXPECT_EQ(after.pz_handle, before.pz_handle);
  EXPECT_EQ(after.recv_evd_handle, before.recv_evd_handle);
  for (DAT_COUNT i = 0; i < wanted.ep_attr.max_recv_dtos; ++i) MUST(Receive(ep, {}));
}

REQUIRED(Ep, ModifyRefusesFixedFields, "EP-MODIFY-1") {
  const Endpoint ep = NewEp();
  const DAT_EP_PARAM same = QueryEp(ep.handle);
  for (const DAT_EP_PARAM_MASK field :
       {DAT_EP_FIELD_IA_HANDLE, DAT_EP_FIELD_EP_STATE, DAT_EP_FIELD_LOCAL_IA_ADDRESS_PTR,
        DAT_EP_FIELD_LOCAL_PORT_QUAL, DAT_EP_FIELD_REMOTE_IA_ADDRESS_PTR,
        DAT_EP_FIELD_REMOTE_PORT_QUAL}) {
    SCOPED_TRACE(testing::Message() << "field 0x" << std::hex << field);
    EXPECT_RETURNS(dat_ep_modify(ep.handle, field, &same), BadArgument(2));
  }
}

REQUIRED(Ep, ModifyWithABadValueChangesNothing, "EP-MODIFY-1") {
  const Endpoint ep = NewEp();
  DAT_EP_PARAM wanted = {.connect_evd_handle = NewEvd(DAT_EVD_CONNECTION_FLAG)};
  wanted.ep_attr.max_recv_dtos = Above(limits().max_dto_per_ep);
  EXPECT_RETURNS(
      dat_ep_modify(ep.handle, DAT_EP_FIELD_CONNECT_EVD_HANDLE | DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS,
                    &wanted),
      BadArgument(3));
  EXPECT_RETURNS(dat_ep_modify(ep.handle, DAT_EP_FIELD_PZ_HANDLE, nullptr), BadArgument(3));
  EXPECT_EQ(QueryEp(ep.handle).connect_evd_handle, ep.connect_evd);
}

REQUIRED_FOR_EACH(Ep, PzChangesOnlyWhenUnconnectedOrTentative, "EP-MODIFY-2", AllStates()) {
  const Scene scene = Reach(param);
  const bool allowed = param == kUnconnected || param == kTentativePending;
  const DAT_EP_PARAM wanted = {.pz_handle = NewPz()};
  EXPECT_RETURNS(dat_ep_modify(scene.ep.handle, DAT_EP_FIELD_PZ_HANDLE, &wanted),
                 allowed ? DAT_RETURN{DAT_SUCCESS} : BadEpState(param));
  EXPECT_EQ(QueryEp(scene.ep.handle).pz_handle, allowed ? wanted.pz_handle : pz());
  ExpectUnmoved(scene);
}

REQUIRED_FOR_EACH(Ep, EvdsAndAttributesChangeUntilItConnects, "EP-MODIFY-2", AllStates()) {
  const Scene scene = Reach(param);
  const bool allowed = param == kUnconnected || param == kReserved || param == kPassivePending ||
                       param == kTentativePending;
  const DAT_RETURN expected = allowed ? DAT_RETURN{DAT_SUCCESS} : BadEpState(param);
  DAT_EP_PARAM wanted = QueryEp(scene.ep.handle);
  wanted.recv_evd_handle = NewEvd(DAT_EVD_DTO_FLAG);
  EXPECT_RETURNS(dat_ep_modify(scene.ep.handle, DAT_EP_FIELD_RECV_EVD_HANDLE, &wanted), expected);
  EXPECT_RETURNS(dat_ep_modify(scene.ep.handle, DAT_EP_FIELD_EP_ATTR_MAX_REQUEST_DTOS, &wanted),
                 expected);
  EXPECT_EQ(QueryEp(scene.ep.handle).recv_evd_handle,
            allowed ? wanted.recv_evd_handle : scene.ep.recv_evd);
  ExpectUnmoved(scene);
}

REQUIRED(Ep, EventsFollowTheNewEvds, "EP-MODIFY-2") {
  const Endpoint old = NewEp();
  const EpOptions parts = Complete();
  const Endpoint ep = {old.handle, parts.recv_evd, parts.request_evd, parts.connect_evd,
                       old.buffer};
  MUST(Receive(ep, {ep.buffer.Local(0, 64)}, 1));
  const DAT_EP_PARAM wanted = {.recv_evd_handle = ep.recv_evd,
                               .request_evd_handle = ep.request_evd,
                               .connect_evd_handle = ep.connect_evd};
  MUST(dat_ep_modify(ep.handle,
                     DAT_EP_FIELD_RECV_EVD_HANDLE | DAT_EP_FIELD_REQUEST_EVD_HANDLE |
                         DAT_EP_FIELD_CONNECT_EVD_HANDLE,
                     &wanted));
  MUST(dat_evd_free(old.recv_evd));
  MUST(dat_evd_free(old.request_evd));
  MUST(dat_evd_free(old.connect_evd));

  const Pair pair = Join(NewEp(), ep);
  Deliver(pair.active);
  ExpectCompletion(ep.recv_evd, 1);
  ExpectMessagePasses(pair.Reversed());
}

REQUIRED(Ep, ReceiveFromTheOldPzFails, "EP-MODIFY-2") {
  const Endpoint ep = NewEp();
  MUST(Receive(ep, {ep.buffer.Put(0, "....")}, 1));
  const DAT_EP_PARAM wanted = {.pz_handle = NewPz()};
  MUST(dat_ep_modify(ep.handle, DAT_EP_FIELD_PZ_HANDLE, &wanted));
  const Pair pair = Join(NewEp(), ep);
  MUST(Send(pair.active, {pair.active.buffer.Put(0, "late")}));
  ExpectFailedCompletion(ep.recv_evd, 1);
  EXPECT_EQ(ep.buffer.Get(0, 4), "....");
}

REQUIRED(Ep, ReceiveFlagsChangeOnlyBeforeTheFirstReceive, "EP-MODIFY-2") {
  NeedCompletionFlag(DAT_COMPLETION_SOLICITED_WAIT_FLAG);
  const Endpoint ep = NewEp();
  DAT_EP_PARAM wanted = {.ep_attr = AttributesWithFlags(DAT_COMPLETION_SOLICITED_WAIT_FLAG, 0)};
  MUST(dat_ep_modify(ep.handle, DAT_EP_FIELD_EP_ATTR_RECV_COMPLETION_FLAGS, &wanted));
  MUST(Receive(ep, {}));
  wanted.ep_attr = Attributes();
  EXPECT_RETURNS(dat_ep_modify(ep.handle, DAT_EP_FIELD_EP_ATTR_RECV_COMPLETION_FLAGS, &wanted),
                 DAT_INVALID_STATE);
  EXPECT_EQ(QueryEp(ep.handle).ep_attr.recv_completion_flags, DAT_COMPLETION_SOLICITED_WAIT_FLAG);
}

REQUIRED_FOR_EACH(Ep, QueryGivesAddressesAndPorts, "EP-QUERY-1",
                  StatesExcept({kUnconnected, kReserved, kDisconnected})) {
  const Scene scene = Reach(param);
  const bool accepts =
      param == kPassivePending || param == kTentativePending || param == kCompletionPending;
  const DAT_EP_PARAM ep = QueryEp(scene.ep.handle);
  EXPECT_EQ(HostOf(ep.local_ia_address_ptr), HostOf(limits().ia_address_ptr));
  EXPECT_EQ(HostOf(ep.remote_ia_address_ptr), HostOf(limits().ia_address_ptr));
  const DAT_PORT_QUAL listeners = accepts ? ep.local_port_qual : ep.remote_port_qual;
  const DAT_PORT_QUAL requesters = accepts ? ep.remote_port_qual : ep.local_port_qual;
  if (param != kTentativePending) EXPECT_ONE_OF(listeners, scene.listener.qualifier);
  // A request need not tell the port.
  if (scene.requester_port != 0) EXPECT_ONE_OF(requesters, scene.requester_port);
}

REQUIRED(Ep, StatusSaysWhetherReceivesAreOutstanding, "EP-STATUS-1") {
  const Pair pair = NewPair();
  EXPECT_EQ(IdleOf(pair.passive.handle).receives, DAT_TRUE);
  MUST(Receive(pair.passive, {pair.passive.buffer.Local(0, 64)}));
  EXPECT_EQ(IdleOf(pair.passive.handle).receives, DAT_FALSE);
  EXPECT_EQ(IdleOf(pair.passive.handle).requests, DAT_TRUE);
  Deliver(pair.active);
  ExpectCompletion(pair.passive.recv_evd, 0);
  EXPECT_EQ(IdleOf(pair.passive.handle).receives, DAT_TRUE);
  EXPECT_EQ(IdleOf(pair.active.handle).requests, DAT_TRUE);
}

ADVISORY(Ep, StatusSaysWhetherRequestsAreOutstanding, "EP-STATUS-1") {
  NeedHeldSends();
  const Pair pair = NewPair();
  MUST(Send(pair.active, {}, 0, DAT_COMPLETION_SUPPRESS_FLAG));
  EXPECT_EQ(IdleOf(pair.active.handle).requests, DAT_FALSE);
  MUST(Receive(pair.passive, {}));
  AWAIT(IdleOf(pair.active.handle).requests == DAT_TRUE);
}

ADVISORY(Ep, StatusOutputsAreOptional, "EP-STATUS-1") {
  const Endpoint ep = NewEp();
  DAT_EP_STATE state = kConnected;
  MUST(dat_ep_get_status(ep.handle, &state, nullptr, nullptr));
  EXPECT_EQ(state, kUnconnected);
  MUST(dat_ep_get_status(ep.handle, nullptr, nullptr, nullptr));
}

}  // namespace
}  // namespace fauxband::conformance
