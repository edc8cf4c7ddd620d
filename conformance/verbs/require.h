// For the set-up of an ordinary verbs program: a step that fails throws, with its errno.

#pragma once

#include <cerrno>
#include <system_error>

namespace fauxband {

inline void Require(bool good, const char* step) {
  if (!good) throw std::system_error(errno, std::generic_category(), step);
}

template <typename T>
T* Required(T* object, const char* step) {
  Require(object != nullptr, step);
  return object;
}

}  // namespace fauxband
