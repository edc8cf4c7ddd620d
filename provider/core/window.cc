#include "provider/core/window.h"

#include "provider/core/ia.h"

namespace fauxband::provider {

Use<Lmr> Window::Rebind(Binding binding) {
  if (binding_.lmr) ia_.index().windows.erase(binding_.key);
  if (binding.lmr) ia_.index().windows[binding.key] = this;
  return std::exchange(binding_, std::move(binding)).lmr;
}

void Window::Discard() {
  window_.reset();
  Rebind({});
}

}  // namespace fauxband::provider
