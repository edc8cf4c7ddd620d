#!/bin/bash
# The client starts once the server has said that it listens.
set -eo pipefail

fauxband on host1 -- ./rpma_read server 127.0.1.1 127.0.1.1 | {
  read -r
  ./rpma_read client 127.0.0.1 127.0.1.1
}
