// The InfiniBand extensions.

#include <array>
#include <cstring>
#include <string>
#include <vector>

#include "conformance/fixture/fixture.h"

namespace fauxband::conformance {
namespace {

constexpr DAT_EVENT_NUMBER Extended(DAT_IB_EVENT_NUMBER number) {
  return static_cast<DAT_EVENT_NUMBER>(number);
}

DAT_IB_EXTENSION_EVENT_DATA ExtensionOf(const DAT_EVENT& event) {
  DAT_IB_EXTENSION_EVENT_DATA data;
  std::memcpy(&data, event.event_extension_data, sizeof data);
  return data;
}

// The next event is the successful, extended completion of this type and cookie.
DAT_EVENT ExpectExtended(DAT_EVD_HANDLE evd, DAT_IB_EXT_TYPE type, uint64_t cookie,
                         Here here = Here::current()) {
  const DAT_EVENT event = Await(evd, Extended(DAT_IB_DTO_EVENT), here);
  const Completion& done = event.event_data.dto_completion_event_data;
  CheckOneOf(done.status, {DAT_DTO_SUCCESS}, "the completion's status", here);
  CheckOneOf(done.user_cookie.as_64, {cookie}, "the completion's cookie", here);
  CheckOneOf(ExtensionOf(event).type, {type}, "the extension's type", here);
  CheckOneOf(ExtensionOf(event).status, {DAT_OP_SUCCESS}, "the extension's status", here);
  return event;
}

DAT_DTO_COOKIE Cookie(uint64_t value) { return {.as_64 = value}; }

uint64_t NumberAt(const Buffer& buffer, size_t offset) {
  uint64_t number = 0;
  std::memcpy(&number, buffer.data + offset, sizeof number);
  return number;
}

class Extension : public Fixture {
 protected:
  static constexpr uint32_t kWithAtomics =
      uint32_t{DAT_MEM_PRIV_ALL_FLAG} | DAT_IB_MEM_PRIV_REMOTE_ATOMIC;

  DAT_RETURN WriteWithImmediate(const Pair& pair, const std::string& text, uint32_t value) {
    const DAT_RMR_TRIPLET into = pair.passive.buffer.Remote(100, text.size());
    return dat_ib_post_rdma_write_immed(
        pair.active.handle, 1, Keep({pair.active.buffer.Put(0, text)}), Cookie(1), &into, value, 0);
  }
  // The old value goes to the start of the EP's buffer.
  DAT_RETURN FetchAndAdd(const Endpoint& ep, DAT_RMR_TRIPLET target, uint64_t add) {
    return dat_ib_post_fetch_and_add(ep.handle, add, Keep({ep.buffer.Local(0, 8)}), Cookie(1),
                                     &target, 0);
  }
  DAT_RETURN CompareAndSwap(const Endpoint& ep, DAT_RMR_TRIPLET target, uint64_t compare,
                            uint64_t swap) {
    return dat_ib_post_cmp_and_swap(ep.handle, compare, swap, Keep({ep.buffer.Local(0, 8)}),
                                    Cookie(1), &target, 0);
  }
  static uint64_t Counter(DAT_HANDLE object, int counter, bool reset = false) {
    uint64_t value = ~uint64_t{0};
    MUST(dat_ib_query_counters(object, counter, &value, reset));
    return value;
  }
};

class Datagram : public Fixture {
 protected:
  static constexpr DAT_SEG_LENGTH kHeader = 40;

  struct Resolution {
    DAT_EVENT active;
    DAT_EVENT passive;
  };

  void SetUp() override {
    Fixture::SetUp();
    NeedIbExtension(DAT_IB_ATTR_UD);
    DAT_EP_ATTR attributes = Attributes();
    attributes.service_type = As<DAT_SERVICE_TYPE>(DAT_IB_SERVICE_TYPE_UD);
    attributes.max_message_size = 256;
    active_ = NewEp({.attributes = attributes});
    passive_ = NewEp({.attributes = attributes});
    listener_ = Listen();
  }

  Resolution Resolve() {
    MUST(Connect(active_.handle, listener_.qualifier, "who?"));
    const DAT_EVENT request = Await(listener_.evd, Extended(DAT_IB_UD_CONNECTION_REQUEST_EVENT));
    MUST(Accept(request.event_data.cr_arrival_event_data.cr_handle, passive_.handle, "me"));
    constexpr DAT_EVENT_NUMBER kResolved = Extended(DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED);
    return {Await(active_.connect_evd, kResolved), Await(passive_.connect_evd, kResolved)};
  }

  void ExpectDatagramPasses(const Endpoint& from, const DAT_EVENT& resolved, const Endpoint& to) {
    DAT_IB_ADDR_HANDLE address = ExtensionOf(resolved).remote_ah;
    MUST(Receive(to, {to.buffer.Put(0, std::string(128, '.'))}, 2));
    MUST(dat_ib_post_send_ud(from.handle, 1, Keep({from.buffer.Put(200, "hello")}), &address,
                             Cookie(1), 0));
    ExpectExtended(from.request_evd, DAT_IB_UD_SEND, 1);
    const DAT_EVENT received = ExpectExtended(to.recv_evd, DAT_IB_UD_RECV, 2);
    EXPECT_EQ(received.event_data.dto_completion_event_data.transfered_length, kHeader + 5);
    EXPECT_EQ(to.buffer.Get(kHeader, 6), "hello.");
  }

  Endpoint active_;
  Endpoint passive_;
  Listener listener_;
};

ADVISORY(Extension, VersionIsThatOfTheHeader, "EXT-1") {
  NeedIbExtension();
  EXPECT_EQ(limits().extension_version, DAT_IB_EXTENSION_VERSION);
}

ADVISORY(Extension, WhatIsNotAdvertisedIsRefused, "EXT-1") {
  const Pair pair = NewPair();
  if (!Advertises(DAT_IB_ATTR_IMMED_DATA)) {
    EXPECT_RETURNS(WriteWithImmediate(pair, "data", 1), DAT_MODEL_NOT_SUPPORTED,
                   DAT_NOT_IMPLEMENTED);
  }
  if (!Advertises(DAT_IB_ATTR_FETCH_AND_ADD)) {
    EXPECT_RETURNS(FetchAndAdd(pair.active, pair.passive.buffer.Remote(0, 8), 1),
                   DAT_MODEL_NOT_SUPPORTED, DAT_NOT_IMPLEMENTED);
  }
  constexpr DAT_EXTENDED_OP kNoSuchOperation = 0x777;
  EXPECT_RETURNS(dat_extension_op(pair.active.handle, kNoSuchOperation), DAT_MODEL_NOT_SUPPORTED,
                 DAT_NOT_IMPLEMENTED, DAT_INVALID_PARAMETER);
  ExpectMessagePasses(pair);
}

ADVISORY(Extension, OpenQueryGivesTheAttributes, "EXT-2") {
  NeedIbExtension();
  DAT_PROVIDER_INFO name = entry();
  DAT_IA_HANDLE handle = nullptr;
  DAT_IA_ATTR adapter = {};
  DAT_PROVIDER_ATTR library = {};
  MUST(dat_ib_open_query(name.ia_name, &handle, DAT_IA_FIELD_ALL, &adapter, DAT_PROVIDER_FIELD_ALL,
                         &library));
  EXPECT_EQ(adapter.max_eps, limits().max_eps);
  EXPECT_EQ(adapter.max_evd_qlen, limits().max_evd_qlen);
  EXPECT_EQ(library.max_private_data_size, provider().max_private_data_size);
  MUST(dat_ib_close_query(handle));
  NewEp();
}

ADVISORY(Extension, WriteWithImmediateUsesUpAReceive, "EXT-3") {
  NeedIbExtension(DAT_IB_ATTR_IMMED_DATA);
  const Pair pair = NewPair();
  MUST(Receive(pair.passive, {pair.passive.buffer.Put(0, "....")}, 2));
  MUST(WriteWithImmediate(pair, "written", 0x0102'0304));
  ExpectExtended(pair.active.request_evd, DAT_IB_RDMA_WRITE_IMMED, 1);
  const DAT_EVENT received = ExpectExtended(pair.passive.recv_evd, DAT_IB_RDMA_WRITE_IMMED_DATA, 2);
  EXPECT_EQ(ExtensionOf(received).val.immed.data, 0x0102'0304U);
  EXPECT_EQ(received.event_data.dto_completion_event_data.transfered_length, 7U);
  EXPECT_EQ(pair.passive.buffer.Get(100, 7), "written");
  EXPECT_EQ(pair.passive.buffer.Get(0, 4), "....");
}

REQUIRED(Extension, FetchAndAddReturnsTheOldValue, "EXT-4") {
  NeedIbExtension(DAT_IB_ATTR_FETCH_AND_ADD);
  const Pair pair = NewPair();
  const Buffer target = NewBuffer(kWithAtomics);
  for (const uint64_t old : {uint64_t{0}, uint64_t{0xFFFF'FFFF}}) {
    MUST(FetchAndAdd(pair.active, target.Remote(8, 8), 0xFFFF'FFFF));
    ExpectExtended(pair.active.request_evd, DAT_IB_FETCH_AND_ADD, 1);
    EXPECT_EQ(NumberAt(pair.active.buffer, 0), old);
  }
  EXPECT_EQ(NumberAt(target, 8), 0x1'FFFF'FFFEU);
}

REQUIRED(Extension, CompareAndSwapSwapsOnlyOnAMatch, "EXT-4") {
  NeedIbExtension(DAT_IB_ATTR_CMP_AND_SWAP);
  const Pair pair = NewPair();
  const Buffer target = NewBuffer(kWithAtomics);
  for (const uint64_t swap : {0x1122'3344'5566'7788, 0x99L}) {
    MUST(CompareAndSwap(pair.active, target.Remote(0, 8), 0, swap));
    ExpectExtended(pair.active.request_evd, DAT_IB_CMP_AND_SWAP, 1);
    EXPECT_EQ(NumberAt(target, 0), 0x1122'3344'5566'7788U);
  }
  EXPECT_EQ(NumberAt(pair.active.buffer, 0), 0x1122'3344'5566'7788U);
}

ADVISORY(Extension, AtomicActsOnTheStartOfALongerTriplet, "EXT-4") {
  NeedIbExtension(DAT_IB_ATTR_FETCH_AND_ADD);
  const Pair pair = NewPair();
  const Buffer target = NewBuffer(kWithAtomics);
  MUST(FetchAndAdd(pair.active, target.Remote(0, 256), 5));
  ExpectExtended(pair.active.request_evd, DAT_IB_FETCH_AND_ADD, 1);
  EXPECT_EQ(NumberAt(target, 0), 5U);
  EXPECT_EQ(NumberAt(target, 8), 0U);
}

ADVISORY(Extension, AtomicNeedsItsOwnRight, "EXT-4") {
  NeedIbExtension(DAT_IB_ATTR_FETCH_AND_ADD);
  const Pair pair = NewPair();
  MUST(FetchAndAdd(pair.active, pair.passive.buffer.Remote(0, 8), 5));
  const DAT_EVENT event =
      Await(pair.active.request_evd, {Extended(DAT_IB_DTO_EVENT), DAT_DTO_COMPLETION_EVENT});
  EXPECT_EQ(event.event_data.dto_completion_event_data.status, DAT_DTO_ERR_REMOTE_ACCESS);
  EXPECT_EQ(NumberAt(pair.passive.buffer, 0), 0U);
}

ADVISORY(Datagram, EachConnectGivesBothSidesAnAddressAndPrivateData, "EXT-5") {
  for (int round = 0; round < 2; ++round) {
    const Resolution resolved = Resolve();
    EXPECT_EQ(ExtensionOf(resolved.active).type, DAT_IB_UD_REMOTE_AH);
    EXPECT_EQ(ExtensionOf(resolved.passive).type, DAT_IB_UD_PASSIVE_REMOTE_AH);
    EXPECT_NE(ExtensionOf(resolved.active).remote_ah.ah, nullptr);
    EXPECT_NE(ExtensionOf(resolved.passive).remote_ah.ah, nullptr);
    const auto& reply = resolved.active.event_data.connect_event_data;
    const auto& request = resolved.passive.event_data.connect_event_data;
    ExpectPrivateData(reply.private_data, reply.private_data_size, "me");
    ExpectPrivateData(request.private_data, request.private_data_size, "who?");
  }
}

ADVISORY(Datagram, DisconnectDoesNothing, "EXT-5") {
  const Resolution resolved = Resolve();
  MUST(dat_ep_disconnect(active_.handle, DAT_CLOSE_ABRUPT_FLAG));
  ExpectDatagramPasses(active_, resolved.active, passive_);
  ExpectEmpty(active_.connect_evd);
}

ADVISORY(Datagram, PlainRequestsAreRefused, "EXT-5") {
  constexpr DAT_RETURN kRefused = BadHandle(DAT_INVALID_HANDLE_EP);
  Resolve();
  const Segments local = {active_.buffer.Local(0, 8)};
  EXPECT_RETURNS(Send(active_, local), kRefused);
  EXPECT_RETURNS(Write(active_, local, passive_.buffer.Remote(0, 8)), kRefused);
  EXPECT_RETURNS(Read(active_, local, passive_.buffer.Remote(0, 8)), kRefused);
}

ADVISORY(Datagram, PayloadFollowsFortyBytesInEitherDirection, "EXT-6") {
  const Resolution resolved = Resolve();
  ExpectDatagramPasses(active_, resolved.active, passive_);
  ExpectDatagramPasses(passive_, resolved.passive, active_);
}

ADVISORY(Datagram, FreeingOneAddressSparesAnother, "EXT-6") {
  const Resolution kept = Resolve();
  DAT_IB_ADDR_HANDLE duplicate = ExtensionOf(Resolve().active).remote_ah;
  MUST(dat_ib_ud_ah_free(active_.handle, &duplicate));
  ExpectDatagramPasses(active_, kept.active, passive_);
}

REQUIRED(Extension, CountersCountAndReset, "EXT-7") {
  NeedIbExtension(DAT_IB_ATTR_COUNTERS);
  const Pair pair = NewPair();
  ExpectMessagePasses(pair);
  ExpectMessagePasses(pair);
  EXPECT_EQ(Counter(ia(), DCNT_IA_EP_CREATE), 2U);
  EXPECT_EQ(Counter(pair.passive.recv_evd, DCNT_EVD_WAIT), 2U);
  EXPECT_EQ(Counter(pair.passive.handle, DCNT_EP_POST_RECV), 2U);
  EXPECT_EQ(Counter(pair.active.handle, DCNT_EP_POST_SEND, true), 2U);
  EXPECT_EQ(Counter(pair.active.handle, DCNT_EP_POST_SEND), 0U);
}

REQUIRED(Extension, CountersAreReadTogetherAndPrinted, "EXT-7") {
  NeedIbExtension(DAT_IB_ATTR_COUNTERS);
  NewPz();
  std::array<DAT_UINT64, DCNT_IA_ALL_COUNTERS> all = {};
  MUST(dat_ib_query_counters(ia(), DCNT_IA_ALL_COUNTERS, all.data(), 0));
  EXPECT_EQ(all[DCNT_IA_PZ_CREATE], 1U);
  MUST(dat_ib_print_counters(ia(), DCNT_IA_ALL_COUNTERS, 1));
  EXPECT_EQ(Counter(ia(), DCNT_IA_PZ_CREATE), 0U);
}

REQUIRED(Extension, CountersOfAnIaStartAndStop, "EXT-7") {
  NeedIbExtension(DAT_IB_ATTR_COUNTERS);
  // The header's macros for these name a type that does not exist.
  MUST(dat_extension_op(ia(), DAT_IB_START_COUNTERS_OP, DCNT_IA_LNK));
  MUST(dat_extension_op(ia(), DAT_IB_STOP_COUNTERS_OP, DCNT_IA_LNK));
}

}  // namespace
}  // namespace fauxband::conformance
