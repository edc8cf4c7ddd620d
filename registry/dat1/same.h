// Passing a value from one version's type to its twin in the other.

#pragma once

#include <bit>
#include <type_traits>

namespace fauxband::dat1 {

// Fails to compile unless the types, or those that they point to, are of one size.
template <typename To, typename From>
To Same(const From& from) {
  if constexpr (std::is_same_v<To, From> ||
                (std::is_pointer_v<To> && std::is_convertible_v<From, To>)) {
    return from;
  } else if constexpr (std::is_pointer_v<To> && std::is_pointer_v<From>) {
    static_assert(sizeof(std::remove_pointer_t<To>) == sizeof(std::remove_pointer_t<From>));
    return reinterpret_cast<To>(from);
  } else {
    return std::bit_cast<To>(from);
  }
}

template <typename To, typename From>
void Copy(To& to, const From& from) {
  to = Same<To>(from);
}

}  // namespace fauxband::dat1
