// dat_pingpong IA dequeue|wait SECONDS: ping-pong between two processes, on any DAT provider.
//
// It does what `verbs_load pairs 1` does, and prints the same figures.

#include <cstdio>
#include <string_view>

#include "bench/dat_adapter.h"
#include "bench/pingpong.h"
#include "bench/team.h"

namespace fauxband::bench {
namespace {

class DatPlayer final : public Player {
 public:
  DatPlayer(const DatAdapter& adapter, bool waits)
      : waits_(waits),
        transfers_(adapter.transfers()),
        ep_(adapter.CreateEp(16)),
        context_(adapter.Register(buffers_, sizeof buffers_)) {
    PostReceive();
    PostReceive();
  }

  DAT_EP_HANDLE ep() const { return ep_; }

  // The receive is replaced while the message travels.
  void Send(uint64_t message) override {
    buffers_[kOut] = message;
    DAT_LMR_TRIPLET segment = Segment(kOut);
    Check(dat_ep_post_send(ep_, 1, &segment, {.as_64 = kOut}, DAT_COMPLETION_DEFAULT_FLAG),
          "dat_ep_post_send");
    PostReceive();
  }

  uint64_t Receive() override {
    for (;;) {
      const DAT_EVENT event = waits_ ? Await(transfers_, DAT_DTO_COMPLETION_EVENT) : Poll();
      const auto& completion = event.event_data.dto_completion_event_data;
      Need(completion.status == DAT_DTO_SUCCESS, "a transfer");
      if (completion.user_cookie.as_64 == kIn) return buffers_[kIn];
    }
  }

 private:
  enum Buffer { kIn, kOut };

  DAT_LMR_TRIPLET Segment(Buffer buffer) const {
    return {reinterpret_cast<uintptr_t>(&buffers_[buffer]), sizeof(uint64_t), context_};
  }

  void PostReceive() const {
    DAT_LMR_TRIPLET segment = Segment(kIn);
    Check(dat_ep_post_recv(ep_, 1, &segment, {.as_64 = kIn}, DAT_COMPLETION_DEFAULT_FLAG),
          "dat_ep_post_recv");
  }

  DAT_EVENT Poll() const {
    DAT_EVENT event;
    DAT_RETURN result = DAT_SUCCESS;
    do {
      result = dat_evd_dequeue(transfers_, &event);
    } while (DAT_GET_TYPE(result) == DAT_QUEUE_EMPTY);
    Check(result, "dat_evd_dequeue");
    return event;
  }

  bool waits_;
  uint64_t buffers_[2] = {};
  DAT_EVD_HANDLE transfers_;
  DAT_EP_HANDLE ep_;
  DAT_LMR_CONTEXT context_;
};

void Play(char* ia_name, bool waits, double seconds) {
  const Team team(2);
  const auto scores = Shared<Score>(2);
  DAT_CONN_QUAL& qualifier = Shared<DAT_CONN_QUAL>(1).front();
  team.Run([&](int rank) {
    const DatAdapter adapter(ia_name, 1);
    DatPlayer player(adapter, waits);
    if (rank == 1) qualifier = adapter.Listen();
    team.Meet();
    rank == 0 ? adapter.Connect(player.ep(), qualifier) : adapter.AcceptNext(player.ep());
    adapter.AwaitConnection(DAT_CONNECTION_EVENT_ESTABLISHED);
    TakeCore(rank);
    team.Meet();
    scores[rank] = rank == 0 ? Serve(player, seconds) : Return(player);
    team.Meet();
  });
  PrintScores(scores);
}

}  // namespace
}  // namespace fauxband::bench

int main(int argc, char** argv) {
  const std::string_view way = argc == 4 ? argv[2] : "";
  if (way != "dequeue" && way != "wait") {
    std::fputs("usage: dat_pingpong IA dequeue|wait SECONDS\n", stderr);
    return 2;
  }
  fauxband::bench::Play(argv[1], way == "wait", fauxband::bench::ParseNumber(argv[3], 0.001, 600));
}
