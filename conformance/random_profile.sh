#!/usr/bin/env bash
# Prints a profile whose limits all differ, so that code which takes one for another is found out:
# random_profile.sh SEED
set -euo pipefail

state=$1
declare -A taken=()

# draw LEAST MOST: sets `value`. Unlike $RANDOM, this is the same in every version of Bash.
draw() {
  state=$(((state * 1103515245 + 12345) % 2147483648))
  value=$(($1 + state / 256 % ($2 - $1 + 1)))
}

limit() {
  draw "$2" "$3"
  while [[ ${taken[$value]:-} ]]; do draw "$2" "$3"; done
  taken[$value]=1
  echo "limits.$1 = $value"
}

choose() {
  local choices=("${@:2}")
  draw 0 $((${#choices[@]} - 1))
  echo "$1 = ${choices[value]}"
}

echo "format = 1"
choose link_layer '"infiniband"' '"ethernet"'
choose mtu 1024 2048 4096
limit max_sge 4 40
limit max_sge_rd 1 $((value - 1))
limit max_srq_sge 1 40
for key in max_qp_rd_atom max_qp_init_rd_atom max_mcast_qp_attach pkey_tbl_len gid_tbl_len; do
  limit $key 4 64
done
limit max_inline_data 0 300
for key in max_qp max_qp_wr max_cq max_pd max_mr max_mw max_ah max_srq max_srq_wr max_mcast_grp; do
  limit $key 100 3000
done
limit max_cqe 10000 100000
limit max_msg_sz 2000000 100000000
limit max_mr_size 100000000 2000000000
for key in features.{srq_resize,cq_resize,atomics,send_with_invalidate} \
  quirks.{equal_keys,rounds_up_capacities,oversized_send_is_enomem,empty_segment_is_2_gib}; do
  choose "$key" true false
done
choose quirks.wqe_overhead 0 32 64
choose quirks.cannot_allocate_windows true false
