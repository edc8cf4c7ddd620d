// The code under test. It uses verbs, and knows nothing of Fauxband.

#ifndef LINK_H_
#define LINK_H_

#include <infiniband/verbs.h>

#include <memory>
#include <string>

// One end of a reliable connection. A verb that fails throws std::system_error.
class Link {
 public:
  explicit Link(const std::string& device);

  void ConnectTo(const Link& peer);

  // Waits until the peer's adapter has acknowledged an empty write, or the retries have run out.
  ibv_wc_status Ping();

 private:
  template <typename T>
  using Owned = std::unique_ptr<T, int (*)(T*)>;

  Owned<ibv_context> context_{nullptr, ibv_close_device};
  Owned<ibv_pd> pd_{nullptr, ibv_dealloc_pd};
  Owned<ibv_cq> cq_{nullptr, ibv_destroy_cq};
  Owned<ibv_qp> qp_{nullptr, ibv_destroy_qp};
};

#endif
