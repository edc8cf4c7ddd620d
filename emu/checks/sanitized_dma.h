#pragma once

#include <array>
#include <cstddef>
#include <span>

#include "emu/hca/observer.h"
#include "emu/wire/dma_layer.h"

namespace fauxband::emu {

// For a program that is built with ThreadSanitizer or MemorySanitizer, and shows them the adapter's
// accesses as a card's.
//
// To ThreadSanitizer the adapter is a thread of its own, whichever thread makes its copies. It
// learns what the program has done at each post, and the program what it has done from a
// completion, from a word that it loads with acquire, or from news of another process.
class SanitizedDma final : public DmaLayer, public Observer {
 public:
  static bool IsNeeded();

  explicit SanitizedDma(Dma& direct);
  ~SanitizedDma() override;

  // The program is talking to another process by some way that is not RDMA. Thread-safe.
  static void BeforeOutput();
  static void AfterInput();

  bool Read(const DmaTag& tag, const std::byte* from, std::span<std::byte> to) override;
  bool Write(const DmaTag& tag, std::span<const std::byte> from, std::byte* to) override;
  bool FetchAdd(const DmaTag& tag, std::byte* word, uint64_t addend, uint64_t& old_value) override;
  bool CompareSwap(const DmaTag& tag, std::byte* word, uint64_t compare, uint64_t swap,
                   uint64_t& old_value) override;

  void OnStateChange(QueuePair& qp, ibv_qp_state previous) override;
  void OnDestroy(QueuePair& /*qp*/) override { AfterInput(); }
  void OnSendPosted(QueuePair& /*qp*/, size_t /*position*/) override { BeforeOutput(); }
  void OnSendEnd(QueuePair& qp, ibv_wc_status status) override;
  void OnReceivePosted(QueuePair& /*qp*/, const ibv_recv_wr& /*request*/) override {
    BeforeOutput();
  }
  void OnSharedReceivePosted(SharedReceiveQueue& /*srq*/, const ibv_recv_wr& /*request*/) override {
    BeforeOutput();
  }
  void OnReceiveEnd(QueuePair& qp, const ibv_wc& completion) override;
  void BeforeLateWrite(std::span<std::byte> /*memory*/) override { is_write_late_ = true; }
  void OnPolled(CompletionQueue& cq, std::span<const ibv_wc> completions) override;
  void OnRegistered(const KeyEntry& /*region*/) override { BeforeOutput(); }
  void BeforeDeregistration(const KeyEntry& /*region*/) override { AfterInput(); }
  void OnConnectionMessage() override { AfterInput(); }
  void OnFrameSent(const Frame& frame) override;

 private:
  template <typename Body>
  void AsAdapter(Body body);
  static bool IsShown(const DmaTag& tag, bool is_write);
  void* CompletionOf(uint32_t qp_number, uint64_t wr_id);
  void BeforeAtomic(std::byte* word);

  // Null without ThreadSanitizer.
  void* const fiber_;
  // Only their addresses matter: each of these stands for the completions that lead to it, and
  // `late_data_` for data that has landed after its completion was made.
  std::array<char, 4093> completions_ = {};
  char late_data_ = 0;
  bool is_write_late_ = false;
};

}  // namespace fauxband::emu
