#include "conformance/mutant/mutations.h"

#include <algorithm>
#include <csignal>
#include <tuple>

namespace fauxband::conformance {
namespace {

using Table = DAT_PROVIDER;

// The call reports success and does nothing.
template <auto kEntry>
void Ignore(Table& table) {
  table.*kEntry = [](auto...) -> DAT_RETURN { return DAT_SUCCESS; };
}

// The call returns `kTo` where it should return `kFrom`.
template <auto kEntry, DAT_RETURN kFrom, DAT_RETURN kTo = DAT_SUCCESS>
void Misreport(Table& table) {
  table.*kEntry = [](auto... args) -> DAT_RETURN {
    const DAT_RETURN returned = (original.*kEntry)(args...);
    return DAT_GET_TYPE(returned) == kFrom ? kTo : returned;
  };
}

// `kChange` gets at the call's argument number `kIndex`, from 0, before the provider does.
template <auto kEntry, size_t kIndex, auto kChange>
void Before(Table& table) {
  table.*kEntry = [](auto... args) -> DAT_RETURN {
    kChange(std::get<kIndex>(std::tie(args...)));
    return (original.*kEntry)(args...);
  };
}

// `kChange` gets at the output that is argument number `kIndex` before the consumer does.
template <auto kEntry, size_t kIndex, auto kChange>
void After(Table& table) {
  table.*kEntry = [](auto... args) -> DAT_RETURN {
    const DAT_RETURN returned = (original.*kEntry)(args...);
    auto* output = std::get<kIndex>(std::tie(args...));
    if (returned == DAT_SUCCESS && output != nullptr) kChange(*output);
    return returned;
  };
}

template <DAT_EVENT_NUMBER kNumber, auto kChange>
void OnEvent(Table& table) {
  After<&Table::evd_wait_func, 3, [](DAT_EVENT& event) {
    if (event.event_number == kNumber) kChange(event);
  }>(table);
}

template <DAT_EVENT_NUMBER kFrom, DAT_EVENT_NUMBER kTo>
void Renumber(Table& table) {
  OnEvent<kFrom, [](DAT_EVENT& event) { event.event_number = kTo; }>(table);
}

template <DAT_DTO_COMPLETION_STATUS kFrom, DAT_DTO_COMPLETION_STATUS kTo>
void ChangeStatus(Table& table) {
  OnEvent<DAT_DTO_COMPLETION_EVENT, [](DAT_EVENT& event) {
    DAT_DTO_COMPLETION_STATUS& status = event.event_data.dto_completion_event_data.status;
    if (status == kFrom) status = kTo;
  }>(table);
}

template <uint32_t kFlag>
constexpr auto kDrop =
    [](auto& flags) { flags = As<std::decay_t<decltype(flags)>>(flags & ~kFlag); };
template <uint32_t kFlag>
constexpr auto kAdd = [](auto& flags) { flags = As<std::decay_t<decltype(flags)>>(flags | kFlag); };
constexpr auto kZero = [](auto& value) { value = {}; };
constexpr auto kOneMore = [](auto& value) { ++value; };
constexpr auto kOneLess = [](auto& value) { --value; };

void CrashOnAWrongHandle(Table& table) {
  table.pz_free_func = [](DAT_PZ_HANDLE pz) {
    const DAT_RETURN returned = original.pz_free_func(pz);
    if (DAT_GET_TYPE(returned) == DAT_INVALID_HANDLE) std::raise(SIGKILL);
    return returned;
  };
}

void ShortenRemoteWrites(Table& table) {
  Before<&Table::ep_post_rdma_write_func, 2, [](DAT_LMR_TRIPLET* local) {
    local->segment_length = std::min(local->segment_length, 4096U);
  }>(table);
}

void SwapSegments(Table& table) {
  table.ep_post_recv_func = [](DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* list,
                               auto... rest) {
    std::reverse(list, list + count);
    return original.ep_post_recv_func(ep, count, list, rest...);
  };
}

// clang-format off
constexpr Mutation kMutations[] = {
  {"NoErrorClass", "GEN-1", "General.ErrorsHaveTheErrorClass",
   Misreport<&Table::pz_free_func, DAT_INVALID_STATE, DAT_INVALID_STATE>},
  {"CrashOnAWrongHandle", "GEN-2", "Handle.WrongKindIsRefused/Pz", CrashOnAWrongHandle},
  {"MaskUnchecked", "GEN-3", "General.QueryChecksItsArguments/Lmr",
   Before<&Table::lmr_query_func, 1, kZero>},
  {"NarrowContext", "CTX-1", "General.ObjectHasAKindAndAContext/Ep",
   Before<&Table::set_consumer_context_func, 1, [](DAT_CONTEXT& c) { c.as_64 &= 0xFFFF'FFFF; }>},
  {"ShortAsyncEvd", "IA-OPEN-2", "Ia.OpenMakesAnAsyncEvd",
   Before<&Table::ia_open_func, 1, [](DAT_COUNT& length) { length = 2; }>},
  {"CloseIsAlwaysAbrupt", "IA-CLOSE-1", "Ia.GracefulCloseWaitsForEveryObject/Cno",
   Before<&Table::ia_close_func, 1, kZero>},
  {"PzFreedInUse", "PZ-1", "Pz.FreeWaitsForItsUser/Lmr",
   Misreport<&Table::pz_free_func, DAT_INVALID_STATE>},
  {"LmrOpenToAll", "LMR-CREATE-3", "Lmr.NoRemoteRightsMeansNoRmrContext",
   Before<&Table::lmr_create_func, 5, kAdd<DAT_MEM_PRIV_ALL_FLAG>>},
  {"LmrNeverFreed", "LMR-FREE-2", "Lmr.FreedContextFailsRemotely", Ignore<&Table::lmr_free_func>},
  {"SyncUnchecked", "LMR-SYNC-1", "Lmr.SyncChecksEverySegment/Write",
   Ignore<&Table::lmr_sync_rdma_write_func>},
  {"RmrNeverFreed", "RMR-1", "Rmr.FreeKillsTheContext", Ignore<&Table::rmr_free_func>},
  {"BindGrantsMore", "RMR-BIND-1", "Rmr.GivesOnlyItsOwnRights",
   Before<&Table::rmr_bind_func, 3, kAdd<DAT_MEM_PRIV_REMOTE_READ_FLAG>>},
  {"EpScopeIsPzScope", "RMR-EP-1", "Rmr.EpScopeShutsOutOtherConnections",
   [](Table& table) { table.rmr_create_for_ep_func = original.rmr_create_func; }},
  {"ThresholdIgnored", "EVD-WAIT-1", "Evd.WaitBlocksUntilTheThreshold",
   Before<&Table::evd_wait_func, 2, [](DAT_COUNT& threshold) { threshold = 1; }>},
  {"MoreCountsTheEventTaken", "EVD-WAIT-1", "Evd.WaitTakesOneAndCountsTheRest",
   After<&Table::evd_wait_func, 4, kOneMore>},
  {"WaitNeverEnds", "EVD-WAIT-2", "Evd.WaitThatTimesOutTakesNothing/Blocking",
   Before<&Table::evd_wait_func, 1, [](DAT_TIMEOUT& timeout) { timeout = DAT_TIMEOUT_INFINITE; }>},
  {"AlwaysWaitable", "EVD-UNWAIT-1", "Evd.UnwaitableRefusesOnlyWaits",
   Ignore<&Table::evd_set_unwaitable_func>},
  {"AlwaysEnabled", "EVD-ENABLE-1", "Evd.DisablingStopsOnlyTheCno", Ignore<&Table::evd_disable_func>},
  {"SoftwareEventDropped", "EVD-SE-1", "Model.EvdIsABoundedQueue/Seed1",
   Misreport<&Table::evd_post_se_func, DAT_QUEUE_FULL>},
  {"EvdNeverResized", "EVD-RESIZE-1", "Evd.GrowingKeepsEveryEvent", Ignore<&Table::evd_resize_func>},
  {"CnoTimesOutLikeAnEvd", "CNO-WAIT-2", "Cno.TimeoutGivesQueueEmptyAndNoEvd",
   Misreport<&Table::cno_wait_func, DAT_QUEUE_EMPTY, DAT_TIMEOUT_EXPIRED>},
  {"AgentNeverCalled", "CNO-AGENT-1", "Cno.AgentIsCalledOnceWithTheEvd",
   Before<&Table::cno_create_func, 1, kZero>},
  {"CnoNeverChanges", "CNO-MOD-1", "Cno.EvdMovesToAnother", Ignore<&Table::evd_modify_cno_func>},
  {"RejectWithoutData", "EP-SM-4", "EpState.RejectCarriesPrivateData",
   Before<&Table::cr_reject_func, 1, kZero>},
  {"NoListenerIsAPeer", "EP-SM-5", "EpState.NoListenerIsANonPeerReject",
   Renumber<DAT_CONNECTION_EVENT_NON_PEER_REJECTED, DAT_CONNECTION_EVENT_PEER_REJECTED>},
  {"BreakLooksOrderly", "EP-SM-21", "EpState.FailedRequestBreaksTheConnection",
   Renumber<DAT_CONNECTION_EVENT_BROKEN, DAT_CONNECTION_EVENT_DISCONNECTED>},
  {"NeverReset", "EP-SM-23", "Model.EpsFollowTheStateTable/Seed1", Ignore<&Table::ep_reset_func>},
  {"ModifyIgnoresThePz", "EP-MODIFY-2", "Ep.PzChangesOnlyWhenUnconnectedOrTentative/Unconnected",
   Before<&Table::ep_modify_func, 1, kDrop<DAT_EP_FIELD_PZ_HANDLE>>},
  {"IdleMeansBusy", "EP-STATUS-1", "Ep.StatusSaysWhetherReceivesAreOutstanding",
   After<&Table::ep_get_status_func, 2, [](DAT_BOOLEAN& idle) { idle = As<DAT_BOOLEAN>(1 - idle); }>},
  {"PrivateDataCut", "EP-CONNECT-4", "Connection.PrivateDataArrivesWhole/Longest",
   Before<&Table::ep_connect_func, 4, kOneLess>},
  {"DisconnectIsAlwaysAbrupt", "EP-DISC-1", "EpState.GracefulDisconnectIsPendingUntilRequestsFinish",
   Before<&Table::ep_disconnect_func, 1, kZero>},
  {"FlushLooksSuccessful", "EP-DISC-2", "Connection.DisconnectFlushesReceivesOnBothSides",
   ChangeStatus<DAT_DTO_ERR_FLUSHED, DAT_DTO_SUCCESS>},
  {"QualifierShared", "PSP-1", "Psp.QualifierIsTakenUntilFreed",
   Misreport<&Table::psp_create_func, DAT_CONN_QUAL_IN_USE>},
  {"RspKeepsItsEp", "EP-SM-9", "EpState.RspReservesItsEpUntilFreed", Ignore<&Table::rsp_free_func>},
  {"CspForgetsItsEvd", "CSP-1", "Csp.QueryRepeatsTheCreation",
   After<&Table::csp_query_func, 2, [](DAT_CSP_PARAM& csp) { csp.evd_handle = nullptr; }>},
  {"HandoffLosesTheRequest", "CR-HANDOFF-1", "Cr.HandoffMovesItToAnotherPsp",
   Ignore<&Table::cr_handoff_func>},
  {"LongWriteCut", "DTO-1", "Dto.RequestMovesEveryByte/Write", ShortenRemoteWrites},
  {"SegmentsSwapped", "DTO-3", "Dto.ReceiveFillsItsSegmentsInOrder", SwapSegments},
  {"PzOfLmrUnchecked", "DTO-4", "Dto.LmrMustBeInTheEpsPz/Send",
   Misreport<&Table::ep_post_send_func, DAT_PROTECTION_VIOLATION>},
  {"AccessErrorMisnamed", "DTO-6", "Dto.RemoteRangeMustBeRegistered/Read",
   ChangeStatus<DAT_DTO_ERR_REMOTE_ACCESS, DAT_DTO_ERR_TRANSPORT>},
  {"NothingInvalidated", "DTO-11", "Rmr.SendInvalidatesThePeersContext",
   Before<&Table::ep_post_send_with_invalidate_func, 5, kZero>},
  {"NothingSuppressed", "FLAG-1", "Flag.SuppressedSuccessBringsNoEvent",
   Before<&Table::ep_post_rdma_read_func, 5, kDrop<DAT_COMPLETION_SUPPRESS_FLAG>>},
  {"EverythingSignalled", "FLAG-2", "Flag.UnsignalledRequestWakesNoWaiter",
   Before<&Table::ep_post_send_func, 4, kDrop<DAT_COMPLETION_UNSIGNALLED_FLAG>>},
  {"EverythingSolicited", "FLAG-3", "Flag.OnlyASolicitedMessageWakesAWaiter",
   Before<&Table::ep_post_send_func, 4, kAdd<DAT_COMPLETION_SOLICITED_WAIT_FLAG>>},
  {"ReapingNotCounted", "SRQ-QUERY-1", "Model.SrqKeepsCountOfItsBuffers/Seed1",
   After<&Table::srq_query_func, 2,
         [](DAT_SRQ_PARAM& srq) { srq.outstanding_dto_count = srq.available_dto_count; }>},
  {"LowWatermarkEarly", "SRQ-LW-1", "Srq.LowWatermarkFiresOnceBelowTheMark",
   Before<&Table::srq_set_lw_func, 1, kOneMore>},
  {"HardWatermarkEarly", "EP-WM-1", "Watermark.HardMarkBreaksInTheCallOnlyIfExceeded",
   Before<&Table::ep_set_watermark_func, 2, kOneLess>},
  {"ImmediateLooksPlain", "EXT-3", "Extension.WriteWithImmediateUsesUpAReceive",
   Renumber<DAT_IB_EXTENSION_RANGE_BASE, DAT_DTO_COMPLETION_EVENT>},
};
// clang-format on

}  // namespace

std::span<const Mutation> Mutations() { return kMutations; }

}  // namespace fauxband::conformance
