#!/bin/bash
# A monitor on host1 and an OSD on host2. A client on host0 stores an object and reads it back.
set -euo pipefail
cd "$(mktemp -d)"
trap 'kill $(jobs -p); wait; rm -r "$PWD"' EXIT
export CEPH_CONF=$PWD/ceph.conf
fsid=6f1d0c52-0000-4000-8000-000000000001

cat >ceph.conf <<END
[global]
fsid = $fsid
mon_host = v2:127.0.1.1:3300
ms_type = async+rdma
ms_async_rdma_device_name = faux0
ms_async_rdma_receive_buffers = 512
ms_async_rdma_receive_queue_len = 256
ms_async_rdma_send_buffers = 128
ms_async_rdma_buffer_size = 16384
auth_cluster_required = none
auth_service_required = none
auth_client_required = none
run_dir = $PWD
crash_dir = $PWD
log_to_file = false
mon_cluster_log_to_file = false
mon_data = $PWD/mon
mon_data_avail_crit = 0
osd_data = $PWD/osd
osd_objectstore = memstore
osd_pool_default_size = 1
[mon]
public_addr = v2:127.0.1.1:3300
[osd]
public_addr = 127.0.2.1
END

mkdir mon osd
ceph-mon -i a --mkfs
fauxband on host1 -- ceph-mon -i a -f &
ceph osd create
ceph-osd -i 0 --mkfs --no-mon-config
fauxband on host2 -- ceph-osd -i 0 -f &
ceph osd pool create pool 1

seq 300000 >original
rados -p pool put object original
rados -p pool get object copy
cmp original copy
echo "the object came back whole"
