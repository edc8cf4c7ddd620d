#include "lockstep/isolation.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <set>
#include <string>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/interfaces.h"
#include "base/os.h"

namespace fauxband::lockstep {
namespace {

constexpr int kLoopbackIndex = 1;

bool SetKernelFile(const std::string& path, const std::string& value) {
  const UniqueFd file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  return WriteAll(file.get(), value);
}

// Root needs no user namespace, in which it would lose its rights to others' files.
bool Unshare() {
  const bool needs_user = !HasCapability(CAP_SYS_ADMIN);
  const std::string user = absl::StrCat(geteuid(), " ", geteuid(), " 1");
  const std::string group = absl::StrCat(getegid(), " ", getegid(), " 1");
  if (unshare(CLONE_NEWPID | CLONE_NEWNS | CLONE_NEWIPC | (needs_user ? CLONE_NEWUSER : 0)) != 0)
    return false;
  return !needs_user ||
         (SetKernelFile("/proc/self/setgroups", "deny") &&
          SetKernelFile("/proc/self/uid_map", user) && SetKernelFile("/proc/self/gid_map", group));
}

bool MountOwnProc() {
  return mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) == 0 &&
         mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr) == 0;
}

// Returns the errno that `body` leaves in a child if it fails there, or else 0.
int ErrorInChild(bool (*body)()) {
  const pid_t child = fork();
  if (child < 0) return errno;
  if (child == 0) _exit(body() ? 0 : errno);
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  return WIFEXITED(status) ? WEXITSTATUS(status) : EPERM;
}

std::set<in_addr_t> AddressesOfMachine() {
  std::set<in_addr_t> addresses;
  const auto all = ListInterfaceAddresses();
  if (!all.ok()) return addresses;
  for (const InterfaceAddress& own : *all) {
    if (own.address.family() == AF_INET && !own.is_on_loopback)
      addresses.insert(htonl(own.address.ipv4().value_or(0)));
  }
  return addresses;
}

template <typename T>
struct Attribute {
  rtattr header;
  T value;
};

template <typename T>
Attribute<T> MakeAttribute(uint16_t type, const T& value) {
  return {{sizeof(Attribute<T>), type}, value};
}

// With `quickack`, or a sender could wait 40 ms for an ACK, which in virtual time is for ever. The
// kernel has acted by the time that this returns.
template <typename Address>
void AddLocalRoute(const UniqueFd& netlink, uint8_t family, const Address& address,
                   uint8_t prefix) {
  struct Request {
    nlmsghdr header;
    rtmsg message;
    Attribute<Address> destination;
    Attribute<int> interface;
    Attribute<Attribute<uint32_t>> metrics;
  };
  const Request request = {
      {sizeof request, RTM_NEWROUTE, NLM_F_REQUEST | NLM_F_CREATE | NLM_F_REPLACE},
      {.rtm_family = family,
       .rtm_dst_len = prefix,
       .rtm_table = RT_TABLE_LOCAL,
       .rtm_protocol = RTPROT_KERNEL,
       .rtm_scope = RT_SCOPE_HOST,
       .rtm_type = RTN_LOCAL},
      MakeAttribute(RTA_DST, address),
      MakeAttribute(RTA_OIF, kLoopbackIndex),
      MakeAttribute(RTA_METRICS, MakeAttribute<uint32_t>(RTAX_QUICKACK, 1))};
  send(netlink.get(), &request, sizeof request, 0);
}

}  // namespace

absl::StatusOr<pid_t> ForkIntoNamespaces() {
  // Ubuntu lets a process into a user namespace, and only then denies it all that it came for.
  const int error =
      ErrorInChild([] { return Unshare() && (errno = ErrorInChild(MountOwnProc)) == 0; });
  if (error != 0) return ErrnoError(error, "%s", std::strerror(error));
  if (!Unshare()) return LastSystemError("cannot make namespaces");
  const pid_t child = fork();
  if (child < 0) return LastSystemError("cannot start a process");
  if (child > 0) return child;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  MountOwnProc();
  return 0;
}

bool EnterOwnNetwork() {
  std::set<in_addr_t> addresses = AddressesOfMachine();
  if (unshare(CLONE_NEWNET) != 0) return false;
  const UniqueFd netlink(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE));
  ifreq loopback = {};
  std::strcpy(loopback.ifr_name, "lo");
  loopback.ifr_flags = IFF_UP;
  ioctl(netlink.get(), SIOCSIFFLAGS, &loopback);
  // As routes alone, since Open MPI takes loopback only where it sees no second address.
  addresses.insert(htonl(INADDR_LOOPBACK));
  for (const in_addr_t address : addresses) AddLocalRoute(netlink, AF_INET, address, 32);
  AddLocalRoute(netlink, AF_INET, htonl(INADDR_LOOPBACK - 1), 8);
  AddLocalRoute(netlink, AF_INET6, in6addr_loopback, 128);
  // Each of these goes by the real clock.
  for (const char* name : {"tcp_autocorking", "tcp_moderate_rcvbuf", "tcp_slow_start_after_idle",
                           "tcp_early_retrans", "tcp_comp_sack_nr"})
    SetKernelFile(absl::StrCat("/proc/sys/net/ipv4/", name), "0");
  SetKernelFile("/proc/sys/net/ipv4/tcp_congestion_control", "reno");
  return true;
}

}  // namespace fauxband::lockstep
