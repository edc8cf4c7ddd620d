#!/bin/sh
# Takes the conformance suite's place, and shows what it was given.
printf '[%s]' "$@"
echo " profile=${FAUXBAND_PROFILE-unset} fabric=${FAUXBAND_FABRIC-unset}"
cat "$DAT_OVERRIDE"
exit 1
