// CM-1: the connection manager's timeouts, as the codes that its messages carry.

#pragma once

namespace fauxband::emu {

inline constexpr unsigned kResponseTimeoutCode = 20;
// What Linux asks for, in answer to a repeated message, while a consumer is deciding.
inline constexpr unsigned kServiceTimeoutCode = 24;
inline constexpr int kMaxCmRetries = 15;

}  // namespace fauxband::emu
