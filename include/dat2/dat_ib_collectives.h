/* Collective operations, which Fauxband's provider does not have. Part of
 * <dat2/dat_ib_extensions.h>. */

#ifndef FAUXBAND_DAT2_IB_COLLECTIVES_H_
#define FAUXBAND_DAT2_IB_COLLECTIVES_H_

#include "dat_types.h"

/* A provider lists those that it has among the provider_specific_attr. */
#define DAT_IB_COLL_SET_CLOCK "DAT_COLL_SET_CLOCK"
#define DAT_IB_COLL_READ_CLOCK "DAT_COLL_READ_CLOCK"
#define DAT_IB_COLL_SCATTER "DAT_COLL_SCATTER"
#define DAT_IB_COLL_SCATTERV "DAT_COLL_SCATTERV"
#define DAT_IB_COLL_GATHER "DAT_COLL_GATHER"
#define DAT_IB_COLL_GATHERV "DAT_COLL_GATHERV"
#define DAT_IB_COLL_ALLGATHER "DAT_COLL_ALLGATHER"
#define DAT_IB_COLL_ALLGATHERV "DAT_COLL_ALLGATHERV"
#define DAT_IB_COLL_ALLTOALL "DAT_COLL_ALLTOALL"
#define DAT_IB_COLL_ALLTOALLV "DAT_COLL_ALLTOALLV"
#define DAT_IB_COLL_REDUCE "DAT_COLL_REDUCE"
#define DAT_IB_COLL_ALLREDUCE "DAT_COLL_ALLREDUCE"
#define DAT_IB_COLL_REDUCE_SCATTER "DAT_COLL_REDUCE_SCATTER"
#define DAT_IB_COLL_SCAN "DAT_COLL_SCAN"
#define DAT_IB_COLL_BROADCAST "DAT_COLL_BROADCAST"
#define DAT_IB_COLL_BARRIER "DAT_COLL_BARRIER"

typedef DAT_HANDLE DAT_IB_COLLECTIVE_HANDLE;
typedef void* DAT_IB_COLLECTIVE_MEMBER;
typedef unsigned int DAT_IB_COLLECTIVE_RANK;
typedef unsigned int DAT_IB_COLLECTIVE_ID;

/* How the ranks of a group are spread over nodes. */
typedef struct dat_ib_collective_group {
  int local_size;
  int local_rank;
  int* local_ranks;
  int external_size;
  int external_rank;
  int* external_ranks;
  int* intranode_table;
  int* internode_table;
  int is_comm_world;
} DAT_IB_COLLECTIVE_GROUP;

typedef struct dat_ib_collective_event_data {
  DAT_HANDLE handle;
  DAT_CONTEXT context;
} DAT_IB_COLLECTIVE_EVENT_DATA;

typedef enum dat_ib_collective_data_type {
  DAT_IB_COLLECTIVE_TYPE_INT8,
  DAT_IB_COLLECTIVE_TYPE_UINT8,
  DAT_IB_COLLECTIVE_TYPE_INT16,
  DAT_IB_COLLECTIVE_TYPE_UINT16,
  DAT_IB_COLLECTIVE_TYPE_INT32,
  DAT_IB_COLLECTIVE_TYPE_UINT32,
  DAT_IB_COLLECTIVE_TYPE_INT64,
  DAT_IB_COLLECTIVE_TYPE_UINT64,
  DAT_IB_COLLECTIVE_TYPE_FLOAT,
  DAT_IB_COLLECTIVE_TYPE_DOUBLE,
  DAT_IB_COLLECTIVE_TYPE_LONG_DOUBLE,
  DAT_IB_COLLECTIVE_TYPE_SHORT_INT,
  DAT_IB_COLLECTIVE_TYPE_2INT,
  DAT_IB_COLLECTIVE_TYPE_FLOAT_INT,
  DAT_IB_COLLECTIVE_TYPE_LONG_INT,
  DAT_IB_COLLECTIVE_TYPE_DOUBLE_INT
} DAT_IB_COLLECTIVE_DATA_TYPE;

typedef enum dat_ib_collective_reduce_data_op {
  DAT_IB_COLLECTIVE_REDUCE_OP_MAX,
  DAT_IB_COLLECTIVE_REDUCE_OP_MIN,
  DAT_IB_COLLECTIVE_REDUCE_OP_SUM,
  DAT_IB_COLLECTIVE_REDUCE_OP_PROD,
  DAT_IB_COLLECTIVE_REDUCE_OP_LAND,
  DAT_IB_COLLECTIVE_REDUCE_OP_BAND,
  DAT_IB_COLLECTIVE_REDUCE_OP_LOR,
  DAT_IB_COLLECTIVE_REDUCE_OP_BOR,
  DAT_IB_COLLECTIVE_REDUCE_OP_LXOR,
  DAT_IB_COLLECTIVE_REDUCE_OP_BXOR,
  DAT_IB_COLLECTIVE_REDUCE_OP_MAXLOC,
  DAT_IB_COLLECTIVE_REDUCE_OP_MINLOC
} DAT_IB_COLLECTIVE_REDUCE_DATA_OP;

/* Members and groups */

#define dat_ib_collective_create_member(ia, progress, member, size)                    \
  dat_extension_op((DAT_IA_HANDLE)(ia), (DAT_IB_OP)DAT_IB_COLLECTIVE_CREATE_MEMBER_OP, \
                   (void*)(progress), (DAT_IB_COLLECTIVE_MEMBER*)(member), (DAT_UINT32*)(size))
#define dat_ib_collective_free_member(ia, member)                                    \
  dat_extension_op((DAT_IA_HANDLE)(ia), (DAT_IB_OP)DAT_IB_COLLECTIVE_FREE_MEMBER_OP, \
                   (DAT_IB_COLLECTIVE_MEMBER)(member))
#define dat_ib_collective_create_group(members, count, rank, id, layout, evd, pz, context) \
  dat_extension_op((DAT_EVD_HANDLE)(evd), (DAT_IB_OP)DAT_IB_COLLECTIVE_CREATE_GROUP_OP,    \
                   (DAT_IB_COLLECTIVE_MEMBER*)(members), (DAT_COUNT)(count),               \
                   (DAT_IB_COLLECTIVE_RANK)(rank), (DAT_IB_COLLECTIVE_ID)(id),             \
                   (DAT_IB_COLLECTIVE_GROUP*)(layout), (DAT_PZ_HANDLE)(pz),                \
                   (DAT_CONTEXT)(context))
#define dat_ib_collective_free_group(group) \
  dat_extension_op((DAT_IB_COLLECTIVE_HANDLE)(group), (DAT_IB_OP)DAT_IB_COLLECTIVE_FREE_GROUP_OP)
#define dat_ib_collective_set_clock(group, time, context)                                        \
  dat_extension_op((DAT_IB_COLLECTIVE_HANDLE)(group), (DAT_IB_OP)DAT_IB_COLLECTIVE_SET_CLOCK_OP, \
                   (DAT_UINT64)(time), (DAT_CONTEXT)(context))
#define dat_ib_collective_read_clock(group, time)                                                 \
  dat_extension_op((DAT_IB_COLLECTIVE_HANDLE)(group), (DAT_IB_OP)DAT_IB_COLLECTIVE_READ_CLOCK_OP, \
                   (DAT_UINT64*)(time))

/* Operations, named as in MPI */

#define FAUXBAND_DAT2_COLLECTIVE(group, name, context, flags, ...)                              \
  dat_extension_op((DAT_IB_COLLECTIVE_HANDLE)(group), (DAT_IB_OP)DAT_IB_COLLECTIVE_##name##_OP, \
                   __VA_ARGS__, (DAT_CONTEXT)(context), (DAT_COMPLETION_FLAGS)(flags))

#define dat_ib_collective_broadcast(group, buffer, size, root, context, flags)    \
  FAUXBAND_DAT2_COLLECTIVE(group, BROADCAST, context, flags, (DAT_PVOID)(buffer), \
                           (DAT_COUNT)(size), (DAT_IB_COLLECTIVE_RANK)(root))
#define dat_ib_collective_scatter(group, from, from_size, to, to_size, root, context, flags) \
  FAUXBAND_DAT2_COLLECTIVE(group, SCATTER, context, flags, (DAT_PVOID)(from),                \
                           (DAT_COUNT)(from_size), (DAT_PVOID)(to), (DAT_COUNT)(to_size),    \
                           (DAT_IB_COLLECTIVE_RANK)(root))
#define dat_ib_collective_scatterv(group, from, from_sizes, from_offsets, to, to_size, root,      \
                                   context, flags)                                                \
  FAUXBAND_DAT2_COLLECTIVE(group, SCATTERV, context, flags, (DAT_PVOID)(from),                    \
                           (DAT_COUNT*)(from_sizes), (DAT_COUNT*)(from_offsets), (DAT_PVOID)(to), \
                           (DAT_COUNT)(to_size), (DAT_IB_COLLECTIVE_RANK)(root))
#define dat_ib_collective_gather(group, from, from_size, to, to_size, root, context, flags) \
  FAUXBAND_DAT2_COLLECTIVE(group, GATHER, context, flags, (DAT_PVOID)(from),                \
                           (DAT_COUNT)(from_size), (DAT_PVOID)(to), (DAT_COUNT)(to_size),   \
                           (DAT_IB_COLLECTIVE_RANK)(root))
#define dat_ib_collective_gatherv(group, from, from_size, to, to_sizes, to_offsets, root, context, \
                                  flags)                                                           \
  FAUXBAND_DAT2_COLLECTIVE(group, GATHERV, context, flags, (DAT_PVOID)(from),                      \
                           (DAT_COUNT)(from_size), (DAT_PVOID)(to), (DAT_COUNT*)(to_sizes),        \
                           (DAT_COUNT*)(to_offsets), (DAT_IB_COLLECTIVE_RANK)(root))
#define dat_ib_collective_allgather(group, from, from_size, to, to_size, context, flags) \
  FAUXBAND_DAT2_COLLECTIVE(group, ALLGATHER, context, flags, (DAT_PVOID)(from),          \
                           (DAT_COUNT)(from_size), (DAT_PVOID)(to), (DAT_COUNT)(to_size))
#define dat_ib_collective_allgatherv(group, from, from_size, to, to_sizes, to_offsets, context, \
                                     flags)                                                     \
  FAUXBAND_DAT2_COLLECTIVE(group, ALLGATHERV, context, flags, (DAT_PVOID)(from),                \
                           (DAT_COUNT)(from_size), (DAT_PVOID)(to), (DAT_COUNT*)(to_sizes),     \
                           (DAT_COUNT*)(to_offsets))
#define dat_ib_collective_alltoall(group, from, from_size, to, to_size, context, flags) \
  FAUXBAND_DAT2_COLLECTIVE(group, ALLTOALL, context, flags, (DAT_PVOID)(from),          \
                           (DAT_COUNT)(from_size), (DAT_PVOID)(to), (DAT_COUNT)(to_size))
#define dat_ib_collective_alltoallv(group, from, from_sizes, from_offsets, to, to_sizes,          \
                                    to_offsets, context, flags)                                   \
  FAUXBAND_DAT2_COLLECTIVE(group, ALLTOALLV, context, flags, (DAT_PVOID)(from),                   \
                           (DAT_COUNT*)(from_sizes), (DAT_COUNT*)(from_offsets), (DAT_PVOID)(to), \
                           (DAT_COUNT*)(to_sizes), (DAT_COUNT*)(to_offsets))
#define dat_ib_collective_reduce(group, from, from_size, to, to_size, op, type, root, context, \
                                 flags)                                                        \
  FAUXBAND_DAT2_COLLECTIVE(group, REDUCE, context, flags, (DAT_PVOID)(from),                   \
                           (DAT_COUNT)(from_size), (DAT_PVOID)(to), (DAT_COUNT)(to_size),      \
                           (DAT_IB_COLLECTIVE_REDUCE_DATA_OP)(op),                             \
                           (DAT_IB_COLLECTIVE_DATA_TYPE)(type), (DAT_IB_COLLECTIVE_RANK)(root))
#define dat_ib_collective_allreduce(group, from, from_size, to, to_size, op, type, context, flags) \
  FAUXBAND_DAT2_COLLECTIVE(group, ALLREDUCE, context, flags, (DAT_PVOID)(from),                    \
                           (DAT_COUNT)(from_size), (DAT_PVOID)(to), (DAT_COUNT)(to_size),          \
                           (DAT_IB_COLLECTIVE_REDUCE_DATA_OP)(op),                                 \
                           (DAT_IB_COLLECTIVE_DATA_TYPE)(type))
#define dat_ib_collective_reduce_scatter(group, from, from_size, to, to_sizes, op, type, context, \
                                         flags)                                                   \
  FAUXBAND_DAT2_COLLECTIVE(group, REDUCE_SCATTER, context, flags, (DAT_PVOID)(from),              \
                           (DAT_COUNT)(from_size), (DAT_PVOID)(to), (DAT_COUNT*)(to_sizes),       \
                           (DAT_IB_COLLECTIVE_REDUCE_DATA_OP)(op),                                \
                           (DAT_IB_COLLECTIVE_DATA_TYPE)(type))
#define dat_ib_collective_scan(group, from, from_size, to, to_size, op, type, context, flags)      \
  FAUXBAND_DAT2_COLLECTIVE(group, SCAN, context, flags, (DAT_PVOID)(from), (DAT_COUNT)(from_size), \
                           (DAT_PVOID)(to), (DAT_COUNT)(to_size),                                  \
                           (DAT_IB_COLLECTIVE_REDUCE_DATA_OP)(op),                                 \
                           (DAT_IB_COLLECTIVE_DATA_TYPE)(type))
#define dat_ib_collective_barrier(group, context, flags)                                       \
  dat_extension_op((DAT_IB_COLLECTIVE_HANDLE)(group), (DAT_IB_OP)DAT_IB_COLLECTIVE_BARRIER_OP, \
                   (DAT_CONTEXT)(context), (DAT_COMPLETION_FLAGS)(flags))

#endif /* FAUXBAND_DAT2_IB_COLLECTIVES_H_ */
