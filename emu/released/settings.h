// Bazel offers this file as "emu/profile/settings.h", where release 0.1.0 had Settings.

#pragma once

#include "emu/settings.h"  // IWYU pragma: export
