#pragma once

#include <memory>

#include "base/use.h"
#include "provider/core/dat.h"
#include "provider/core/lmr.h"
#include "provider/transport/resources.h"

namespace fauxband::provider {

// The memory window behind an RMR, and the binding that was last posted for it. A bind that has not
// completed shares it, so it can outlive its RMR.
class Window {
 public:
  struct Binding {
    // Null when unbound.
    Use<Lmr> lmr;
    DAT_LMR_TRIPLET range;
    DAT_MEM_PRIV_FLAGS privileges;
    DAT_RMR_CONTEXT key;
  };

  Window(Ia& ia, std::unique_ptr<transport::MemoryWindow> window)
      : ia_(ia), window_(std::move(window)) {}
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  ~Window() { Discard(); }

  // Null once discarded.
  transport::MemoryWindow* get() const { return window_.get(); }
  const Binding& binding() const { return binding_; }

  // Returns the previous LMR, which the adapter goes on using until the bind has completed.
  Use<Lmr> Rebind(Binding binding) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  // Deallocates the window, which invalidates its key even if a bind is still in progress.
  [[gnu::noinline]] void Discard() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);

 private:
  Ia& ia_;
  std::unique_ptr<transport::MemoryWindow> window_;
  Binding binding_ = {};
};

}  // namespace fauxband::provider
