#include "base/socket_address.h"

#include <arpa/inet.h>

#include <array>
#include <cstring>

#include "absl/strings/str_cat.h"

namespace fauxband {

std::optional<SocketAddress> SocketAddress::From(const sockaddr* address) {
  if (address == nullptr) return std::nullopt;
  if (address->sa_family != AF_INET && address->sa_family != AF_INET6) return std::nullopt;
  SocketAddress result;
  result.storage_.sin6_family = address->sa_family;
  std::memcpy(&result.storage_, address, result.size());
  return result;
}

std::optional<SocketAddress> SocketAddress::Parse(const std::string& text) {
  if (text.find('\0') != std::string::npos) return std::nullopt;
  if (in_addr ipv4; inet_pton(AF_INET, text.c_str(), &ipv4) == 1) return Ipv4(ntohl(ipv4.s_addr));
  if (in6_addr ipv6; inet_pton(AF_INET6, text.c_str(), &ipv6) == 1) return Ipv6(ipv6);
  return std::nullopt;
}

SocketAddress SocketAddress::Ipv4(uint32_t host, uint16_t port) {
  const sockaddr_in address = {
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(host)}};
  SocketAddress result;
  std::memcpy(&result.storage_, &address, sizeof address);
  return result;
}

SocketAddress SocketAddress::Ipv6(const in6_addr& host, uint16_t port, uint32_t scope) {
  SocketAddress result;
  result.storage_ = {
      .sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = host, .sin6_scope_id = scope};
  return result;
}

SocketAddress SocketAddress::WithPort(uint16_t port) const {
  SocketAddress result = *this;
  result.storage_.sin6_port = htons(port);
  return result;
}

in6_addr SocketAddress::host() const {
  if (family() != AF_INET) return storage_.sin6_addr;
  sockaddr_in address;
  std::memcpy(&address, &storage_, sizeof address);
  in6_addr mapped = {};
  mapped.s6_addr32[2] = htonl(0xffff);
  mapped.s6_addr32[3] = address.sin_addr.s_addr;
  return mapped;
}

std::optional<uint32_t> SocketAddress::ipv4() const {
  const in6_addr address = host();
  if (!IN6_IS_ADDR_V4MAPPED(&address)) return std::nullopt;
  return ntohl(address.s6_addr32[3]);
}

bool SocketAddress::is_wildcard() const {
  const in6_addr address = host();
  return IN6_IS_ADDR_UNSPECIFIED(&address) || ipv4() == INADDR_ANY;
}

bool SocketAddress::is_loopback() const {
  const in6_addr address = host();
  return IN6_IS_ADDR_LOOPBACK(&address) || ipv4().value_or(0) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

bool SocketAddress::SameHost(const SocketAddress& other) const {
  const in6_addr ours = host();
  const in6_addr theirs = other.host();
  return IN6_ARE_ADDR_EQUAL(&ours, &theirs);
}

std::string SocketAddress::ToString() const {
  const in6_addr address = host();
  std::array<char, INET6_ADDRSTRLEN> text = {};
  const bool is_ipv4 = family() == AF_INET;
  inet_ntop(is_ipv4 ? AF_INET : AF_INET6, &address.s6_addr32[is_ipv4 ? 3 : 0], text.data(),
            text.size());
  if (port() == 0) return text.data();
  return is_ipv4 ? absl::StrCat(text.data(), ":", port())
                 : absl::StrCat("[", text.data(), "]:", port());
}

}  // namespace fauxband
