// dat_pingpong IA dequeue|wait SECONDS: ping-pong between two processes, on any DAT provider.
//
// It does what `verbs_load pairs 1` does, and prints the same figures.

#include <dat2/udat.h>
#include <unistd.h>

#include <cstdio>
#include <string_view>

#include "bench/pingpong.h"
#include "bench/team.h"

namespace fauxband::bench {
namespace {

constexpr DAT_COUNT kEvdLength = 64;

void Check(DAT_RETURN result, const char* call) {
  if (result == DAT_SUCCESS) return;
  const char* type = "";
  const char* subtype = "";
  dat_strerror(result, &type, &subtype);
  std::fprintf(stderr, "dat_pingpong: %s gave %s %s\n", call, type, subtype);
  _exit(1);
}

DAT_EVENT Await(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER number) {
  DAT_EVENT event;
  DAT_COUNT more = 0;
  Check(dat_evd_wait(evd, DAT_TIMEOUT_INFINITE, 1, &event, &more), "dat_evd_wait");
  Need(event.event_number == number, "getting the expected event");
  return event;
}

class DatPlayer final : public Player {
 public:
  DatPlayer(char* ia_name, bool waits) : waits_(waits) {
    DAT_EVD_HANDLE async = DAT_HANDLE_NULL;
    DAT_PZ_HANDLE pz = DAT_HANDLE_NULL;
    DAT_LMR_HANDLE lmr = DAT_HANDLE_NULL;
    // The reference provider's entries are not thread-safe, and ours come in both kinds.
    Check(dat_ia_openv(ia_name, kEvdLength, &async, &ia_, DAT_VERSION_MAJOR, DAT_VERSION_MINOR,
                       DAT_FALSE),
          "dat_ia_open");
    Check(dat_pz_create(ia_, &pz), "dat_pz_create");
    connections_ = CreateEvd(DAT_EVD_CONNECTION_FLAG);
    transfers_ = CreateEvd(DAT_EVD_DTO_FLAG);
    DAT_EP_ATTR attributes = {.service_type = DAT_SERVICE_TYPE_RC,
                              .max_message_size = sizeof(uint64_t),
                              .max_recv_dtos = 16,
                              .max_request_dtos = 16,
                              .max_recv_iov = 1,
                              .max_request_iov = 1};
    Check(dat_ep_create(ia_, pz, transfers_, transfers_, connections_, &attributes, &ep_),
          "dat_ep_create");
    Check(dat_lmr_create(ia_, DAT_MEM_TYPE_VIRTUAL, {.for_va = buffers_}, sizeof buffers_, pz,
                         DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &lmr, &context_, nullptr, nullptr,
                         nullptr),
          "dat_lmr_create");
    PostReceive();
    PostReceive();
  }

  ~DatPlayer() override { Check(dat_ia_close(ia_, DAT_CLOSE_ABRUPT_FLAG), "dat_ia_close"); }

  void Accept(const Team& team, DAT_CONN_QUAL& qualifier) {
    DAT_EVD_HANDLE requests = CreateEvd(DAT_EVD_CR_FLAG);
    DAT_PSP_HANDLE psp = DAT_HANDLE_NULL;
    Check(dat_psp_create_any(ia_, &qualifier, requests, DAT_PSP_CONSUMER_FLAG, &psp),
          "dat_psp_create_any");
    team.Meet();
    const DAT_EVENT request = Await(requests, DAT_CONNECTION_REQUEST_EVENT);
    Check(dat_cr_accept(request.event_data.cr_arrival_event_data.cr_handle, ep_, 0, nullptr),
          "dat_cr_accept");
    Await(connections_, DAT_CONNECTION_EVENT_ESTABLISHED);
  }

  void Connect(const Team& team, const DAT_CONN_QUAL& qualifier) {
    DAT_IA_ATTR attributes;
    Check(dat_ia_query(ia_, nullptr, DAT_IA_FIELD_ALL, &attributes, 0, nullptr), "dat_ia_query");
    team.Meet();
    Check(dat_ep_connect(ep_, attributes.ia_address_ptr, qualifier, DAT_TIMEOUT_INFINITE, 0,
                         nullptr, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG),
          "dat_ep_connect");
    Await(connections_, DAT_CONNECTION_EVENT_ESTABLISHED);
  }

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

  DAT_EVD_HANDLE CreateEvd(DAT_EVD_FLAGS flags) const {
    DAT_EVD_HANDLE evd = DAT_HANDLE_NULL;
    Check(dat_evd_create(ia_, kEvdLength, DAT_HANDLE_NULL, flags, &evd), "dat_evd_create");
    return evd;
  }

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
  DAT_IA_HANDLE ia_ = DAT_HANDLE_NULL;
  DAT_EVD_HANDLE connections_ = DAT_HANDLE_NULL;
  DAT_EVD_HANDLE transfers_ = DAT_HANDLE_NULL;
  DAT_EP_HANDLE ep_ = DAT_HANDLE_NULL;
  DAT_LMR_CONTEXT context_ = 0;
};

void Play(char* ia_name, bool waits, double seconds) {
  const Team team(2);
  const auto scores = Shared<Score>(2);
  DAT_CONN_QUAL& qualifier = Shared<DAT_CONN_QUAL>(1).front();
  team.Run([&](int rank) {
    DatPlayer player(ia_name, waits);
    if (rank == 0) {
      player.Connect(team, qualifier);
    } else {
      player.Accept(team, qualifier);
    }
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
