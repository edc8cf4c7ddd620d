#include "tests/stress/conversation.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <random>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace fauxband::stress {
namespace {

using Ending = Outcome::Ending;

constexpr uint32_t kLongestSmall = 4096;
constexpr uint32_t kShortestLarge = 64 * 1024;
constexpr uint32_t kLongest = 1024 * 1024;
// A message starts anywhere this far into its source, and a source anywhere this far into the
// noise.
constexpr uint32_t kSlack = 4096;
constexpr int kPoison = 0xdb;
// Only a test that is about to fail waits this long.
constexpr std::chrono::seconds kLongestWait(25);

// Made before any fork, and so the same in all processes.
const std::vector<uint32_t> kNoise = [] {
  std::vector<uint32_t> words((kLongest + 2 * kSlack) / sizeof(uint32_t));
  std::ranges::generate(words, std::minstd_rand());
  return words;
}();

uint64_t Mix(uint64_t seed, uint64_t salt) {
  uint64_t value = seed * 1'000'003 + salt;
  for (int pass = 0; pass < 3; ++pass) value = (value ^ value >> 31) * 0x9e3779b97f4a7c15;
  return value >> 16;
}

// It differs between the sides, so that a copy from the same address of the wrong process shows.
const std::byte* ContentOf(uint64_t seed, Area source) {
  return reinterpret_cast<const std::byte*>(kNoise.data()) +
         Mix(~seed, static_cast<uint64_t>(source)) % kSlack;
}

struct Piece {
  uint32_t offset;
  uint32_t length;
};

template <typename Operation>
Piece PieceOf(uint64_t seed, Sizes sizes, int round, Operation operation) {
  const uint64_t dice = Mix(seed, round * uint64_t{4} + static_cast<uint64_t>(operation));
  const auto up_to = [number = Mix(dice, 0)](uint32_t most) -> uint32_t {
    return number % most + 1;
  };
  const uint32_t offset = Mix(dice, 1) % kSlack;
  if (sizes == Sizes::kSmall) return {offset, up_to(dice % 2 == 0 ? 64 : kLongestSmall)};
  if (sizes == Sizes::kMixed) return {offset, up_to(kLongest >> dice % 16)};
  return {offset, dice % 2 == 0 ? kLongest : kLongest - up_to(kLongest - kShortestLarge)};
}

void Insist(bool holds, const char* complaint) {
  if (!holds) throw std::logic_error(complaint);
}

void SetNonBlocking(int fd) { Require(fcntl(fd, F_SETFL, O_NONBLOCK) == 0, "fcntl"); }

// Returns whether `second` is readable.
bool AwaitEither(int first, int second) {
  std::array<pollfd, 2> watched = {{{first, POLLIN}, {second, POLLIN}}};
  const int patience = std::chrono::milliseconds(kLongestWait).count();
  Insist(TEMP_FAILURE_RETRY(poll(watched.data(), watched.size(), patience)) > 0, "no event came");
  return watched[1].revents != 0;
}

// On the second emulated device.
sockaddr_in ServerAddress(uint16_t port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK + 1)}};
}

Handle<rdma_cm_id> MakeId(rdma_event_channel* channel) {
  rdma_cm_id* id = nullptr;
  Require(rdma_create_id(channel, &id, nullptr, RDMA_PS_TCP) == 0, "rdma_create_id");
  return Handle<rdma_cm_id>(id);
}

template <typename Offer>
rdma_conn_param ParametersWith(const Offer& offer) {
  return {.private_data = &offer,
          .private_data_len = sizeof offer,
          .responder_resources = 2,
          .initiator_depth = 2,
          .retry_count = 2,
          // A receive is always posted in time.
          .rnr_retry_count = 0};
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Outcome& outcome) {
  constexpr std::array kEndings = {"no outcome", "complete", "no request",
                                   "refused",    "broken",   "a call failed"};
  return out << kEndings[static_cast<size_t>(outcome.ending)] << " after " << outcome.rounds
             << " rounds; request: " << ibv_wc_status_str(outcome.request_error)
             << "; receive: " << ibv_wc_status_str(outcome.receive_error)
             << "; errno: " << outcome.error_number;
}

Conversation::Conversation(Role role, const Plan& plan)
    : plan_(plan),
      seed_(Mix(plan.seed, static_cast<uint64_t>(role))),
      longest_(plan.sizes == Sizes::kSmall ? kLongestSmall : kLongest) {}

Outcome Conversation::Hold(Role role, const Plan& plan, const std::function<void()>& ready) {
  Conversation self(role, plan);
  if (role == Role::kClient) ready();
  try {
    self.Enter(Stage::kOpening);
    self.events_ = Own(rdma_create_event_channel(), "rdma_create_event_channel");
    SetNonBlocking(self.events_->fd);
    if (role == Role::kServer) {
      self.Listen();
      ready();
    }
    if (role == Role::kServer ? self.Accept() : self.Connect()) {
      self.Transfer();
      self.Close();
    }
  } catch (const std::system_error& error) {
    self.outcome_.ending = Ending::kCallFailed;
    self.outcome_.error_number = error.code().value();
  }
  return self.outcome_;
}

void Conversation::Enter(Stage stage) const {
  if (plan_.on_stage) plan_.on_stage(stage);
}

void Conversation::Listen() {
  listener_ = MakeId(events_.get());
  sockaddr_in address = ServerAddress(plan_.port);
  Require(rdma_bind_addr(listener_.get(), reinterpret_cast<sockaddr*>(&address)) == 0, "bind");
  Require(rdma_listen(listener_.get(), 1) == 0, "rdma_listen");
}

bool Conversation::Accept() {
  outcome_.ending = Ending::kNoRequest;
  if (AwaitEvent(plan_.give_up) != RDMA_CM_EVENT_CONNECT_REQUEST) return false;
  listener_.reset();
  Equip();
  outcome_.ending = Ending::kRefused;
  // CM-3: a request that has been withdrawn gives no event, and calls on it are invalid.
  const auto goes_on = [](int result, const char* call) {
    Require(result == 0 || errno == EINVAL, call);
    return result == 0;
  };
  if (!goes_on(CreateQp(), "rdma_create_qp")) return false;
  Enter(Stage::kConnecting);
  const Offer offer = OwnOffer();
  rdma_conn_param parameters = ParametersWith(offer);
  return goes_on(rdma_accept(id_.get(), &parameters), "rdma_accept") &&
         AwaitEvent() == RDMA_CM_EVENT_ESTABLISHED;
}

bool Conversation::Connect() {
  id_ = MakeId(events_.get());
  uint8_t timeout = plan_.ack_timeout;
  Require(rdma_set_option(id_.get(), RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout, 1) == 0,
          "rdma_set_option");
  sockaddr_in address = ServerAddress(plan_.port);
  Require(rdma_resolve_addr(id_.get(), nullptr, reinterpret_cast<sockaddr*>(&address), 1000) == 0,
          "rdma_resolve_addr");
  // The device is opened as this event is taken, which can fail as a call does.
  Require(AwaitEvent() == RDMA_CM_EVENT_ADDR_RESOLVED, "resolving the address");
  Require(rdma_resolve_route(id_.get(), 1000) == 0, "rdma_resolve_route");
  Insist(AwaitEvent() == RDMA_CM_EVENT_ROUTE_RESOLVED, "the route was not resolved");
  Equip();
  Require(CreateQp() == 0, "rdma_create_qp");
  Enter(Stage::kConnecting);
  outcome_.ending = Ending::kRefused;
  const Offer offer = OwnOffer();
  rdma_conn_param parameters = ParametersWith(offer);
  Require(rdma_connect(id_.get(), &parameters) == 0, "rdma_connect");
  return AwaitEvent() == RDMA_CM_EVENT_ESTABLISHED;
}

void Conversation::Equip() {
  pd_ = Own(ibv_alloc_pd(id_->verbs), "ibv_alloc_pd");
  channel_ = Own(ibv_create_comp_channel(id_->verbs), "ibv_create_comp_channel");
  SetNonBlocking(channel_->fd);
  cq_ = Own(ibv_create_cq(id_->verbs, 8, nullptr, channel_.get(), 0), "ibv_create_cq");
  for (size_t index = 0; index < buffers_.size(); ++index) {
    const auto area = static_cast<Area>(index);
    const bool is_source = area <= Area::kReadSource;
    // Targets have two slots, since the peer may be a round ahead.
    const size_t size = longest_ + (is_source ? kSlack : longest_);
    Buffer& made = buffer(area);
    made.memory = MapBytes(size);
    if (is_source) std::memcpy(made.memory.get(), ContentOf(seed_, area), size);
    made.region = Own(ibv_reg_mr(pd_.get(), made.memory.get(), size, kEveryRight), "ibv_reg_mr");
    made.lkey = made.region->lkey;
  }
}

int Conversation::CreateQp() {
  ibv_qp_init_attr attributes = {.send_cq = cq_.get(),
                                 .recv_cq = cq_.get(),
                                 .cap = {4, 2, 1, 1},
                                 .qp_type = IBV_QPT_RC,
                                 .sq_sig_all = 1};
  if (rdma_create_qp(id_.get(), pd_.get(), &attributes) != 0) return -1;
  qp_.reset(id_.get());
  PostReceive(0);
  PostReceive(1);
  return 0;
}

Conversation::Offer Conversation::OwnOffer() {
  Offer offer = {seed_, Segment(Area::kWriteTarget, 0, 0), Segment(Area::kReadSource, 0, 0)};
  offer.write_target.lkey = buffer(Area::kWriteTarget).region->rkey;
  offer.read_source.lkey = buffer(Area::kReadSource).region->rkey;
  return offer;
}

void Conversation::Transfer() {
  Enter(Stage::kTransferring);
  outcome_.ending = Ending::kBroken;
  for (int& round = outcome_.rounds; round < plan_.rounds; ++round) {
    if (plan_.before_posting) plan_.before_posting(*this, round);
    PostRound(round);
    if (plan_.after_posting) plan_.after_posting(*this, round);
    // Requests must end by themselves, also when the peer has gone.
    while (requests_done_ < requests_posted_) AwaitProgress();
    while (messages_ <= round && !has_failed() && !disconnected_) AwaitProgress();
    TakeCompletions();
    if (has_failed()) return;
    if (messages_ > round) continue;
    // Nothing was in flight, so this shows what a request would have met.
    PostRequest(Operation::kWrite, {.opcode = IBV_WR_RDMA_WRITE});
    while (requests_done_ < requests_posted_) AwaitProgress();
    return;
  }
  outcome_.ending = Ending::kComplete;
}

void Conversation::Close() {
  Enter(Stage::kClosing);
  const ibv_wc_status receive_error = outcome_.receive_error;
  Require(rdma_disconnect(id_.get()) == 0, "rdma_disconnect");
  while (receives_done_ < receives_posted_ || !disconnected_) AwaitProgress();
  // The flush was our own doing.
  outcome_.receive_error = receive_error;
  for (const Buffer& each : buffers_) {
    if (!each.is_poisoned) continue;
    const std::span<const std::byte> bytes = BytesIn(each.memory);
    Insist(std::memcmp(bytes.data(), std::string(bytes.size(), static_cast<char>(kPoison)).data(),
                       bytes.size()) == 0,
           "memory was written after it was deregistered");
  }
}

void Conversation::Deregister(Area area) {
  Buffer& lost = buffer(area);
  Require(ibv_dereg_mr(lost.region.release()) == 0, "ibv_dereg_mr");
  std::memset(lost.memory.get(), kPoison, BytesIn(lost.memory).size());
  lost.is_lost = lost.is_poisoned = true;
}

// The pages go as with munmap, but their addresses stay reserved, so nothing else is mapped there.
void Conversation::Unmap(Area area) {
  Buffer& lost = buffer(area);
  Require(mmap(lost.memory.get(), BytesIn(lost.memory).size(), PROT_NONE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED,
          "mmap");
  lost.is_lost = true;
}

void Conversation::DestroyInherited() {
  qp_.reset();
  for (size_t index = 0; index < buffers_.size(); ++index) Deregister(static_cast<Area>(index));
  cq_.reset();
  channel_.reset();
  pd_.reset();
  id_.reset();
  events_.reset();
}

ibv_sge Conversation::Segment(Area area, size_t offset, uint32_t length) {
  const Buffer& whole = buffer(area);
  return {reinterpret_cast<uintptr_t>(whole.memory.get()) + offset, length, whole.lkey};
}

void Conversation::PostRound(int round) {
  const Piece write = PieceOf(seed_, plan_.sizes, round, Operation::kWrite);
  ibv_sge segment = Segment(Area::kWriteSource, write.offset, write.length);
  ibv_send_wr request = {.sg_list = &segment, .num_sge = 1, .opcode = IBV_WR_RDMA_WRITE};
  request.wr.rdma = {peer_.write_target.addr + SlotOf(round), peer_.write_target.lkey};
  PostRequest(Operation::kWrite, request);

  const Piece read = PieceOf(seed_, plan_.sizes, round, Operation::kRead);
  segment = Segment(Area::kReadTarget, SlotOf(round), read.length);
  request.opcode = IBV_WR_RDMA_READ;
  request.wr.rdma = {peer_.read_source.addr + read.offset, peer_.read_source.lkey};
  PostRequest(Operation::kRead, request);

  const Piece send = PieceOf(seed_, plan_.sizes, round, Operation::kSend);
  segment = Segment(Area::kSendSource, send.offset, send.length);
  request.opcode = IBV_WR_SEND;
  // The last message lets the peer go, so the read must be over.
  if (round == plan_.rounds - 1) request.send_flags = IBV_SEND_FENCE;
  PostRequest(Operation::kSend, request);
}

void Conversation::PostRequest(Operation operation, ibv_send_wr request) {
  request.wr_id = uint64_t{requests_posted_++} << 2 | static_cast<uint64_t>(operation);
  ibv_send_wr* refused = nullptr;
  errno = ibv_post_send(id_->qp, &request, &refused);
  Require(errno == 0, "ibv_post_send");
}

void Conversation::PostReceive(int round) {
  ibv_sge segment = Segment(Area::kSendTarget, SlotOf(round), longest_);
  ibv_recv_wr request = {
      .wr_id = static_cast<uint64_t>(round) << 2 | static_cast<uint64_t>(Operation::kReceive),
      .sg_list = &segment,
      .num_sge = 1};
  ibv_recv_wr* refused = nullptr;
  errno = ibv_post_recv(id_->qp, &request, &refused);
  Require(errno == 0, "ibv_post_recv");
  ++receives_posted_;
}

void Conversation::AwaitProgress() {
  const auto deadline = std::chrono::steady_clock::now() + kLongestWait;
  for (int polls = 1; !TakeCompletions(); ++polls) {
    const bool sleeps = polls > plan_.spins;
    if (!sleeps && polls % 128 != 0) continue;
    if (const std::optional<rdma_cm_event_type> event = TakeEvent()) {
      Insist(event == RDMA_CM_EVENT_DISCONNECTED, rdma_event_str(*event));
      Insist(!std::exchange(disconnected_, true), "DISCONNECTED came twice");
      return;
    }
    Insist(std::chrono::steady_clock::now() < deadline, "neither a completion nor an event came");
    if (!sleeps) continue;
    Require(ibv_req_notify_cq(cq_.get(), 0) == 0, "ibv_req_notify_cq");
    if (TakeCompletions()) return;
    AwaitEither(events_->fd, channel_->fd);
    ibv_cq* cq = nullptr;
    void* context = nullptr;
    if (ibv_get_cq_event(channel_.get(), &cq, &context) == 0) ibv_ack_cq_events(cq, 1);
  }
}

bool Conversation::TakeCompletions() {
  std::array<ibv_wc, 8> completions;
  const int count = ibv_poll_cq(cq_.get(), completions.size(), completions.data());
  Insist(count >= 0, "ibv_poll_cq failed");
  for (const ibv_wc& completion : std::span(completions).first(count)) OnCompletion(completion);
  return count > 0;
}

void Conversation::OnCompletion(const ibv_wc& completion) {
  const auto operation = static_cast<Operation>(completion.wr_id & 3);
  const bool is_receive = operation == Operation::kReceive;
  const uint64_t expected = is_receive ? receives_done_++ : requests_done_++;
  Insist(completion.wr_id >> 2 == expected, "a completion came twice, or out of order");
  ibv_wc_status& error = is_receive ? outcome_.receive_error : outcome_.request_error;
  if (error != IBV_WC_SUCCESS) {
    return Insist(completion.status == IBV_WC_WR_FLUSH_ERR, "work after an error was not flushed");
  }
  error = completion.status;
  if (error != IBV_WC_SUCCESS) return;
  if (operation == Operation::kRead) {
    CheckBytes(Area::kReadTarget, outcome_.rounds, seed_, operation, Area::kReadSource);
  }
  if (!is_receive) return;
  const int round = messages_++;
  Insist(
      !plan_.checks_bytes ||
          completion.byte_len == PieceOf(peer_.seed, plan_.sizes, round, Operation::kSend).length,
      "a message has the wrong length");
  CheckBytes(Area::kSendTarget, round, peer_.seed, Operation::kSend, Area::kSendSource);
  CheckBytes(Area::kWriteTarget, round, peer_.seed, Operation::kWrite, Area::kWriteSource);
  PostReceive(round + 2);
}

// `seed` is that of the side which posted the request.
void Conversation::CheckBytes(Area target, int round, uint64_t seed, Operation operation,
                              Area source) {
  if (!plan_.checks_bytes || buffer(target).is_lost) return;
  const auto [offset, length] = PieceOf(seed, plan_.sizes, round, operation);
  const std::byte* const found = buffer(target).memory.get() + SlotOf(round);
  const std::byte* const wanted = ContentOf(peer_.seed, source) + offset;
  if (std::memcmp(found, wanted, length) == 0) return;
  const std::byte* const wrong = std::mismatch(found, found + length, wanted).first;
  constexpr std::array kNames = {"write", "read", "send"};
  throw std::logic_error(std::string("the ") + kNames[static_cast<size_t>(operation)] +
                         " of round " + std::to_string(round) + " succeeded, but byte " +
                         std::to_string(wrong - found) + " of " + std::to_string(length) + " is " +
                         (*wrong == std::byte{kPoison} ? "from deregistered memory" : "wrong"));
}

std::optional<rdma_cm_event_type> Conversation::TakeEvent() {
  rdma_cm_event* event = nullptr;
  if (rdma_get_cm_event(events_.get(), &event) != 0) {
    Require(errno == EAGAIN, "rdma_get_cm_event");
    return std::nullopt;
  }
  const rdma_cm_event_type type = event->event;
  if (type == RDMA_CM_EVENT_CONNECT_REQUEST) id_.reset(event->id);
  if (event->status == 0 && event->param.conn.private_data_len >= sizeof peer_) {
    std::memcpy(&peer_, event->param.conn.private_data, sizeof peer_);
  }
  rdma_ack_cm_event(event);
  return type;
}

std::optional<rdma_cm_event_type> Conversation::AwaitEvent(int give_up) {
  for (bool given_up = false;; given_up = AwaitEither(events_->fd, give_up)) {
    const std::optional<rdma_cm_event_type> event = TakeEvent();
    if (event.has_value() || given_up) return event;
  }
}

}  // namespace fauxband::stress
