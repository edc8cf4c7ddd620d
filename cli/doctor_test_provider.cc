// A DAT provider that misbehaves as its instance data says.

#include <dat2/udat.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>

extern "C" void dat_provider_init(const DAT_PROVIDER_INFO* /*info*/, const char* instance_data) {
  const std::string_view manner = instance_data;
  (void)std::fputs("last \033[2Jwords\n", stderr);
  if (manner == "crash") (void)std::raise(SIGKILL);
  if (manner == "exit") std::_Exit(EXIT_SUCCESS);
}
