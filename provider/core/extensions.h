#pragma once

#include <cstdarg>

#include "provider/core/dat.h"

namespace fauxband::provider {

// The InfiniBand extensions' one entry in the provider table (EXT-1). It takes the lock itself.
DAT_RETURN ExtendedOperation(DAT_HANDLE handle, DAT_EXTENDED_OP operation, va_list args);

}  // namespace fauxband::provider
