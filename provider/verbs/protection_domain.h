#pragma once

#include <cstddef>
#include <memory>

#include "provider/transport/resources.h"
#include "provider/verbs/adapter.h"
#include "provider/verbs/async_events.h"

namespace fauxband::verbs {

class ProtectionDomain final : public transport::ProtectionDomain {
 public:
  ProtectionDomain(Adapter& adapter, AsyncEvents& async, UniquePd pd)
      : adapter_(adapter), async_(async), pd_(std::move(pd)) {}

  absl::StatusOr<std::unique_ptr<transport::MemoryRegion>> Register(void* address, uint64_t length,
                                                                    unsigned access) override;
  absl::StatusOr<std::unique_ptr<transport::MemoryWindow>> CreateWindow(ibv_mw_type type) override;
  absl::StatusOr<std::unique_ptr<transport::AddressHandle>> CreateAddressHandle(
      const ibv_ah_attr& path) override;
  absl::StatusOr<std::unique_ptr<transport::SharedReceiveQueue>> CreateSrq(
      transport::Tag tag, uint32_t depth, uint32_t segments) override;
  absl::StatusOr<std::unique_ptr<transport::QueuePair>> CreateQp(
      const transport::QueuePairSpec& spec) override;

 private:
  absl::StatusOr<UniqueMr> Pin(void* address, uint64_t length, unsigned access);

  Adapter& adapter_;
  AsyncEvents& async_;
  UniquePd pd_;
  // For MemoryWindow::placeholder(). Registered with the first window, and with no remote rights.
  std::byte placeholder_memory_ = {};
  UniqueMr placeholder_;
};

}  // namespace fauxband::verbs
