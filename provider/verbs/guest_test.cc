// The verbs transport on a kernel driver, in the ways that the conformance suite cannot reach
// through DAT. It changes devices and netdevs, so it runs only under ci/guest.

#include <sys/resource.h>
#include <sys/stat.h>

#include <array>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

#include "base/testing/status_matchers.h"
#include "provider/transport/private_data.h"
#include "provider/verbs/device.h"

namespace fauxband::verbs {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;
using transport::Event;
using Kind = Event::Kind;

constexpr transport::Tag kListenerTag = 1;
constexpr transport::Tag kQpTag = 2;
constexpr transport::Tag kOfferTag = 3;
constexpr uid_t kNobody = 65534;
constexpr Time kPatience = 30s;

std::string Guest(const std::string& name) {
  const char* const value = std::getenv(("GUEST_" + name).c_str());
  if (value == nullptr) {
    std::cerr << "this test runs only under ci/guest\n";
    std::_Exit(2);
  }
  return value;
}

bool IsIwarp() { return Guest("DEVICE") == "siw0"; }

void RunCommand(const std::string& line) {
  ASSERT_EQ(std::system(("set -e; " + line).c_str()), 0) << line;
}

// One side: a device, with what a transfer needs. It sleeps until its service is called, so a lost
// wake-up fails a test.
class Node {
 public:
  explicit Node(const std::string& instance_data = Guest("NETDEV") + " 0")
      : device(Must(OpenDevice(instance_data))),
        pd(Must(device->CreatePd())),
        cq(Must(device->CreateCq(64))),
        region(Must(pd->Register(memory.data(), memory.size(), IBV_ACCESS_LOCAL_WRITE))),
        notifier_(device->CreateNotifier()),
        service_(Must(device->StartService([this] {
          // The core would take the events here. Until the test has, this is called again and
          // again.
          notifier_->NotifyAll();
          std::this_thread::yield();
          return kNever;
        }))) {}

  void CreateQp(ibv_qp_type type = IBV_QPT_RC) {
    qp = Must(pd->CreateQp({kQpTag, type, cq.get(), cq.get(), srq.get(), {8, 8, 1, 1, 0}}));
  }

  transport::ConnectionOffer Offer(std::span<const std::byte> private_data = {}) const {
    return {
        kOfferTag,        qp.get(), private_data, /*responder_resources=*/2, /*initiator_depth=*/3,
        /*rnr_retries=*/7};
  }

  Event NextEvent() {
    return Await<Event>([this] { return device->NextEvent(); });
  }

  ibv_wc NextCompletion() {
    return Await<ibv_wc>([this] {
      ibv_wc completion = {};
      cq->Arm(false);
      return cq->Poll({&completion, 1}) == 1 ? std::optional(completion) : std::nullopt;
    });
  }

  absl::Status PostReceive() {
    ibv_sge all = Segment(memory.size());
    const ibv_recv_wr request = {.sg_list = &all, .num_sge = 1};
    return srq != nullptr ? srq->Post(request) : qp->PostReceive(request);
  }

  absl::Status Post(ibv_send_wr request) {
    ibv_sge front = Segment(8);
    request.sg_list = &front;
    request.num_sge = 1;
    request.send_flags = IBV_SEND_SIGNALED;
    return qp->PostSend(request);
  }

  std::array<char, 64> memory = {};
  std::unique_ptr<transport::Device> device;
  std::unique_ptr<transport::ProtectionDomain> pd;
  std::unique_ptr<transport::CompletionQueue> cq;
  std::unique_ptr<transport::MemoryRegion> region;
  std::unique_ptr<transport::SharedReceiveQueue> srq;
  std::unique_ptr<transport::QueuePair> qp;
  std::unique_ptr<transport::Connection> connection;

 private:
  ibv_sge Segment(uint32_t length) {
    return {reinterpret_cast<uintptr_t>(memory.data()), length, region->lkey()};
  }

  template <typename T, typename Attempt>
  T Await(Attempt attempt) {
    const Time deadline = MonotonicNow() + kPatience;
    for (;;) {
      const uint32_t epoch = notifier_->epoch();
      if (std::optional<T> result = attempt()) return *std::move(result);
      if (notifier_->Wait(epoch, deadline) == Wakeup::kTimedOut) {
        return Must<T>(ErrnoError(ETIMEDOUT, "the service was not called"));
      }
    }
  }

  std::shared_ptr<transport::Notifier> notifier_;
  std::unique_ptr<Service> service_;
};

// Returns the request once it has reached `server`, whose listener is gone by then.
Event Request(Node& client, Node& server, ibv_qp_type type = IBV_QPT_RC) {
  const auto listener = Must(server.device->Listen(kListenerTag, 0));
  client.CreateQp(type);
  client.connection = Must(client.device->Connect(
      server.device->info().address.WithPort(listener->port()), client.Offer()));
  // Each step of a connect is taken in NextEvent.
  for (const Time deadline = MonotonicNow() + kPatience; MonotonicNow() < deadline;) {
    EXPECT_FALSE(client.device->NextEvent().has_value());
    if (std::optional<Event> request = server.device->NextEvent()) return *std::move(request);
    std::this_thread::yield();
  }
  return Must<Event>(ErrnoError(ETIMEDOUT, "no request arrived"));
}

void Connect(Node& client, Node& server) {
  server.connection = Request(client, server).request;
  server.CreateQp();
  ASSERT_OK(server.connection->Accept(server.Offer()));
  ASSERT_EQ(client.NextEvent().kind, Kind::kEstablished);
  ASSERT_EQ(server.NextEvent().kind, Kind::kEstablished);
}

void ExpectDelivery(Node& from, Node& to, const ibv_send_wr& request, size_t offset = 0) {
  from.memory = {"payload"};
  ASSERT_OK(to.PostReceive());
  ASSERT_OK(from.Post(request));
  EXPECT_EQ(from.NextCompletion().status, IBV_WC_SUCCESS);
  EXPECT_EQ(to.NextCompletion().status, IBV_WC_SUCCESS);
  EXPECT_STREQ(&to.memory.at(offset), "payload");
}

// Runs `open` as an ordinary user, and ends the process with its errno and message.
template <typename Open>
[[noreturn]] void ExitAsNobodyWith(Open open) {
  const absl::Status status = setuid(kNobody) == 0 ? open() : LastSystemError("setuid");
  std::cerr << status.message() << '\n';
  std::_Exit(ErrnoOf(status));
}

class VerbsTest : public testing::Test {
 protected:
  // librdmacm's state does not survive a fork.
  VerbsTest() { testing::GTEST_FLAG(death_test_style) = "threadsafe"; }

  const std::string device_ = Guest("DEVICE");
};

TEST_F(VerbsTest, EveryFormOfInstanceDataFindsTheDevice) {
  for (const std::string& text :
       {Guest("NETDEV") + " 0", Guest("ADDRESS") + " 0", std::string("guest 0"), device_ + " 1"}) {
    const auto device = Must(OpenDevice(text));
    EXPECT_EQ(device->info().name, device_) << text;
    EXPECT_EQ(device->info().address.ToString(), Guest("ADDRESS")) << text;
  }
}

TEST_F(VerbsTest, InstanceDataThatFindsNoPortSaysWhy) {
  EXPECT_THAT(OpenDevice("lo 0"), AllOf(FailsWith(ENODEV), FailsSaying("not the address of")));
  EXPECT_THAT(OpenDevice(device_ + " 2"), AllOf(FailsWith(ENODEV), FailsSaying("has no port 2")));
}

TEST_F(VerbsTest, FeaturesAreTheTransports) {
  const Node node;
  const transport::DeviceInfo& info = node.device->info();
  EXPECT_EQ(info.max_private_data, IsIwarp() ? 247 : 56);
  EXPECT_EQ(info.max_inline_data, IsIwarp() ? 64 : 256);
  EXPECT_EQ(info.has_datagrams, !IsIwarp());
  EXPECT_EQ(info.has_immediate_data, !IsIwarp());
  EXPECT_EQ(info.read_needs_remote_write, IsIwarp());
  EXPECT_THAT(node.pd->CreateWindow(IBV_MW_TYPE_1), FailsWith(IsIwarp() ? EOPNOTSUPP : 0));
}

TEST_F(VerbsTest, DeviceFileWithoutPermissionIsNamed) {
  for (const std::string file : {"/dev/infiniband/uverbs0", "/dev/infiniband/rdma_cm"}) {
    ASSERT_EQ(chmod(file.c_str(), 0600), 0);
    EXPECT_EXIT(ExitAsNobodyWith([] { return OpenDevice(Guest("NETDEV")).status(); }),
                testing::ExitedWithCode(EACCES), "no permission to read and write " + file);
    ASSERT_EQ(chmod(file.c_str(), 0666), 0);
  }
}

TEST_F(VerbsTest, LockedMemoryLimitIsNamed) {
  const auto register_too_much = [] {
    const rlimit limit = {.rlim_cur = 1 << 16, .rlim_max = 1 << 16};
    setrlimit(RLIMIT_MEMLOCK, &limit);
    std::vector<char> memory(1 << 20);
    return Node().pd->Register(memory.data(), memory.size(), IBV_ACCESS_LOCAL_WRITE).status();
  };
  EXPECT_EXIT(ExitAsNobodyWith(register_too_much), testing::ExitedWithCode(ENOMEM),
              "limit of 64 KiB; raise it with `ulimit -l`");
}

TEST_F(VerbsTest, ReadOnlyMemoryCanBeRegisteredOnlyForReading) {
  const Node node;
  void* const text = const_cast<char*>("in a read-only page");
  EXPECT_OK(node.pd->Register(text, 8, IBV_ACCESS_REMOTE_READ | IBV_ACCESS_MW_BIND));
  EXPECT_THAT(node.pd->Register(text, 8, IBV_ACCESS_LOCAL_WRITE), FailsWith(EFAULT));
}

TEST_F(VerbsTest, ConnectsAndDisconnectsOverBothFamilies) {
  for (const std::string& address : {Guest("ADDRESS"), Guest("ADDRESS6")}) {
    Node client(address);
    Node server(address);
    ASSERT_NO_FATAL_FAILURE(Connect(client, server));
    EXPECT_EQ(server.connection->remote_address().ToString(),
              client.connection->local_address().ToString());
    EXPECT_EQ(server.connection->remote_address().WithPort(0).ToString(), address);
    ExpectDelivery(client, server, {.opcode = IBV_WR_SEND});
    client.qp->Stop();
    client.connection = nullptr;
    EXPECT_EQ(server.NextEvent().kind, Kind::kDisconnected);
  }
}

TEST_F(VerbsTest, AddressOfTheOtherFamilyIsRefused) {
  Node client;
  const Node server(Guest("ADDRESS6"));
  client.CreateQp();
  EXPECT_THAT(client.device->Connect(server.device->info().address.WithPort(5000), client.Offer()),
              FailsWith(EAFNOSUPPORT));
}

TEST_F(VerbsTest, RequestCarriesTheReadDepthsOfItsSender) {
  Node client;
  Node server;
  const Event request = Request(client, server);
  EXPECT_EQ(request.peer_responder_resources, client.Offer().responder_resources);
  EXPECT_EQ(request.peer_initiator_depth, client.Offer().initiator_depth);
}

TEST_F(VerbsTest, OnlyARejectionIsInTheConsumersName) {
  for (const ibv_qp_type type : {IBV_QPT_RC, IBV_QPT_UD}) {
    if (type == IBV_QPT_UD && IsIwarp()) continue;
    Node server;
    Node rejected;
    const transport::Bytes reason(server.device->info().max_private_data, std::byte{7});
    Request(rejected, server, type).request->Reject(reason);
    Event answer = rejected.NextEvent();
    EXPECT_EQ(answer.kind, Kind::kRejectedByConsumer);
    answer.private_data.resize(reason.size());
    EXPECT_EQ(answer.private_data, reason);

    Node dropped;
    Request(dropped, server, type);
    EXPECT_EQ(dropped.NextEvent().kind, Kind::kRefused);
  }
}

TEST_F(VerbsTest, BothEndsOfALookUpCanSendDatagrams) {
  if (IsIwarp()) GTEST_SKIP() << "iWARP has no datagrams";
  const auto send = [](Node& from, Node& to) {
    const transport::DatagramPeer peer = from.NextEvent().datagram_peer;
    const auto handle = Must(from.pd->CreateAddressHandle(peer.path));
    ibv_send_wr request = {.opcode = IBV_WR_SEND};
    request.wr.ud = {handle->get(), peer.qp_number, transport::QueuePair::kDatagramQkey};
    ExpectDelivery(from, to, request, sizeof(ibv_grh));
  };
  for (const std::string& address : {Guest("ADDRESS"), Guest("ADDRESS6")}) {
    Node client(address);
    Node server(address);
    server.connection = Request(client, server, IBV_QPT_UD).request;
    server.CreateQp(IBV_QPT_UD);
    ASSERT_OK(server.connection->Accept(server.Offer()));
    send(client, server);
    send(server, client);
  }
}

TEST_F(VerbsTest, ErrorOfAQpReachesOnlyItsOwnDevice) {
  Node client;
  Node server;
  const Node bystander;
  ASSERT_NO_FATAL_FAILURE(Connect(client, server));
  ibv_send_wr write = {.opcode = IBV_WR_RDMA_WRITE};
  write.wr.rdma = {reinterpret_cast<uintptr_t>(server.memory.data()), server.region->rkey()};
  ASSERT_OK(client.Post(write));
  client.NextCompletion();
  // On iWARP that completion says only that the write has left.
  if (IsIwarp()) client.NextEvent();
  client.qp->Stop();
  client.connection = nullptr;

  EXPECT_FALSE(bystander.device->NextEvent().has_value());
  // rxe does not announce the error, so it shows only when the connection ends.
  const Event first = server.NextEvent();
  EXPECT_EQ(first.kind, IsIwarp() ? Kind::kQpError : Kind::kBroken);
  EXPECT_EQ(first.tag, IsIwarp() ? kQpTag : kOfferTag);
}

// rxe sends the last-WQE event, and siw never does.
TEST_F(VerbsTest, StoppingAQpLeavesTheRestOfItsSrqToOthers) {
  Node server;
  server.srq = Must(server.pd->CreateSrq(0, 4, 1));
  ASSERT_OK(server.PostReceive());
  for (int round = 0; round < 3; ++round) {
    Node client;
    ASSERT_NO_FATAL_FAILURE(Connect(client, server));
    ExpectDelivery(client, server, {.opcode = IBV_WR_SEND});
    server.qp->Stop();
    ibv_wc flushed = {};
    EXPECT_EQ(server.cq->Poll({&flushed, 1}), 0);
    server.connection = nullptr;
    server.qp = nullptr;
  }
}

TEST_F(VerbsTest, PortThatGoesDownIsReportedAndCannotBeOpened) {
  RunCommand(
      "ip link add down0 up type dummy; ip address add 203.0.113.1/25 dev down0;"
      "rdma link add down type " +
      device_.substr(0, 3) + " netdev down0");
  {
    Node node("down0 0");
    RunCommand("ip link set down0 down");
    EXPECT_EQ(node.NextEvent().kind, Kind::kPortDown);
    EXPECT_THAT(OpenDevice("down 1"), AllOf(FailsWith(ENETDOWN), FailsSaying("netdev is up")));
  }
  RunCommand("ip link set down0 up; ip address flush dev down0");
  EXPECT_THAT(OpenDevice("down 1"), AllOf(FailsWith(EADDRNOTAVAIL), FailsSaying("no IP address")));
}

TEST_F(VerbsTest, RemovalIsReportedAndTheDeviceCanStillBeClosed) {
  const auto outlive_device = [this] {
    RunCommand(
        "ip link add gone0 up type dummy; ip address add 203.0.113.129/25 dev gone0;"
        "rdma link add gone type " +
        device_.substr(0, 3) + " netdev gone0");
    {
      Node client("gone0 0");
      Node server("gone0 0");
      Connect(client, server);
      // In the background, since the kernel waits for the device's users to let go.
      RunCommand("rdma link delete gone >/dev/null 2>&1 &");
      while (server.NextEvent().kind != Kind::kDeviceFailed) continue;
    }
    std::_Exit(HasFailure() ? 1 : 0);
  };
  EXPECT_EXIT(outlive_device(), testing::ExitedWithCode(0), "gone: the device was removed");
}

}  // namespace
}  // namespace fauxband::verbs
