#include "registry/providers.h"

#include <algorithm>
#include <cstdlib>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/os.h"
#include "registry/handles.h"

namespace fauxband::registry {
namespace {

bool TracingIsOn() {
  const char* mask = std::getenv("DAT_DBG_TYPE");
  return mask != nullptr && std::strtoul(mask, nullptr, 16) != 0;
}

bool Serves(const ProviderKey& key, const ProviderKey& wanted) {
  return key.major_version == wanted.major_version && key.thread_safe == wanted.thread_safe &&
         key.minor_version >= wanted.minor_version;
}

std::string Describe(const ProviderKey& key) {
  return absl::StrCat(Quoted(key.ia_name), " ", DescribeVariant(key));
}

std::string ExplainMismatch(const std::vector<ProviderKey>& keys, const ProviderKey& wanted) {
  const bool has_version = std::ranges::any_of(keys, [&](ProviderKey key) {
    key.thread_safe = wanted.thread_safe;
    return Serves(key, wanted);
  });
  const auto append = [](std::string* out, const ProviderKey& key) {
    *out += DescribeVariant(key);
  };
  return absl::StrFormat("wrong %s: the program asks for %s, and the name is registered as %s",
                         has_version ? "thread safety" : "version", DescribeVariant(wanted),
                         absl::StrJoin(keys, " and ", append));
}

}  // namespace

Providers& Providers::Get() {
  // Never destroyed: programs close adapters from exit handlers.
  static auto* const providers = new Providers;
  return *providers;
}

Providers::Providers() : tracing_(TracingIsOn()), conf_(ReadDatConf(DatConfPath())) {
  // A missing file is reported only when it matters: providers can be registered without one.
  if (!conf_.ok()) return;
  for (const std::string& problem : conf_->problems) Report(problem);
  Trace(absl::StrCat("read ", conf_->entries.size(), " entries from ", conf_->path));
}

DAT_RETURN Providers::Add(const ProviderKey& key, const DAT_PROVIDER* table) {
  const MutexLock lock(mutex_);
  if (Find(key) != nullptr) return Error(DAT_PROVIDER_ALREADY_REGISTERED);
  registrations_.push_back({.key = key, .table = table});
  if (!provider_tables.Add(table)) {
    registrations_.pop_back();
    Report(absl::StrCat("cannot register ", Describe(key), ": the limit is ",
                        ProviderTables::kCapacity, " providers"));
    return Error(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY);
  }
  Trace("registered " + Describe(key));
  return DAT_SUCCESS;
}

DAT_RETURN Providers::Remove(const ProviderKey& key, const DAT_PROVIDER* table) {
  const MutexLock lock(mutex_);
  Registration* registration = Find(key);
  if (registration == nullptr) return BadArgument(DAT_INVALID_ARG2);
  if (registration->table != table) return BadArgument(DAT_INVALID_ARG1);
  if (registration->leases > 0) return Error(DAT_PROVIDER_IN_USE);
  Trace("unregistered " + Describe(key));
  provider_tables.Remove(table);
  registrations_.remove_if([&](const Registration& other) { return &other == registration; });
  return DAT_SUCCESS;
}

absl::StatusOr<Providers::Lease> Providers::Acquire(const ProviderKey& wanted) {
  const MutexLock lock(mutex_);
  std::vector<ProviderKey> keys = KeysNamed(wanted.ia_name);
  if (keys.empty()) return ErrnoError(ENOENT, "%s", ExplainUnknownName());
  std::ranges::stable_sort(keys, {}, &ProviderKey::minor_version);

  const auto lease = [this](Registration* registration) {
    ++registration->leases;
    return Lease(registration, {this});
  };
  std::vector<std::string> failures;
  for (const ProviderKey& key : keys) {
    if (!Serves(key, wanted)) continue;
    if (Registration* registration = Find(key)) return lease(registration);
    if (!conf_.ok()) continue;
    for (const ConfEntry& entry : conf_->entries) {
      if (entry.key != key) continue;
      const absl::StatusOr<Registration*> loaded = Load(entry);
      if (loaded.ok()) return lease(*loaded);
      failures.push_back(
          absl::StrCat(conf_->path, ":", entry.line, ": ", loaded.status().message()));
      Trace(failures.back());
    }
  }
  return ErrnoError(
      ENOENT, "%s",
      failures.empty() ? ExplainMismatch(keys, wanted) : absl::StrJoin(failures, "; "));
}

absl::StatusOr<std::vector<ProviderKey>> Providers::ConfiguredKeys() const {
  FAUX_RETURN_IF_ERROR(conf_.status());
  std::vector<ProviderKey> keys;
  std::set<std::string> seen;
  for (const ConfEntry& entry : conf_->entries) {
    if (seen.insert(Describe(entry.key)).second) keys.push_back(entry.key);
  }
  return keys;
}

std::vector<ProviderKey> Providers::KeysNamed(const std::string& ia_name) {
  const MutexLock lock(mutex_);
  std::vector<ProviderKey> keys;
  const auto consider = [&](const ProviderKey& key) {
    if (key.ia_name == ia_name && std::ranges::count(keys, key) == 0) keys.push_back(key);
  };
  if (conf_.ok()) {
    for (const ConfEntry& entry : conf_->entries) consider(entry.key);
  }
  for (const Registration& registration : registrations_) consider(registration.key);
  return keys;
}

void Providers::Release(Registration& registration) {
  const MutexLock lock(mutex_);
  if (--registration.leases > 0 || registration.library == nullptr) return;
  const ProviderKey key = registration.key;
  const DAT_PROVIDER* table = registration.table;
  // The library's fini should remove the registration, which would destroy the library while its
  // fini runs. So the library is moved out of the registration first.
  std::unique_ptr<ProviderLibrary> library = std::move(registration.library);
  library.reset();
  // If the fini left the registration, remove it here, since its table has been unloaded.
  Remove(key, table);
  Trace("unloaded " + Describe(key));
}

Providers::Registration* Providers::Find(const ProviderKey& key) {
  const auto found = std::ranges::find(registrations_, key, &Registration::key);
  return found == registrations_.end() ? nullptr : &*found;
}

absl::StatusOr<Providers::Registration*> Providers::Load(const ConfEntry& entry) {
  Trace(absl::StrCat("loading ", entry.library, " for ", Describe(entry.key)));
  const size_t before = registrations_.size();
  FAUX_ASSIGN_OR_RETURN(std::unique_ptr<ProviderLibrary> library, ProviderLibrary::Load(entry));
  Registration* registration = Find(entry.key);
  if (registrations_.size() > before + (registration != nullptr ? 1 : 0)) library->NeverUnload();
  if (registration == nullptr) {
    library->SkipFini();
    return ErrnoError(ENODEV, "%s was loaded but did not register the name (instance data %s)",
                      entry.library, Quoted(entry.instance_data));
  }
  registration->library = std::move(library);
  return registration;
}

std::string Providers::ExplainUnknownName() const {
  constexpr size_t kMaxNames = 64;
  std::set<std::string> distinct;
  if (conf_.ok()) {
    for (const ConfEntry& entry : conf_->entries) distinct.insert(Quoted(entry.key.ia_name));
  }
  for (const Registration& other : registrations_) distinct.insert(Quoted(other.key.ia_name));
  std::vector<std::string> names(distinct.begin(), distinct.end());
  if (names.size() > kMaxNames) {
    names.resize(kMaxNames);
    names.push_back(absl::StrCat("and ", distinct.size() - kMaxNames, " more"));
  }
  return absl::StrCat(
      conf_.ok() ? "no such name in " + conf_->path
                 : absl::StrCat("no such name, and no dat.conf (", conf_.status().message(), ")"),
      names.empty() ? "; there are no names" : "; the names are ", absl::StrJoin(names, ", "));
}

void Providers::Trace(const std::string& message) const {
  if (tracing_) Report("registry: " + message);
}

}  // namespace fauxband::registry
