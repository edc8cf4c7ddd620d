# shellcheck shell=bash
# Sourced by bench/sample. Each probe_NAME measures once, and prints a number or lines of
# "NAME NUMBER". The command, the programs of //bench:programs and `scratch` are at hand.
: "${scratch:?}"

readonly mebibyte=1048576 patience=60 idle_rule='drop nth=1000000000000'

# What the stock programs repeat. The guest's emulated CPU is some fifty times slower.
if [[ -v GUEST_DEVICE ]]; then
  readonly round_trips=300 small_messages=10000 large_messages=12
else
  readonly round_trips=20000 small_messages=1000000 large_messages=2000
fi

# The first two cores that we may use, or the only one twice.
read -r first_core second_core < <(awk -F '[\t,]' '$1 == "Cpus_allowed_list:" {
  for (i = 2; i <= NF; i++)
    for (cpu = $i + 0; cpu <= ends[split($i, ends, "-")] + 0; cpu++) cores[found++] = cpu
  print cores[0], cores[(found > 1)]
}' /proc/self/status)
readonly first_core second_core

launch() { timeout --foreground --kill-after=2 "$patience" "$@"; }

# has_socket PORT [STATE]. It starts no program, which in the guest would slow the server down.
has_socket() {
  local pattern table
  printf -v pattern ': [0-9A-F]+:%04X [0-9A-F:]+ %s' "$1" "${2:-}"
  for table in /proc/net/tcp*; do
    [[ ! $(<"$table") =~ $pattern ]] || return 0
  done
  return 1
}

# Runs the commands in `server` and `client`, with a free TCP port for the word PORT in each, and
# prints what the client does. Each has a core of its own, unless `unpinned` is set.
run_pair() {
  local port pid status=0 listening=0A
  if [[ ! -v unpinned && ! -v GUEST_DEVICE ]]; then
    local server=(taskset -c "$first_core" "${server[@]}")
    local client=(taskset -c "$second_core" "${client[@]}")
  fi
  until port=$((20000 + RANDOM % 10000)) && ! has_socket "$port"; do :; done
  timeout --foreground --kill-after=2 "$patience" "${server[@]/#PORT/$port}" >&2 &
  pid=$!
  until has_socket "$port" "$listening"; do
    kill -0 "$pid" || return
    sleep 0.05
  done
  launch "${client[@]/#PORT/$port}" >"$scratch/client" || { status=$? && kill "$pid"; }
  wait "$pid" || status=$?
  cat "$scratch/client" >&2
  cat "$scratch/client"
  return "$status"
}

# perftest COLUMN FACTOR PROGRAM SIZE COUNT [OPTION...], on the emulator unless `device` is set.
perftest() {
  local command=("$3" -F -p PORT -s "$4" -n "$5" "${@:6}") server client
  if [[ -v device ]]; then
    server=("${command[@]}" -d "$device" -x 1)
    client=("${command[@]}" -d "${client_device:-$device}" -x 1 127.0.0.1)
  elif [[ -v is_across_veth ]]; then
    server=(fauxband run --wire "$near" -- "${command[@]}")
    client=(ip netns exec far fauxband run --wire "$far" -- "${command[@]}" "$near")
  else
    server=(fauxband run --fabric "$scratch/fabric" -- "${command[@]}" -d faux0)
    client=("${server[@]}" 127.0.0.1)
  fi
  # When it fails to calibrate its clock, as it may in the guest, it succeeds and prints 0 or inf.
  for _ in 1 2 3; do
    run_pair >"$scratch/figures" || return
    awk -v column="$1" -v factor="$2" -v size="$4" '
      $1 == size && $column ~ /^[0-9.]+$/ && $column > 0 { print $column * factor; found = 1 }
      END { exit !found }' "$scratch/figures" && return
  done
}

# The typical latency is the median, and a megabyte is 2^20 bytes.
latency() { perftest 5 1 "$1" 8 "$round_trips"; }
bandwidth() { perftest 4 1.048576e-3 "$1" "$mebibyte" "$large_messages" --noPeak; }

probe_send_lat() { latency ib_send_lat; }
probe_unpinned_send_lat() { unpinned=1 probe_send_lat; }
# Like its floor, it may need a second thread while the first spins.
probe_write_lat() { unpinned=1 latency ib_write_lat; }
probe_send_rate() { perftest 5 1 ib_send_bw 8 "$small_messages" --noPeak; }
probe_write_bw() { bandwidth ib_write_bw; }
probe_read_bw() { bandwidth ib_read_bw; }
probe_send_bw() { bandwidth ib_send_bw; }

# perftest has findings of its own, which are recorded and then accepted.
checked() {
  echo 'all # Only their cost matters here.' >"$scratch/accepted"
  FAUXBAND_CHECK=1 FAUXBAND_SUPPRESS=$scratch/accepted "$@"
}

probe_medium_bw() { perftest 4 1.048576e-3 ib_send_bw 65536 20000 --noPeak; }
probe_medium_write_bw() { perftest 4 1.048576e-3 ib_write_bw 65536 20000 --noPeak; }
probe_checked_send_lat() { checked probe_send_lat; }
probe_checked_medium_bw() { checked probe_medium_bw; }
probe_checked_medium_write_bw() { checked probe_medium_write_bw; }

# checked_memory COUNT: the largest resident set of a client that sends so many messages, in MiB.
checked_memory() {
  local command=(ib_send_bw -F -p PORT -s 8 -n "$1" --noPeak -d faux0)
  local server=(fauxband run --fabric "$scratch/fabric" -- "${command[@]}") client
  client=(/usr/bin/time -f %M -o "$scratch/memory" "${server[@]}" 127.0.0.1)
  checked run_pair >/dev/null && awk '{ print $1 / 1024 }' "$scratch/memory"
}

probe_short_checked_run() { checked_memory 50000; }
probe_long_checked_run() { checked_memory 500000; }

probe_rxe_send_lat() { device=$GUEST_DEVICE probe_send_lat; }
probe_rxe_write_lat() { device=$GUEST_DEVICE probe_write_lat; }
probe_rxe_send_rate() { device=$GUEST_DEVICE probe_send_rate; }
probe_rxe_write_bw() { device=$GUEST_DEVICE probe_write_bw; }
probe_rxe_read_bw() { device=$GUEST_DEVICE probe_read_bw; }
probe_rxe_send_bw() { device=$GUEST_DEVICE probe_send_bw; }

readonly near=192.0.2.1 far=192.0.2.2

# across_veth COMMAND...: runs it in a new network namespace, which a veth pair joins to `far`.
across_veth() {
  local as_root=(--map-root-user)
  ((EUID != 0)) || as_root=()
  # shellcheck disable=SC2016 # For the inner shell.
  is_across_veth=1 scratch=$scratch PATH=$PATH:/usr/sbin unshare "${as_root[@]}" --net --mount bash -euc '
    source "$0"
    mount -t tmpfs tmpfs /run
    ip netns add far
    ip link add name eth0 type veth peer name eth0 netns far
    ip address add "$near/24" dev eth0
    ip link set eth0 up
    ip -n far address add "$far/24" dev eth0
    ip -n far link set eth0 up
    "$@"' "${BASH_SOURCE[0]}" "$@"
}

# udp TEST SIZE FIGURE DIVISOR
udp() {
  local server=(qperf -lp PORT) client=(ip netns exec far qperf -lp PORT "$near" -m "$2" -t 1 -uu "$1" quit)
  run_pair | awk -v figure="$3" -v divisor="$4" '$1 == figure { print $3 / divisor }'
}

probe_wire_send_lat() { across_veth probe_send_lat; }
probe_wire_write_bw() { across_veth probe_write_bw; }
probe_wire_read_bw() { across_veth probe_read_bw; }
# As long as a packet with the same payload: it has a BTH and an ICRC too.
probe_udp_lat() { across_veth udp udp_lat 24 latency 1000; }
probe_udp_bw() { across_veth udp udp_bw 1040 recv_bw 1e9; }

# rxe works only in the first namespace, so both ends of its pair are there.
on_rxe_pair() {
  local end
  if [[ ! -e /sys/class/net/veth1 ]]; then
    ip link add name veth1 type veth peer name veth2
    echo 1 >/proc/sys/net/ipv4/conf/all/accept_local
    for end in 1 2; do
      ip address add "203.0.113.$end/24" dev "veth$end"
      ip link set "veth$end" up
      rdma link add "rxe$end" type rxe netdev "veth$end"
    done
  fi
  device=rxe1 client_device=rxe2 "$@"
}

probe_rxe_veth_send_lat() { on_rxe_pair probe_send_lat; }
probe_rxe_veth_write_bw() { on_rxe_pair probe_write_bw; }

# ucx COLUMN FACTOR TEST SIZE COUNT
ucx() {
  local server=(env "UCX_TLS=sm,self" ucx_perftest -p PORT) client
  client=("${server[@]}" 127.0.0.1 -t "$3" -s "$4" -n "$5" -w "$(($5 / 10))" -f -v)
  run_pair | awk -F, -v column="$1" -v factor="$2" '$1 + 0 > 0 { print $column * factor }'
}

probe_ucx_lat() { ucx 2 1 tag_lat 8 "$round_trips"; }
probe_ucx_rate() { ucx 8 1e-6 tag_bw 8 "$small_messages"; }
probe_ucx_bw() { ucx 8 1.048576e-3 tag_bw "$mebibyte" "$large_messages"; }

probe_libfabric_lat() {
  local command=(fi_pingpong -p shm -e rdm -S 8 -I "$round_trips")
  local server=("${command[@]}" -B PORT) client=("${command[@]}" -P PORT 127.0.0.1)
  run_pair | awk '$1 == 8 { print $7 }'
}

probe_tcp_lat() {
  local server=(qperf -lp PORT) client=(qperf -lp PORT 127.0.0.1 -m 8 -t 1 -uu tcp_lat quit)
  run_pair | awk '$1 == "latency" { print $3 / 1000 }'
}

probe_floors() { launch floors; }

probe_start() {
  local started=${EPOCHREALTIME/[.,]/} count
  for ((count = 0; count < 20; count++)); do fauxband run -- true || return; done
  echo "$(((${EPOCHREALTIME/[.,]/} - started) / count))e-3"
}

emulated() { launch fauxband run "$@"; }

pairs() { emulated -- taskset -c "$first_core,$second_core" verbs_load pairs "$@"; }

probe_one_pair() { pairs 1 0.3; }
probe_four_pairs() { pairs 4 0.5; }
probe_idle_rule() { FAUXBAND_FAULT=$idle_rule probe_one_pair; }
probe_dat_dequeue() { emulated -- dat_pingpong faux0 dequeue 0.3; }
probe_dat_wait() { emulated -- dat_pingpong faux0 wait 0.3; }

# on_rxe IA WAY. Both providers run under the system's registry.
on_rxe() {
  [[ -s $scratch/dat.conf ]] ||
    fauxband doctor lines | cat - /etc/dat.conf >"$scratch/dat.conf" || return
  DAT_OVERRIDE=$scratch/dat.conf launch dat_pingpong "$@" 0.5
}

probe_rxe_dat_dequeue() { on_rxe "$GUEST_DEVICE-1" dequeue; }
probe_rxe_dat_wait() { on_rxe "$GUEST_DEVICE-1" wait; }
probe_reference_dequeue() { on_rxe rxe-cma dequeue; }
probe_reference_wait() { on_rxe rxe-cma wait; }

# system_calls COMMAND...: what a long ping-pong makes beyond a short one, for each further message.
system_calls() {
  local seconds
  for seconds in 0.01 1; do
    emulated -- strace -f --seccomp-bpf -e 'trace=!sched_yield' -c -U calls,name -o /dev/stdout \
      "$@" "$seconds" | cat || return
  done | awk '
    $1 == "messages" { messages = $2 - messages }
    $2 == "total" { calls = $1 - calls }
    END { if (messages > 0) print (calls > 0 ? calls / messages : 0) }'
}

probe_system_calls() { system_calls verbs_load pairs 1; }
probe_dat_system_calls() { system_calls dat_pingpong faux0 wait; }

# instructions PATTERN: how many a turn of a ping-pong takes, in sources whose path matches.
instructions() {
  rm -f "$scratch"/callgrind.*
  emulated -- valgrind -q --tool=callgrind "--callgrind-out-file=$scratch/callgrind.%p" \
    --compress-strings=no --compress-pos=no '--toggle-collect=*bench*TakeTurn*' \
    verbs_load turns 20000 >"$scratch/figures" || return
  awk -v pattern="$1" '
    $1 == "turns" { turns = $2 }
    /^f[lie]=/ { is_ours = /[=\/]emu\//; is_wanted = $0 ~ pattern }
    /^calls=/ { getline; next }
    /^[0-9]/ { ours += is_ours * $2; wanted += is_wanted * $2 }
    END { if (ours > 0) print wanted / turns }' "$scratch/figures" "$scratch"/callgrind.*
}

probe_instructions() { instructions .; }
probe_hooks_off() { instructions '[=/]emu/(faults|checks|trace)/'; }
probe_hooks_on() { FAUXBAND_FAULT=$idle_rule probe_hooks_off; }

probe_few_objects() { emulated -- verbs_load objects 1000 10000; }
probe_objects() { emulated -- verbs_load objects 10000 100000; }
probe_few_mappings() { emulated -- verbs_load mappings 1000; }
probe_mappings() { emulated -- verbs_load mappings 10000; }
probe_few_blocked() { emulated -- verbs_load blocked 400; }
probe_blocked() { emulated -- verbs_load blocked 4000; }
probe_few_connections() { emulated -- cm_connections 1000; }
probe_connections() { emulated -- cm_connections 10000; }
probe_few_dat_connections() { emulated -- dat_connections faux0 1000; }
probe_dat_connections() { emulated -- dat_connections faux0 10000; }
probe_small_mesh() { emulated -- verbs_load mesh 6; }
probe_mesh() { emulated -- verbs_load mesh 64; }

# timed FORMAT COMMAND...: the sum of those of bash's `time` figures, in seconds.
timed() {
  local TIMEFORMAT=$1
  { time launch "${@:2}" </dev/null >&3 2>&3; } 3>&2 2>"$scratch/time" || return
  awk '{ print $1 + $2 }' "$scratch/time"
}

readonly deterministic=(fauxband run --deterministic --seed 1 --)

# The client tries until the server listens.
readonly pingpong_pair=(bash -c 'ibv_rc_pingpong -n 100 -p 18599 &
  until sleep 0.01 && ibv_rc_pingpong -n 100 -p 18599 127.0.0.1; do :; done; wait $!')
readonly four_ranks=(mpirun --allow-run-as-root --oversubscribe -n 4 --mca pml ucx --mca pml_ucx_tls any
  --mca pml_ucx_devices any -x "UCX_TLS=rc,self" /usr/bin/python3 -c
  'from mpi4py import MPI; assert all(MPI.COMM_WORLD.allreduce(1) == 4 for _ in range(100))')

probe_plain_pingpong() { timed %R fauxband run -- "${pingpong_pair[@]}"; }
probe_deterministic_pingpong() { timed %R "${deterministic[@]}" "${pingpong_pair[@]}"; }
probe_plain_ranks() { timed '%U %S' fauxband run -- "${four_ranks[@]}"; }
probe_deterministic_ranks() { timed '%U %S' "${deterministic[@]}" "${four_ranks[@]}"; }
probe_idle_hour() { timed %R "${deterministic[@]}" sh -c 'rping -s -a 127.0.0.1 & sleep 1h'; }

# turn THREADS: what a turn through two pipes costs while so many threads sleep, in microseconds.
turn() {
  { timed %R "${deterministic[@]}" sleepers "$1" 0 && timed %R "${deterministic[@]}" sleepers "$1" 5000; } |
    awk 'NR == 1 { idle = $1 } NR == 2 { print ($1 - idle) * 1e6 / 5000 }'
}

probe_turn_among_few() { turn 10; }
probe_turn_among_many() { turn 1000; }
