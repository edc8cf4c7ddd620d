#include "conformance/rules/catalogue.h"

namespace fauxband::conformance {

std::span<const Chapter> Catalogue() {
  // clang-format off
  static const std::vector<Chapter> kChapters = {
    {"General", {
      {"GEN-1", "A failing call returns DAT_CLASS_ERROR combined with a type and a subtype. "
       "Consumers compare the type."},
      {"GEN-2", "A call refuses a handle that is null, already freed or of another kind with "
       "DAT_INVALID_HANDLE."},
      {"GEN-3", "A query sets every field that its mask names, and preferably the others too. "
       "Unknown mask bits, or nowhere to put the result, give DAT_INVALID_PARAMETER."},
      {"GEN-4", "Creating an object fails with DAT_INSUFFICIENT_RESOURCES when resources run "
       "out, and with DAT_INVALID_PARAMETER when there is nowhere to put the handle."},
      {"GEN-5", "dat_strerror names the type and the subtype of every return value, success "
       "included, and refuses values that DAT does not define."},
      {"CTX-1", "Every object, of whatever kind, reports that kind and stores one consumer "
       "context, which is zero until set."},
    }},
    {"Registry", {
      {"REG-1", "Name, version and thread safety together identify a provider. It cannot be "
       "added twice, removed while one of its IAs is open, or removed without having been added."},
      {"REG-2", "An open finds a provider of the same name, major version and thread safety, "
       "whose minor version is the same or else higher. Otherwise it gives "
       "DAT_PROVIDER_NOT_FOUND."},
      {"REG-3", "dat_registry_list_providers copies out the configured entries. If they do not "
       "all fit, it gives DAT_INVALID_PARAMETER and says how many there are."},
      {"REG-4", "A provider's library is initialised for a name before that name is first "
       "opened, and registers only that name. It is finalised no sooner than the last close."},
    }},
    {"Interface adapter (IA) and protection zone (PZ)", {
      {"IA-OPEN-1", "Two opens of one name give two independent IAs. A missing name, or one of "
       "256 bytes or more, is an invalid parameter."},
      {"IA-OPEN-2", "Given no asynchronous EVD, an open makes one of at least the length asked "
       "for, without a CNO. Given one, which must be an asynchronous EVD of that adapter, it "
       "uses it and ignores the length."},
      {"IA-OPEN-3", "DAT_EVD_ASYNC_EXISTS opens an IA that relies on an asynchronous EVD made "
       "earlier; the IA may then report DAT_EVD_OUT_OF_SCOPE. An adapter's asynchronous events "
       "reach the EVDs bound to it."},
      {"IA-QUERY-1", "dat_ia_query reports the asynchronous EVD and the attributes of IA and "
       "provider. A mask needs a structure to fill, and may hold only known bits."},
      {"IA-QUERY-2", "A provider carries at least 64 bytes of private data, and its optimal "
       "buffer alignment is a divisor of 256."},
      {"IA-QUERY-3", "Watermark support is a union of 0x001 (low), 0x010 (soft high) and 0x100 "
       "(hard high). Support for the SRQ's counts, and for the EP's, is a union of 0x01 and "
       "0x10."},
      {"IA-CLOSE-1", "A graceful close gives DAT_INVALID_STATE, and has no effect, until the "
       "consumer has freed everything but the asynchronous EVD."},
      {"IA-CLOSE-2", "An abrupt close cannot fail, and takes every object with it. Threads that "
       "wait on its EVDs get DAT_ABORT; those that wait on its CNOs get a null EVD."},
      {"IA-CLOSE-3", "A close frees the asynchronous EVD only if the matching open made it. A "
       "flag that is neither abrupt nor graceful is an invalid parameter."},
      {"PZ-1", "A PZ cannot be freed while an EP, LMR, RMR or SRQ belongs to it."},
    }},
    {"Local memory region (LMR)", {
      {"LMR-CREATE-1", "Every provider registers virtual memory, the range of another LMR, and "
       "shared memory identified by all 40 bytes of a cookie. A type that it lacks gives "
       "DAT_MODEL_NOT_SUPPORTED; memory that is not in fact shared, DAT_INVALID_STATE."},
      {"LMR-CREATE-2", "What is registered includes all that was asked for. Only the handle must "
       "be returned. An empty region at address zero is a length error."},
      {"LMR-CREATE-3", "A peer gets no access that the consumer did not ask for. An LMR without "
       "remote rights has an RMR context of zero."},
      {"LMR-FREE-1", "A bound RMR keeps an LMR from being freed; a posted transfer does not. "
       "Freeing leaves the memory as it is."},
      {"LMR-FREE-2", "The contexts of a freed LMR are dead. Using one locally is a protection "
       "failure; a peer that uses one gets DAT_DTO_ERR_REMOTE_ACCESS and loses the connection."},
      {"LMR-SYNC-1", "The two sync calls take segments from any LMRs and PZs of the IA, and "
       "refuse a segment that lies in no LMR."},
    }},
    {"Remote memory region (RMR)", {
      {"RMR-1", "An RMR belongs to a PZ and starts unbound. It can be freed at any time, which "
       "kills its context."},
      {"RMR-BIND-1", "A bind returns a new context immediately, and later completes on the "
       "request EVD with the RMR, cookie and status. From then on the old context is dead."},
      {"RMR-BIND-2", "Requests posted after a bind wait for it, so the next send may carry the "
       "new context."},
      {"RMR-BIND-3", "Binding zero bytes unbinds. An RMR that is unbound, or bound elsewhere, no "
       "longer holds its former LMR."},
      {"RMR-BIND-4", "A bind is allowed in the same EP states as any request, and takes the "
       "suppress, unsignalled and fence flags."},
      {"RMR-BIND-5", "A bind is refused if its range is not within a live LMR, if it grants "
       "remote rights that the transport cannot give without the LMR's local ones, or if EP, LMR "
       "and RMR do not share a PZ."},
      {"RMR-BIND-6", "A bind that fails once posted completes with a failure status, and the "
       "connection does not survive it."},
      {"RMR-EP-1", "An RMR made by dat_rmr_create_for_ep has EP scope: its context is good only "
       "on the connection through which it was bound."},
    }},
    {"Event dispatcher (EVD)", {
      {"EVD-CREATE-1", "A new EVD is enabled, waitable and no shorter than requested. The length "
       "must be positive and within the IA's limit, and the CNO null or valid."},
      {"EVD-CREATE-2", "The provider's merge matrix says which event streams can share an EVD; "
       "other combinations are invalid parameters. Ideally all can."},
      {"EVD-ORDER-1", "The events of one stream come out in the order in which they happened, "
       "each exactly once."},
      {"EVD-DEQ-1", "Dequeuing from an empty EVD gives DAT_QUEUE_EMPTY, which programs compare "
       "without masking on DTO EVDs. Dequeuing while another thread waits gives "
       "DAT_INVALID_STATE."},
      {"EVD-WAIT-1", "A wait returns the first event once the threshold is reached, and says how "
       "many are left."},
      {"EVD-WAIT-2", "A wait that runs out of time gives DAT_TIMEOUT_EXPIRED and the number "
       "queued, and takes nothing. A signal ends it with DAT_INTERRUPTED_CALL; the end of the "
       "EVD or IA, with DAT_ABORT."},
      {"EVD-WAIT-3", "A wait's threshold lies between 1 and the EVD's length, and both its "
       "outputs must be given."},
      {"EVD-WAIT-4", "Where completions may arrive without notifying, the only valid threshold "
       "is 1; others give DAT_INVALID_STATE."},
      {"EVD-WAIT-5", "An EVD has at most one waiter, who takes precedence over its CNO. Another "
       "gets DAT_INVALID_STATE."},
      {"EVD-UNWAIT-1", "An unwaitable EVD ends the wait in progress and refuses new ones with "
       "DAT_INVALID_STATE. It still queues events, gives them to dequeue and triggers its CNO."},
      {"EVD-ENABLE-1", "Disabling an EVD stops it triggering its CNO, and nothing else. Enabling "
       "and disabling may be repeated, and show in the EVD's state."},
      {"EVD-SE-1", "A software event delivers the consumer's pointer. Only software EVDs take "
       "one. A full EVD answers DAT_QUEUE_FULL, which is not an overflow."},
      {"EVD-RESIZE-1", "Resizing keeps every queued event. A length too small for them gives "
       "DAT_INVALID_STATE; one that is not positive or is over the limit, DAT_INVALID_PARAMETER."},
      {"EVD-FREE-1", "An EVD cannot be freed while an EP, a service point or the IA delivers to "
       "it. Events in its queue do not keep it alive."},
      {"EVD-OVF-1", "When an event finds its EVD full it is dropped, and the asynchronous EVD "
       "gets DAT_ASYNC_ERROR_EVD_OVERFLOW naming that EVD."},
      {"EVD-OVF-2", "An asynchronous EVD that has overflowed answers only DAT_INVALID_STATE. A "
       "connection whose establishment cannot be reported is torn down."},
    }},
    {"Consumer notification object (CNO)", {
      {"CNO-WAIT-1", "An event that notifies, on an enabled EVD that nobody waits on, triggers "
       "the CNO. Any number of threads may wait for that, and a trigger that comes first is not "
       "lost."},
      {"CNO-WAIT-2", "A CNO wait that runs out of time gives DAT_QUEUE_EMPTY and a null EVD. It "
       "also returns a null EVD when the CNO's last EVD or its IA goes away, and "
       "DAT_INTERRUPTED_CALL on a signal."},
      {"CNO-AGENT-1", "A CNO's proxy agent is called on the next trigger only, with its instance "
       "data and the EVD. dat_cno_modify_agent sets or clears it."},
      {"CNO-MOD-1", "dat_evd_modify_cno moves an EVD to another CNO, or to none."},
      {"CNO-FREE-1", "A CNO cannot be freed while an EVD refers to it or a thread waits on it."},
      {"CNO-FD-1", "The descriptor of a CNO from dat_cno_fd_create becomes readable on a "
       "trigger, and dat_cno_trigger tells which EVD caused the latest."},
    }},
    {"Endpoint states", {
      {"EP-SM-1", "A new EP is unconnected."},
      {"EP-SM-2", "Connecting makes an EP active-pending, and brings the listener a connection "
       "request."},
      {"EP-SM-3", "When the listener accepts, the active EP is connected and gets ESTABLISHED "
       "with the listener's private data."},
      {"EP-SM-4", "When the listener rejects, the active EP is disconnected and gets "
       "PEER_REJECTED with the listener's private data."},
      {"EP-SM-5", "When anything but the remote consumer refuses a request, as with no listener "
       "or a full backlog, the EP is disconnected and gets NON_PEER_REJECTED."},
      {"EP-SM-6", "When the remote host cannot be reached, the EP is disconnected and gets "
       "UNREACHABLE. Some transports can only say TIMED_OUT."},
      {"EP-SM-7", "When the remote consumer does not answer in time, the EP is disconnected and "
       "gets TIMED_OUT."},
      {"EP-SM-8", "Giving an EP to a reserved service point makes it reserved."},
      {"EP-SM-9", "Freeing the service point makes a reserved EP unconnected again."},
      {"EP-SM-10", "A request at a reserved service point makes its EP passive-pending, and is "
       "announced on the service point's EVD."},
      {"EP-SM-11", "A request at a public service point that supplies EPs comes with one that is "
       "tentative-pending."},
      {"EP-SM-12", "Rejecting a request makes a passive-pending EP unconnected, and destroys a "
       "tentative-pending one."},
      {"EP-SM-13", "Accepting a request makes the EP completion-pending until the handshake "
       "ends."},
      {"EP-SM-14", "When the handshake ends, the accepting EP is connected and gets ESTABLISHED "
       "without private data."},
      {"EP-SM-15", "If the requester has gone by the time of the accept, the accepting EP is "
       "disconnected and gets ACCEPT_COMPLETION_ERROR."},
      {"EP-SM-16", "Either kind of disconnect abandons a connection that is being set up: the EP "
       "is disconnected and gets DISCONNECTED."},
      {"EP-SM-17", "A graceful disconnect keeps the EP disconnect-pending while requests remain; "
       "then it is disconnected and gets DISCONNECTED."},
      {"EP-SM-18", "An abrupt disconnect takes a connected or disconnect-pending EP straight to "
       "disconnected, with DISCONNECTED."},
      {"EP-SM-19", "A second graceful disconnect of a disconnect-pending EP succeeds and has no "
       "effect."},
      {"EP-SM-20", "When its peer disconnects in either way, or is freed, an EP is disconnected "
       "and gets DISCONNECTED."},
      {"EP-SM-21", "A failed transfer or bind, or passing the hard watermark, leaves the EP "
       "disconnected with BROKEN."},
      {"EP-SM-22", "Disconnecting a disconnected EP succeeds, and brings no event."},
      {"EP-SM-23", "A reset makes a disconnected EP unconnected, and leaves an unconnected one "
       "so."},
      {"EP-SM-24", "An EP that is unconnected, reserved, passive-pending or tentative-pending "
       "has nothing to disconnect: DAT_INVALID_STATE."},
    }},
    {"Endpoint (EP)", {
      {"EP-CREATE-1", "An EP can be made without EVDs, without a PZ, and without attributes, "
       "which then take defaults. Each EVD that is given must accept the stream it is given for."},
      {"EP-CREATE-2", "EP attributes are invalid if they exceed the IA's limits, give a queue no "
       "depth or no EVD but not both, or suppress receive completions."},
      {"EP-CREATE-3", "Transfer streams can share an EVD only if they notify in the same way. "
       "Solicited-wait receives share with nothing else, and other kinds of event only with "
       "threshold mode."},
      {"EP-MODIFY-1", "dat_ep_modify changes what its mask names and no more. It refuses to "
       "change the IA, state, addresses or ports, and refuses invalid values."},
      {"EP-MODIFY-2", "EVDs and attributes can change until the EP connects or accepts; the PZ, "
       "only while it is unconnected or tentative-pending; receive flags, only until the first "
       "receive is posted."},
      {"EP-QUERY-1", "From the request until the disconnect, an EP reports the addresses and "
       "ports of its connection."},
      {"EP-STATUS-1", "dat_ep_get_status reports the state, and for each queue whether it is "
       "idle. Any output may be left out."},
      {"EP-CONNECT-1", "Only an unconnected EP that has a PZ and a connect EVD can connect."},
      {"EP-CONNECT-2", "A connect with no address, no time, a bad size of private data, or a "
       "quality of service or multipathing that the provider lacks is refused, and the EP stays "
       "unconnected."},
      {"EP-CONNECT-3", "Even if the call itself finds the host unreachable, it succeeds and "
       "reports that by an event, leaving the EP disconnected."},
      {"EP-CONNECT-4", "Private data is delivered complete, possibly followed by zeros. The "
       "active side may read it until the EP is reset or freed."},
      {"EP-CONNECT-5", "A connection may be refused when the two sides' RDMA read limits do not "
       "fit each other, but it never changes what a consumer set."},
      {"EP-DUP-1", "dat_ep_dup_connect connects to wherever another EP, which must be connected, "
       "did. In all else it is dat_ep_connect."},
      {"EP-DISC-1", "During a graceful disconnect the requests already posted run to completion, "
       "and no more are taken. An unknown flag is an invalid parameter."},
      {"EP-DISC-2", "An abrupt disconnect flushes outstanding work. Within a queue, no success "
       "follows a failure."},
      {"EP-DISC-3", "On an EVD that takes both, an EP's completions come after its ESTABLISHED "
       "and before its DISCONNECTED."},
      {"EP-RESET-1", "Only a disconnected or unconnected EP can be reset. It keeps its SRQ and, "
       "if it was unconnected, its posted receives."},
      {"EP-FREE-1", "An EP that a service point or a request holds cannot be freed. Any other "
       "can, which ends its connection."},
    }},
    {"Service points (PSP, RSP, CSP) and connection requests (CR)", {
      {"PSP-1", "A PSP takes any number of requests, as many at a time as its EVD holds. It "
       "needs a free qualifier, an EVD that accepts requests, and a known flag."},
      {"PSP-2", "With DAT_PSP_PROVIDER_FLAG each request comes with a new EP, to which the "
       "consumer gives a PZ and EVDs before accepting. A provider that cannot do this answers "
       "DAT_MODEL_NOT_SUPPORTED."},
      {"PSP-3", "dat_psp_create_any listens on an unused, unprivileged qualifier of the "
       "provider's choice."},
      {"SP-FREE-1", "Freeing a service point stops new requests. It does not disturb those "
       "already delivered, or connections made through it."},
      {"RSP-1", "An RSP serves one request, with the unconnected EP that it was given or else "
       "one from the provider. It checks its other arguments as a PSP does."},
      {"CSP-1", "A CSP listens, as a PSP does, on an IP address and port that must be free. "
       "dat_ep_common_connect connects to it."},
      {"CR-1", "A request's event names the service point, local address, qualifier and CR, and "
       "says whether private data was cut. The CR gives the requester's address, port and "
       "private data, and any local EP."},
      {"CR-ACCEPT-1", "An accept names an unconnected EP with a PZ and a connect EVD, unless the "
       "request has its own. Its private data must exist and fit. After a refused accept the "
       "request still stands."},
      {"CR-2", "Once accepted, rejected or handed off, a CR no longer exists."},
      {"CR-HANDOFF-1", "dat_cr_handoff passes a request, with its private data, to another "
       "service point of the IA. A qualifier that has none is an invalid parameter."},
    }},
    {"Data transfer", {
      {"DTO-1", "A connected EP carries out requests, and a disconnected one takes and flushes "
       "them. In any other state they give DAT_INVALID_STATE."},
      {"DTO-2", "Receives can be posted in any state, though not to an EP that uses an SRQ. A "
       "disconnected EP flushes them immediately."},
      {"DTO-3", "A transfer runs through its segments in order, and a message may have none. Its "
       "cookie means nothing to the provider. A full queue gives DAT_INSUFFICIENT_RESOURCES and "
       "never blocks."},
      {"DTO-4", "Posting checks each local segment: it must lie within its LMR, and the LMR must "
       "be live, in the EP's PZ, and writable if data is to land there."},
      {"DTO-5", "An RDMA write moves all its local segments, and a read the whole remote "
       "triplet. If the destination is shorter, posting gives DAT_LENGTH_ERROR."},
      {"DTO-6", "RDMA that the target's context, range, rights or PZ do not allow completes with "
       "DAT_DTO_ERR_REMOTE_ACCESS."},
      {"DTO-7", "A message too long for its receive completes that with "
       "DAT_DTO_ERR_LOCAL_LENGTH, and the send with DAT_DTO_ERR_REMOTE_RESPONDER."},
      {"DTO-8", "No connection survives a transfer that fails, other than by being flushed."},
      {"DTO-9", "A message that finds no receive either breaks the connection or, preferably, is "
       "retried until there is one."},
      {"DTO-10", "A completion gives the EP, cookie, status, length and operation. Each queue "
       "completes in the order of posting."},
      {"DTO-11", "A send can invalidate one of the receiver's RMR contexts, which the receive's "
       "completion then names. An RDMA read can land in memory named by an RMR context."},
      {"FLAG-1", "A request posted with the suppress flag brings an event only if it fails."},
      {"FLAG-2", "An unsignalled completion is queued without waking anyone. The flag is an "
       "invalid parameter unless the EP's attributes allow it on that queue."},
      {"FLAG-3", "An EP in solicited-wait mode is notified of messages sent with the solicited "
       "flag, and of errors. Other messages are queued quietly."},
      {"FLAG-4", "A request with the fence flag does not begin until the RDMA reads before it "
       "are complete."},
      {"FLAG-5", "In threshold mode, which is also the default, every completion counts towards "
       "a waiter's threshold. The suppress, solicited and fence flags work in any mode."},
    }},
    {"Shared receive queue (SRQ) and watermarks", {
      {"SRQ-CREATE-1", "An SRQ is at least as deep and as wide as requested. Both sizes must be "
       "positive and within the IA's limits, and the low watermark must start at its default."},
      {"SRQ-EP-1", "An EP on an SRQ needs attributes, of which max_recv_iov does not matter, and "
       "the SRQ's PZ unless the provider says otherwise. It stays attached for life."},
      {"SRQ-POST-1", "Receives posted to an SRQ are checked as an EP's are, but against the "
       "SRQ's PZ. Their completions notify as the EP's mode says."},
      {"SRQ-POST-2", "A connected EP takes one of the SRQ's buffers for each message, in order, "
       "and completes it on its own receive EVD under its own name. Disconnecting leaves the "
       "other buffers in the SRQ."},
      {"SRQ-QUERY-1", "A buffer is available until an EP takes it, and outstanding until its "
       "completion is dequeued. A count that the provider does not keep is DAT_VALUE_UNKNOWN."},
      {"SRQ-RESIZE-1", "An SRQ cannot shrink below its outstanding buffers or its low watermark: "
       "DAT_INVALID_STATE."},
      {"SRQ-RESIZE-2", "Resizing an SRQ keeps its buffers. It may stay larger than asked, but "
       "cannot be asked to exceed the IA's limit."},
      {"SRQ-LW-1", "Each dat_srq_set_lw brings one asynchronous event, as soon as the available "
       "buffers number less than the mark. The mark cannot exceed the SRQ's depth."},
      {"SRQ-FREE-1", "An SRQ cannot be freed while an EP uses it."},
      {"EP-WM-1", "Watermarks can be set in any state. An EP that holds more buffers than its "
       "soft mark raises one asynchronous event; more than its hard mark breaks the connection. "
       "DAT_WATERMARK_INFINITE turns a mark off."},
      {"EP-WM-2", "An EP on an SRQ starts with srq_soft_hw as its soft mark, zero meaning none, "
       "and max_recv_dtos as its hard mark."},
      {"EP-WM-3", "A watermark event is DAT_ASYNC_ERROR_EP_BROKEN, with the SRQ or EP as its "
       "handle and the watermark as its reason."},
      {"EP-RQ-1", "dat_ep_recv_query gives the number of buffers that an EP holds for messages "
       "not yet complete, and their span, which is never less. Either may be left out, or be "
       "unknown."},
    }},
    {"InfiniBand extensions", {
      {"EXT-1", "An IA with the InfiniBand extensions reports them and their version, and serves "
       "them through dat_extension_op. It refuses those that it does not advertise."},
      {"EXT-2", "dat_ib_open_query gives the attributes of an IA by name, with a handle that "
       "serves only for dat_ib_close_query."},
      {"EXT-3", "An RDMA write with immediate data completes on both sides as DAT_IB_DTO_EVENT. "
       "At the target it uses up a receive, whose completion has the length written and the "
       "32-bit value."},
      {"EXT-4", "Fetch-and-add and compare-and-swap act on 8 bytes of memory registered for "
       "atomics, and store the former value locally."},
      {"EXT-5", "A datagram EP connects and accepts any number of times, and each time both "
       "sides get an address handle and private data. It ignores a disconnect, and refuses the "
       "connected service's requests."},
      {"EXT-6", "A datagram lands 40 bytes into its receive, and those count in its length. "
       "Freeing one address handle does not affect others for the same peer."},
      {"EXT-7", "The counters of an IA, EP or EVD can be read singly or together, reset and "
       "printed. An IA's can be started and stopped."},
    }},
    {"Under faults", {
      {"FAULT-1", "Packets that are lost, repeated, reordered, damaged or late do not show: each "
       "connection comes about once, and each transfer arrives once, whole and in order."},
      {"FAULT-2", "A peer that falls silent, or a transport that refuses, keeps no request, "
       "connect or abrupt disconnect waiting for ever. Each ends with its own event."},
      {"FAULT-3", "When the adapter fails a request or a connection, the completion's status says "
       "why, the rest is flushed, both sides are disconnected, and the EPs can be reset."},
      {"FAULT-4", "The failure of an adapter or port is DAT_ASYNC_ERROR_IA_CATASTROPHIC; of its "
       "completion queue, an EVD overflow; of an SRQ, DAT_ASYNC_ERROR_EP_BROKEN. What failed can "
       "still be freed."},
      {"FAULT-5", "Where retries are limited, a message that finds an SRQ empty fails with "
       "DAT_DTO_ERR_RECEIVER_NOT_READY, and breaks only its own connection."},
      {"FAULT-6", "Whichever of the adapter's resources is refused, the call gives "
       "DAT_INSUFFICIENT_RESOURCES or the connection fails, nothing leaks, and trying again "
       "works."},
    }},
  };
  // clang-format on
  return kChapters;
}

const Rule* FindRule(std::string_view id) {
  for (const Chapter& chapter : Catalogue()) {
    for (const Rule& rule : chapter.rules) {
      if (rule.id == id) return &rule;
    }
  }
  return nullptr;
}

}  // namespace fauxband::conformance
