// A provider that is another one with a mutation. Its instance data is three words: the mutation's
// name or "None", the other's library, and the other's instance data.
//
// Calls are dispatched through the first word of a handle, so it changes the other's table in
// place.

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <sstream>
#include <string>

#include "conformance/mutant/mutations.h"

namespace fauxband::conformance {
namespace {

void* library = nullptr;
DAT_PROVIDER* table = nullptr;

// Only an object tells where its provider's table is.
DAT_PROVIDER* TableOf(DAT_PROVIDER_INFO info) {
  DAT_EVD_HANDLE async_evd = nullptr;
  DAT_IA_HANDLE ia = nullptr;
  if (dat_ia_openv(info.ia_name, 1, &async_evd, &ia, info.dapl_version_major,
                   info.dapl_version_minor, info.is_thread_safe) != DAT_SUCCESS) {
    std::abort();
  }
  DAT_PROVIDER* found = DAT_HANDLE_TO_PROVIDER(async_evd);
  dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG);
  return found;
}

}  // namespace

extern "C" void dat_provider_init(const DAT_PROVIDER_INFO* info, const char* instance_data) {
  std::string name;
  std::string path;
  std::string inner_data;
  std::istringstream(instance_data) >> name >> path >> inner_data;
  library = dlopen(path.c_str(), RTLD_NOW);
  if (library == nullptr) {
    std::fprintf(stderr, "%s\n", dlerror());
    return;
  }
  reinterpret_cast<DAT_PROVIDER_INIT_FUNC>(dlsym(library, DAT_PROVIDER_INIT_FUNC_STR))(
      info, inner_data.c_str());
  table = TableOf(*info);
  original = *table;
  for (const Mutation& mutation : Mutations()) {
    if (name == mutation.name) mutation.apply(*table);
  }
}

extern "C" void dat_provider_fini(const DAT_PROVIDER_INFO* info) {
  *table = original;
  reinterpret_cast<DAT_PROVIDER_FINI_FUNC>(dlsym(library, DAT_PROVIDER_FINI_FUNC_STR))(info);
}

}  // namespace fauxband::conformance
