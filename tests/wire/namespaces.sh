# shellcheck shell=bash
# Sourced by what needs two machines and has no root: makes the network namespaces `a` and `b`, joined
# by a veth pair, within a user namespace. The caller runs again inside that, and all ends with it.
: "${prefix:?}"
# shellcheck source=tests/report.sh
source "$(dirname "${BASH_SOURCE[0]}")/../report.sh"

if [[ ! -v IN_WIRE_NAMESPACES ]]; then
  unshare --user --map-root-user --net --mount true ||
    skip "this machine lets no ordinary user make namespaces"
  IN_WIRE_NAMESPACES=1 exec unshare --user --map-root-user --net --mount --pid --fork --kill-child \
    --mount-proc "$0" "$@"
fi

PATH=$prefix/bin:/usr/bin:/usr/sbin:/bin:/sbin
declare -A address=([a]=192.0.2.1 [b]=192.0.2.2) address6=([a]=2001:db8::1 [b]=2001:db8::2)
# shellcheck disable=SC2034 # The pairs of stock programs read them.
declare -A device=([a]=faux0 [b]=faux0) ia=([a]=faux0 [b]=faux0)
# Further options of `fauxband run`, by side.
declare -A run_options

mount -t tmpfs tmpfs /run
for side in a b; do ip netns add "$side"; done
ip link add name eth0 netns a type veth peer name eth0 netns b
for side in a b; do
  ip -n "$side" -batch - <<END
link set lo up
address add ${address[$side]}/24 dev eth0
link set eth0 up
END
  ip -n "$side" address add "${address6[$side]}/64" dev eth0 nodad 2>/dev/null || address6=([a]='' [b]='')
done

in_network() { ip netns exec "$@"; }

# As in a container: a host name and temporary folders of its own, and a user with no capability.
as_user_of() {
  # shellcheck disable=SC2016 # For the inner shell.
  exec ip netns exec "$1" unshare --uts --ipc sh -ec '
    hostname "$0"
    mount -t tmpfs tmpfs /dev/shm
    export HOME=/dev/shm TMPDIR=/dev/shm
    exec unshare --map-user=1000 --map-group=1000 "$@"' "$@"
}

on() {
  # shellcheck disable=SC2086 # They are words.
  as_user_of "$1" fauxband run --wire "${address[$1]}" ${run_options[$1]:-} -- "${@:2}"
}
