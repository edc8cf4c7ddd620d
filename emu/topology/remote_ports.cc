#include "emu/topology/remote_ports.h"

namespace fauxband::emu {

RemotePorts::Key RemotePorts::KeyOf(const SocketAddress& address) {
  const ibv_gid gid = GidOf(address);
  return {gid.global.subnet_prefix, gid.global.interface_id};
}

PortId RemotePorts::Find(const SocketAddress& address) const {
  const MutexLock lock(mutex_);
  const auto found = ids_.find(KeyOf(address));
  return found != ids_.end() ? found->second : kNoPort;
}

PortId RemotePorts::FindOrAdd(const SocketAddress& address) {
  const MutexLock lock(mutex_);
  if (const auto found = ids_.find(KeyOf(address)); found != ids_.end()) return found->second;
  if (addresses_.size() == kCapacity) return kNoPort;
  addresses_.push_back(AddressOfGid(GidOf(address)));
  return ids_[KeyOf(address)] = kAnyRemotePort + addresses_.size();
}

SocketAddress RemotePorts::AddressOf(PortId port) const {
  const MutexLock lock(mutex_);
  const size_t index = port - kAnyRemotePort - 1;
  return index < addresses_.size() ? addresses_[index] : SocketAddress::Ipv4(INADDR_ANY);
}

}  // namespace fauxband::emu
