// A program that closes descriptors which are not its own, and uses their numbers again.

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/stress/fixture.h"
#include "tests/stress/workshop.h"

namespace fauxband::stress {
namespace {

std::vector<int> OpenDescriptors() {
  std::vector<int> open;
  for (int fd = 0; fd < 1024; ++fd) {
    if (fcntl(fd, F_GETFD) != -1) open.push_back(fd);
  }
  return open;
}

enum class Usurper : uint8_t { kFile, kSocket, kEventFd };

// Puts a file of the program's under each number that has been opened since it was made.
class Takeover {
 public:
  void Strike(Usurper kind) {
    const std::vector<int> now = OpenDescriptors();
    std::ranges::set_difference(now, before_, std::back_inserter(taken_));
    ASSERT_THAT(taken_, testing::Not(IsEmpty()));
    std::array<int, 2> ends = {};
    if (kind == Usurper::kSocket) {
      Require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0, "socketpair");
    } else {
      ends[0] = ends[1] =
          kind == Usurper::kFile ? memfd_create("own", 0) : eventfd(0, EFD_NONBLOCK);
    }
    witness_ = ends[1];
    for (const int fd : taken_) Require(dup2(ends[0], fd) == fd, "dup2");
  }

  void ExpectUntouched() const {
    std::array<char, 8> bytes = {};
    lseek(witness_, 0, SEEK_SET);
    EXPECT_LE(read(witness_, bytes.data(), bytes.size()), 0) << "it was written to";
    EXPECT_THAT(OpenDescriptors(), testing::IsSupersetOf(taken_));
  }

 private:
  const std::vector<int> before_ = OpenDescriptors();
  std::vector<int> taken_;
  int witness_ = -1;
};

class ClosedDescriptors : public StressTest, public testing::WithParamInterface<Usurper> {
 protected:
  ClosedDescriptors() { Export("FAUXBAND_TRACE", scratch_ / "trace"); }
  ~ClosedDescriptors() override { unsetenv("FAUXBAND_TRACE"); }
};

TEST_P(ClosedDescriptors, AreNoLossToAProgramThatHoldsNothing) {
  Speaker server(Role::kServer, {});
  Actor client([](const Line& /*test*/) {
    Takeover takeover;
    OpenDevice();
    rdma_free_devices(rdma_get_devices(nullptr));
    dat_ia_close(OpenIa(), DAT_CLOSE_ABRUPT_FLAG);
    takeover.Strike(GetParam());
    EXPECT_THAT(Conversation::Hold(Role::kClient, {}, [] {}), IsComplete());
    dat_ia_close(OpenIa(), DAT_CLOSE_ABRUPT_FLAG);
    takeover.ExpectUntouched();
  });
  EXPECT_EQ(client.Wait(), 0);
  EXPECT_EQ(client.errors(), "");
  EXPECT_THAT(server.Finish(), IsComplete());
}

TEST_P(ClosedDescriptors, FailTheDeviceOfAProgramThatHoldsObjects) {
  InTwoActors(
      [](const Line& other) {
        Takeover takeover;
        {
          const Writer writer(other);
          DAT_IA_HANDLE ia = OpenIa();
          ASSERT_EQ(writer.Write(), IBV_WC_SUCCESS);
          takeover.Strike(GetParam());
          InActor([&takeover] { takeover.ExpectUntouched(); });
          if (const int error =
                  Workshop::PostWrite(writer.qp.get(), writer.region.get(), writer.peer);
              error != EIO) {
            EXPECT_NE(writer.NextStatus(), IBV_WC_SUCCESS);
          }
          EXPECT_TRUE(Eventually(
              [&] { return !Handle<ibv_pd>(ibv_alloc_pd(writer.context.get())) && errno == EIO; }));
          ibv_async_event event;
          while (ibv_get_async_event(writer.context.get(), &event) == 0)
            ibv_ack_async_event(&event);
          EXPECT_EQ(errno, EBADF);
          other.Signal();
          other.AwaitSignal();
          EXPECT_EQ(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG), DAT_RETURN{DAT_SUCCESS});
        }
        EXPECT_EQ(Writer().Write(), IBV_WC_SUCCESS);
        takeover.ExpectUntouched();
      },
      [](const Line& other) {
        const Writer writer(other);
        other.AwaitSignal();
        EXPECT_EQ(writer.Write(), IBV_WC_RETRY_EXC_ERR);
        other.Signal();
      });
}

INSTANTIATE_TEST_SUITE_P(, ClosedDescriptors,
                         testing::Values(Usurper::kFile, Usurper::kSocket, Usurper::kEventFd));

using StandardDescriptors = StressTest;

// What the program then prints must not land in a socket or a file of the fabric.
TEST_F(StandardDescriptors, ThatAreClosedStayFree) {
  InActor([] {
    for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) close(fd);
    ibv_free_device_list(ibv_get_device_list(nullptr));
    EXPECT_TRUE(Eventually([] { return OpenDescriptors().front() > STDERR_FILENO; }));
  });
}

}  // namespace
}  // namespace fauxband::stress
