#pragma once

#include <string>

#include "emu/hca/node.h"

namespace fauxband::emu {

// This process's part of `fauxband status`: its name, and then its devices and QPs.
std::string DescribeStatus(Node& node);

}  // namespace fauxband::emu
