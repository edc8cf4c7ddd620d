// ping DEVICE DEVICE: writes from one of this machine's devices to another.

#include <iostream>

#include "link.h"

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  Link near(argv[1]);
  Link far(argv[2]);
  near.ConnectTo(far);
  far.ConnectTo(near);
  const ibv_wc_status status = near.Ping();
  std::cout << ibv_wc_status_str(status) << '\n';
  return status == IBV_WC_SUCCESS ? 0 : 1;
}
