// Answers what programs ask RDMA netlink about devices and ports, from the files of the tree.
//
// A program that wants such a socket gets one of NETLINK_USERSOCK, which anyone may send to. So
// only its requests have to be caught: binding, waiting and receiving are the kernel's.

#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "dropin/sysfs/internal.h"

// As in emu/wire/numbers.h.
enum { kMostDevices = 16, kMostPorts = 2 };

// Looked up at the start, since dlsym wipes a pending dlerror.
#define DECLARE_NEXT(name)                                     \
  static __typeof__(name)* _Atomic next_##name;                \
  __attribute__((constructor)) static void Find_##name(void) { \
    if (!next_##name) next_##name = FindNext(#name, NULL);     \
  }
#define NEXT(name) (Find_##name(), next_##name)

DECLARE_NEXT(socket)
DECLARE_NEXT(send)
DECLARE_NEXT(sendto)
DECLARE_NEXT(sendmsg)

// Until then, sending costs only a look at this.
static atomic_bool has_made_socket;

struct Exchange {
  const struct nlmsghdr* request;
  int tree;
  // Our end, and the program's.
  int socket;
  struct sockaddr_nl asker;
};

struct Answer {
  struct nlmsghdr header;
  char body[512];
};

static void Send(const struct Exchange* exchange, struct Answer* answer, uint16_t type,
                 uint16_t flags, size_t size) {
  answer->header = (struct nlmsghdr){NLMSG_LENGTH(size), type, flags, exchange->request->nlmsg_seq,
                                     exchange->asker.nl_pid};
  NEXT(sendto)
  (exchange->socket, answer, answer->header.nlmsg_len, MSG_DONTWAIT,
   (const struct sockaddr*)&exchange->asker, sizeof exchange->asker);
}

// Port 0 stands for the device. False if there is none.
static bool Describe(const struct Exchange* exchange, uint32_t device, uint32_t port,
                     uint16_t flags) {
  char name[40];
  (void)snprintf(name, sizeof name, "netlink/%u.%u", device, port);
  const int file = openat(exchange->tree, name, O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  struct Answer answer;
  const ssize_t size = read(file, answer.body, sizeof answer.body);
  close(file);
  if (size > 0) Send(exchange, &answer, exchange->request->nlmsg_type, flags, size);
  return size > 0;
}

// UINT32_MAX if the request lacks it.
static uint32_t NumberIn(const struct nlmsghdr* request, uint16_t type) {
  uint32_t number = UINT32_MAX;
  struct nlattr header;
  for (size_t at = NLMSG_HDRLEN; at + sizeof header + sizeof number <= request->nlmsg_len;
       at += NLA_ALIGN(header.nla_len)) {
    memcpy(&header, (const char*)request + at, sizeof header);
    if (header.nla_len < sizeof header) break;
    if (header.nla_type == type)
      memcpy(&number, (const char*)request + at + sizeof header, sizeof number);
  }
  return number;
}

// 0 or an errno.
static int Serve(const struct Exchange* exchange, bool is_dump) {
  const unsigned command = RDMA_NL_GET_OP(exchange->request->nlmsg_type);
  if (command != RDMA_NLDEV_CMD_GET && command != RDMA_NLDEV_CMD_PORT_GET) return EOPNOTSUPP;
  const bool is_of_port = command == RDMA_NLDEV_CMD_PORT_GET;
  const uint32_t device = NumberIn(exchange->request, RDMA_NLDEV_ATTR_DEV_INDEX);
  const uint32_t port = is_of_port ? NumberIn(exchange->request, RDMA_NLDEV_ATTR_PORT_INDEX) : 0;
  if (!is_dump)
    return is_of_port == (port != 0) && Describe(exchange, device, port, 0) ? 0 : EINVAL;
  for (uint32_t each = 0; !is_of_port && each < kMostDevices; ++each)
    Describe(exchange, each, 0, NLM_F_MULTI);
  for (uint32_t each = 1; is_of_port && each <= kMostPorts; ++each) {
    if (!Describe(exchange, device, each, NLM_F_MULTI) && each == 1) return EINVAL;
  }
  return 0;
}

static void Conclude(const struct Exchange* exchange, bool is_dump, int error) {
  const struct nlmsgerr outcome = {-error, *exchange->request};
  struct Answer answer;
  memcpy(answer.body, &outcome, sizeof outcome);
  if (is_dump && error == 0) {
    Send(exchange, &answer, NLMSG_DONE, NLM_F_MULTI, sizeof outcome.error);
  } else if (error != 0 || (exchange->request->nlmsg_flags & NLM_F_ACK)) {
    Send(exchange, &answer, NLMSG_ERROR, NLM_F_CAPPED, sizeof outcome);
  }
}

static int OptionOf(int fd, int name) {
  int value = -1;
  socklen_t size = sizeof value;
  return getsockopt(fd, SOL_SOCKET, name, &value, &size) == 0 ? value : -1;
}

// Not inlined, so that other calls cost no room on the stack.
__attribute__((noinline)) static int OpenTree(void) {
  char tree[PATH_MAX];
  return FindTree(tree, sizeof tree) ? open(tree, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
}

// False if it is no request of ours.
static bool TryToAnswer(int fd, const void* message, size_t size) {
  if (!has_made_socket || size < sizeof(struct nlmsghdr)) return false;
  const int saved_errno = errno;
  struct Exchange exchange = {.request = message, .tree = -1, .socket = -1, .asker = {AF_NETLINK}};
  if (OptionOf(fd, SO_DOMAIN) == AF_NETLINK && OptionOf(fd, SO_PROTOCOL) == NETLINK_USERSOCK &&
      exchange.request->nlmsg_len <= size &&
      RDMA_NL_GET_CLIENT(exchange.request->nlmsg_type) == RDMA_NL_NLDEV) {
    exchange.tree = OpenTree();
    exchange.socket = NEXT(socket)(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_USERSOCK);
  }
  const bool is_ours = exchange.tree >= 0 && exchange.socket >= 0;
  if (is_ours) {
    // The kernel would give it an address now. This fails if it has one.
    socklen_t length = sizeof exchange.asker;
    (void)bind(fd, (struct sockaddr*)&exchange.asker, length);
    (void)getsockname(fd, (struct sockaddr*)&exchange.asker, &length);
    exchange.asker.nl_groups = 0;
    const bool is_dump = (exchange.request->nlmsg_flags & NLM_F_DUMP) == NLM_F_DUMP;
    Conclude(&exchange, is_dump, Serve(&exchange, is_dump));
  }
  if (exchange.tree >= 0) close(exchange.tree);
  if (exchange.socket >= 0) close(exchange.socket);
  errno = saved_errno;
  return is_ours;
}

// The request's size, or 0 if it is none of ours. Its header and its body may be apart.
__attribute__((noinline)) static size_t TryToAnswerParts(int fd, const struct msghdr* header) {
  const int saved_errno = errno;
  const bool is_netlink = OptionOf(fd, SO_DOMAIN) == AF_NETLINK;
  errno = saved_errno;
  if (!is_netlink) return 0;
  struct Answer request;
  size_t size = 0;
  for (size_t index = 0; index < header->msg_iovlen; ++index) {
    const struct iovec part = header->msg_iov[index];
    if (part.iov_len > sizeof request - size) return 0;
    if (part.iov_len > 0) memcpy((char*)&request + size, part.iov_base, part.iov_len);
    size += part.iov_len;
  }
  return TryToAnswer(fd, &request, size) ? size : 0;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved.
int socket(int domain, int type, int protocol) {
  if (domain == AF_NETLINK && protocol == NETLINK_RDMA) {
    const int tree = OpenTree();
    if (tree >= 0) {
      close(tree);
      has_made_socket = true;
      protocol = NETLINK_USERSOCK;
    }
  }
  return NEXT(socket)(domain, type, protocol);
}

ssize_t send(int fd, const void* message, size_t size, int flags) {
  return TryToAnswer(fd, message, size) ? (ssize_t)size : NEXT(send)(fd, message, size, flags);
}

ssize_t sendto(int fd, const void* message, size_t size, int flags, __CONST_SOCKADDR_ARG to,
               socklen_t length) {
  return TryToAnswer(fd, message, size) ? (ssize_t)size
                                        : NEXT(sendto)(fd, message, size, flags, to, length);
}

ssize_t sendmsg(int fd, const struct msghdr* header, int flags) {
  const size_t size = has_made_socket && header ? TryToAnswerParts(fd, header) : 0;
  return size > 0 ? (ssize_t)size : NEXT(sendmsg)(fd, header, flags);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
