// Makes the provider core, with this transport, into libdaplverbs.so.2.

#include "provider/core/backend.h"

#include "provider/verbs/device.h"

namespace fauxband::provider {

const transport::Backend& LinkedBackend() {
  static constexpr transport::Backend kBackend = {.provider_name = "Fauxband on verbs",
                                                  .open = verbs::OpenDevice};
  return kBackend;
}

}  // namespace fauxband::provider
