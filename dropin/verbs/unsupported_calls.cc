// What the adapter lacks. Each call answers EOPNOTSUPP, and says why.

#include "dropin/verbs/context.h"

namespace fauxband::dropin {

// verbs.h would answer for a call that is left null, but silently. The calls that take an object
// which cannot be made are left to it.
void AddUnsupportedCalls(verbs_context& verbs) {
  verbs.open_xrcd = [](auto...) { return Unsupported<ibv_xrcd*>("ibv_open_xrcd", "XRC"); };
  verbs.open_qp = [](auto...) { return Unsupported<ibv_qp*>("ibv_open_qp", "XRC"); };
  verbs.get_srq_num = [](auto...) { return Unsupported<int>("ibv_get_srq_num", "XRC"); };
  verbs.alloc_dm = [](auto...) { return Unsupported<ibv_dm*>("ibv_alloc_dm", "device memory"); };
  verbs.alloc_td = [](auto...) { return Unsupported<ibv_td*>("ibv_alloc_td", "thread domains"); };
  verbs.modify_cq = [](auto...) { return Unsupported<int>("ibv_modify_cq", "CQ moderation"); };
  verbs.alloc_parent_domain = [](auto...) {
    return Unsupported<ibv_pd*>("ibv_alloc_parent_domain", "parent domains");
  };
  verbs.alloc_null_mr = [](auto...) {
    return Unsupported<ibv_mr*>("ibv_alloc_null_mr", "null regions");
  };
  verbs.ibv_create_flow = [](auto...) {
    return Unsupported<ibv_flow*>("ibv_create_flow", "flow steering");
  };
  verbs.create_flow_action_esp = [](auto...) {
    return Unsupported<ibv_flow_action*>("ibv_create_flow_action_esp", "flow steering");
  };
  verbs.create_counters = [](auto...) {
    return Unsupported<ibv_counters*>("ibv_create_counters", "flow counters");
  };
  verbs.create_wq = [](auto...) {
    return Unsupported<ibv_wq*>("ibv_create_wq", "receive-side scaling");
  };
  verbs.create_rwq_ind_table = [](auto...) {
    return Unsupported<ibv_rwq_ind_table*>("ibv_create_rwq_ind_table", "receive-side scaling");
  };
  verbs.modify_qp_rate_limit = [](auto...) {
    return Unsupported<int>("ibv_modify_qp_rate_limit", "rate limits");
  };
  verbs.post_srq_ops = [](ibv_srq*, ibv_ops_wr* op, ibv_ops_wr** bad_op) {
    *bad_op = op;
    return Unsupported<int>("ibv_post_srq_ops", "tag matching");
  };
}

}  // namespace fauxband::dropin
