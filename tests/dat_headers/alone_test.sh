#!/usr/bin/env bash
# Each DAT 2.0 header compiles by itself and without a warning, as old C and as old C++.
set -euo pipefail

for header in include/dat2/*.h; do
  for language in c:gnu89 c:c11 c++:c++11; do
    gcc -x "${language%:*}" "-std=${language#*:}" -Wall -Wextra -Werror -fsyntax-only -I include \
      - <<<"#include <${header#include/}>"
  done
done

# The comparison with libdapl-dev has to leave these out.
gcc -x c -Wall -Wextra -Werror -fsyntax-only -I include - <<'END'
#include <dat2/dat_ib_extensions.h>
#include <dat2/dat_registry.h>
DAT_IA_ATTR_MASK Use(DAT_HANDLE handle, DAT_CONTEXT context) {
  DAT_IA_HA_RELATED(handle, "other", NULL);
  dat_ib_collective_alltoallv(handle, NULL, NULL, NULL, NULL, NULL, NULL, context, 0);
  dat_ib_collective_gatherv(handle, NULL, 0, NULL, NULL, NULL, 0, context, 0);
  dat_ib_collective_read_clock(handle, NULL);
  dat_ib_collective_set_clock(handle, 0, context);
  dat_ib_start_counter(handle, DCNT_IA_CM);
  dat_ib_stop_counter(handle, DCNT_IA_CM);
  return DAT_IA_FIELD_IA_MAX_DTO_PER_OP;
}
END
