#include "emu/hca/node.h"

#include <algorithm>
#include <cassert>

#include "absl/strings/str_cat.h"
#include "emu/hca/queue_pair.h"

namespace fauxband::emu {

Node::Node(const Topology& topology, HostRange hosts, const Services& services)
    : topology_(topology),
      hosts_(hosts),
      services_(services),
      by_port_(hosts.count * kPortIdsPerHost),
      locked_bytes_(hosts.count) {
  for (HostIndex host = hosts.first; hosts.contains(host); ++host) {
    for (const PortId port : topology.PortsOf(host)) {
      if (port == DeviceOf(port)) adapters_.emplace_back(*this, port);
      by_port_[port - PortAt(hosts.first, 0)] = &adapters_.back();
    }
  }
}

AdapterRange Node::AdaptersOf(HostIndex host) {
  assert(hosts_.contains(host));
  return std::ranges::equal_range(adapters_, host, {}, &Adapter::host);
}

[[gnu::flatten]] void Node::Receive(const Frame& frame) {
  const Header& header = frame.header;
  if (header.destination_qp == kMulticastQp) return ReceiveMulticast(frame);
  Adapter* adapter = FindAdapter(header.destination_port);
  QueuePair* qp = adapter != nullptr ? adapter->qps().Find(header.destination_qp) : nullptr;
  if (header.opcode == Opcode::kProbe) return ReceiveProbe(header, qp);
  if (qp != nullptr) qp->Receive(frame);
}

[[gnu::noinline]] void Node::ReceiveProbe(const Header& probe, QueuePair* qp) {
  if (qp == nullptr) {
    EchoProbe(link(), probe, topology_.NameOfDevice(probe.destination_port) + " has no such QP");
  } else if (!qp->DeferProbe(probe)) {
    EchoProbe(link(), probe, qp->WhyUnanswered(probe));
  }
}

PortId Node::FindMulticastMember(HostIndex host, const ibv_gid& group) {
  for (Adapter& adapter : AdaptersOf(host)) {
    const std::span<QueuePair* const> members = adapter.multicast_groups().Members(group);
    if (!members.empty()) return members.front()->port().id();
  }
  return kNoPort;
}

// Serves the whole host of the frame's destination port.
[[gnu::noinline]] void Node::ReceiveMulticast(const Frame& frame) {
  const Header& header = frame.header;
  if (!header.has(Header::kGlobalRoute) || !hosts_.contains(HostOf(header.destination_port)))
    return;
  const ibv_gid group = Load<ibv_grh>(frame.payload).dgid;
  // A sender may have more devices than we know of.
  const bool knows_source = topology_.Has(header.source_port);
  for (Adapter& adapter : AdaptersOf(HostOf(header.destination_port))) {
    for (QueuePair* qp : adapter.multicast_groups().Members(group)) {
      if (knows_source && !topology_.AreLinked(header.source_port, qp->port().id())) continue;
      Header reaching = header;
      reaching.destination_port = qp->port().id();
      if (interceptor_ == nullptr || !interceptor_->IsCut(reaching)) qp->Receive(frame);
    }
  }
}

[[gnu::flatten]] void Node::Transmit() {
  while (!scheduled_.empty()) {
    // It stays scheduled during its turn, and so also if it runs out of memory.
    scheduled_.front().Transmit();
    scheduled_.PopFront();
  }
}

void Node::ProbeAgain() {
  IntrusiveList<Prober> waiting;
  while (!probers_.empty()) waiting.PushBack(probers_.PopFront());
  while (!waiting.empty()) waiting.PopFront().ProbeAgain();
}

void Node::UpdateMulticastInterest() {
  link().SetMulticastInterest(std::ranges::any_of(
      adapters_, [](Adapter& adapter) { return !adapter.multicast_groups().empty(); }));
}

}  // namespace fauxband::emu
