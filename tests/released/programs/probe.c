// An ordinary verbs and rdma_cm program that shows what the command set up: probe ACTION

#include <arpa/inet.h>
#include <endian.h>
#include <inttypes.h>
#include <rdma/rdma_cma.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "tests/released/programs/end.h"
#include "tests/released/programs/need.h"

static struct rdma_cm_id* bind_to(uint32_t address, uint16_t port) {
  struct rdma_cm_id* id = NULL;
  struct sockaddr_in name = {AF_INET, htons(port), {htonl(address)}};
  DONE(rdma_create_id, NULL, &id, NULL, RDMA_PS_TCP);
  DONE(rdma_bind_addr, id, (struct sockaddr*)&name);
  return id;
}

// Finds each device by its address.
static int devices(void) {
  int count = 0;
  ibv_free_device_list(MADE(ibv_get_device_list, &count));
  for (int index = 0; index < count; ++index) {
    struct rdma_cm_id* id = bind_to(INADDR_LOOPBACK + index, 0);
    struct ibv_port_attr port = {0};
    DONE(ibv_query_port, id->verbs, 1, &port);
    printf("127.0.0.%d %s guid %016" PRIx64 " lid %d gids", index + 1, id->verbs->device->name,
           be64toh(ibv_get_device_guid(id->verbs->device)), port.lid);
    struct ibv_gid_entry entry;
    char text[INET6_ADDRSTRLEN];
    for (uint32_t gid = 0; ibv_query_gid_ex(id->verbs, 1, gid, &entry, 0) == 0; ++gid) {
      printf(" %s", inet_ntop(AF_INET6, entry.gid.raw, text, sizeof text));
    }
    putchar('\n');
    DONE(rdma_destroy_id, id);
  }
  return 0;
}

#define SHOW(structure, key) printf(#key " = %" PRIu64 "\n", (uint64_t)(structure).key)

// Prints what verbs report of the profile, as `fauxband profile show` would.
static int limits(void) {
  static char byte;
  struct ibv_context* context = open_device(0);
  struct ibv_pd* pd = MADE(ibv_alloc_pd, context);
  const struct ibv_mr* mr = MADE(ibv_reg_mr, pd, &byte, 1, IBV_ACCESS_REMOTE_READ);
  struct ibv_device_attr device = {0};
  struct ibv_port_attr port = {0};
  DONE(ibv_query_device, context, &device);
  DONE(ibv_query_port, context, 1, &port);
  printf("link_layer = \"%s\"\nmtu = %d\nvendor_id = 0x%06x\nequal_keys = %s\n",
         port.link_layer == IBV_LINK_LAYER_ETHERNET ? "ethernet" : "infiniband",
         128 << port.active_mtu, device.vendor_id, mr->lkey == mr->rkey ? "true" : "false");
  SHOW(device, vendor_part_id);
  SHOW(device, max_qp);
  SHOW(device, max_qp_wr);
  SHOW(device, max_sge);
  SHOW(device, max_sge_rd);
  SHOW(device, max_qp_rd_atom);
  SHOW(device, max_qp_init_rd_atom);
  SHOW(device, max_cq);
  SHOW(device, max_cqe);
  SHOW(device, max_pd);
  SHOW(device, max_mr);
  SHOW(device, max_mr_size);
  SHOW(device, max_mw);
  SHOW(device, max_ah);
  SHOW(device, max_srq);
  SHOW(device, max_srq_wr);
  SHOW(device, max_srq_sge);
  SHOW(device, max_mcast_grp);
  SHOW(device, max_mcast_qp_attach);
  SHOW(device, max_total_mcast_qp_attach);
  SHOW(port, max_msg_sz);
  SHOW(port, pkey_tbl_len);
  SHOW(port, gid_tbl_len);
  return ibv_close_device(context);
}

static int write_once(int unmap_first) {
  const struct end a = open_end(0);
  const struct end b = open_end(1);
  // Over two hours, so that only a time scale lets the retries run out within a test.
  connect_ends(&a, &b, 31);
  if (unmap_first) DONE(munmap, a.mr->addr, a.mr->length);
  const enum ibv_wc_status status = transfer(&a, &b, IBV_WR_RDMA_WRITE);
  puts(ibv_wc_status_str(status));
  close_end(&a);
  close_end(&b);
  return status != IBV_WC_SUCCESS;
}

static int write_mapped(void) { return write_once(0); }

static int write_unmapped(void) { return write_once(1); }

static char try_a_pd(struct ibv_context* context) {
  struct ibv_pd* pd = ibv_alloc_pd(context);
  if (pd != NULL) DONE(ibv_dealloc_pd, pd);
  return pd != NULL ? '.' : 'x';
}

// Prints an x for each of 32 calls that fails.
static int pds(void) {
  struct ibv_context* context = open_device(0);
  for (int call = 0; call < 32; ++call) putchar(try_a_pd(context));
  putchar('\n');
  return ibv_close_device(context);
}

// Crashes if its second call fails.
static int careless(void) {
  struct ibv_context* context = open_device(0);
  if (try_a_pd(context) == 'x') abort();
  return ibv_close_device(context);
}

static int take_port(void) { return rdma_destroy_id(bind_to(INADDR_LOOPBACK, 7471)); }

// Holds a QP and a port. Tries a PD for each letter of its input, until a "q".
static int hold(void) {
  const struct end end = open_end(0);
  struct rdma_cm_id* id = bind_to(INADDR_LOOPBACK, 7471);
  printf("holding 0x%06x\n", end.qp->qp_num);
  for (int letter = 0; (letter = getchar()) != 'q' && letter != EOF;) {
    printf("%c%c\n", letter, try_a_pd(end.context));
  }
  close_end(&end);
  return rdma_destroy_id(id);
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    int (*run)(void);
  } kActions[] = {
      {"devices", devices},
      {"limits", limits},
      {"write", write_mapped},
      {"write-unmapped", write_unmapped},
      {"pds", pds},
      {"careless", careless},
      {"take-port", take_port},
      {"hold", hold},
  };
  // Some actions crash on purpose, and must leave no core file.
  DONE(setrlimit, RLIMIT_CORE, &(struct rlimit){0});
  (void)setvbuf(stdout, NULL, _IOLBF, 0);
  for (size_t i = 0; argc == 2 && i < sizeof kActions / sizeof kActions[0]; ++i) {
    if (strcmp(argv[1], kActions[i].name) == 0) return kActions[i].run();
  }
  return 64;
}
