#include "provider/verbs/instance_data.h"

#include <net/if.h>
#include <netdb.h>

#include <algorithm>
#include <memory>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/interfaces.h"

namespace fauxband::verbs {
namespace {

using Addresses = std::vector<SocketAddress>;

// Those of every netdev if `netdev` is empty.
absl::StatusOr<Addresses> AddressesOfNetdev(const std::string& netdev) {
  FAUX_ASSIGN_OR_RETURN(const std::vector<InterfaceAddress> all, ListInterfaceAddresses());
  Addresses addresses;
  for (const InterfaceAddress& own : all) {
    if (netdev.empty() || netdev == own.label) addresses.push_back(own.address);
  }
  return addresses;
}

Addresses LookUp(const std::string& name, int flags) {
  const addrinfo hints = {.ai_flags = flags, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (getaddrinfo(name.c_str(), nullptr, &hints, &first) != 0) return {};
  Addresses addresses;
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    if (const auto address = SocketAddress::From(entry->ai_addr)) addresses.push_back(*address);
  }
  freeaddrinfo(first);
  return addresses;
}

int Rank(const SocketAddress& address) {
  if (address.family() == AF_INET) return 0;
  const in6_addr host = address.host();
  return IN6_IS_ADDR_LINKLOCAL(&host) ? 2 : 1;
}

}  // namespace

absl::StatusOr<InstanceData> InstanceData::Parse(absl::string_view text) {
  const std::vector<std::string> words =
      absl::StrSplit(text, absl::ByAnyChar(" \t"), absl::SkipEmpty());
  uint32_t port = 0;
  if (words.empty() || words.size() > 2 ||
      (words.size() == 2 && (!absl::SimpleAtoi(words[1], &port) || port > UINT8_MAX))) {
    return ErrnoError(EINVAL,
                      "the instance data \"%s\" in dat.conf should be a netdev, address or host "
                      "name and 0, as in \"ib0 0\", or a device and port, as in \"mlx5_0 1\"",
                      absl::CHexEscape(text));
  }
  return InstanceData{.name = words[0], .port = static_cast<uint8_t>(port)};
}

absl::StatusOr<Candidates> FindCandidates(const InstanceData& instance,
                                          const std::vector<std::string>& devices) {
  const std::string& name = instance.name;
  const std::string shown = absl::CHexEscape(name);
  const bool is_netdev = if_nametoindex(name.c_str()) != 0;
  const bool is_device = std::ranges::find(devices, name) != devices.end();

  Candidates found = {.addresses = LookUp(name, AI_NUMERICHOST)};
  if (is_device && (instance.port != 0 || !is_netdev)) {
    found.device = name;
    found.port = std::max<uint8_t>(instance.port, 1);
    FAUX_ASSIGN_OR_RETURN(found.addresses, AddressesOfNetdev(""));
  } else if (is_netdev && found.addresses.empty()) {
    FAUX_ASSIGN_OR_RETURN(found.addresses, AddressesOfNetdev(name));
  } else if (instance.port == 0 && found.addresses.empty()) {
    found.addresses = LookUp(name, 0);
  }

  if (found.addresses.empty()) {
    if (is_device || is_netdev) {
      return ErrnoError(EADDRNOTAVAIL, "%s has no IP address; give it one with `ip address add`",
                        shown);
    }
    return ErrnoError(ENODEV, "\"%s\" in dat.conf names no %s; the RDMA devices here are: %s",
                      shown, instance.port == 0 ? "netdev, host or RDMA device" : "RDMA device",
                      absl::StrJoin(devices, ", "));
  }
  std::ranges::stable_sort(found.addresses, {}, Rank);
  return found;
}

}  // namespace fauxband::verbs
