#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <cstdint>
#include <optional>
#include <string>

namespace fauxband {

// An IPv4 or IPv6 address and port, or neither. Trivially copyable.
class SocketAddress {
 public:
  SocketAddress() = default;

  // Nothing if `address` is null or of another family. Reads only as much as its family has.
  static std::optional<SocketAddress> From(const sockaddr* address);
  // A host in numbers, of either family, with no port.
  static std::optional<SocketAddress> Parse(const std::string& text);
  // `host` is in host byte order.
  static SocketAddress Ipv4(uint32_t host, uint16_t port = 0);
  // `scope` is the index of the interface that a link-local host is on.
  static SocketAddress Ipv6(const in6_addr& host, uint16_t port = 0, uint32_t scope = 0);

  sa_family_t family() const { return storage_.sin6_family; }
  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage_); }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage_); }
  socklen_t size() const { return family() == AF_INET ? sizeof(sockaddr_in) : sizeof storage_; }

  uint16_t port() const { return ntohs(storage_.sin6_port); }
  SocketAddress WithPort(uint16_t port) const;

  // The host as IPv6; an IPv4 host is mapped to ::ffff:a.b.c.d.
  in6_addr host() const;
  // The host in host byte order, if it is IPv4 or IPv4-mapped.
  std::optional<uint32_t> ipv4() const;
  bool is_wildcard() const;
  bool is_loopback() const;
  bool SameHost(const SocketAddress& other) const;

  // "127.0.0.1", "127.0.0.1:80" or "[::1]:80".
  std::string ToString() const;

 private:
  // Also holds a sockaddr_in, whose family and port lie in the same places.
  sockaddr_in6 storage_ = {};
};

}  // namespace fauxband
