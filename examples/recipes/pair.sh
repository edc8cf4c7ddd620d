#!/bin/sh
# pair.sh PORT "SERVER..." "CLIENT...": a server on host1, and once it listens on that TCP port, a
# client on host0. It fails if either does.
set -e

fauxband on host1 -- sh -c "$2" &
until ss -Hltn "sport = $1" | grep -q .; do kill -0 $! && sleep 0.05 || exit; done
sh -c "$3"
wait $!
