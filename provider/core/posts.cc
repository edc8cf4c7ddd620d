#include "provider/core/posts.h"

#include "base/mtu.h"
#include "provider/core/ia.h"

namespace fauxband::provider {
namespace {

using Purpose = Segments::Purpose;

constexpr DAT_RETURN kTooLong = Error(DAT_LENGTH_ERROR);

DAT_RETURN AdmitReliable(Endpoint& ep, DAT_COMPLETION_FLAGS flags, DAT_RETURN_SUBTYPE position)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) {
  if (ep.is_datagram()) return BadHandle(DAT_INVALID_HANDLE_EP);
  return ep.AdmitRequest(flags, position);
}

DAT_RETURN Translate(Endpoint& ep, Purpose purpose, DAT_COUNT count, const DAT_LMR_TRIPLET* local,
                     DAT_COUNT max_count, Segments& segments)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) {
  return segments.Translate(ep.ia(), ep.config().pz(), purpose, count, local, max_count);
}

// Only the adapter's limit on the size counts, not the endpoint's.
DAT_RETURN Submit(Endpoint& ep, Request&& request, ibv_send_wr& work, Segments& segments)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) {
  if (segments.length() > ep.ia().limits().max_message_size) return kTooLong;
  request.length = segments.length();
  if (ep.state() != DAT_EP_STATE_DISCONNECTED) {
    return ep.queues().Post(std::move(request), work, segments);
  }
  ep.queues().Flush(request);
  return kOk;
}

// For a request that takes a receive at the peer.
ibv_send_wr Message(ibv_wr_opcode opcode, DAT_COMPLETION_FLAGS flags) {
  const bool solicited = (flags & DAT_COMPLETION_SOLICITED_WAIT_FLAG) != 0;
  return {.opcode = opcode, .send_flags = solicited ? unsigned{IBV_SEND_SOLICITED} : 0};
}

DAT_RETURN SubmitWrite(Endpoint& ep, Request&& request, ibv_send_wr& work, DAT_COUNT count,
                       const DAT_LMR_TRIPLET* local, const DAT_RMR_TRIPLET* remote)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) {
  if (remote == nullptr) return BadArgument(DAT_INVALID_ARG5);
  Segments segments;
  FAUX_RETURN_IF_REFUSED(Translate(ep, Purpose::kWriteSource, count, local,
                                   ep.config().max_write_segments(), segments));
  if (segments.length() > remote->segment_length) return kTooLong;
  work.wr.rdma = {remote->virtual_address, remote->rmr_context};
  return Submit(ep, std::move(request), work, segments);
}

DAT_RETURN SubmitRead(Endpoint& ep, DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags,
                      Segments& segments, const DAT_RMR_TRIPLET& remote)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) {
  if (remote.segment_length > segments.length()) return kTooLong;
  segments.Truncate(remote.segment_length);
  ibv_send_wr work = {.opcode = IBV_WR_RDMA_READ};
  work.wr.rdma = {remote.virtual_address, remote.rmr_context};
  return Submit(ep, {.kind = Request::Kind::kRead, .cookie = cookie, .flags = flags}, work,
                segments);
}

// The local buffer is argument number `position`.
DAT_RETURN SubmitAtomic(Endpoint& ep, Request&& request, ibv_send_wr& work, int position,
                        const DAT_LMR_TRIPLET* local, const DAT_RMR_TRIPLET* remote)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) {
  if (!ep.ia().attributes().has_atomics()) return kNotSupported;
  FAUX_RETURN_IF_REFUSED(AdmitReliable(ep, request.flags, Argument(position + 3)));
  if (local == nullptr) return BadArgument(Argument(position));
  if (remote == nullptr) return BadArgument(Argument(position + 2));
  Segments segments;
  FAUX_RETURN_IF_REFUSED(Translate(ep, Purpose::kReadTarget, 1, local, 1, segments));
  constexpr uint64_t kWord = sizeof(uint64_t);
  if (segments.length() < kWord || remote->segment_length < kWord) return kTooLong;
  segments.Truncate(kWord);
  work.wr.atomic.remote_addr = remote->virtual_address;
  work.wr.atomic.rkey = remote->rmr_context;
  return Submit(ep, std::move(request), work, segments);
}

// The key is an RMR's, or an LMR's own remote one. Adapters read into local keys only, so the
// rights that the remote key carries are checked here.
DAT_RETURN FindReadTarget(Endpoint& ep, const DAT_RMR_TRIPLET& target, Segments& segments)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) {
  constexpr DAT_RETURN kNoRight = Error(DAT_PRIVILEGES_VIOLATION, DAT_PRIVILEGES_RDMA_READ);
  const Ia::Index& index = ep.ia().index();
  const Lmr* lmr = nullptr;
  if (const auto window = index.windows.find(target.rmr_context); window != index.windows.end()) {
    const Window::Binding& binding = window->second->binding();
    const DAT_LMR_TRIPLET& range = binding.range;
    if (!Contains(range.virtual_address, range.segment_length, target.virtual_address,
                  target.segment_length)) {
      return BadArgument(DAT_INVALID_ARG2);
    }
    if ((binding.privileges & DAT_MEM_PRIV_WRITE_FLAG) == 0) return kNoRight;
    lmr = binding.lmr.get();
  } else if (const auto own = index.remote_lmrs.find(target.rmr_context);
             own != index.remote_lmrs.end()) {
    lmr = own->second;
    if (!lmr->Covers(target.virtual_address, target.segment_length)) {
      return BadArgument(DAT_INVALID_ARG2);
    }
  } else {
    return kNoRight;
  }
  const DAT_LMR_TRIPLET local = {target.virtual_address, target.segment_length, lmr->context()};
  return Translate(ep, Purpose::kReadTarget, 1, &local, 1, segments);
}

}  // namespace

DAT_RETURN PostReceive(Endpoint& ep, DAT_COUNT count, DAT_LMR_TRIPLET* local, DAT_DTO_COOKIE cookie,
                       DAT_COMPLETION_FLAGS flags) {
  const EpConfig& config = ep.config();
  if (config.srq() != nullptr) return BadState(DAT_INVALID_STATE_SRQ_IN_USE);
  if (config.receive_evd().get() == nullptr) return BadState(DAT_INVALID_STATE_EP_EVD_RECV);
  // Programs pass the endpoint's completion mode again as a flag of each post, so it is accepted.
  unsigned allowed =
      unsigned{DAT_COMPLETION_EVD_THRESHOLD_FLAG} | DAT_COMPLETION_SOLICITED_WAIT_FLAG;
  if (config.receive_evd().mode() == CompletionMode::kUnsignalled) {
    allowed |= DAT_COMPLETION_UNSIGNALLED_FLAG;
  }
  if ((flags & ~allowed) != 0) return BadArgument(DAT_INVALID_ARG5);
  Segments segments;
  FAUX_RETURN_IF_REFUSED(
      Translate(ep, Purpose::kReceive, count, local, config.attributes().max_recv_iov, segments));
  WorkQueues& queues = ep.queues();
  if (!queues.has_room_for_receive()) ep.ia().dispatcher().Progress();
  if (!queues.has_room_for_receive()) return OutOf(DAT_RESOURCE_TEP);
  if (ep.state() != DAT_EP_STATE_DISCONNECTED) return queues.Post(Receive{cookie, flags}, segments);
  queues.Flush(Receive{cookie, flags});
  return kOk;
}

DAT_RETURN PostSend(Endpoint& ep, DAT_COUNT count, DAT_LMR_TRIPLET* local, DAT_DTO_COOKIE cookie,
                    DAT_COMPLETION_FLAGS flags) {
  return PostSendWithInvalidate(ep, count, local, cookie, flags, DAT_FALSE, 0);
}

DAT_RETURN PostSendWithInvalidate(Endpoint& ep, DAT_COUNT count, DAT_LMR_TRIPLET* local,
                                  DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags,
                                  DAT_BOOLEAN invalidate, DAT_RMR_CONTEXT key) {
  if (invalidate != DAT_FALSE && !ep.ia().info().has_send_with_invalidate) return kNotSupported;
  FAUX_RETURN_IF_REFUSED(AdmitReliable(ep, flags, DAT_INVALID_ARG5));
  Segments segments;
  FAUX_RETURN_IF_REFUSED(Translate(ep, Purpose::kSend, count, local,
                                   ep.config().attributes().max_request_iov, segments));
  ibv_send_wr work = Message(invalidate != DAT_FALSE ? IBV_WR_SEND_WITH_INV : IBV_WR_SEND, flags);
  work.invalidate_rkey = key;
  return Submit(ep, {.kind = Request::Kind::kSend, .cookie = cookie, .flags = flags}, work,
                segments);
}

DAT_RETURN PostWrite(Endpoint& ep, DAT_COUNT count, DAT_LMR_TRIPLET* local, DAT_DTO_COOKIE cookie,
                     const DAT_RMR_TRIPLET* remote, DAT_COMPLETION_FLAGS flags) {
  FAUX_RETURN_IF_REFUSED(AdmitReliable(ep, flags, DAT_INVALID_ARG6));
  ibv_send_wr work = {.opcode = IBV_WR_RDMA_WRITE};
  return SubmitWrite(ep, {.kind = Request::Kind::kWrite, .cookie = cookie, .flags = flags}, work,
                     count, local, remote);
}

DAT_RETURN PostWriteWithImmediate(Endpoint& ep, DAT_COUNT count, DAT_LMR_TRIPLET* local,
                                  DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                                  DAT_UINT32 immediate, DAT_COMPLETION_FLAGS flags) {
  if (!ep.ia().info().has_immediate_data) return kNotSupported;
  FAUX_RETURN_IF_REFUSED(AdmitReliable(ep, flags, DAT_INVALID_ARG7));
  ibv_send_wr work = Message(IBV_WR_RDMA_WRITE_WITH_IMM, flags);
  work.imm_data = htonl(immediate);
  return SubmitWrite(ep,
                     {.kind = Request::Kind::kWriteWithImmediate, .cookie = cookie, .flags = flags},
                     work, count, local, remote);
}

DAT_RETURN PostRead(Endpoint& ep, DAT_COUNT count, DAT_LMR_TRIPLET* local, DAT_DTO_COOKIE cookie,
                    const DAT_RMR_TRIPLET* remote, DAT_COMPLETION_FLAGS flags) {
  FAUX_RETURN_IF_REFUSED(AdmitReliable(ep, flags, DAT_INVALID_ARG6));
  if (remote == nullptr) return BadArgument(DAT_INVALID_ARG5);
  const DAT_COUNT max_count =
      std::min(ep.config().max_read_segments(), ep.ia().limits().max_iov_segments_per_rdma_read);
  Segments segments;
  FAUX_RETURN_IF_REFUSED(Translate(ep, Purpose::kReadTarget, count, local, max_count, segments));
  return SubmitRead(ep, cookie, flags, segments, *remote);
}

DAT_RETURN PostReadToRmr(Endpoint& ep, const DAT_RMR_TRIPLET* local, DAT_DTO_COOKIE cookie,
                         const DAT_RMR_TRIPLET* remote, DAT_COMPLETION_FLAGS flags) {
  FAUX_RETURN_IF_REFUSED(AdmitReliable(ep, flags, DAT_INVALID_ARG5));
  if (local == nullptr) return BadArgument(DAT_INVALID_ARG2);
  if (remote == nullptr) return BadArgument(DAT_INVALID_ARG4);
  Segments segments;
  FAUX_RETURN_IF_REFUSED(FindReadTarget(ep, *local, segments));
  return SubmitRead(ep, cookie, flags, segments, *remote);
}

DAT_RETURN PostFetchAndAdd(Endpoint& ep, DAT_UINT64 addend, DAT_LMR_TRIPLET* local,
                           DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                           DAT_COMPLETION_FLAGS flags) {
  ibv_send_wr work = {.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD};
  work.wr.atomic = {.compare_add = addend};
  return SubmitAtomic(ep, {.kind = Request::Kind::kFetchAndAdd, .cookie = cookie, .flags = flags},
                      work, 3, local, remote);
}

DAT_RETURN PostCompareAndSwap(Endpoint& ep, DAT_UINT64 compare, DAT_UINT64 swap,
                              DAT_LMR_TRIPLET* local, DAT_DTO_COOKIE cookie,
                              const DAT_RMR_TRIPLET* remote, DAT_COMPLETION_FLAGS flags) {
  ibv_send_wr work = {.opcode = IBV_WR_ATOMIC_CMP_AND_SWP};
  work.wr.atomic = {.compare_add = compare, .swap = swap};
  return SubmitAtomic(ep,
                      {.kind = Request::Kind::kCompareAndSwap, .cookie = cookie, .flags = flags},
                      work, 4, local, remote);
}

DAT_RETURN PostDatagram(Endpoint& ep, DAT_COUNT count, DAT_LMR_TRIPLET* local,
                        const DAT_IB_ADDR_HANDLE* destination, DAT_DTO_COOKIE cookie,
                        DAT_COMPLETION_FLAGS flags) {
  if (!ep.is_datagram()) return BadHandle(DAT_INVALID_HANDLE_EP);
  FAUX_RETURN_IF_REFUSED(ep.AdmitRequest(flags, DAT_INVALID_ARG6));
  const auto& destinations = ep.config().pz()->destinations();
  const auto known = destinations.find(destination != nullptr ? destination->ah : nullptr);
  if (destination == nullptr || known == destinations.end()) return BadArgument(DAT_INVALID_ARG4);
  Segments segments;
  FAUX_RETURN_IF_REFUSED(Translate(ep, Purpose::kSend, count, local,
                                   ep.config().attributes().max_request_iov, segments));
  if (segments.length() > MtuBytes(ep.ia().info().port.active_mtu)) return kTooLong;
  ibv_send_wr work = Message(IBV_WR_SEND, flags);
  work.wr.ud = {destination->ah, destination->qpn, transport::QueuePair::kDatagramQkey};
  return Submit(ep,
                {.kind = Request::Kind::kDatagram,
                 .cookie = cookie,
                 .flags = flags,
                 .destination = known->second.address_handle},
                work, segments);
}

}  // namespace fauxband::provider
