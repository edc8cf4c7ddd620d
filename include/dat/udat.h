/* DAT 1.2 (uDAPL), with the additions that Solaris made. Include this file and link with -ldat. */

#ifndef FAUXBAND_DAT_UDAT_H_
#define FAUXBAND_DAT_UDAT_H_

#include <inttypes.h>
#include <netinet/in.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/types.h>

/* The first three define nothing that clashes with DAT 2.0 once they are put in a namespace, which
 * is how the library sees both versions at once. */
#ifdef __cplusplus
extern "C" {
#endif
/* clang-format off */
#include "dat_error.h"
#include "dat_types.h"
#include "dat.h"
#include "dat_macros.h"
/* clang-format on */
#ifdef __cplusplus
}
#endif

#endif /* FAUXBAND_DAT_UDAT_H_ */
