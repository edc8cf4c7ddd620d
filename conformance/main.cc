// fauxband-conformance, which `fauxband conform` runs.

#include <cstring>

#include "absl/strings/str_cat.h"
#include "conformance/fixture/ia_fixture.h"
#include "conformance/runner/runner.h"

namespace fauxband::conformance {
namespace {

std::string TextOf(const char (&name)[DAT_NAME_MAX_LENGTH]) {
  return {name, strnlen(name, sizeof name)};
}

// Opens the IA, and records what the reports say about it.
class Probe : public IaFixture {
  void TestBody() override {
    RecordProperty("Provider", absl::StrCat(TextOf(provider().provider_name), " ",
                                            provider().provider_version_major, ".",
                                            provider().provider_version_minor));
    RecordProperty("Adapter", TextOf(limits().adapter_name));
    RecordProperty("Vendor", TextOf(limits().vendor_name));
    RecordProperty("Address", HostOf(limits().ia_address_ptr));
  }
};

}  // namespace
}  // namespace fauxband::conformance

int main(int argc, char** argv) {
  namespace conformance = fauxband::conformance;
  return conformance::RunSuite(argc, argv, {.make = [] { return new conformance::Probe; }});
}
