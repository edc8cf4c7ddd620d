/* The types of DAT 2.0 that come from Linux. Part of <dat2/udat.h>. */

#ifndef FAUXBAND_DAT2_PLATFORM_SPECIFIC_H_
#define FAUXBAND_DAT2_PLATFORM_SPECIFIC_H_

#include <netinet/in.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/types.h>

typedef uint32_t DAT_UINT32;
typedef uint64_t DAT_UINT64;
typedef unsigned long long DAT_UVERYLONG;
typedef DAT_UINT64 DAT_PADDR;
typedef void* DAT_PVOID;
typedef int DAT_COUNT;
typedef int DAT_FD;

typedef struct sockaddr DAT_SOCK_ADDR;
typedef struct sockaddr_in6 DAT_SOCK_ADDR6;
#define DAT_AF_INET AF_INET
#define DAT_AF_INET6 AF_INET6

/* The arguments of socket(). */
typedef struct dat_comm {
  int domain;
  int type;
  int protocol;
} DAT_COMM;

/* The handle that a registry gives out for an adapter is a small number. */
#define DAT_IA_HANDLE_TO_UL(handle) ((unsigned long)(handle))
#define DAT_UL_TO_IA_HANDLE(number) ((DAT_IA_HANDLE)(number))

#ifndef DAT_OPTIMAL_ALIGNMENT
#define DAT_OPTIMAL_ALIGNMENT 256
#endif

/* Programs mark their own functions and parameters with these. */
#define DAT_API
#define DAT_EXPORT extern
#ifndef IN
#define IN
#endif
#ifndef OUT
#define OUT
#endif
#ifndef INOUT
#define INOUT
#endif

#endif /* FAUXBAND_DAT2_PLATFORM_SPECIFIC_H_ */
