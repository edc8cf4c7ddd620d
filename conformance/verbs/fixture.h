// The fixture for black-box tests of a verbs device. It uses only the public API.
//
// The device is $VERBS_DEVICE (faux0), and its IPv4 address $VERBS_ADDRESS (127.0.0.1).

#pragma once

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include <cstdint>
#include <functional>
#include <list>
#include <source_location>
#include <span>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

void PrintTo(const ibv_wc& wc, std::ostream* out);

namespace fauxband::verbs_test {

inline constexpr unsigned kRemoteAccess =
    IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
inline constexpr unsigned kAllAccess = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND | kRemoteAccess;
inline constexpr uint32_t kBufferSize = 16384;
inline constexpr uint32_t kDepth = 8;
inline constexpr uint32_t kQkey = 0x1234;

// A QP, with a CQ and a registered buffer of its own.
struct End {
  ibv_sge Part(uint32_t length, uint32_t offset = 0) const {
    return {reinterpret_cast<uintptr_t>(bytes.data()) + offset, length, mr->lkey};
  }

  ibv_qp* qp;
  ibv_cq* cq;
  ibv_mr* mr;
  std::span<uint8_t> bytes;
};

struct EndSpec {
  ibv_qp_type type = IBV_QPT_RC;
  ibv_srq* srq = nullptr;
  ibv_cq* cq = nullptr;
  // For the ibv_wr_* calls.
  uint64_t operations = 0;
};

struct Link {
  unsigned access = kRemoteAccess;
  uint32_t psn = 100;
  uint8_t timeout = 18;
  uint8_t retry_count = 6;
  uint8_t rnr_retry = 7;
  ibv_qp_state state = IBV_QPS_RTS;
  ibv_mtu mtu = IBV_MTU_1024;
};

// A signalled request. The remote fields count for reads, writes and atomics.
struct Work {
  uint64_t id = 0;
  ibv_wr_opcode opcode = IBV_WR_SEND;
  std::vector<ibv_sge> list;
  ibv_sge remote = {};
  unsigned flags = IBV_SEND_SIGNALED;
  uint32_t immediate = 0;
  uint64_t compare_add = 0;
  uint64_t swap = 0;
};

testing::Matcher<ibv_wc> Completed(uint64_t wr_id, ibv_wc_status status = IBV_WC_SUCCESS);

// Part of `end`'s buffer, with its remote key.
ibv_sge Remote(const End& end, uint32_t offset = 0);

// These give the call's result.
int Post(const End& end, Work work);
int Post(const End& end, ibv_send_wr request);
int PostReceive(const End& end, uint64_t id, std::vector<ibv_sge> list);
int PostReceive(ibv_srq* srq, uint64_t id, ibv_sge segment);
int MoveTo(const End& end, ibv_qp_state state);

ibv_qp_state StateOf(const End& end);
bool IsReadable(int fd, int milliseconds = 0);
void MakeNonBlocking(int fd);
bool IsEmpty(ibv_cq* cq);
// Throws, as do the fixture's functions, if what it waits for does not come or a step fails.
ibv_wc Next(const End& end, std::source_location caller = std::source_location::current());

// Closing the device frees all that a test has made.
class VerbsTest : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  End MakeEnd(const EndSpec& spec = {});
  // Takes `end` from RESET towards `peer`. A UD QP needs no peer.
  void Connect(const End& end, uint32_t peer, const Link& link = {});
  // Makes a_ and b_, and connects them.
  void MakePair(const Link& link = {}, const EndSpec& a = {}, const EndSpec& b = {});
  // One message from a_ to b_, with both completions taken. Earlier packets have then arrived.
  void Exchange();
  ibv_ah_attr PathToSelf() const;
  // Waits for the next asynchronous event, and acknowledges it.
  ibv_event_type NextEvent(std::source_location caller = std::source_location::current());

  ibv_context* context_ = nullptr;
  ibv_pd* pd_ = nullptr;
  ibv_device_attr device_ = {};
  ibv_port_attr port_ = {};
  End a_ = {};
  End b_ = {};

 private:
  std::list<std::vector<uint8_t>> buffers_;
};

// An event of rdma_cm after its acknowledgement.
struct CmEvent : rdma_cm_event {
  std::string private_data;
};

class CmTest : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  rdma_cm_id* MakeId(rdma_port_space space = RDMA_PS_TCP);
  void Destroy(rdma_cm_id* id);
  // On a free port of the device's address.
  rdma_cm_id* Listen(rdma_port_space space = RDMA_PS_TCP);
  // An id with a route to `address`, and with a QP.
  rdma_cm_id* Resolve(sockaddr* address, rdma_port_space space = RDMA_PS_TCP);
  static void AddQp(rdma_cm_id* id);
  // Waits for the next event, which must be of this type.
  CmEvent Expect(rdma_cm_event_type type);
  // Returns once the connection messages that are on their way have been dealt with.
  void AwaitMessages();
  void ExpectQuiet();
  // Makes client_ and server_, whose request has not been answered.
  void Request(rdma_conn_param request = {});
  // The same, and connects them.
  void Establish(rdma_conn_param request = {}, rdma_conn_param reply = {});

  sockaddr_in address_ = {};
  rdma_event_channel* channel_ = nullptr;
  rdma_cm_id* client_ = nullptr;
  rdma_cm_id* server_ = nullptr;

 private:
  std::vector<rdma_cm_id*> ids_;
};

ibv_qp_attr AttributesOf(ibv_qp* qp);
// Runs `body` without one of the CAP_* of <linux/capability.h>.
void WithoutCapability(int capability, const std::function<void()>& body);

}  // namespace fauxband::verbs_test
