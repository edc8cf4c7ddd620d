// Lists the IAs of dat.conf, opens each, and prints its address.

#include <arpa/inet.h>
#include <dat2/udat.h>
#include <stdio.h>

enum { kMaxEntries = 64 };

static const char* address_of(DAT_PROVIDER_INFO* entry, char text[INET_ADDRSTRLEN]) {
  DAT_EVD_HANDLE evd = DAT_HANDLE_NULL;
  DAT_IA_HANDLE ia = DAT_HANDLE_NULL;
  DAT_IA_ATTR attributes;
  if (dat_ia_openv(entry->ia_name, 8, &evd, &ia, entry->dapl_version_major,
                   entry->dapl_version_minor, entry->is_thread_safe) != DAT_SUCCESS ||
      dat_ia_query(ia, &evd, DAT_IA_FIELD_ALL, &attributes, 0, NULL) != DAT_SUCCESS) {
    return "does not open";
  }
  inet_ntop(AF_INET, &((struct sockaddr_in*)attributes.ia_address_ptr)->sin_addr, text,
            INET_ADDRSTRLEN);
  return dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG) == DAT_SUCCESS ? text : "does not close";
}

int main(void) {
  static DAT_PROVIDER_INFO entries[kMaxEntries];
  DAT_PROVIDER_INFO* list[kMaxEntries];
  DAT_COUNT count = 0;
  for (int i = 0; i < kMaxEntries; ++i) list[i] = &entries[i];
  if (dat_registry_list_providers(kMaxEntries, &count, list) != DAT_SUCCESS) return 1;
  for (DAT_PROVIDER_INFO* entry = entries; entry < entries + count; ++entry) {
    char text[INET_ADDRSTRLEN];
    printf("%s, u%u.%u, %s: %s\n", entry->ia_name, entry->dapl_version_major,
           entry->dapl_version_minor, entry->is_thread_safe ? "threadsafe" : "nonthreadsafe",
           address_of(entry, text));
  }
  return 0;
}
