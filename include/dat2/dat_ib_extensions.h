/* DAT 2.0's extensions for InfiniBand: atomics, immediate data and unreliable datagrams. */

#ifndef FAUXBAND_DAT2_IB_EXTENSIONS_H_
#define FAUXBAND_DAT2_IB_EXTENSIONS_H_

#include "dat_ib_collectives.h"
#include "dat_ib_counters.h"
#include "udat.h"

#define DAT_IB_EXTENSION_VERSION 209

/* A provider that has an extension lists its name among the provider_specific_attr. */
#define DAT_IB_ATTR_FETCH_AND_ADD "DAT_IB_FETCH_AND_ADD"
#define DAT_IB_ATTR_CMP_AND_SWAP "DAT_IB_CMP_AND_SWAP"
#define DAT_IB_ATTR_IMMED_DATA "DAT_IB_IMMED_DATA"
#define DAT_IB_ATTR_UD "DAT_IB_UD"

/* The enumerations of <dat2/udat.h>, continued */

typedef enum dat_ib_event_number {
  DAT_IB_DTO_EVENT = DAT_IB_EXTENSION_RANGE_BASE,
  DAT_IB_UD_CONNECTION_REQUEST_EVENT,
  DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED,
  DAT_IB_UD_CONNECTION_REJECT_EVENT,
  DAT_IB_UD_CONNECTION_ERROR_EVENT,
  DAT_IB_COLLECTIVE_EVENT
} DAT_IB_EVENT_NUMBER;

typedef enum dat_ib_dtos {
  DAT_IB_DTO_RDMA_WRITE_IMMED = DAT_DTO_EXTENSION_BASE,
  DAT_IB_DTO_RECV_IMMED,
  DAT_IB_DTO_FETCH_ADD,
  DAT_IB_DTO_CMP_SWAP,
  DAT_IB_DTO_RECV_MSG_IMMED,
  DAT_IB_DTO_SEND_UD,
  DAT_IB_DTO_RECV_UD,
  DAT_IB_DTO_RECV_UD_IMMED,
  DAT_IB_DTO_COLLECTIVES
} DAT_IB_DTOS;

typedef enum dat_ib_return { DAT_IB_ERR = DAT_EXTENSION_BASE, DAT_IB_COLLECTIVE_ERR } DAT_IB_RETURN;

typedef enum dat_ib_handle_type {
  DAT_IB_HANDLE_TYPE_EXT = DAT_HANDLE_TYPE_EXTENSION_BASE,
  DAT_IB_HANDLE_TYPE_COLLECTIVE
} DAT_IB_HANDLE_TYPE;

typedef enum dat_ib_evd_extension_flags {
  DAT_IB_EVD_EXTENSION_FLAG = DAT_EVD_EXTENSION_BASE
} DAT_IB_EVD_EXTENSION_FLAGS;

typedef enum dat_ib_mem_priv_flags {
  DAT_IB_MEM_PRIV_REMOTE_ATOMIC = DAT_MEM_PRIV_EXTENSION_BASE
} DAT_IB_MEM_PRIV_FLAGS;

typedef enum dat_ib_service_type {
  DAT_IB_SERVICE_TYPE_UD = DAT_SERVICE_TYPE_EXTENSION_BASE
} DAT_IB_SERVICE_TYPE;

/* Events */

typedef enum dat_ib_ext_type {
  DAT_IB_FETCH_AND_ADD,
  DAT_IB_CMP_AND_SWAP,
  DAT_IB_RDMA_WRITE_IMMED,
  DAT_IB_RDMA_WRITE_IMMED_DATA,
  DAT_IB_RECV_IMMED_DATA,
  DAT_IB_UD_CONNECT_REQUEST,
  DAT_IB_UD_REMOTE_AH,
  DAT_IB_UD_PASSIVE_REMOTE_AH,
  DAT_IB_UD_SEND,
  DAT_IB_UD_RECV,
  DAT_IB_UD_CONNECT_REJECT,
  DAT_IB_UD_CONNECT_ERROR,
  DAT_IB_COLLECTIVE_CREATE_STATUS,
  DAT_IB_COLLECTIVE_CREATE_DATA,
  DAT_IB_COLLECTIVE_CLOCK_SET_STATUS,
  DAT_IB_COLLECTIVE_SCATTER_STATUS,
  DAT_IB_COLLECTIVE_SCATTERV_STATUS,
  DAT_IB_COLLECTIVE_GATHER_STATUS,
  DAT_IB_COLLECTIVE_GATHERV_STATUS,
  DAT_IB_COLLECTIVE_ALLGATHER_STATUS,
  DAT_IB_COLLECTIVE_ALLGATHERV_STATUS,
  DAT_IB_COLLECTIVE_ALLTOALL_STATUS,
  DAT_IB_COLLECTIVE_ALLTOALLV_STATUS,
  DAT_IB_COLLECTIVE_REDUCE_STATUS,
  DAT_IB_COLLECTIVE_ALLREDUCE_STATUS,
  DAT_IB_COLLECTIVE_REDUCE_SCATTER_STATUS,
  DAT_IB_COLLECTIVE_SCAN_STATUS,
  DAT_IB_COLLECTIVE_BROADCAST_STATUS,
  DAT_IB_COLLECTIVE_BARRIER_STATUS
} DAT_IB_EXT_TYPE;

typedef enum dat_ib_status { DAT_OP_SUCCESS, DAT_IB_OP_ERR, DAT_IB_COLL_COMP_ERR } DAT_IB_STATUS;

/* Where a datagram goes. */
typedef struct dat_ib_addr_handle {
  struct ibv_ah* ah;
  DAT_UINT32 qpn;
  DAT_SOCK_ADDR6 ia_addr;
} DAT_IB_ADDR_HANDLE;

typedef struct dat_ib_immed_data {
  DAT_UINT32 data;
} DAT_IB_IMMED_DATA;

/* What an event of the extensions has in its event_extension_data. */
typedef struct dat_ib_extension_event_data {
  DAT_IB_EXT_TYPE type;
  DAT_IB_STATUS status;
  union {
    DAT_IB_IMMED_DATA immed;
  } val;
  union {
    DAT_IB_ADDR_HANDLE remote_ah;
    DAT_IB_COLLECTIVE_EVENT_DATA coll;
  };
  DAT_CONTEXT context;
} DAT_IB_EXTENSION_EVENT_DATA;

/* Calls */

typedef enum dat_ib_op {
  DAT_IB_FETCH_AND_ADD_OP,
  DAT_IB_CMP_AND_SWAP_OP,
  DAT_IB_RDMA_WRITE_IMMED_OP,
  DAT_IB_UD_SEND_OP,
  DAT_IB_QUERY_COUNTERS_OP,
  DAT_IB_PRINT_COUNTERS_OP,
  DAT_IB_COLLECTIVE_CREATE_MEMBER_OP,
  DAT_IB_COLLECTIVE_FREE_MEMBER_OP,
  DAT_IB_COLLECTIVE_CREATE_GROUP_OP,
  DAT_IB_COLLECTIVE_FREE_GROUP_OP,
  DAT_IB_COLLECTIVE_SET_CLOCK_OP,
  DAT_IB_COLLECTIVE_READ_CLOCK_OP,
  DAT_IB_COLLECTIVE_SCATTER_OP,
  DAT_IB_COLLECTIVE_SCATTERV_OP,
  DAT_IB_COLLECTIVE_GATHER_OP,
  DAT_IB_COLLECTIVE_GATHERV_OP,
  DAT_IB_COLLECTIVE_ALLGATHER_OP,
  DAT_IB_COLLECTIVE_ALLGATHERV_OP,
  DAT_IB_COLLECTIVE_ALLTOALL_OP,
  DAT_IB_COLLECTIVE_ALLTOALLV_OP,
  DAT_IB_COLLECTIVE_REDUCE_OP,
  DAT_IB_COLLECTIVE_ALLREDUCE_OP,
  DAT_IB_COLLECTIVE_REDUCE_SCATTER_OP,
  DAT_IB_COLLECTIVE_SCAN_OP,
  DAT_IB_COLLECTIVE_BROADCAST_OP,
  DAT_IB_COLLECTIVE_BARRIER_OP,
  DAT_IB_START_COUNTERS_OP,
  DAT_IB_STOP_COUNTERS_OP,
  DAT_IB_UD_CM_FREE_OP,
  DAT_IB_UD_AH_FREE_OP,
  DAT_IB_OPEN_QUERY_OP = DAT_OPEN_EXTENSION_BASE,
  DAT_IB_CLOSE_QUERY_OP = DAT_CLOSE_EXTENSION_BASE
} DAT_IB_OP;

/* The casts give each variable argument the type with which the provider reads it. */

/* An atomic puts the old value in the one local segment. */
#define dat_ib_post_fetch_and_add(ep, addend, local, cookie, remote, flags)                       \
  dat_extension_op((DAT_EP_HANDLE)(ep), (DAT_IB_OP)DAT_IB_FETCH_AND_ADD_OP, (DAT_UINT64)(addend), \
                   (DAT_LMR_TRIPLET*)(local), (cookie), (DAT_RMR_TRIPLET*)(remote),               \
                   (DAT_COMPLETION_FLAGS)(flags))
#define dat_ib_post_cmp_and_swap(ep, expected, desired, local, cookie, remote, flags)              \
  dat_extension_op((DAT_EP_HANDLE)(ep), (DAT_IB_OP)DAT_IB_CMP_AND_SWAP_OP, (DAT_UINT64)(expected), \
                   (DAT_UINT64)(desired), (DAT_LMR_TRIPLET*)(local), (cookie),                     \
                   (DAT_RMR_TRIPLET*)(remote), (DAT_COMPLETION_FLAGS)(flags))

#define dat_ib_post_rdma_write_immed(ep, count, segments, cookie, remote, immediate, flags)        \
  dat_extension_op((DAT_EP_HANDLE)(ep), (DAT_IB_OP)DAT_IB_RDMA_WRITE_IMMED_OP, (DAT_COUNT)(count), \
                   (DAT_LMR_TRIPLET*)(segments), (cookie), (DAT_RMR_TRIPLET*)(remote),             \
                   (DAT_UINT32)(immediate), (DAT_COMPLETION_FLAGS)(flags))

#define dat_ib_post_send_ud(ep, count, segments, destination, cookie, flags)                   \
  dat_extension_op((DAT_EP_HANDLE)(ep), (DAT_IB_OP)DAT_IB_UD_SEND_OP, (DAT_COUNT)(count),      \
                   (DAT_LMR_TRIPLET*)(segments), (DAT_IB_ADDR_HANDLE*)(destination), (cookie), \
                   (DAT_COMPLETION_FLAGS)(flags))
#define dat_ib_post_recv_ud dat_ep_post_recv
#define dat_ib_ud_cm_free(ep, context) \
  dat_extension_op((DAT_EP_HANDLE)(ep), (DAT_IB_OP)DAT_IB_UD_CM_FREE_OP, (DAT_CONTEXT)(context))
#define dat_ib_ud_ah_free(ep, destination)                               \
  dat_extension_op((DAT_EP_HANDLE)(ep), (DAT_IB_OP)DAT_IB_UD_AH_FREE_OP, \
                   (DAT_IB_ADDR_HANDLE*)(destination))

/* Gives the attributes of an adapter without opening it for use. */
#define dat_ib_open_query(name, ia, ia_mask, ia_attr, provider_mask, provider_attr)               \
  dat_extension_op((DAT_HANDLE)NULL, (DAT_IB_OP)DAT_IB_OPEN_QUERY_OP, (const DAT_NAME_PTR)(name), \
                   (DAT_HANDLE*)(ia), (DAT_IA_ATTR_MASK)(ia_mask), (DAT_IA_ATTR*)(ia_attr),       \
                   (DAT_PROVIDER_ATTR_MASK)(provider_mask), (DAT_PROVIDER_ATTR*)(provider_attr))
#define dat_ib_close_query(ia) dat_extension_op((DAT_HANDLE)(ia), (DAT_IB_OP)DAT_IB_CLOSE_QUERY_OP)

/* Names for messages */

static __inline__ DAT_RETURN dat_strerror_extension(DAT_IB_RETURN code, const char** name) {
  const char* subtype;
  if (DAT_GET_TYPE(code) != DAT_IB_ERR) return dat_strerror(code, name, &subtype);
  *name = "DAT_IB_ERR";
  return DAT_SUCCESS;
}

static __inline__ DAT_RETURN dat_strerror_ext_status(DAT_IB_STATUS status, const char** name) {
  if (status != DAT_OP_SUCCESS && status != DAT_IB_OP_ERR) {
    *name = "unknown extension status";
    return DAT_INVALID_PARAMETER;
  }
  *name = status == DAT_OP_SUCCESS ? " " : "DAT_IB_OP_ERR";
  return DAT_SUCCESS;
}

#endif /* FAUXBAND_DAT2_IB_EXTENSIONS_H_ */
