// Two processes that run peer.c: DAT 1.2 from C, and what happens when one of them fails.

#include <csignal>

#include "absl/strings/str_split.h"
#include "tests/e2e/fabric_fixture.h"

namespace fauxband::e2e {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

class Peer {
 public:
  explicit Peer(const Program& program) : program_(program) {}
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;
  ~Peer() {
    if (killed_ || testing::Test::HasFailure()) return;
    program_.Type("quit\n");
    EXPECT_EQ(program_.Wait(), 0) << program_.output();
  }

  const Program* operator->() const { return &program_; }

  std::string Ask(const std::string& command) {
    program_.Type(command + "\n");
    ++asked_;
    std::vector<std::string> parts;
    if (!program_.WaitFor([&] {
          parts = absl::StrSplit(program_.output(), "=> ");
          return parts.size() > asked_ && parts[asked_].find('\n') != std::string::npos;
        })) {
      throw std::runtime_error("no answer to: " + command);
    }
    return parts[asked_].substr(0, parts[asked_].find('\n'));
  }

  void Do(const std::string& command) { EXPECT_EQ(Ask(command), "") << command; }

  void Kill() {
    program_.Signal(SIGKILL);
    killed_ = true;
  }

 private:
  const Program& program_;
  size_t asked_ = 0;
  bool killed_ = false;
};

class PeersTest : public FabricTest {
 protected:
  const Program& StartPeer(const std::string& arguments) {
    return Start(Split("tests/e2e/peer " + arguments));
  }

  static void Connect(Peer& client, Peer& server) {
    client.Do("connect 127.0.0.1 " + server.Ask("listen") + " knock");
    EXPECT_EQ(server.Ask("accept welcome"), "knock");
    EXPECT_EQ(client.Ask("connection"), "ESTABLISHED welcome");
    EXPECT_EQ(server.Ask("connection"), "ESTABLISHED");
  }

  static void Exchange(Peer& sender, Peer& receiver) {
    receiver.Do("receive");
    sender.Do("send hello");
    EXPECT_EQ(receiver.Ask("received"), "hello");
    EXPECT_EQ(sender.Ask("done"), "SUCCESS 6");
  }
};

TEST_F(PeersTest, OnTheWireOnlyAConsumersRejectionIsThePeers) {
  const auto start_at = [this](int number) -> const Program& {
    return StartRun({"--wire", LoopbackAddress(number)}, Split("tests/e2e/peer faux0"));
  };
  Peer server(start_at(1));
  Peer rejected(start_at(2));
  Peer refused(start_at(3));
  const std::string qualifier = server.Ask("listen");
  rejected.Do("connect " + LoopbackAddress(1) + " " + qualifier + " knock");
  server.Do("reject");
  EXPECT_EQ(rejected.Ask("connection"), "PEER_REJECTED");

  refused.Do("connect " + LoopbackAddress(1) + " 1234 knock");
  EXPECT_EQ(refused.Ask("connection"), "NON_PEER_REJECTED");
}

TEST_F(PeersTest, ConnectExchangeAndDisconnect) {
  Peer server(StartPeer("faux0"));
  Peer client(StartPeer("RO_AWARE_faux1"));
  Connect(client, server);
  EXPECT_EQ(server.Ask("query"), "connected to 127.0.0.2");
  Exchange(client, server);
  Exchange(server, client);
  client.Do("disconnect");
  EXPECT_EQ(client.Ask("connection"), "DISCONNECTED");
  EXPECT_EQ(server.Ask("connection"), "DISCONNECTED");
}

TEST_F(PeersTest, RunFromTheInstallationWithoutPrivileges) {
  Peer peer(StartPeer("faux0"));
  peer.Do("query");
  EXPECT_EQ(peer->Status("CapEff"), "0000000000000000");
  for (const char* name : {"libdat.so.1", "libdat2.so.2", "libdaplfaux.so.2"}) {
    EXPECT_THAT(peer->Loaded(name), ElementsAre(InstalledLibrary(name)));
  }
}

TEST_F(PeersTest, Reject) {
  Peer server(StartPeer("faux0"));
  Peer client(StartPeer("faux1"));
  client.Do("connect 127.0.0.1 " + server.Ask("listen") + " knock");
  server.Do("reject");
  EXPECT_EQ(client.Ask("connection"), "PEER_REJECTED");
}

TEST_F(PeersTest, AnRmrGivesAccessUntilItIsUnbound) {
  Peer server(StartPeer("faux0"));
  Peer client(StartPeer("faux1"));
  Connect(client, server);
  const std::string window = server.Ask("bind offered");
  EXPECT_EQ(server.Ask("done"), "bind SUCCESS");

  client.Do("read " + window);
  EXPECT_EQ(client.Ask("done"), "SUCCESS 64");
  EXPECT_EQ(client.Ask("window"), "offered");
  client.Do("write " + window + " taken");
  EXPECT_EQ(client.Ask("done"), "SUCCESS 6");
  Exchange(client, server);
  EXPECT_EQ(server.Ask("window"), "taken");

  server.Ask("bind");
  EXPECT_EQ(server.Ask("done"), "bind SUCCESS");
  client.Do("write " + window + " late");
  EXPECT_EQ(client.Ask("done"), "REMOTE_ACCESS");
  EXPECT_EQ(client.Ask("connection"), "BROKEN");
  EXPECT_EQ(server.Ask("window"), "");
}

TEST_F(PeersTest, AnSrqFeedsItsEndpoint) {
  Peer server(StartPeer("faux0 srq"));
  Peer client(StartPeer("faux1"));
  server.Do("receive");
  Connect(client, server);
  EXPECT_EQ(server.Ask("query"), "connected to 127.0.0.2, 1 shared");
  client.Do("send shared");
  EXPECT_EQ(server.Ask("received"), "shared");
  EXPECT_EQ(server.Ask("query"), "connected to 127.0.0.2, 0 shared");
}

TEST_F(PeersTest, AKilledClientBreaksAnIdleConnection) {
  Peer server(StartPeer("faux0"));
  Peer client(StartPeer("faux1"));
  Connect(client, server);
  server.Do("receive");
  client.Kill();
  EXPECT_EQ(server.Ask("connection"), "BROKEN");
  EXPECT_EQ(server.Ask("received"), "FLUSHED");
}

TEST_F(PeersTest, AKilledServerFailsTheSendThatAwaitedIt) {
  Peer server(StartPeer("faux0"));
  Peer client(StartPeer("faux1"));
  Connect(client, server);
  server->Stop();
  client.Do("send unheard");
  server.Kill();
  EXPECT_EQ(client.Ask("connection"), "BROKEN");
  EXPECT_THAT(client.Ask("done"), Not(HasSubstr("SUCCESS")));
}

TEST_F(PeersTest, AStoppedPeerCausesNoError) {
  Peer server(StartPeer("faux0"));
  Peer client(StartPeer("faux1"));
  Connect(client, server);
  server.Do("receive");
  server->Stop();
  client.Do("send patience");
  // Longer than a silent adapter is given: eight tries of 67 ms.
  EXPECT_EQ(client.Ask("connection 3000"), "");
  server->Signal(SIGCONT);
  EXPECT_EQ(server.Ask("received"), "patience");
  EXPECT_EQ(client.Ask("done"), "SUCCESS 9");
  Exchange(server, client);
}

}  // namespace
}  // namespace fauxband::e2e
