/* The public symbols of libibverbs up to rdma-core 65. The build makes a forwarder for each.
   What is not named here, which is all of ibverbs_private.c, is exported without a version. */

IBVERBS_1.0 {
  global:
    ibv_copy_path_rec_from_kern;
    ibv_copy_path_rec_to_kern;
    ibv_copy_qp_attr_from_kern;
    ibv_create_comp_channel;
    ibv_destroy_comp_channel;
    ibv_get_sysfs_path;
    ibv_rate_to_mult;
    ibv_read_sysfs_file;
    mult_to_ibv_rate;
  local: Fauxband*;
};

IBVERBS_1.1 {
  global:
    ibv_ack_async_event;
    ibv_ack_cq_events;
    ibv_alloc_pd;
    ibv_attach_mcast;
    ibv_close_device;
    ibv_copy_ah_attr_from_kern;
    ibv_create_ah;
    ibv_create_ah_from_wc;
    ibv_create_cq;
    ibv_create_qp;
    ibv_create_srq;
    ibv_dealloc_pd;
    ibv_dereg_mr;
    ibv_destroy_ah;
    ibv_destroy_cq;
    ibv_destroy_qp;
    ibv_destroy_srq;
    ibv_detach_mcast;
    ibv_dofork_range;
    ibv_dontfork_range;
    ibv_event_type_str;
    ibv_fork_init;
    ibv_free_device_list;
    ibv_get_async_event;
    ibv_get_cq_event;
    ibv_get_device_guid;
    ibv_get_device_list;
    ibv_get_device_name;
    ibv_init_ah_from_wc;
    ibv_modify_qp;
    ibv_modify_srq;
    ibv_node_type_str;
    ibv_open_device;
    ibv_port_state_str;
    ibv_query_device;
    ibv_query_gid;
    ibv_query_pkey;
    ibv_query_port;
    ibv_query_qp;
    ibv_query_srq;
    ibv_rate_to_mbps;
    ibv_reg_mr;
    ibv_rereg_mr;
    ibv_resize_cq;
    ibv_resolve_eth_l2_from_gid;
    ibv_wc_status_str;
    mbps_to_ibv_rate;
};

IBVERBS_1.5 {
  global:
    ibv_get_pkey_index;
};

IBVERBS_1.6 {
  global:
    ibv_qp_to_qp_ex;
};

IBVERBS_1.7 {
  global:
    ibv_reg_mr_iova;
};

IBVERBS_1.8 {
  global:
    ibv_reg_mr_iova2;
};

IBVERBS_1.9 {
  global:
    ibv_get_device_index;
};

IBVERBS_1.10 {
  global:
    ibv_import_device;
    ibv_import_mr;
    ibv_import_pd;
    ibv_query_ece;
    ibv_set_ece;
    ibv_unimport_mr;
    ibv_unimport_pd;
};

IBVERBS_1.11 {
  global:
    _ibv_query_gid_ex;
    _ibv_query_gid_table;
};

IBVERBS_1.12 {
  global:
    ibv_reg_dmabuf_mr;
};

IBVERBS_1.13 {
  global:
    ibv_import_dm;
    ibv_is_fork_initialized;
    ibv_unimport_dm;
};

IBVERBS_1.14 {
  global:
    ibv_query_qp_data_in_order;
};

IBVERBS_1.15 {
  global:
    ibv_alloc_dmah;
    ibv_dealloc_dmah;
    ibv_reg_mr_ex;
};

IBVERBS_1.16 {
  global:
    ibv_dm_export_dmabuf_fd;
    ibv_query_port_speed;
};

IBVERBS_1.17 {
  global:
    ibv_alloc_buf;
    ibv_free_buf;
    ibv_reg_buf_mr;
};

IBVERBS_1.18 {
  global:
    _ibv_query_comp_cntr_caps;
    ibv_create_comp_cntr;
    ibv_destroy_comp_cntr;
    ibv_export_buf_dmabuf_fd;
    ibv_inc_comp_cntr;
    ibv_inc_err_comp_cntr;
    ibv_qp_attach_comp_cntr;
    ibv_read_comp_cntr;
    ibv_read_err_comp_cntr;
    ibv_set_comp_cntr;
    ibv_set_err_comp_cntr;
};

/* Each release of rdma-core may renumber its private symbols. The loader wants the version to
   exist, and then takes a symbol that has none. */
IBVERBS_PRIVATE_16 {}; IBVERBS_PRIVATE_17 {}; IBVERBS_PRIVATE_18 {}; IBVERBS_PRIVATE_19 {};
IBVERBS_PRIVATE_20 {}; IBVERBS_PRIVATE_21 {}; IBVERBS_PRIVATE_22 {}; IBVERBS_PRIVATE_23 {};
IBVERBS_PRIVATE_24 {}; IBVERBS_PRIVATE_25 {}; IBVERBS_PRIVATE_26 {}; IBVERBS_PRIVATE_27 {};
IBVERBS_PRIVATE_28 {}; IBVERBS_PRIVATE_29 {}; IBVERBS_PRIVATE_30 {}; IBVERBS_PRIVATE_31 {};
IBVERBS_PRIVATE_32 {}; IBVERBS_PRIVATE_33 {}; IBVERBS_PRIVATE_34 {}; IBVERBS_PRIVATE_35 {};
IBVERBS_PRIVATE_36 {}; IBVERBS_PRIVATE_37 {}; IBVERBS_PRIVATE_38 {}; IBVERBS_PRIVATE_39 {};
IBVERBS_PRIVATE_40 {}; IBVERBS_PRIVATE_41 {}; IBVERBS_PRIVATE_42 {}; IBVERBS_PRIVATE_43 {};
IBVERBS_PRIVATE_44 {}; IBVERBS_PRIVATE_45 {}; IBVERBS_PRIVATE_46 {}; IBVERBS_PRIVATE_47 {};
IBVERBS_PRIVATE_48 {}; IBVERBS_PRIVATE_49 {}; IBVERBS_PRIVATE_50 {}; IBVERBS_PRIVATE_51 {};
IBVERBS_PRIVATE_52 {}; IBVERBS_PRIVATE_53 {}; IBVERBS_PRIVATE_54 {}; IBVERBS_PRIVATE_55 {};
IBVERBS_PRIVATE_56 {}; IBVERBS_PRIVATE_57 {}; IBVERBS_PRIVATE_58 {}; IBVERBS_PRIVATE_59 {};
IBVERBS_PRIVATE_60 {}; IBVERBS_PRIVATE_61 {}; IBVERBS_PRIVATE_62 {}; IBVERBS_PRIVATE_63 {};
IBVERBS_PRIVATE_64 {}; IBVERBS_PRIVATE_65 {}; IBVERBS_PRIVATE_66 {}; IBVERBS_PRIVATE_67 {};
IBVERBS_PRIVATE_68 {}; IBVERBS_PRIVATE_69 {}; IBVERBS_PRIVATE_70 {}; IBVERBS_PRIVATE_71 {};
IBVERBS_PRIVATE_72 {}; IBVERBS_PRIVATE_73 {}; IBVERBS_PRIVATE_74 {}; IBVERBS_PRIVATE_75 {};
IBVERBS_PRIVATE_76 {}; IBVERBS_PRIVATE_77 {}; IBVERBS_PRIVATE_78 {}; IBVERBS_PRIVATE_79 {};
IBVERBS_PRIVATE_80 {}; IBVERBS_PRIVATE_81 {}; IBVERBS_PRIVATE_82 {}; IBVERBS_PRIVATE_83 {};
IBVERBS_PRIVATE_84 {}; IBVERBS_PRIVATE_85 {}; IBVERBS_PRIVATE_86 {}; IBVERBS_PRIVATE_87 {};
IBVERBS_PRIVATE_88 {}; IBVERBS_PRIVATE_89 {}; IBVERBS_PRIVATE_90 {}; IBVERBS_PRIVATE_91 {};
IBVERBS_PRIVATE_92 {}; IBVERBS_PRIVATE_93 {}; IBVERBS_PRIVATE_94 {}; IBVERBS_PRIVATE_95 {};
IBVERBS_PRIVATE_96 {}; IBVERBS_PRIVATE_97 {}; IBVERBS_PRIVATE_98 {}; IBVERBS_PRIVATE_99 {};
