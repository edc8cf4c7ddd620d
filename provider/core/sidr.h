#pragma once

#include <functional>
#include <memory>

#include "provider/core/dispatcher.h"
#include "provider/core/ep_config.h"
#include "provider/core/peer.h"

namespace fauxband::provider {

// One connect or accept of a datagram endpoint (EXT-5): an exchange of addresses that ends in one
// event. It lives on to hold that event's private data.
class SidrExchange final : private Client {
 public:
  // `on_resolved` is called after the event of a success.
  SidrExchange(const Object& ep, const EpConfig& config, std::function<void()> on_resolved);

  // Also the context by which the consumer frees it.
  transport::Tag tag() const { return subscription_.tag(); }

  void StartActive(std::unique_ptr<transport::Connection> connection, DAT_TIMEOUT timeout)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  void StartPassive(std::unique_ptr<transport::Connection> connection,
                    const ReceivedData& request_data);
  // Ends it as a failure, unless it has ended.
  void Cancel() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) {
    if (connection_ != nullptr) Fail(/*by_consumer=*/false);
  }

 private:
  void OnEvent(transport::Event& event) override ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  void OnDeadline() override ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  void Succeed(const transport::DatagramPeer& peer) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  void Fail(bool by_consumer) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  void Finish(DAT_IB_EVENT_NUMBER number, DAT_IB_EXTENSION_EVENT_DATA extension)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);

  const Object& ep_;
  const EpConfig& config_;
  const std::function<void()> on_resolved_;
  Dispatcher::Subscription subscription_;
  std::unique_ptr<transport::Connection> connection_;
  bool is_passive_ = false;
  ReceivedData private_data_;
};

}  // namespace fauxband::provider
