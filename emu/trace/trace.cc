#include "emu/trace/trace.h"

#include <unistd.h>

#include <array>
#include <cerrno>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/verbs_names.h"
#include "emu/wire/cm_message.h"

namespace fauxband::emu {
namespace {

// Bytes beyond ASCII are read as Latin-1, so that any text gives valid JSON.
std::string Quoted(absl::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (absl::ascii_isprint(c) && c != '"' && c != '\\') {
      quoted += c;
    } else {
      absl::StrAppendFormat(&quoted, "\\u%04x", static_cast<uint8_t>(c));
    }
  }
  return quoted + '"';
}

}  // namespace

Trace::Trace(SharedFile& file, Node& node, ProcessNumber process, bool repeatable)
    : file_(file), node_(node), process_(process), repeatable_(repeatable) {
  const std::string program =
      repeatable ? "simulation" : absl::StrCat(program_invocation_short_name, ", pid ", getpid());
  const Topology& topology = node.topology();
  for (HostIndex host = node.hosts().first; node.hosts().contains(host); ++host) {
    const std::string name = topology.has_many_hosts()
                                 ? absl::StrCat(topology.hosts()[host].name, " ", program)
                                 : program;
    Write('M', {PortAt(host, 0)},
          absl::StrCat(R"("name":"process_name","args":{"name":)", Quoted(name), "}"));
  }
}

void Trace::OnStateChange(QueuePair& qp, ibv_qp_state previous) {
  std::string arguments = absl::StrFormat(R"("from":"%s")", StateName(previous));
  if (qp.state() == IBV_QPS_RTR && qp.type() != IBV_QPT_UD) {
    absl::StrAppendFormat(&arguments, R"(,"peer":"0x%06x")", qp.attributes().dest_qp_num);
  }
  if (TraitsOf(qp.state()).flushes_sends && !qp.failure().empty() && !repeatable_) {
    absl::StrAppend(&arguments, R"(,"cause":)", Quoted(qp.failure()));
  }
  Mark(TrackOf(qp), "state", StateName(qp.state()), arguments);
  if (qp.state() == IBV_QPS_RESET) EndSpansOfDiscardedRequests(qp);
}

void Trace::OnDestroy(QueuePair& qp) {
  Mark(TrackOf(qp), "state", "destroyed");
  EndSpansOfDiscardedRequests(qp);
  tracks_.erase(TrackOf(qp).key());
}

void Trace::OnSendPosted(QueuePair& qp, size_t position) {
  const SendWqe& request = qp.sends()[position];
  const uint64_t number = Introduce(TrackOf(qp)).posted++;
  Mark(TrackOf(qp), "post", absl::StrCat("post ", request.operation->name),
       absl::StrFormat(R"("request":%d,"bytes":%d,"signalled":%s%s)", number, request.length,
                       qp.sends().is_signalled(request) ? "true" : "false", WorkId(request.wr_id)));
  Span('b', TrackOf(qp), number, request.operation->name);
}

void Trace::OnSendEnd(QueuePair& qp, ibv_wc_status status) {
  const SendWqe& request = qp.sends()[0];
  const uint64_t number = Introduce(TrackOf(qp)).ended++;
  Span('e', TrackOf(qp), number, request.operation->name);
  if (status == IBV_WC_SUCCESS && !qp.sends().is_signalled(request)) return;
  Mark(TrackOf(qp), "completion", absl::StrCat("complete ", request.operation->name),
       absl::StrFormat(R"("request":%d,"status":"%s"%s)", number, StatusName(status),
                       WorkId(request.wr_id)));
}

void Trace::OnRnrWait(QueuePair& qp, Time delay) {
  Mark(TrackOf(qp), "retry", "RNR wait", absl::StrCat(R"("microseconds":)", delay.count() / 1000));
}

void Trace::OnReceivePosted(QueuePair& qp, const ibv_recv_wr& request) {
  Mark(TrackOf(qp), "post", "post receive", ReceiveArguments(request));
}

void Trace::OnSharedReceivePosted(SharedReceiveQueue& srq, const ibv_recv_wr& request) {
  Mark({srq.pd().adapter().id()}, "post", "post SRQ receive", ReceiveArguments(request));
}

void Trace::OnReceiveEnd(QueuePair& qp, const ibv_wc& completion) {
  Mark(TrackOf(qp), "completion", "complete receive",
       absl::StrFormat(R"("status":"%s","bytes":%d%s)", StatusName(completion.status),
                       completion.status == IBV_WC_SUCCESS ? completion.byte_len : 0,
                       WorkId(completion.wr_id)));
}

void Trace::OnFrameSent(const Frame& frame) {
  if (frame.header.opcode != Opcode::kManagement) return;
  // Answers in the name of another host's kernel have no track in this process.
  if (node_.FindAdapter(frame.header.source_port) == nullptr) return;
  const auto message = Load<Message>(frame.payload);
  Mark({frame.header.source_port}, "connection", absl::StrCat("CM ", emu::NameOf(message.kind)),
       absl::StrFormat(R"("connection":%d,"qp":"0x%06x")", message.source_id,
                       message.params.qp_number));
}

void Trace::OnFault(absl::string_view rule, PortId device, uint32_t qp_number) {
  Mark({node_.FindAdapter(device) != nullptr ? device : kNoPort, qp_number}, "fault", rule);
}

std::string Trace::NameOf(Track track) const {
  if (track.device == kNoPort) return "fabric";
  const std::string device = node_.topology().NameOfDevice(track.device);
  return track.qp_number == 0 ? device : absl::StrFormat("%s qp 0x%06x", device, track.qp_number);
}

Trace::Progress& Trace::Introduce(Track track) {
  const auto [place, is_new] = tracks_.try_emplace(track.key());
  if (is_new) {
    Write('M', track,
          absl::StrCat(R"("name":"thread_name","args":{"name":)", Quoted(NameOf(track)), "}"));
  }
  return place->second;
}

void Trace::Mark(Track track, const char* category, absl::string_view name,
                 absl::string_view arguments) {
  Introduce(track);
  Write('i', track,
        absl::StrFormat(R"("s":"t","cat":"%s","name":%s,"args":{%s})", category, Quoted(name),
                        arguments));
}

void Trace::Span(char phase, Track track, uint64_t request, const char* name) {
  Write(phase, track,
        absl::StrFormat(R"("cat":"request","id2":{"local":"%#x"},"name":"%s %s")",
                        request << 32 | track.id(), NameOf(track), name));
}

void Trace::EndSpansOfDiscardedRequests(QueuePair& qp) {
  Progress& progress = Introduce(TrackOf(qp));
  for (size_t position = 0; position < qp.sends().size(); ++position) {
    Span('e', TrackOf(qp), progress.ended++, qp.sends()[position].operation->name);
  }
}

void Trace::Write(char phase, Track track, absl::string_view members) {
  const int64_t now = node_.Now().count();
  const HostIndex host = HostOf(track.device);
  const ProcessNumber pid =
      process_ + (node_.hosts().contains(host) ? host - node_.hosts().first : 0);
  file_.Append(
      absl::StrFormat(",\n"
                      R"({"ph":"%c","ts":%d.%03d,"pid":%d,"tid":%d,%s})",
                      phase, now / 1000, now % 1000, pid, track.id(), members));
}

// As text, since JSON's numbers have 53 bits. Programs often put a pointer there.
std::string Trace::WorkId(uint64_t wr_id) const {
  return repeatable_ ? "" : absl::StrFormat(R"(,"wr_id":"%d")", wr_id);
}

std::string Trace::ReceiveArguments(const ibv_recv_wr& request) const {
  return absl::StrCat(R"("bytes":)", TotalLength(std::span(request.sg_list, request.num_sge)),
                      WorkId(request.wr_id));
}

}  // namespace fauxband::emu
