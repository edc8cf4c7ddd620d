#include "registry/dat1/dat2.h"

#include <dlfcn.h>

#include "registry/handles.h"

namespace fauxband::dat1 {

const Dat2& Dat2::Get() {
#define FAUX_FIND_ENTRY(name) \
  reinterpret_cast<decltype(Dat2::name)>(dlvsym(RTLD_DEFAULT, #name, "DAT_2.0")),
  static const Dat2 table = {FAUX_DAT1_CALLS(FAUX_FIND_ENTRY)};
#undef FAUX_FIND_ENTRY
  return table;
}

DAT_IA_HANDLE ConsumersHandle(DAT_IA_HANDLE ia) {
  DAT_IA_HANDLE number = nullptr;
  return registry::IsAddress(ia) && dats_get_ia_handle(ia, &number) == DAT_SUCCESS ? number : ia;
}

}  // namespace fauxband::dat1
