#include "link.h"

#include <fauxband/gtest.h>

#include <system_error>

namespace {

using std::chrono::seconds;

class LinkTest : public fauxband::SimulatedFabricTest {
 protected:
  LinkTest() {
    near_.ConnectTo(far_);
    far_.ConnectTo(near_);
  }

  Link near_{"faux0"};
  Link far_{"faux1"};
};

TEST_F(LinkTest, SurvivesALostPacket) {
  const int rule = AddFault("drop op=write nth=1");

  EXPECT_EQ(near_.Ping(), IBV_WC_SUCCESS);
  EXPECT_EQ(TimesFired(rule), 1);
  EXPECT_GT(Now(), seconds(4));  // One timeout, in virtual time.
}

TEST_F(LinkTest, ReportsADeadPeer) {
  AddFault("partition");

  EXPECT_EQ(near_.Ping(), IBV_WC_RETRY_EXC_ERR);
  EXPECT_GT(Now(), seconds(30));  // All the retries, in no real time at all.
}

// The fixture fails a test that leaves an object behind.
TEST_F(LinkTest, LeaksNothingWhenOutOfMemory) {
  AddFault("fail-call call=ibv_create_qp");

  EXPECT_THROW(Link("faux0"), std::system_error);
}

}  // namespace
