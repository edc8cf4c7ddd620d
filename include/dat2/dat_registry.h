/* How a DAT 2.0 provider and the registry find each other. */

#ifndef FAUXBAND_DAT2_REGISTRY_H_
#define FAUXBAND_DAT2_REGISTRY_H_

#include "udat.h"
#include "udat_redirection.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The registry calls these two functions of a provider's library for each entry of dat.conf. */
#define DAT_PROVIDER_INIT_FUNC_NAME dat_provider_init
#define DAT_PROVIDER_INIT_FUNC_STR "dat_provider_init"
typedef void (*DAT_PROVIDER_INIT_FUNC)(const DAT_PROVIDER_INFO* info, const char* instance_data);

#define DAT_PROVIDER_FINI_FUNC_NAME dat_provider_fini
#define DAT_PROVIDER_FINI_FUNC_STR "dat_provider_fini"
typedef void (*DAT_PROVIDER_FINI_FUNC)(const DAT_PROVIDER_INFO* info);

/* They in turn call these. */
DAT_RETURN dat_registry_add_provider(const DAT_PROVIDER* provider, const DAT_PROVIDER_INFO* info);
DAT_RETURN dat_registry_remove_provider(const DAT_PROVIDER* provider,
                                        const DAT_PROVIDER_INFO* info);

/* Whether one adapter can take over from another. */
typedef enum dat_ha_relationship {
  DAT_HA_FALSE,
  DAT_HA_TRUE,
  DAT_HA_UNKNOWN,
  DAT_HA_CONFLICTING,
  DAT_HA_EXTENSION_BASE
} DAT_HA_RELATIONSHIP;

DAT_RETURN dat_registry_providers_related(DAT_NAME_PTR first, DAT_NAME_PTR second,
                                          DAT_HA_RELATIONSHIP* relationship);

#ifdef __cplusplus
}
#endif

#endif /* FAUXBAND_DAT2_REGISTRY_H_ */
