#include "registry/provider_library.h"

#include <dlfcn.h>
#include <unistd.h>

#include <filesystem>

namespace fauxband::registry {
namespace {

// The reference providers import the registry's calls without naming libdat2 as a dependency. They
// would not find them in a program that loaded us privately, as interpreters and plug-ins do.
void MakeRegistryGlobal() {
  Dl_info self;
  if (dladdr(reinterpret_cast<void*>(&MakeRegistryGlobal), &self) == 0) return;
  if (void* library = dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL))
    dlclose(library);
}

// A bare name is also looked for beside the registry. Our search path says so too, but a
// sanitizer's dlopen does not use it.
absl::StatusOr<void*> OpenLibrary(const std::string& name) {
  const auto open = [](const char* path) -> absl::StatusOr<void*> {
    if (void* library = dlopen(path, RTLD_NOW | RTLD_GLOBAL)) return library;
    return ErrnoError(ENOENT, "%s", dlerror());
  };
  Dl_info self;
  const bool is_bare = name.find('/') == std::string::npos &&
                       dladdr(reinterpret_cast<void*>(&OpenLibrary), &self) != 0;
  absl::StatusOr<void*> library = open(name.c_str());
  if (library.ok() || !is_bare) return library;
  const auto beside = std::filesystem::path(self.dli_fname).replace_filename(name);
  return access(beside.c_str(), F_OK) == 0 ? open(beside.c_str()) : library;
}

}  // namespace

DAT_PROVIDER_INFO InfoOf(const ProviderKey& key) {
  DAT_PROVIDER_INFO info = {.dapl_version_major = key.major_version,
                            .dapl_version_minor = key.minor_version,
                            .is_thread_safe = key.thread_safe ? DAT_TRUE : DAT_FALSE};
  key.ia_name.copy(info.ia_name, sizeof(info.ia_name) - 1);
  return info;
}

absl::StatusOr<std::unique_ptr<ProviderLibrary>> ProviderLibrary::Load(const ConfEntry& entry) {
  if (entry.key.major_version != DAT_VERSION_MAJOR) {
    return ErrnoError(ENOTSUP, "%s is a DAT %d provider; only DAT 2 providers can be loaded",
                      entry.library, entry.key.major_version);
  }
  MakeRegistryGlobal();
  FAUX_ASSIGN_OR_RETURN(void* const library, OpenLibrary(entry.library));
  const auto init =
      reinterpret_cast<DAT_PROVIDER_INIT_FUNC>(dlsym(library, DAT_PROVIDER_INIT_FUNC_STR));
  if (init == nullptr) {
    dlclose(library);
    return ErrnoError(ENOEXEC, "%s is not a DAT provider: it has no %s", entry.library,
                      DAT_PROVIDER_INIT_FUNC_STR);
  }
  std::unique_ptr<ProviderLibrary> loaded(new ProviderLibrary(library, entry));
  init(&loaded->info_, loaded->instance_data_.c_str());
  return loaded;
}

ProviderLibrary::~ProviderLibrary() {
  const auto fini =
      reinterpret_cast<DAT_PROVIDER_FINI_FUNC>(dlsym(library_, DAT_PROVIDER_FINI_FUNC_STR));
  if (run_fini_ && fini != nullptr) fini(&info_);
  if (unload_) dlclose(library_);
}

}  // namespace fauxband::registry
