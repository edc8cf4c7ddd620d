#!/bin/sh
# Passes only with the arguments, variables, options and data that BUILD.in gives it.
set -ex
test "$*" = argument
test "$WORDS" = "it's a;b; \`true\`"
ibv_devinfo -v -d mine0 | grep 'max_qp:[[:space:]]*77$'
