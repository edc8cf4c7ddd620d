// When preloaded, makes the errors of dat_pz_free keep their type and change their subtype.

#include <dat2/udat.h>
#include <dlfcn.h>

DAT_RETURN dat_pz_free(DAT_PZ_HANDLE pz) {
  DAT_RETURN (*const next)(DAT_PZ_HANDLE) = dlsym(RTLD_NEXT, "dat_pz_free");
  const DAT_RETURN code = next(pz);
  return code == DAT_SUCCESS ? code : (code & ~DAT_SUBTYPE_MASK) | DAT_INVALID_ARG1;
}
