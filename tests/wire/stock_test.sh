#!/bin/bash
# Stock programs between two network namespaces: stock_test.sh PREFIX clean|lossy
set -uo pipefail
prefix=$(dirname "$(dirname "$(realpath "$1/bin/fauxband")")")
here=$(dirname "$0")
# shellcheck source=tests/wire/namespaces.sh
source "$here/namespaces.sh"
logs=/run/logs patience=120
mkdir "$logs"
# shellcheck source=tests/wire/pairs.sh
source "$here/pairs.sh"

# Two ranks on each side, which so share its address. mpirun starts the other side's through the
# pipe, as it would through ssh.
four_ranks() {
  mkfifo "$logs/command"
  printf '#!/bin/sh\nshift\necho "$*" >%s\n' "$logs/command" >"$logs/agent"
  chmod +x "$logs/agent"
  # shellcheck disable=SC2016 # The inner shell expands it.
  start_server b sh -c 'eval "$(cat "$0")"' "$logs/command"
  run_client a mpirun -n 4 --host "a:2,${address[b]}:2" --bind-to none --mca plm_rsh_agent "$logs/agent" \
    --leave-session-attached --mca pml ucx --mca osc ucx --mca pml_ucx_tls any --mca pml_ucx_devices any \
    -x UCX_TLS=rc,self /usr/bin/python3 -c '
from mpi4py import MPI
world = MPI.COMM_WORLD
for turn in range(10):
    parts = world.alltoall([bytes([world.rank, turn, to]) * 20000 for to in range(4)])
    assert parts == [bytes([sender, turn, world.rank]) * 20000 for sender in range(4)]
hosts = world.gather(MPI.Get_processor_name())
world.rank or print("ranks on", *hosts)'
  finish_server $? && says client 'ranks on a a b b'
}

reliable_programs() {
  check ibv_rc_pingpong pair_pingpong a b ibv_rc_pingpong -n 200
  check "ibv_rc_pingpong with events" pair_pingpong b a ibv_rc_pingpong -n 100 -e -s 70000
  check ibv_srq_pingpong pair_pingpong a b ibv_srq_pingpong -n 200
  check rping pair_rping a b 50
  local kind mode
  for mode in '' -R; do
    for kind in send write read; do
      check "ib_${kind}_lat $mode" pair_perftest a b "ib_${kind}_lat" 8 100 $mode
      check "ib_${kind}_bw $mode" pair_perftest a b "ib_${kind}_bw" 100000 20 $mode
    done
    check "ib_atomic_bw $mode" pair_perftest a b ib_atomic_bw 8 200 $mode
  done
  if command -v dapltest >/dev/null; then
    check "dapltest -V" pair_dapltest a b 20
  else
    skip_check "dapltest -V" "dapl2-utils is not installed"
  fi
  check "four MPI ranks" four_ranks
}

unreliable_programs() {
  check ibv_uc_pingpong pair_pingpong a b ibv_uc_pingpong -n 200
  check ibv_ud_pingpong pair_pingpong a b ibv_ud_pingpong -n 200 -s 1024
  check udaddy pair_udaddy a b
}

# lose MATCH...: each side drops 1% of the RoCE packets that arrive, and match.
lose() {
  local side
  for side in a b; do
    # Or the rule would see, and drop, whole runs of packets.
    ip -n "$side" link set eth0 gso_max_segs 1
    in_network "$side" nft -f - <<END || exit
flush ruleset
table inet loss { chain in { type filter hook input priority 0; udp dport 4791 $* numgen random mod 100 0 counter drop; }; }
END
  done
}

# UC has no window, so it fills its socket, and must then wait for the link and lose nothing there.
slow_link() {
  pair_perftest a b ib_write_bw 1000000 16 -c UC && ! grep 'refused send [1-9]' "$logs/client" &&
    in_network b tc -s qdisc show dev eth0 | grep 'dropped 0, overlimits [1-9]' &&
    in_network b tc qdisc delete dev eth0 root
}

has_lost_packets() { in_network "$1" nft list ruleset | grep 'counter packets [1-9]'; }

case $2 in
  clean)
    reliable_programs
    unreliable_programs
    if in_network b tc qdisc add dev eth0 root tbf rate 200mbit burst 100k limit 100m; then
      check "UC on a slow link" slow_link
    else
      skip_check "UC on a slow link" "this kernel has no tbf"
    fi
    if [[ ${address6[a]} ]]; then
      address=([a]=${address6[a]} [b]=${address6[b]})
      check "rping over IPv6" pair_rping a b 10
      check "udaddy over IPv6" pair_udaddy b a
    else
      skip_check "over IPv6" "this kernel has no IPv6"
    fi
    ;;
  lossy)
    lose
    reliable_programs
    check "packets to a were lost" has_lost_packets a
    check "packets to b were lost" has_lost_packets b
    # These wait for ever for a message that is lost, as on hardware. So only QP 1 loses packets.
    lose '@th,104,24 1'
    unreliable_programs
    ;;
esac
conclude
