#include "conformance/differential/world.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <sched.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <utility>

#include "base/system_names.h"
#include "conformance/verbs/require.h"

namespace fauxband::differential {
namespace {

void MakeNonBlocking(int fd) { Require(fcntl(fd, F_SETFL, O_NONBLOCK) == 0, "fcntl"); }

}  // namespace

Device::Device(const std::string& name, const std::string& ipv4, bool machine_is_idle)
    : is_idle_machine(machine_is_idle) {
  const Owned<ibv_context*, rdma_free_devices> list(
      Required(rdma_get_devices(nullptr), "rdma_get_devices"));
  for (ibv_context** each = list.get(); *each != nullptr; ++each) {
    if ((*each)->device->name == name) context = *each;
  }
  if (context == nullptr) throw std::runtime_error("there is no device " + name);
  address.sin_family = AF_INET;
  if (inet_pton(AF_INET, ipv4.c_str(), &address.sin_addr) != 1)
    throw std::runtime_error(ipv4 + " is no IPv4 address");
  Require(ibv_query_device(context, &limits) == 0 && ibv_query_port(context, 1, &port) == 0,
          "query");
  MakeNonBlocking(context->async_fd);
  path_to_self = {.dlid = port.lid, .port_num = 1};
  for (int index = 0;
       port.link_layer == IBV_LINK_LAYER_ETHERNET && index < std::min(port.gid_tbl_len, 16);
       ++index) {
    ibv_gid gid;
    if (ibv_query_gid(context, 1, index, &gid) != 0 ||
        std::memcmp(&gid.raw[12], &address.sin_addr, 4) != 0)
      continue;
    path_to_self.is_global = 1;
    path_to_self.grh = {.dgid = gid, .sgid_index = static_cast<uint8_t>(index), .hop_limit = 64};
  }
  const sched_param lowest = {};
  Require(!is_idle_machine || sched_setscheduler(0, SCHED_IDLE, &lowest) == 0,
          "sched_setscheduler");
}

void Device::AwaitKernel() const {
  static std::ifstream load("/proc/loadavg");
  while (is_idle_machine) {
    std::string line;
    std::getline(load.seekg(0), line);
    // How many threads can run.
    if (line.find(" 1/") != std::string::npos) return;
    sched_yield();
  }
}

uint32_t End::TakeKeyToInvalidate() {
  const bool is_safe =
      std::exchange(window_is_bound, false) || window == nullptr || window->type != IBV_MW_TYPE_2;
  return is_safe ? window_key : kNoKeys.remote;
}

void End::DestroyQp() {
  if (id != nullptr && id->qp != nullptr) rdma_destroy_qp(id.get());
  own_qp.reset();
  known_state = IBV_QPS_UNKNOWN;
  ForgetWork();
}

void End::DestroyId() {
  DestroyQp();
  id.reset();
  stage = Stage::kIdle;
  has_accepted = has_heard = false;
}

void End::ForgetWork() {
  requests.clear();
  is_stuck = false;
  if (srq == nullptr) receives = {};
}

World::World(const Device& device)
    : device_(device),
      pd_(Required(ibv_alloc_pd(device.context), "ibv_alloc_pd")),
      other_pd_(Required(ibv_alloc_pd(device.context), "ibv_alloc_pd")),
      cq_channel_(Required(ibv_create_comp_channel(device.context), "ibv_create_comp_channel")),
      cm_channel_(Required(rdma_create_event_channel(), "rdma_create_event_channel")) {
  MakeNonBlocking(cq_channel_->fd);
  MakeNonBlocking(cm_channel_->fd);
  // Two pairs.
  for (size_t index = 0; index < ends_.size(); ++index) {
    ends_[index].name = std::string(1, 'a' + index);
    ends_[index].peer = &ends_[index ^ 1];
  }
}

// On iWARP, an id that connects cannot be destroyed until the other side has answered.
World::~World() {
  for (const bool connects : {false, true}) {
    for (End& end : ends_) {
      if ((end.stage == End::Stage::kConnecting) == connects) end.DestroyId();
    }
    device_.AwaitKernel();
  }
}

End& World::Equip(End& end) {
  if (end.memory != nullptr) return end;
  end.memory = std::make_unique<End::Memory>();
  for (uint32_t at = 0; at < kSink; ++at) (*end.memory)[at] = at * 7 + at / 256 + end.name[0];
  end.known_target.assign(&(*end.memory)[kTarget], &(*end.memory)[kSink]);
  for (auto* cq : {&end.send_cq, &end.receive_cq}) {
    cq->reset(Required(ibv_create_cq(device_.context, 4 * kQueueDepth, &end, cq_channel_.get(), 0),
                       "ibv_create_cq"));
  }
  unsigned rights = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;
  if (!device_.is_iwarp()) rights |= IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_MW_BIND;
  end.region.reset(
      Required(ibv_reg_mr(pd(), end.memory->data(), kMemorySize, rights), "ibv_reg_mr"));
  return end;
}

ibv_ah* World::AddressHandle() {
  ibv_ah_attr path = device_.path_to_self;
  if (ah_ == nullptr) ah_.reset(Required(ibv_create_ah(pd(), &path), "ibv_create_ah"));
  return ah_.get();
}

std::string Outcome(int error) {
  error = error == -1 ? errno : std::abs(error);
  const char* const name = ErrnoName(error);
  if (error == 0) return "ok";
  return name != nullptr ? name : std::to_string(error);
}

ibv_qp_state StateOf(ibv_qp* qp) {
  ibv_qp_attr attributes = {};
  ibv_qp_init_attr initial = {};
  return ibv_query_qp(qp, &attributes, IBV_QP_STATE, &initial) == 0 ? attributes.qp_state
                                                                    : IBV_QPS_UNKNOWN;
}

void ShortenTimeout(rdma_cm_id* id) {
  uint8_t timeout = kAckTimeout;
  Require(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout, 1) == 0,
          "rdma_set_option");
}

}  // namespace fauxband::differential
