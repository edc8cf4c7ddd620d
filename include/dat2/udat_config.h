/* What dat_ia_open asks the registry for. Part of <dat2/udat.h>. */

#ifndef FAUXBAND_DAT2_UDAT_CONFIG_H_
#define FAUXBAND_DAT2_UDAT_CONFIG_H_

#define DAT_VERSION_MAJOR 2
#define DAT_VERSION_MINOR 0

/* Define this as DAT_TRUE to open the "threadsafe" entries of dat.conf. */
#ifndef DAT_THREADSAFE
#define DAT_THREADSAFE DAT_FALSE
#endif

#ifndef DAT_EXTENSIONS
#define DAT_EXTENSIONS 1
#endif

#endif /* FAUXBAND_DAT2_UDAT_CONFIG_H_ */
