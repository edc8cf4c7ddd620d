#include "cli/layout.h"

#include <fcntl.h>

#include <array>
#include <fstream>

#include "base/file.h"
#include "emu/link/folder.h"
#include "emu/settings.h"

namespace fauxband::cli {
namespace {

// The file holds their values in this order, each ended by a NUL.
constexpr std::array kLayoutVariables = {emu::kHostsVariable, emu::kTopologyVariable,
                                         emu::kDevicesVariable, emu::kDeviceNameVariable};

std::string LayoutPath(const std::string& fabric) { return fabric + "/" + emu::kLayoutName; }

}  // namespace

void WriteLayout(const std::string& fabric, const Environment& environment) {
  std::string content;
  for (const char* variable : kLayoutVariables) content += environment.Get(variable) + '\0';
  if (content.size() == kLayoutVariables.size()) return;
  // Not truncated first, so that a reader never finds it empty. The reader ignores what follows.
  const UniqueFd file(
      open(LayoutPath(fabric).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (file.valid()) WriteAll(file.get(), content);
}

void ReadLayout(const std::string& fabric, Environment& environment) {
  std::ifstream file(LayoutPath(fabric));
  const bool has_hosts = !environment.Get(emu::kHostsVariable).empty() ||
                         !environment.Get(emu::kTopologyVariable).empty();
  for (const char* variable : kLayoutVariables) {
    std::string value;
    if (!std::getline(file, value, '\0')) return;
    const bool names_hosts = variable == emu::kHostsVariable || variable == emu::kTopologyVariable;
    if (environment.Get(variable).empty() && !(names_hosts && has_hosts))
      environment.Set(variable, value);
  }
}

}  // namespace fauxband::cli
