#include "emu/trace/activity_recorder.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "emu/hca/queue_pair.h"

namespace fauxband::emu {
namespace {

// Of one process.
constexpr int kMostFailures = 20;

// By Opcode, as far as QPs send them.
constexpr auto kPacketNames = std::to_array<const char*>(
    {"SEND", "WRITE", "READ request", "COMPARE SWAP", "FETCH ADD", "ATOMIC WRITE", "FLUSH",
     "READ response", "ATOMIC ACK", "ACK", "NAK, PSN sequence error", "RNR NAK",
     "NAK, invalid request", "NAK, remote access error", "NAK, remote operational error"});
static_assert(kPacketNames.size() == static_cast<size_t>(Opcode::kManagement));

bool IsOfQp(const Header& header) {
  return header.opcode < Opcode::kManagement && IsWellFormed(header);
}

bool Holds(const Header& frame, const Header& packet) {
  return frame.opcode == packet.opcode && frame.source_qp == packet.source_qp &&
         frame.source_port == packet.source_port &&
         ((packet.psn - frame.psn) & kPsnMask) < Frame{frame}.packets();
}

std::string DescribeFrame(const Header& header, uint32_t lost) {
  const uint32_t packets = Frame{header}.packets();
  std::string text = absl::StrFormat("%s, PSN 0x%06x",
                                     kPacketNames[static_cast<size_t>(header.opcode)], header.psn);
  if (TraitsOf(header.opcode).is_segmented)
    absl::StrAppend(&text, ", ", header.payload_size, " bytes");
  if (packets > 1) absl::StrAppend(&text, " in ", packets, " packets");
  if (lost > 0) absl::StrAppend(&text, packets > 1 ? absl::StrCat(", ", lost, " lost") : ", lost");
  return text;
}

}  // namespace

void ActivityRecorder::OnStateChange(QueuePair& qp, ibv_qp_state previous) {
  if (!TraitsOf(qp.state()).flushes_sends || TraitsOf(previous).flushes_sends ||
      qp.failure().empty() || failures_++ >= kMostFailures)
    return;
  Record record = {.kind = Record::Kind::kFailure, .message = qp.failure(), .qp = qp.name()};
  if (qp.type() != IBV_QPT_UD && !is_simulated_) {
    record.peer = qp.peer_name();
    record.packets = LastPacketsOf(qp);
  }
  AppendRecord(run_folder_, std::move(record));
}

void ActivityRecorder::OnSendEnd(QueuePair& /*qp*/, ibv_wc_status status) {
  if (status == IBV_WC_SUCCESS) ++activity_->requests;
}

void ActivityRecorder::OnReceiveEnd(QueuePair& /*qp*/, const ibv_wc& completion) {
  if (completion.status == IBV_WC_SUCCESS) ++activity_->receives;
}

void ActivityRecorder::BeforeRemoteAccess(QueuePair& /*qp*/, uint32_t /*rkey*/,
                                          std::span<std::byte> /*memory*/, unsigned /*right*/) {
  if (!activity_->has_served) activity_->has_served = true;
}

void ActivityRecorder::OnFrameSent(const Frame& frame) {
  const Header& header = frame.header;
  if (is_simulated_ || TraitsOf(header.opcode).is_probe) return;
  Remember(header, /*is_loss=*/false);
  const HostIndex to = HostOf(header.destination_port);
  if (to >= kMaxHosts) return;
  Activity::Traffic& traffic = activity_->traffic[HostOf(header.source_port)][to];
  traffic.packets += frame.packets();
  if (TraitsOf(header.opcode).is_segmented) traffic.bytes += header.payload_size;
}

// The same in both directions.
Activity::History& ActivityRecorder::HistoryOf(const Header& header) const {
  const uint64_t sum = header.source_qp + header.destination_qp +
                       97 * (header.source_port + header.destination_port);
  return activity_->histories[sum % activity_->histories.size()];
}

void ActivityRecorder::Remember(const Header& header, bool is_loss) {
  if (is_simulated_ || !IsOfQp(header)) return;
  Activity::History& history = HistoryOf(header);
  history.entries[history.count++ % history.entries.size()] = {header, is_loss};
}

std::vector<Record::Packet> ActivityRecorder::LastPacketsOf(const QueuePair& qp) const {
  const Header own = qp.HeaderFor(Opcode::kSend);
  const auto goes_like = [](const Header& a, const Header& b) {
    return a.source_qp == b.source_qp && a.source_port == b.source_port &&
           a.destination_qp == b.destination_qp;
  };
  const Activity::History& history = HistoryOf(own);
  const uint64_t end = history.count;
  // Each with how many of its packets were lost.
  std::vector<std::pair<Header, uint32_t>> frames;
  for (uint64_t at = end - std::min<uint64_t>(end, history.entries.size()); at < end; ++at) {
    const Activity::History::Entry entry = history.entries[at % history.entries.size()];
    const Header& header = entry.header;
    if (!IsOfQp(header) ||
        (!goes_like(header, own) && !goes_like(header, ReplyTo(own, Opcode::kAck))))
      continue;
    if (!entry.is_loss) {
      frames.emplace_back(header, 0);
      continue;
    }
    const auto sent = std::find_if(frames.rbegin(), frames.rend(), [&header](const auto& frame) {
      return Holds(frame.first, header) && frame.second < Frame{frame.first}.packets();
    });
    if (sent != frames.rend()) ++sent->second;
  }
  std::vector<Record::Packet> packets;
  packets.reserve(frames.size());
  for (const auto& [header, lost] : frames)
    packets.push_back({goes_like(header, own), lost > 0, DescribeFrame(header, lost)});
  return packets;
}

}  // namespace fauxband::emu
