// FakeProvider as a library. It tells stderr of each init and fini, and the instance data chooses
// a misbehaviour: "unregistered" or "forgetful".

#include <cstdio>

#include "registry/testing/fake_provider.h"

namespace fauxband::registry {
namespace {

FakeProvider provider;
bool forgetful = false;

}  // namespace

extern "C" void dat_provider_init(const DAT_PROVIDER_INFO* info, const char* instance_data) {
  (void)std::fprintf(stderr, "init %s %u [%s]\n", info->ia_name, info->dapl_version_minor,
                     instance_data);
  provider.table.ia_open_func = [](char*, DAT_COUNT length, DAT_EVD_HANDLE*, DAT_IA_HANDLE* ia) {
    return provider.Open(length, ia);
  };
  forgetful = instance_data == std::string("forgetful");
  if (instance_data != std::string("unregistered"))
    dat_registry_add_provider(&provider.table, info);
}

extern "C" void dat_provider_fini(const DAT_PROVIDER_INFO* info) {
  (void)std::fprintf(stderr, "fini %s\n", info->ia_name);
  if (!forgetful) dat_registry_remove_provider(&provider.table, info);
}

}  // namespace fauxband::registry
