#include "emu/channel/memory.h"

#include <algorithm>
#include <cstdlib>

namespace fauxband::emu {

absl::StatusOr<Buffer> Buffer::Create(const Device& device, size_t size, unsigned access) {
  FAUX_RETURN_IF_ERROR(
      CheckAtMost("the buffer's size", size, "max_mr_size", device.adapter().limits().max_mr_size));
  const std::shared_ptr<void> storage(std::calloc(std::max<size_t>(size, 1), 1), std::free);
  if (storage == nullptr) return ErrnoError(ENOMEM, "cannot allocate %d bytes", size);
  void* const memory = storage.get();
  return Register(device, {memory, size, reinterpret_cast<uintptr_t>(memory), access}, storage);
}

absl::StatusOr<Buffer> Buffer::Register(const Device& device, const RegionSpec& spec) {
  return Register(device, spec, nullptr);
}

absl::StatusOr<Buffer> Buffer::Register(const Device& device, const RegionSpec& spec,
                                        const std::shared_ptr<void>& storage) {
  const auto create = [&spec](ProtectionDomain& pd) { return MemoryRegion::Create(pd, spec); };
  FAUX_ASSIGN_OR_RETURN(auto region, device.Make<MemoryRegion>(create, storage));
  return Buffer(device, storage, std::move(region));
}

Buffer::Buffer(Device device, std::shared_ptr<void> storage, std::shared_ptr<MemoryRegion> region)
    : device_(std::move(device)),
      storage_(std::move(storage)),
      region_(std::move(region)),
      bytes_(static_cast<std::byte*>(region_->spec().memory), region_->spec().length),
      address_(region_->spec().io_address),
      lkey_(region_->lkey()),
      rkey_(region_->rkey()) {}

bool Buffer::Holds(size_t offset, size_t length) const {
  return offset <= bytes_.size() && length <= bytes_.size() - offset;
}

absl::Status Buffer::Fill(absl::string_view text, size_t offset) const {
  if (!Holds(offset, text.size())) {
    return absl::OutOfRangeError(absl::StrFormat("%d bytes at offset %d do not fit in %d",
                                                 text.size(), offset, bytes_.size()));
  }
  std::ranges::copy(std::as_bytes(std::span(text)), bytes_.begin() + offset);
  return absl::OkStatus();
}

std::string Buffer::Text(size_t offset, size_t length) const {
  if (!Holds(offset, length)) return "";
  return {reinterpret_cast<const char*>(bytes_.data()) + offset, length};
}

absl::Status Buffer::Deregister() {
  if (region_ == nullptr) return ErrnoError(EINVAL, "the buffer is not registered");
  FAUX_RETURN_IF_ERROR(device_.Locked([this] { return CheckUnused(*region_, "memory region"); }));
  region_.reset();
  return absl::OkStatus();
}

absl::StatusOr<Window> Window::Create(const Device& device, ibv_mw_type type) {
  const auto create = [type](ProtectionDomain& pd) { return MemoryWindow::Create(pd, type); };
  FAUX_ASSIGN_OR_RETURN(auto window, device.Make<MemoryWindow>(create));
  return Window(device, std::move(window));
}

uint32_t Window::rkey() const {
  return device_.Locked([this] { return window_->rkey(); });
}

}  // namespace fauxband::emu
