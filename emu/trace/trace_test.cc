// Captures as tshark reads them, traces as a JSON parser does, and the file that both go to.

#include <cstdio>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/os.h"
#include "emu/testing/cm_side.h"
#include "emu/testing/fixture.h"
#include "emu/trace/shared_file.h"

namespace fauxband::emu {
namespace {

using ::testing::Each;
using Lines = std::vector<std::string>;

std::string PathOf(const char* name) { return testing::TempDir() + name; }
std::string ContentOf(const std::string& path) { return ReadSmallFile(path, 1 << 24).value_or(""); }

Settings Writing(std::string DiagnosticOptions::*file, const std::string& path) {
  Settings settings;
  settings.diagnostics.emplace().*file = path;
  return settings;
}

class CaptureTest : public SimulationTest {
 protected:
  CaptureTest() : SimulationTest(Writing(&DiagnosticOptions::pcap, PathOf("test.pcap"))) {}

  // For each packet, those of `fields` that it has, and any complaint of tshark's.
  // "." at a field's start means "infiniband.".
  Lines Decode(Lines fields) {
    simulation_->Settle();
    std::string command =
        "tshark -o ip.check_checksum:TRUE -r \"$TEST_TMPDIR/test.pcap\" -T fields -E occurrence=f";
    fields.emplace_back("_ws.expert.message");
    for (const std::string& field : fields) {
      absl::StrAppend(&command, " -e ", field[0] == '.' ? "infiniband" : "", field);
    }
    FILE* output = popen(command.c_str(), "r");
    Lines packets;
    for (std::array<char, 4096> line; fgets(line.data(), line.size(), output) != nullptr;) {
      // From version 4.2, tshark writes a flag as a word.
      const std::string text = absl::StrReplaceAll(line.data(), {{"True", "1"}, {"False", "0"}});
      packets.push_back(
          absl::StrJoin(absl::StrSplit(text, absl::ByAnyChar("\t\n"), absl::SkipEmpty()), " "));
    }
    EXPECT_EQ(pclose(output), 0) << command;
    return packets;
  }
};

TEST_F(CaptureTest, ShowsEachPacketOfEachReliableOperation) {
  const Pair pair = Connect({.mtu = IBV_MTU_256, .psn = 100});
  ASSERT_OK(pair.b.PostReceive({there_.All()}));
  ASSERT_OK(pair.b.PostReceive({there_.All()}));
  Finish(pair.a, Work::Send({here_.Part(0, 601)}).Immediate(0x01020304));
  Finish(pair.a, Work::Write({here_.Part(0, 300)}, there_.At()));
  Finish(pair.a, Work::Write({here_.Part(0, 8)}, there_.At()).Immediate(5));
  Finish(pair.a, Work::Read({here_.Part(0, 600)}, there_.At()));
  Finish(pair.a, Work::CompareSwap(here_.Part(0, 8), there_.At(), 0, 11));
  Finish(pair.a, Work::FetchAdd(here_.Part(0, 8), there_.At(), 22));
  EXPECT_THAT(
      Decode({"ip.dst", ".bth.opcode", ".bth.psn", ".bth.padcnt", ".reth.dmalen", ".immdt",
              ".atomiceth.swapdt", ".aeth.syndrome", ".atomicacketh.origremdt"}),
      ElementsAre("127.0.0.2 0 100 0", "127.0.0.2 1 101 0", "127.0.0.2 3 102 3 01020304",
                  "127.0.0.1 17 102 0 31",                                                  //
                  "127.0.0.2 6 103 0 300", "127.0.0.2 8 104 0", "127.0.0.1 17 104 0 31",    //
                  "127.0.0.2 11 105 0 8 00000005", "127.0.0.1 17 105 0 31",                 //
                  "127.0.0.2 12 106 0 600", "127.0.0.1 13 106 0 31", "127.0.0.1 14 107 0",  //
                  "127.0.0.1 15 108 0 31",                                                  //
                  "127.0.0.2 19 109 0 11", "127.0.0.1 18 109 0 31 0",                       //
                  "127.0.0.2 20 110 0 22", "127.0.0.1 18 110 0 31 11"));
}

TEST_F(CaptureTest, ShowsLostPacketsNaksAndVirtualTime) {
  const Pair pair = Connect({.timeout = 8, .rnr_retry = 0});
  Afflict(Opcode::kSend, kDrop);
  ASSERT_EQ(Finish(pair.a, Work::Send({})), IBV_WC_RNR_RETRY_EXC_ERR);
  ASSERT_EQ(Finish(pair.b, Work::Write({}, {})), IBV_WC_RETRY_EXC_ERR);
  const Lines packets = Decode({".bth.opcode", ".aeth.syndrome.timer", "frame.time_epoch"});
  // The probes that come before each timeout are no packets.
  ASSERT_THAT(packets, SizeIs(3 + 8));
  EXPECT_THAT(Lines(packets.begin(), packets.begin() + 3),
              ElementsAre(HasSubstr("4 0.000"), HasSubstr("4 0.0010"), HasSubstr("17 12 0.0010")));
}

TEST_F(CaptureTest, ShowsUnreliableServices) {
  const Pair pair = Connect({}, {}, {}, IBV_QPT_UC);
  Finish(pair.a, Work::Send({here_.Part(0, 8)}).Solicited());
  const auto channel = Must(DatagramChannel::Create(near_));
  const auto to = Must(Destination::Create(near_, {1, 0x8123, 0x77}));
  Finish(channel, Work::Send({here_.Part(0, 8)}).To(to));
  EXPECT_THAT(Decode({".bth.opcode", ".bth.se", ".bth.destqp", ".deth.q_key", ".deth.srcqp"}),
              ElementsAre("36 1 0x008002", "100 0 0x008123 0x0000000000000077 0x00008003"));
}

TEST_F(CaptureTest, ShowsConnectionMessages) {
  const SocketAddress address = DefaultAddressOf(1).WithPort(7471);
  CmSide server(emulator());
  CmSide client(emulator());
  CmSide stranger(emulator());
  ASSERT_OK(server.Listen(address));
  ASSERT_OK(client.Connect(address, {.params = {.qp_number = 0x1111}, .has_ip_header = true}));
  ASSERT_OK(Expect(server, CmEvent::Kind::kRequest));
  ASSERT_OK(server->SetParams({.qp_number = 0x2222}));
  ASSERT_OK(server->Accept({}));
  ASSERT_OK(Expect(client, CmEvent::Kind::kReply));
  ASSERT_OK(client->Establish());
  ASSERT_OK(client->Disconnect());
  ASSERT_OK(Expect(server, CmEvent::Kind::kEstablished));
  ASSERT_OK(Expect(server, CmEvent::Kind::kDisconnected));
  ASSERT_OK(server->Disconnect());
  ASSERT_OK(Expect(client, CmEvent::Kind::kDisconnected));
  ASSERT_OK(stranger.Connect(address.WithPort(9), {.has_ip_header = true}));
  EXPECT_THAT(
      Decode({".mad.attributeid", ".cm.req.serviceid.dport", ".cm.req.localqpn",
              ".cm.req.ip_cm.dip4", ".cm.rep.localqpn", ".cm.req.remoteqpneecn", ".cm.rej.reason"}),
      ElementsAre("0x0010 0x1d2f 0x001111 127.0.0.2", "0x0011", "0x0013 0x002222", "0x0014",
                  "0x0015 0x002222", "0x0016", "0x0010 0x0009 0x000000 127.0.0.2",
                  "0x0012 0x0008"));
  // After its two ids and a byte, the receipt asks for the service timeout, 24 in the top five
  // bits.
  EXPECT_THAT(Decode({".mad.attributeid", ".mad.data"})[1],
              testing::ContainsRegex("^0x0011 [0-9a-f]{18}c0"));
}

// Writes under random loss, and ends in an error whose text holds an address.
std::string TraceOfARun(uint64_t seed) {
  const std::string path = PathOf("test.json");
  {
    Settings settings = Writing(&DiagnosticOptions::trace, path);
    settings.seed = seed;
    settings.faults = Must(ParseRuleList("drop rate=20% op=write", DeviceNames(settings)));
    const auto simulation = Must(Simulation::Start(settings));
    const Device near = Must(Device::Open(simulation->emulator(), "faux0"));
    const Device far = Must(Device::Open(simulation->emulator(), "faux1"));
    // Other addresses each time.
    static std::array<std::byte, 4096> memory;
    static size_t used = 0;
    std::byte* const start = &memory[used += 64];
    const auto address = reinterpret_cast<uintptr_t>(start);
    const Buffer here = Must(Buffer::Create(near, 8));
    const Buffer there = Must(Buffer::Register(far, {start, 8, address, kAllAccess}));
    ConnectedChannel a = Must(ConnectedChannel::Create(near));
    ConnectedChannel b = Must(ConnectedChannel::Create(far));
    EXPECT_OK(a.Connect(b));
    EXPECT_OK(b.PostReceive({there.All()}, address));
    for (int i = 0; i < 20; ++i) Finish(a, Work::Write({here.All()}, there.At()).Id(address));
    EXPECT_EQ(Finish(a, Work::Write({here.All()}, there.At(1))), IBV_WC_REM_ACCESS_ERR);
    // It is still on its way when its QP goes.
    ConnectedChannel c = Must(ConnectedChannel::Create(near));
    EXPECT_OK(c.ConnectTo(b.endpoint()));
    EXPECT_OK(c.Post(Work::Send({})));
  }
  return ContentOf(path);
}

TEST(TraceTest, ASeedGivesTheSameBytes) {
  const std::string first = TraceOfARun(1);
  EXPECT_EQ(TraceOfARun(1), first);
  EXPECT_NE(TraceOfARun(2), first);
}

TEST(TraceTest, HoldsPostsCompletionsStatesAndFaults) {
  std::map<std::string, int> counts;
  std::map<std::string, int> open_spans;
  double time = 0;
  for (const nlohmann::json& event : nlohmann::json::parse(TraceOfARun(1))) {
    EXPECT_GE(event.value("ts", 0.0), std::exchange(time, event.value("ts", 0.0)));
    if (event["ph"] == "i") ++counts[event.value("cat", "") + ": " + event.value("name", "")];
    if (event.contains("id2")) open_spans[event["id2"]["local"]] += event["ph"] == "b" ? 1 : -1;
  }
  EXPECT_EQ(counts["post: post RDMA write"], 21);
  EXPECT_EQ(counts["completion: complete RDMA write"], 21);
  EXPECT_EQ(counts["post: post receive"], 1);
  EXPECT_EQ(counts["completion: complete receive"], 1);
  EXPECT_EQ(counts["state: RTS"], 3);
  EXPECT_EQ(counts["state: ERR"], 2);
  EXPECT_GT(counts["fault: drop rate=20% op=write"], 0);
  EXPECT_THAT(open_spans, testing::AllOf(SizeIs(22), Each(testing::Pair(testing::_, 0))));
}

TEST(SharedFileTest, TheFirstUserEmptiesItAndTheLastCompletesIt) {
  constexpr FileFormat kFormat = {"<", ">"};
  const std::string path = PathOf("shared");
  std::ofstream(path) << "older";
  SharedFile first = Must(SharedFile::Open(path, kFormat));
  first.Append("a");
  SharedFile second = Must(SharedFile::Open(path, kFormat));
  second.Append("b");
  first.Append("c");
  first.Close();
  first.Append("dropped");
  EXPECT_EQ(ContentOf(path), "<abc");
  second.Close();
  EXPECT_EQ(ContentOf(path), "<abc>");
  ASSERT_OK(SharedFile::Open(path, kFormat));
  EXPECT_EQ(ContentOf(path), "<>");
}

}  // namespace
}  // namespace fauxband::emu
