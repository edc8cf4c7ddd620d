#include "emu/profile/import.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/testing/status_matchers.h"
#include "emu/profile/load.h"

namespace fauxband::emu {
namespace {

using ::testing::HasSubstr;

// An imaginary card, without the lines that the import ignores.
constexpr const char* kCard = R"(hca_id:	card0
	transport:	InfiniBand (0)
	vendor_id:	0x00abcd
	vendor_part_id:	77
	max_mr_size:	0xffffffffffffffff
	max_qp:	2000000
	max_qp_wr:	8000
	device_cap_flags:	0x00200000
			MEM_MGT_EXTENSIONS
	max_sge:	12
	max_sge_rd:	10
	max_cq:	5000
	max_cqe:	60000
	max_mr:	7000
	max_pd:	300
	max_qp_rd_atom:	8
	max_qp_init_rd_atom:	4
	atomic_cap:	ATOMIC_HCA (1)
	max_mw:	0
	max_mcast_grp:	40
	max_mcast_qp_attach:	5
	max_total_mcast_qp_attach:	200
	max_ah:	900
	max_srq:	50
	max_srq_wr:	600
	max_srq_sge:	3
	tag_matching_caps:
		max_sge:	1
		port:	1
			state:	PORT_DOWN (1)
			active_mtu:	4096 (5)
			link_layer:	InfiniBand
			max_msg_sz:	0x40000000
			pkey_tbl_len:	128
			gid_tbl_len:	32
		port:	2
			state:	PORT_ACTIVE (4)
			active_mtu:	1024 (3)
			link_layer:	Ethernet
			max_msg_sz:	0x40000000
			pkey_tbl_len:	0
			gid_tbl_len:	16
)";

std::string CardWith(const char* from, const char* to) {
  return absl::StrReplaceAll(kCard, {{from, to}});
}

Profile Import(const std::string& text, const ImportChoice& choice = {}) {
  return Must(ParseProfile(Must(ImportProfile(text, "in", choice)), "out"));
}

TEST(ImportTest, TakesTheDevicesLimitsAndFeatures) {
  const Profile profile = Import(kCard);
  EXPECT_EQ(profile.name, "card0");
  EXPECT_EQ(profile.vendor_id, 0xabcd);
  EXPECT_EQ(profile.limits.max_sge, 12);
  EXPECT_EQ(profile.limits.max_qp_init_rd_atom, 4);
  EXPECT_EQ(profile.limits.max_msg_sz, 1 << 30);
  EXPECT_TRUE(profile.features.atomics);
  EXPECT_TRUE(profile.features.multicast);
  EXPECT_TRUE(profile.features.send_with_invalidate);
  EXPECT_FALSE(profile.features.srq_resize);
  EXPECT_FALSE(profile.features.memory_windows);
}

TEST(ImportTest, TakesTheActivePortUnlessOneIsChosen) {
  EXPECT_EQ(Import(kCard).link_layer, LinkLayer::kEthernet);
  EXPECT_EQ(Import(kCard).mtu, 1024);
  EXPECT_EQ(Import(kCard, {.port = 1}).mtu, 4096);
  EXPECT_THAT(ImportProfile(kCard, "in", {.port = 3}), FailsSaying("card0 has no port 3"));
}

TEST(ImportTest, SaysWhichValuesItChanged) {
  const std::string text = Must(ImportProfile(kCard, "in"));
  EXPECT_THAT(text, HasSubstr("max_qp = 1048576  # lowered from 2000000"));
  EXPECT_THAT(text, HasSubstr("pkey_tbl_len = 1  # raised from 0"));
  EXPECT_THAT(text, HasSubstr("max_qp_wr = 8000\n"));
}

TEST(ImportTest, IwarpHasNoDatagramsOrImmediateData) {
  const Features features = Import(CardWith("InfiniBand (0)", "iWARP (1)")).features;
  EXPECT_FALSE(features.ud);
  EXPECT_FALSE(features.multicast);
  EXPECT_FALSE(features.immediate_data);
}

TEST(ImportTest, DeviceWithoutSrqsNeedsNoSrqSizes) {
  const std::string text =
      CardWith("max_srq:\t50\n\tmax_srq_wr:\t600\n\tmax_srq_sge:\t3", "max_srq:\t0");
  EXPECT_FALSE(Import(text).features.srq);
}

TEST(ImportTest, PastedTextReadsLikeTheOriginal) {
  const std::string pasted = "\xef\xbb\xbf$ ibv_devinfo -v\r\n" +
                             absl::StrReplaceAll(kCard, {{"\n", " \r\n"}, {"\t", " \xc2\xa0"}});
  EXPECT_EQ(Must(ImportProfile(pasted, "in")), Must(ImportProfile(kCard, "in")));
}

TEST(ImportTest, SeveralDevicesNeedAChoice) {
  const std::string both = kCard + CardWith("card0", "card1");
  EXPECT_THAT(ImportProfile(both, "in"), FailsSaying("--device from: card0, card1"));
  EXPECT_EQ(Import(both, {.device = "card1"}).name, "card1");
}

TEST(ImportTest, AQuotedListingBehindAShortOneReadsLikeTheOriginal) {
  const std::string brief = "hca_id: card0\n\ttransport: InfiniBand (0)\n\t\tport: 2\nand -v:\n";
  EXPECT_EQ(Must(ImportProfile(brief + "> " + CardWith("\n", "\n> > "), "in")),
            Must(ImportProfile(kCard, "in")));
}

TEST(ImportTest, TheSameNameOnTwoHostsIsTwoDevices) {
  const std::string both = kCard + CardWith("8000", "4000");
  EXPECT_THAT(ImportProfile(both, "in"), FailsSaying("--device from: card0, card0#2"));
  EXPECT_EQ(Import(both, {.device = "card0#2"}).limits.max_qp_wr, 4000);
}

TEST(ImportTest, EveryGuessHasItsComment) {
  const std::string text = Must(ImportProfile(CardWith("link_layer", "other"), "in"));
  EXPECT_THAT(text, HasSubstr("link_layer = \"infiniband\"  # a guess"));
  for (const std::string key : {"fw_ver", "active_width", "active_speed_mbps", "max_inline_data",
                                "max_res_rd_atom", "num_comp_vectors", "uc", "equal_keys"}) {
    EXPECT_THAT(text, testing::ContainsRegex("\n" + key + " = [^\n]*  # ")) << key;
  }
}

TEST(ImportTest, TakesTheLayoutOfTheGidTableAndSaysWhatItLeavesOut) {
  const std::string card =
      absl::StrCat(kCard, "GID[  0]: fe80::1, RoCE v1\n", "GID[  1]: 2001:db8::1, RoCE v2\n",
                   "GID[  3]: ::ffff:192.0.2.1, RoCE v2\n");
  EXPECT_THAT(Import(card).gid_table, testing::ElementsAre(GidKind::kLinkLocalV1, GidKind::kEmpty,
                                                           GidKind::kEmpty, GidKind::kIpv4V2));
  EXPECT_THAT(Must(ImportProfile(card, "in")), HasSubstr("no global IPv6 address for GID 1"));
}

TEST(ImportTest, TheQuirksAreThoseOfTheCardsDriver) {
  const auto quirks_of = [](const char* vendor, const char* part) {
    return Import(absl::StrReplaceAll(kCard, {{"0x00abcd", vendor}, {"77", part}})).quirks;
  };
  EXPECT_EQ(quirks_of("0x02c9", "4119").wqe_overhead, 32);
  EXPECT_TRUE(quirks_of("0x02c9", "4099").empty_segment_is_2_gib);
  EXPECT_TRUE(quirks_of("0x14e4", "5968").cannot_allocate_windows);
  EXPECT_FALSE(quirks_of("0x00abcd", "77").rounds_up_capacities);
}

TEST(ImportTest, SaysPlainlyWhatItCannotModel) {
  EXPECT_THAT(ImportProfile(CardWith("InfiniBand (0)", "unspecified (4)"), "in"),
              FailsSaying("in:2: card0 cannot be modelled: its transport is \"unspecified\""));
}

TEST(ImportTest, ErrorsSayWhatIsWrongAndWhere) {
  EXPECT_THAT(ImportProfile("hello", "in"), FailsSaying("in: no hca_id line"));
  EXPECT_THAT(ImportProfile(CardWith("max_pd:", "other:"), "in"),
              FailsSaying("in:1: card0 has no max_pd; expected all the output of ibv_devinfo -v"));
  EXPECT_THAT(ImportProfile(CardWith("8000", "8 000"), "in"),
              FailsSaying("in:7: max_qp_wr: expected a number, not \"8 000\""));
}

}  // namespace
}  // namespace fauxband::emu
