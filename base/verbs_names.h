// The names of verbs constants, without their prefixes, as messages and traces show them.

#pragma once

#include <infiniband/verbs.h>

#include <array>

namespace fauxband {

// A status that the emulator never produces is named GENERAL_ERR.
inline const char* StatusName(ibv_wc_status status) {
  static constexpr std::array kNames = {
      "SUCCESS",        "LOC_LEN_ERR", "LOC_QP_OP_ERR", "LOC_EEC_OP_ERR",   "LOC_PROT_ERR",
      "WR_FLUSH_ERR",   "MW_BIND_ERR", "BAD_RESP_ERR",  "LOC_ACCESS_ERR",   "REM_INV_REQ_ERR",
      "REM_ACCESS_ERR", "REM_OP_ERR",  "RETRY_EXC_ERR", "RNR_RETRY_EXC_ERR"};
  return status < kNames.size() ? kNames[status] : "GENERAL_ERR";
}

inline const char* StateName(ibv_qp_state state) {
  static constexpr std::array kNames = {"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR"};
  return state < kNames.size() ? kNames[state] : "an unknown state";
}

}  // namespace fauxband
