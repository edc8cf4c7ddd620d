#pragma once

#include <deque>
#include <map>
#include <ranges>
#include <string>
#include <vector>

#include "base/intrusive_list.h"
#include "base/status.h"
#include "emu/hca/adapter.h"
#include "emu/hca/interceptor.h"
#include "emu/hca/observer.h"
#include "emu/hca/send_window.h"
#include "emu/hca/transport.h"
#include "emu/topology/topology.h"
#include "emu/wire/clock.h"
#include "emu/wire/dma.h"
#include "emu/wire/frame.h"
#include "emu/wire/link.h"
#include "emu/wire/timer.h"

namespace fauxband::emu {

using AdapterRange = std::ranges::subrange<std::deque<Adapter>::iterator>;

// The adapters of one process. It hands each arriving frame to its QP, and gives the QPs that have
// something to send their turn.
class Node {
 public:
  // All that the adapters get from the world. They do no I/O themselves, which is why the same
  // code runs in a simulation and between processes.
  struct Services {
    const Clock& clock;
    Link& link;
    Dma& dma;
    TimerQueue& timers;
  };

  Node(const Topology& topology, HostRange hosts, const Services& services);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  const Topology& topology() const { return topology_; }
  const HostRange& hosts() const { return hosts_; }
  // The one of them that the program is on. Only a simulation changes it.
  HostIndex current_host() const { return current_host_; }
  void set_current_host(HostIndex host) { current_host_ = host; }
  // Of all those hosts, by host and then by index.
  std::deque<Adapter>& adapters() { return adapters_; }
  AdapterRange AdaptersOf(HostIndex host);
  // Null unless `port` is a port of one of them.
  Adapter* FindAdapter(PortId port) const {
    const size_t offset = port - PortAt(hosts_.first, 0);
    return offset < by_port_.size() ? by_port_[offset] : nullptr;
  }

  // A port of `host` with a QP in the group, or kNoPort.
  PortId FindMulticastMember(HostIndex host, const ibv_gid& group);
  void Receive(const Frame& frame);
  // A QP that finds its way full is scheduled again by the link.
  void Transmit();
  bool has_scheduled_qps() const { return !scheduled_.empty(); }
  // Has each QP that waits for the echo of a probe find out whether that can still come.
  void ProbeAgain();

  Observers& observers() { return observers_; }

  // Null while there are no faults.
  Interceptor* interceptor() const { return interceptor_; }
  void set_interceptor(Interceptor* interceptor) { interceptor_ = interceptor; }
  // Every timeout of the adapters and the connection manager is multiplied by this.
  void set_time_scale(double scale) { time_scale_ = scale; }

  // For the adapter's own objects.
  Time Now() const { return services_.clock.Now(); }
  Time Scaled(Time timeout) const {
    return std::max(std::chrono::duration_cast<Time>(timeout * time_scale_), Time(1));
  }
  Time DeadlineAfter(Time timeout) const { return Now() + Scaled(timeout); }
  const Clock& clock() const { return services_.clock; }
  Link& link() const { return services_.link; }
  Dma& dma() const { return *dma_; }
  // For faults, which put one of their own before that of the services.
  void set_dma(Dma& dma) { dma_ = &dma; }
  TimerQueue& timers() const { return services_.timers; }
  void Schedule(ListNode<QueuePair>& qp) {
    if (!qp.is_linked()) scheduled_.PushBack(qp);
  }
  static void Unschedule(ListNode<QueuePair>& qp) { qp.Unlink(); }
  // Until the next ProbeAgain.
  void AwaitEcho(Prober& prober) {
    if (!prober.is_linked()) probers_.PushBack(prober);
  }
  SendWindow& WindowTo(PortId remote) {
    return windows_.try_emplace(remote, timers()).first->second;
  }
  uint64_t& locked_bytes(HostIndex host) { return locked_bytes_[host - hosts_.first]; }
  void UpdateMulticastInterest();

 private:
  void ReceiveProbe(const Header& probe, QueuePair* qp);
  void ReceiveMulticast(const Frame& frame);

  const Topology& topology_;
  const HostRange hosts_;
  HostIndex current_host_ = hosts_.first;
  const Services services_;
  Dma* dma_ = &services_.dma;
  Observers observers_;
  std::map<PortId, SendWindow> windows_;
  std::deque<Adapter> adapters_;
  // By PortId, from the first host's first.
  std::vector<Adapter*> by_port_;
  IntrusiveList<QueuePair> scheduled_;
  IntrusiveList<Prober> probers_;
  // By host, from the first.
  std::vector<uint64_t> locked_bytes_;
  Interceptor* interceptor_ = nullptr;
  double time_scale_ = 1;
};

}  // namespace fauxband::emu
