/* DAT 2.0 (uDAPL). Include this file and link with -ldat2. */

#ifndef FAUXBAND_DAT2_UDAT_H_
#define FAUXBAND_DAT2_UDAT_H_

#include "dat.h"
#include "dat_error.h"
#include "dat_macros.h"
#include "dat_types.h"
#include "udat_config.h"

#endif /* FAUXBAND_DAT2_UDAT_H_ */
