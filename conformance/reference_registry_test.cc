// The reference registry unloads a provider at its last close. The process must still have one
// emulator, or a fault would be added to one that the provider no longer uses.

#include <dat2/udat.h>
#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

#include "base/testing/reference_dat.h"
#include "fauxband/fauxband.h"
#include "gtest/gtest.h"

// NOLINTNEXTLINE(bugprone-macro-parentheses): `function` is a name.
#define FIND(library, function) reinterpret_cast<decltype(&function)>(dlsym(library, #function))

namespace {

TEST(ReferenceRegistryTest, FaultReachesAProviderThatWasClosedAndOpenedAgain) {
  SKIP_WITHOUT_REFERENCE_DAT();
  const std::string conf = testing::TempDir() + "dat.conf";
  std::ofstream(conf) << "faux0 u2.0 nonthreadsafe default "
                      << std::filesystem::absolute("prefix/lib/fauxband/libdaplfaux.so.2")
                      << " fauxband.0.1 \"faux0\" \"\"\n";
  // It reads the variable as it is loaded.
  setenv("DAT_OVERRIDE", conf.c_str(), 1);
  void* registry = dlopen("libdat2.so.2", RTLD_NOW | RTLD_GLOBAL);
  ASSERT_NE(registry, nullptr) << dlerror();
  ASSERT_EQ(FIND(registry, dat_csp_create), nullptr) << "this is our registry";

  // Opens the IA, tries to make a PZ, and closes the IA.
  const auto type_of_pz_create = [registry] {
    char name[] = "faux0";
    DAT_EVD_HANDLE async_evd = nullptr;
    DAT_IA_HANDLE ia = nullptr;
    DAT_PZ_HANDLE pz = nullptr;
    EXPECT_EQ(FIND(registry, dat_ia_openv)(name, 8, &async_evd, &ia, 2, 0, DAT_FALSE), DAT_SUCCESS);
    const DAT_RETURN returned = FIND(registry, dat_pz_create)(ia, &pz);
    EXPECT_EQ(FIND(registry, dat_ia_close)(ia, DAT_CLOSE_ABRUPT_FLAG), DAT_SUCCESS);
    return DAT_GET_TYPE(returned);
  };
  EXPECT_EQ(type_of_pz_create(), DAT_SUCCESS);

  const int fault = fauxband_fault_add("fail-call call=ibv_alloc_pd errno=ENOMEM");
  ASSERT_GE(fault, 0) << fauxband_last_error();
  EXPECT_EQ(type_of_pz_create(), DAT_INSUFFICIENT_RESOURCES);
  EXPECT_EQ(type_of_pz_create(), DAT_INSUFFICIENT_RESOURCES);
  EXPECT_EQ(fauxband_fault_count(fault), 2);

  ASSERT_EQ(fauxband_fault_remove(fault), 0);
  EXPECT_EQ(type_of_pz_create(), DAT_SUCCESS);
  EXPECT_EQ(fauxband_object_count(), 0);
}

}  // namespace
