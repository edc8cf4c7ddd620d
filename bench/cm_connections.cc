// cm_connections COUNT: makes so many rdma_cm connections between two processes, all at once.
//
// Prints what it costs both processes together to `connect` one and to `close` one.

#include <arpa/inet.h>
#include <rdma/rdma_cma.h>

#include <cstdio>
#include <vector>

#include "bench/team.h"

namespace fauxband::bench {
namespace {

constexpr int kTimeoutMs = 60'000;

class Connections {
 public:
  Connections() : channel_(Need(rdma_create_event_channel(), "rdma_create_event_channel")) {}

  // Returns its address.
  sockaddr_in Listen(int backlog) {
    sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    rdma_cm_id* id = CreateId();
    Need(rdma_bind_addr(id, reinterpret_cast<sockaddr*>(&address)) == 0, "rdma_bind_addr");
    Need(rdma_listen(id, backlog) == 0, "rdma_listen");
    address.sin_port = rdma_get_src_port(id);
    return address;
  }

  void Start(sockaddr_in to) {
    Need(rdma_resolve_addr(CreateId(), nullptr, reinterpret_cast<sockaddr*>(&to), kTimeoutMs) == 0,
         "rdma_resolve_addr");
  }

  // Takes each event, and the step that follows it, until `count` are established.
  void Establish(int count) {
    while (std::ssize(established_) < count) {
      rdma_cm_event* event = nullptr;
      Need(rdma_get_cm_event(channel_, &event) == 0, "rdma_get_cm_event");
      Advance(event->id, event->event);
      rdma_ack_cm_event(event);
    }
  }

  void Close(int index) {
    rdma_cm_id* id = established_[index];
    Need(rdma_disconnect(id) == 0, "rdma_disconnect");
    rdma_destroy_qp(id);
    Need(rdma_destroy_id(id) == 0, "rdma_destroy_id");
  }

 private:
  rdma_cm_id* CreateId() {
    rdma_cm_id* id = nullptr;
    Need(rdma_create_id(channel_, &id, nullptr, RDMA_PS_TCP) == 0, "rdma_create_id");
    return id;
  }

  void CreateQp(rdma_cm_id* id) {
    if (cq_ == nullptr)
      cq_ = Need(ibv_create_cq(id->verbs, 1, nullptr, nullptr, 0), "ibv_create_cq");
    ibv_qp_init_attr attributes = {.send_cq = cq_,
                                   .recv_cq = cq_,
                                   .cap = {.max_send_wr = 1, .max_recv_wr = 1},
                                   .qp_type = IBV_QPT_RC};
    Need(rdma_create_qp(id, nullptr, &attributes) == 0, "rdma_create_qp");
  }

  void Advance(rdma_cm_id* id, rdma_cm_event_type event) {
    rdma_conn_param parameters = {};
    switch (event) {
      case RDMA_CM_EVENT_ADDR_RESOLVED:
        return Need(rdma_resolve_route(id, kTimeoutMs) == 0, "rdma_resolve_route");
      case RDMA_CM_EVENT_ROUTE_RESOLVED:
        CreateQp(id);
        return Need(rdma_connect(id, &parameters) == 0, "rdma_connect");
      case RDMA_CM_EVENT_CONNECT_REQUEST:
        CreateQp(id);
        return Need(rdma_accept(id, &parameters) == 0, "rdma_accept");
      case RDMA_CM_EVENT_ESTABLISHED:
        return established_.push_back(id);
      default:
        Fail(rdma_event_str(event));
    }
  }

  rdma_event_channel* channel_;
  ibv_cq* cq_ = nullptr;
  std::vector<rdma_cm_id*> established_;
};

void Measure(int count) {
  const Team team(2);
  sockaddr_in& address = Shared<sockaddr_in>(1).front();
  team.Run([&](int rank) {
    Connections connections;
    const sockaddr_in own = connections.Listen(count);
    if (rank == 1) address = own;
    team.PrintCost(rank, "connect", count, [&] {
      for (int i = 0; rank == 0 && i < count; ++i) connections.Start(address);
      connections.Establish(count);
    });
    team.PrintCost(rank, "close", count, [&] {
      for (int i = 0; i < count; ++i) connections.Close(i);
    });
  });
}

}  // namespace
}  // namespace fauxband::bench

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fputs("usage: cm_connections COUNT\n", stderr);
    return 2;
  }
  fauxband::bench::Measure(static_cast<int>(fauxband::bench::ParseNumber(argv[1], 1, 25'000)));
}
