// dat_connections IA COUNT: what cm_connections does, on any DAT provider.

#include <cstdio>
#include <vector>

#include "bench/dat_adapter.h"
#include "bench/team.h"

namespace fauxband::bench {
namespace {

void Measure(char* ia_name, int count) {
  const Team team(2);
  DAT_CONN_QUAL& qualifier = Shared<DAT_CONN_QUAL>(1).front();
  team.Run([&](int rank) {
    const DatAdapter adapter(ia_name, count);
    if (rank == 1) qualifier = adapter.Listen();
    std::vector<DAT_EP_HANDLE> eps(count);
    team.PrintCost(rank, "connect", count, [&] {
      for (DAT_EP_HANDLE& ep : eps) {
        ep = adapter.CreateEp(1);
        rank == 0 ? adapter.Connect(ep, qualifier) : adapter.AcceptNext(ep);
      }
      for (int i = 0; i < count; ++i) adapter.AwaitConnection(DAT_CONNECTION_EVENT_ESTABLISHED);
    });
    team.PrintCost(rank, "close", count, [&] {
      for (int i = 0; rank == 0 && i < count; ++i) {
        Check(dat_ep_disconnect(eps[i], DAT_CLOSE_GRACEFUL_FLAG), "dat_ep_disconnect");
      }
      for (int i = 0; i < count; ++i) adapter.AwaitConnection(DAT_CONNECTION_EVENT_DISCONNECTED);
      for (DAT_EP_HANDLE ep : eps) Check(dat_ep_free(ep), "dat_ep_free");
    });
  });
}

}  // namespace
}  // namespace fauxband::bench

int main(int argc, char** argv) {
  if (argc != 3) {
    std::fputs("usage: dat_connections IA COUNT\n", stderr);
    return 2;
  }
  fauxband::bench::Measure(argv[1],
                           static_cast<int>(fauxband::bench::ParseNumber(argv[2], 1, 25'000)));
}
