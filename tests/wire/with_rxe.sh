#!/bin/bash
# Runs in the guest only: Linux's rxe at one end of a veth pair, and Fauxband at the other.
#   with_rxe.sh PREFIX short|full
set -uo pipefail
[[ ${GUEST_DEVICE:-} == rxe0 ]] || { echo "this runs only under ci/guest --rxe" && exit 2; }
prefix=$1 logs=/dev/shm/wire patience=200
PATH=$prefix/bin:/usr/bin:/usr/sbin:/bin:/sbin
mkdir "$logs"
# shellcheck source=tests/wire/pairs.sh
source "$(dirname "$0")/pairs.sh"
address=([rxe]=203.0.113.1 [fauxband]=203.0.113.2)
device=([rxe]=rxe1 [fauxband]=faux0) ia=([rxe]=veth-cma [fauxband]=faux0)
faults=()

# rxe works only in the first namespace, and holds port 4791 of all its addresses.
ip netns add fauxband
ip link add name veth0 type veth peer name eth0 netns fauxband
ip address add "${address[rxe]}/24" dev veth0
ip link set veth0 up
ip -n fauxband -batch - <<END
link set lo up
address add ${address[fauxband]}/24 dev eth0
address add 2001:db8:1::2/64 dev eth0 nodad
link set eth0 up
END
rdma link add rxe1 type rxe netdev veth0
ip address add 2001:db8:1::1/64 dev veth0 nodad
echo 'veth-cma u2.0 nonthreadsafe default libdaplofa.so.2 dapl.2.0 "veth0 0" ""' >>/etc/dat.conf

in_network() { if [[ $1 == rxe ]]; then "${@:2}"; else ip netns exec "$@"; fi; }

# A program that polls must not keep the one CPU from the driver's threads.
on() {
  [[ $1 != rxe ]] || exec chrt --idle 0 "${@:2}"
  exec ip netns exec fauxband setpriv --reuid=65534 --regid=65534 --clear-groups \
    chrt --idle 0 fauxband run --wire "${address[fauxband]}" "${faults[@]}" -- "${@:2}"
}

# both_ways TITLE PAIR ARG...
both_ways() {
  check "$1, with rxe as the server" "$2" rxe fauxband "${@:3}"
  check "$1, with rxe as the client" "$2" fauxband rxe "${@:3}"
}

is_refused_beside_rxe() {
  local status=0
  fauxband run --wire "${address[rxe]}" -- true 2>"$logs/client" || status=$?
  ((status == 2)) && says client 'is held.*rdma_rxe'
}

short_form() {
  both_ways "rping$1" pair_rping 10
  both_ways "dapltest -V$1" pair_dapltest 5
}

all_programs() {
  local kind mode
  both_ways "ibv_rc_pingpong$1" pair_pingpong ibv_rc_pingpong -n 50
  short_form "$1"
  for mode in '' -R; do
    for kind in send write read; do
      both_ways "ib_${kind}_lat $mode$1" pair_perftest "ib_${kind}_lat" 8 30 $mode
      both_ways "ib_${kind}_bw $mode$1" pair_perftest "ib_${kind}_bw" 100000 10 $mode
    done
    both_ways "ib_atomic_lat $mode$1" pair_perftest ib_atomic_lat 8 30 $mode
    both_ways "ib_atomic_bw $mode$1" pair_perftest ib_atomic_bw 8 100 $mode
  done
  # These three wait for ever for a message that is lost, so only their SIDR exchange can lose any.
  ((${#faults[@]} == 0)) || local faults=(--fault 'drop op=cm nth=1' --time-scale 0.1)
  both_ways "udaddy$1" pair_udaddy
  ((${#faults[@]} > 0)) || both_ways ibv_uc_pingpong pair_pingpong ibv_uc_pingpong -n 50
  ((${#faults[@]} > 0)) || both_ways ibv_ud_pingpong pair_pingpong ibv_ud_pingpong -n 50 -s 1024
}

check "the port that rxe holds is refused" is_refused_beside_rxe
lossy=(--fault 'drop rate=2% recoverable=yes')
if [[ $2 == short ]]; then
  short_form ''
  both_ways ibv_uc_pingpong pair_pingpong ibv_uc_pingpong -n 20
  both_ways udaddy pair_udaddy
  both_ways ib_atomic_bw pair_perftest ib_atomic_bw 8 100
  faults=("${lossy[@]}")
  both_ways "rping with loss" pair_rping 10
else
  all_programs ''
  faults=("${lossy[@]}")
  all_programs ' with loss'
  faults=() address=([rxe]=2001:db8:1::1 [fauxband]=2001:db8:1::2)
  both_ways "rping over IPv6" pair_rping 10
  both_ways "udaddy over IPv6" pair_udaddy
fi
conclude
