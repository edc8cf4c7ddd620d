#pragma once

#include "dropin/verbs/object.h"

namespace fauxband::dropin {

// Gives `post` each request of a chain, under one lock, until it refuses one. Then transmits
// those that it took.
template <typename Request, typename Post>
int PostChain(const char* call, const Object& queue, Request* request, Request** bad, Post post) {
  const int error = ReturnErrno(call, [&] {
    return queue.emulator().Run([&] {
      for (; request != nullptr; request = request->next) FAUX_RETURN_IF_ERROR(post(*request));
      return absl::OkStatus();
    });
  });
  if (error != 0 && bad != nullptr) *bad = request;
  return error;
}

}  // namespace fauxband::dropin
