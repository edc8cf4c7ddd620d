#pragma once

#include <memory>

#include "provider/transport/resources.h"
#include "provider/verbs/async_events.h"
#include "provider/verbs/handles.h"

namespace fauxband::verbs {

class SharedReceiveQueue final : public transport::SharedReceiveQueue {
 public:
  static absl::StatusOr<std::unique_ptr<SharedReceiveQueue>> Make(const Adapter& adapter,
                                                                  ibv_pd& pd, transport::Tag tag,
                                                                  uint32_t depth,
                                                                  uint32_t segments);

  ibv_srq* get() const { return srq_.get(); }

  absl::Status Post(const ibv_recv_wr& request) override;
  absl::Status Resize(uint32_t depth) override;

 private:
  SharedReceiveQueue(const Adapter& adapter, transport::Tag tag)
      : adapter_(adapter), target_{.tag = tag} {}

  const Adapter& adapter_;
  EventTarget target_;
  UniqueSrq srq_;
};

}  // namespace fauxband::verbs
