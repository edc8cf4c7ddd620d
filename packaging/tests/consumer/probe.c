/* Calls the library that USE_NAME chooses, in a way that only Fauxband's can answer. */

#if defined(USE_fauxband)
#include <fauxband/fauxband.h>
int main(void) { return fauxband_fault_add("drop") < 0; }
#elif defined(USE_verbs)
#include <rdma/rdma_cma.h>
#include <string.h>
int main(void) {
  struct ibv_context** devices = rdma_get_devices(NULL);
  return devices == NULL || strcmp(ibv_get_device_name(devices[0]->device), "faux0") != 0;
}
#elif defined(USE_dat2)
#include <dat2/udat.h>
int main(void) { return DAT_GET_TYPE(dat_csp_free(DAT_HANDLE_NULL)) != DAT_INVALID_HANDLE; }
#else
#include <dat/udat.h>
int main(void) { return DAT_GET_TYPE(dat_cr_reject(DAT_HANDLE_NULL)) != DAT_INVALID_HANDLE; }
#endif
