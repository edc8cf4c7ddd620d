# shellcheck shell=bash
# Sourced by the tests of the wire: stock programs, with the server on one side and the client on
# another. The caller has made the sides, and provides:
#
#   on SIDE CMD...          takes the place of the shell, and runs CMD with that side's RDMA stack
#   in_network SIDE CMD...  runs CMD in that side's network namespace
#   address, device, ia     arrays by side
#   logs, patience          a folder, and the seconds that one program may take
#
# Each pair_* takes the server's side, the client's, and then arguments of its own.
: "${logs:?}" "${patience:?}"
declare -A address device ia
passed=0 failed=0
# shellcheck source=tests/report.sh
source "$(dirname "${BASH_SOURCE[0]}")/../report.sh"

# check TITLE COMMAND...: counts the outcome, and shows what both ends printed if it fails.
check() {
  local started=$SECONDS
  : >"$logs/server"
  : >"$logs/client"
  if "${@:2}" >"$logs/check" 2>&1; then
    echo "ok      $1 ($((SECONDS - started)) s)"
    report_case "$1"
    passed=$((passed + 1))
  else
    echo "FAILED  $1"
    tail -n 40 "$logs"/{check,server,client} | sed 's/^/    /'
    report_case "$1" failure "see the log"
    failed=$((failed + 1))
  fi
}

# skip_check TITLE REASON
skip_check() {
  echo "skipped $1: $2"
  report_case "$1" skipped "$2"
}

conclude() {
  echo "$passed passed, $failed failed"
  ((passed > 0 && failed == 0))
}

# says LOG PATTERN. The stock programs exit with 0 after many failures, so what they print counts.
says() {
  grep -qE -- "$2" "$logs/$1" &&
    ! grep -qE 'Validation Error|cannot calculate stats|invalid data|data mismatch' "$logs/$1" && return
  echo "the $1 should have said: $2"
  return 1
}

start_server() {
  (on "$1" timeout "$patience" stdbuf -oL "${@:2}") >>"$logs/server" 2>&1 &
  server=$!
}

await_server() {
  until "$@"; do
    kill -0 "$server" 2>/dev/null || return
    sleep 0.02
  done
}

# finish_server STATUS: a server whose client has failed may wait for ever.
finish_server() {
  (($1 == 0)) || kill "$server" 2>/dev/null
  wait "$server" && return "$1"
}

run_client() { (on "$1" timeout "$patience" stdbuf -oL "${@:2}") >"$logs/client" 2>&1; }

# For a server that gives no sign of when it listens.
run_client_until_heard() {
  until run_client "$@"; do
    grep -qE 'REJECTED, error:? 8|UNREACHABLE, error: 1|Unexpected CM event bl blka 8' "$logs/client" &&
      kill -0 "$server" 2>/dev/null || return
  done
}

is_listening() { [[ -n $(in_network "$1" ss -Hltn 'sport = 18515') ]]; }

# Both ends take these options.
pair_pingpong() {
  start_server "$1" "$3" -d "${device[$1]}" -g 1 -c "${@:4}"
  await_server is_listening "$1" && run_client "$2" "$3" -d "${device[$2]}" -g 1 -c "${@:4}" "${address[$1]}"
  finish_server $? && says client 'iters in' && says server 'iters in'
}

pair_rping() {
  local options=(-a "${address[$1]}" -C "$3" -S 5000 -V)
  start_server "$1" rping -s -d "${options[@]}"
  await_server grep -q rdma_listen "$logs/server" && run_client_until_heard "$2" rping -c -v "${options[@]}"
  finish_server $? && says client "rdma-ping-$(($3 - 1)):"
}

pair_udaddy() {
  start_server "$1" udaddy -b "${address[$1]}"
  await_server grep -q 'starting server' "$logs/server" && run_client_until_heard "$2" udaddy -s "${address[$1]}"
  finish_server $? && says client 'return status 0' && says server 'return status 0'
}

# pair_perftest SERVER CLIENT PROGRAM SIZE COUNT [-R|OPTION...]
pair_perftest() {
  local options=(-F -n "$5" "${@:6}")
  [[ $3 == ib_atomic_* ]] || options+=(-s "$4")
  [[ ${6:-} == -R ]] || options+=(-x 1)
  [[ ${address[$1]} != *:* ]] || options+=(--ipv6)
  start_server "$1" "$3" -d "${device[$1]}" "${options[@]}"
  if [[ ${6:-} == -R ]]; then await_server grep -q 'Waiting for client' "$logs/server"; else await_server is_listening "$1"; fi &&
    run_client_until_heard "$2" "$3" -d "${device[$2]}" "${options[@]}" "${address[$1]}"
  finish_server $? && says client "^ $4 +$5 "
}

# The server listens anew for each client.
is_ready_for_client() { (($(grep -c 'Service Point Ready' "$logs/server") >= $1)); }

pair_dapltest() {
  local client=(-s "${address[$1]}" -D "${ia[$2]}")
  start_server "$1" dapltest -T S -D "${ia[$1]}"
  await_server is_ready_for_client 1 &&
    run_client "$2" dapltest -T T "${client[@]}" -i "$3" -t 2 -V \
      client RW 9000 1 server RR 5000 1 client SR 1024 2 server SR 4096 2 &&
    says client 'Total WQE' && await_server is_ready_for_client 2 &&
    run_client "$2" dapltest -T Q "${client[@]}"
  finish_server $? && says server '\):  Exiting.'
}
