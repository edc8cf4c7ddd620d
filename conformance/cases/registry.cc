// The registry, and how the provider takes part in it.

#include <algorithm>
#include <cstring>
#include <string>
#include <vector>

#include "conformance/fixture/fixture.h"

namespace fauxband::conformance {
namespace {

// The least that a registry can open and close. It is its own IA.
class TinyProvider {
 public:
  explicit TinyProvider(const DAT_PROVIDER_INFO& info) : info_(info) {
    table_.device_name = info_.ia_name;
    table_.ia_open_func = [](DAT_NAME_PTR, DAT_COUNT, DAT_EVD_HANDLE*, DAT_IA_HANDLE* ia) {
      *ia = registered_;
      return DAT_RETURN{DAT_SUCCESS};
    };
    table_.ia_query_func = [](DAT_IA_HANDLE, DAT_EVD_HANDLE*, DAT_IA_ATTR_MASK, DAT_IA_ATTR*,
                              DAT_PROVIDER_ATTR_MASK,
                              DAT_PROVIDER_ATTR*) { return DAT_RETURN{DAT_SUCCESS}; };
    table_.ia_close_func = [](DAT_IA_HANDLE, DAT_CLOSE_FLAGS) { return DAT_RETURN{DAT_SUCCESS}; };
  }

  DAT_RETURN Add() {
    registered_ = this;
    return dat_registry_add_provider(&table_, &info_);
  }
  DAT_RETURN Remove() const { return dat_registry_remove_provider(own_table_, &info_); }

 private:
  static inline TinyProvider* registered_ = nullptr;

  // A handle's first word points to its provider's table.
  const DAT_PROVIDER* own_table_ = &table_;
  DAT_PROVIDER table_ = {};
  DAT_PROVIDER_INFO info_;
};

using Registry = Fixture;

constexpr DAT_PROVIDER_INFO kTiny = {"conformance-tiny", 2, 1, DAT_FALSE};
constexpr DAT_RETURN kNotFound = DAT_PROVIDER_NOT_FOUND | DAT_RETURN{DAT_NAME_NOT_REGISTERED};

DAT_RETURN Open(DAT_PROVIDER_INFO key, DAT_IA_HANDLE* ia) {
  DAT_EVD_HANDLE async_evd = nullptr;
  return dat_ia_openv(key.ia_name, 8, &async_evd, ia, key.dapl_version_major,
                      key.dapl_version_minor, key.is_thread_safe);
}

bool SameName(const DAT_PROVIDER_INFO& a, const DAT_PROVIDER_INFO& b) {
  return std::strcmp(a.ia_name, b.ia_name) == 0;
}

REQUIRED(Registry, AProviderIsAddedAndRemovedOnce, "REG-1") {
  TinyProvider tiny(kTiny);
  MUST(tiny.Add());
  EXPECT_RETURNS(tiny.Add(), DAT_PROVIDER_ALREADY_REGISTERED);
  MUST(tiny.Remove());
  EXPECT_RETURNS(tiny.Remove(), DAT_INVALID_PARAMETER);
}

REQUIRED(Registry, VersionAndThreadSafetyArePartOfTheKey, "REG-1") {
  TinyProvider all[] = {TinyProvider(kTiny), TinyProvider({"conformance-tiny", 3, 1, DAT_FALSE}),
                        TinyProvider({"conformance-tiny", 2, 2, DAT_FALSE}),
                        TinyProvider({"conformance-tiny", 2, 1, DAT_TRUE})};
  for (TinyProvider& tiny : all) MUST(tiny.Add());
  for (const TinyProvider& tiny : all) MUST(tiny.Remove());
}

REQUIRED(Registry, AProviderInUseStays, "REG-1") {
  TinyProvider tiny(kTiny);
  MUST(tiny.Add());
  DAT_IA_HANDLE opened = nullptr;
  MUST(Open(kTiny, &opened));
  EXPECT_RETURNS(tiny.Remove(), DAT_PROVIDER_IN_USE);
  MUST(dat_ia_close(opened, DAT_CLOSE_ABRUPT_FLAG));
  MUST(tiny.Remove());
  EXPECT_RETURNS(Open(kTiny, &opened), kNotFound);
}

REQUIRED(Registry, OpenNeedsAMatch, "REG-2") {
  TinyProvider tiny(kTiny);
  MUST(tiny.Add());
  DAT_IA_HANDLE opened = nullptr;
  EXPECT_RETURNS(Open({"conformance-tin", 2, 1, DAT_FALSE}, &opened), kNotFound);
  EXPECT_RETURNS(Open({"Conformance-tiny", 2, 1, DAT_FALSE}, &opened), kNotFound);
  EXPECT_RETURNS(Open({"conformance-tiny", 1, 1, DAT_FALSE}, &opened), kNotFound);
  EXPECT_RETURNS(Open({"conformance-tiny", 2, 2, DAT_FALSE}, &opened), kNotFound);
  EXPECT_RETURNS(Open({"conformance-tiny", 2, 1, DAT_TRUE}, &opened), kNotFound);
  MUST(tiny.Remove());
}

ADVISORY(Registry, AHigherMinorVersionServes, "REG-2") {
  TinyProvider tiny(kTiny);
  MUST(tiny.Add());
  DAT_IA_HANDLE opened = nullptr;
  MUST(Open({"conformance-tiny", 2, 0, DAT_FALSE}, &opened));
  MUST(dat_ia_close(opened, DAT_CLOSE_ABRUPT_FLAG));
  MUST(tiny.Remove());
}

REQUIRED(Registry, ListHasTheIaUnderTest, "REG-3") {
  EXPECT_TRUE(std::ranges::any_of(ListProviders(),
                                  [&](const auto& listed) { return SameName(listed, entry()); }));
}

REQUIRED(Registry, ListThatDoesNotFitGivesTheTotal, "REG-3") {
  std::vector<DAT_PROVIDER_INFO> entries = ListProviders();
  const DAT_COUNT total = entries.size();
  std::vector<DAT_PROVIDER_INFO*> pointers(total, entries.data());
  DAT_COUNT count = 0;
  EXPECT_RETURNS(dat_registry_list_providers(total - 1, &count, pointers.data()),
                 DAT_INVALID_PARAMETER);
  EXPECT_EQ(count, total);
  count = 0;
  EXPECT_RETURNS(dat_registry_list_providers(total, &count, nullptr), DAT_INVALID_PARAMETER);
  EXPECT_EQ(count, total);
}

REQUIRED(Registry, OpenRegistersOnlyItsOwnName, "REG-4") {
  EXPECT_RETURNS(TinyProvider(entry()).Add(), DAT_PROVIDER_ALREADY_REGISTERED);
  for (const DAT_PROVIDER_INFO& listed : ListProviders()) {
    if (SameName(listed, entry())) continue;
    TinyProvider other(listed);
    MUST(other.Add());
    MUST(other.Remove());
  }
}

REQUIRED(Registry, ProviderLastsUntilTheLastCloseAndOpensAgain, "REG-4") {
  DAT_IA_HANDLE first = ia();
  SwitchTo(OpenIa());
  MUST(CloseIa(first, DAT_CLOSE_ABRUPT_FLAG));
  NewEp();
  MUST(CloseIa(ia(), DAT_CLOSE_ABRUPT_FLAG));
  SwitchTo(OpenIa());
  NewEp();
}

}  // namespace
}  // namespace fauxband::conformance
