#include "emu/checks/sanitized_dma.h"

#include <algorithm>

#include "base/futex_lock.h"
#include "base/libc_hooks.h"
#include "emu/hca/queue_pair.h"

namespace fauxband::emu {

// Each is null unless the program has that sanitizer.
[[gnu::weak]] void* TsanCurrentFiber() asm("__tsan_get_current_fiber");
[[gnu::weak]] void* TsanCreateFiber(unsigned flags) asm("__tsan_create_fiber");
[[gnu::weak]] void TsanDestroyFiber(void* fiber) asm("__tsan_destroy_fiber");
[[gnu::weak]] void TsanSwitchToFiber(void* fiber, unsigned flags) asm("__tsan_switch_to_fiber");
[[gnu::weak]] void TsanNameFiber(void* fiber, const char* name) asm("__tsan_set_fiber_name");
[[gnu::weak]] void TsanRead(const void* start, size_t size) asm("__tsan_read_range");
[[gnu::weak]] void TsanWrite(void* start, size_t size) asm("__tsan_write_range");
[[gnu::weak]] void TsanIgnore(const char* file, int line) asm("AnnotateIgnoreWritesBegin");
[[gnu::weak]] void TsanHeed(const char* file, int line) asm("AnnotateIgnoreWritesEnd");
[[gnu::weak]] void MsanUnpoison(const void* start, size_t size) asm("__msan_unpoison");

namespace {

constexpr unsigned kSwitchWithoutSync = 1;

// What the program has done before it told the adapter or another process anything, and all that
// the adapter has done. Only their addresses matter.
char program_so_far;
char adapter_so_far;

bool HasTsan() { return TsanCreateFiber != nullptr; }

// ThreadSanitizer sees memcpy, and would take it for the calling thread's.
template <typename Access>
bool Unseen(Access access) {
  if (HasTsan()) TsanIgnore(__FILE__, __LINE__);
  const bool is_done = access();
  if (HasTsan()) TsanHeed(__FILE__, __LINE__);
  return is_done;
}

}  // namespace

bool SanitizedDma::IsNeeded() {
#ifdef __SANITIZE_THREAD__
  // That build is there to find our own races.
  return false;
#else
  return HasTsan() || MsanUnpoison != nullptr;
#endif
}

SanitizedDma::SanitizedDma(Dma& direct)
    : DmaLayer(direct), fiber_(HasTsan() ? TsanCreateFiber(0) : nullptr) {
  if (fiber_ != nullptr) TsanNameFiber(fiber_, "RDMA adapter");
}

SanitizedDma::~SanitizedDma() {
  if (fiber_ != nullptr) TsanDestroyFiber(fiber_);
}

void SanitizedDma::BeforeOutput() {
  if (HasTsan()) SanitizerRelease(&program_so_far);
}

void SanitizedDma::AfterInput() {
  if (HasTsan()) SanitizerAcquire(&adapter_so_far);
}

template <typename Body>
void SanitizedDma::AsAdapter(Body body) {
  if (fiber_ == nullptr) return;
  void* const caller = TsanCurrentFiber();
  TsanSwitchToFiber(fiber_, kSwitchWithoutSync);
  SanitizerAcquire(&program_so_far);
  body();
  SanitizerRelease(&adapter_so_far);
  TsanSwitchToFiber(caller, kSwitchWithoutSync);
}

// A fault rule's own accesses have no QP. Only the data of the program's own receives and reads
// needs a completion. A socket may order the rest, and only libfauxband-check.so sees that.
bool SanitizedDma::IsShown(const DmaTag& tag, bool is_write) {
  const bool needs_completion = is_write && tag.cause != DmaTag::Cause::kPeerRequest;
  return tag.qp_number != 0 && (needs_completion || &fauxband_hooks != nullptr);
}

bool SanitizedDma::Read(const DmaTag& tag, const std::byte* from, std::span<std::byte> to) {
  if (tag.cause == DmaTag::Cause::kInlineData) return direct().Read(tag, from, to);
  if (!Unseen([&] { return direct().Read(tag, from, to); })) return false;
  if (IsShown(tag, /*is_write=*/false)) AsAdapter([&] { TsanRead(from, to.size()); });
  return true;
}

bool SanitizedDma::Write(const DmaTag& tag, std::span<const std::byte> from, std::byte* to) {
  const bool is_late = std::exchange(is_write_late_, false);
  // Before the bytes land, since a thread may be spinning on them.
  AsAdapter([&] {
    // The last word of a peer's write is stored with release, and may hold a flag of any size.
    const size_t flag =
        tag.cause == DmaTag::Cause::kPeerRequest ? std::min(from.size(), sizeof(uint64_t)) : 0;
    if (IsShown(tag, /*is_write=*/true)) TsanWrite(to, from.size() - flag);
    for (size_t size = 1; size <= flag; ++size) SanitizerRelease(to + from.size() - size);
    if (is_late) SanitizerRelease(&late_data_);
  });
  if (!Unseen([&] { return direct().Write(tag, from, to); })) return false;
  if (MsanUnpoison != nullptr && tag.qp_number != 0) MsanUnpoison(to, from.size());
  return true;
}

void SanitizedDma::BeforeAtomic(std::byte* word) {
  AsAdapter([word] { SanitizerRelease(word); });
}

bool SanitizedDma::FetchAdd(const DmaTag& tag, std::byte* word, uint64_t addend,
                            uint64_t& old_value) {
  BeforeAtomic(word);
  return direct().FetchAdd(tag, word, addend, old_value);
}

bool SanitizedDma::CompareSwap(const DmaTag& tag, std::byte* word, uint64_t compare, uint64_t swap,
                               uint64_t& old_value) {
  BeforeAtomic(word);
  return direct().CompareSwap(tag, word, compare, swap, old_value);
}

void* SanitizedDma::CompletionOf(uint32_t qp_number, uint64_t wr_id) {
  return &completions_[(wr_id + uint64_t{qp_number} * 0x9e3779b1) % completions_.size()];
}

void SanitizedDma::OnStateChange(QueuePair& qp, ibv_qp_state /*previous*/) {
  BeforeOutput();
  if (!TraitsOf(qp.state()).takes_packets) AfterInput();
}

void SanitizedDma::OnSendEnd(QueuePair& qp, ibv_wc_status /*status*/) {
  AsAdapter([&] { SanitizerRelease(CompletionOf(qp.number(), qp.oldest_send().wr_id)); });
}

void SanitizedDma::OnReceiveEnd(QueuePair& qp, const ibv_wc& completion) {
  AsAdapter([&] { SanitizerRelease(CompletionOf(qp.number(), completion.wr_id)); });
}

void SanitizedDma::OnPolled(CompletionQueue& /*cq*/, std::span<const ibv_wc> completions) {
  if (fiber_ == nullptr) return;
  for (const ibv_wc& completion : completions)
    SanitizerAcquire(CompletionOf(completion.qp_num, completion.wr_id));
  SanitizerAcquire(&late_data_);
}

void SanitizedDma::OnFrameSent(const Frame& frame) {
  if (frame.header.opcode == Opcode::kManagement) BeforeOutput();
}

}  // namespace fauxband::emu
