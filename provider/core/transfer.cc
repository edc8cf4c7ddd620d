#include "provider/core/transfer.h"

#include <array>
#include <optional>

namespace fauxband::provider {
namespace {

struct Operation {
  int number;  // A DAT_DTOS or a DAT_IB_DTOS.
  std::optional<DAT_IB_EXT_TYPE> extension;
  std::optional<DAT_EP_COUNTERS> counter;
  // The next counter after `counter` sums the bytes.
  bool counts_bytes;
};

// By Request::Kind.
constexpr std::array<Operation, 8> kRequests = {{
    {DAT_DTO_SEND, {}, DCNT_EP_POST_SEND, true},
    {DAT_DTO_RDMA_WRITE, {}, DCNT_EP_POST_WRITE, true},
    {DAT_DTO_RDMA_READ, {}, DCNT_EP_POST_READ, true},
    {DAT_DTO_BIND_MW},
    {DAT_IB_DTO_RDMA_WRITE_IMMED, DAT_IB_RDMA_WRITE_IMMED, DCNT_EP_POST_WRITE_IMM, true},
    {DAT_IB_DTO_FETCH_ADD, DAT_IB_FETCH_AND_ADD, DCNT_EP_POST_FETCH_ADD},
    {DAT_IB_DTO_CMP_SWAP, DAT_IB_CMP_AND_SWAP, DCNT_EP_POST_CMP_SWAP},
    {DAT_IB_DTO_SEND_UD, DAT_IB_UD_SEND, DCNT_EP_POST_SEND_UD, true},
}};

// CQ-3: of a failed completion only the status may be read.
bool Has(const ibv_wc& completion, ibv_wc_flags flag) {
  return completion.status == IBV_WC_SUCCESS && (completion.wc_flags & flag) != 0;
}

Operation ReceiveOperation(bool is_datagram, const ibv_wc& completion) {
  const bool immediate = Has(completion, IBV_WC_WITH_IMM);
  if (is_datagram) {
    return {immediate ? DAT_IB_DTO_RECV_UD_IMMED : DAT_IB_DTO_RECV_UD, DAT_IB_UD_RECV,
            DCNT_EP_RECV_UD, true};
  }
  if (immediate && completion.opcode == IBV_WC_RECV_RDMA_WITH_IMM) {
    return {DAT_IB_DTO_RECV_IMMED, DAT_IB_RDMA_WRITE_IMMED_DATA, DCNT_EP_RECV_RDMA_IMM, true};
  }
  if (immediate) return {DAT_IB_DTO_RECV_MSG_IMMED, DAT_IB_RECV_IMMED_DATA, DCNT_EP_RECV_IMM, true};
  const bool invalidated = Has(completion, IBV_WC_WITH_INV);
  return {invalidated ? DAT_DTO_RECEIVE_WITH_INVALIDATE : DAT_DTO_RECEIVE, {}, DCNT_EP_RECV, true};
}

DAT_DTO_COMPLETION_STATUS StatusOf(ibv_wc_status status) {
  switch (status) {
    case IBV_WC_SUCCESS:
      return DAT_DTO_SUCCESS;
    case IBV_WC_WR_FLUSH_ERR:
      return DAT_DTO_ERR_FLUSHED;
    case IBV_WC_LOC_LEN_ERR:
      return DAT_DTO_ERR_LOCAL_LENGTH;
    case IBV_WC_LOC_QP_OP_ERR:
      return DAT_DTO_ERR_LOCAL_EP;
    case IBV_WC_LOC_PROT_ERR:
    case IBV_WC_LOC_ACCESS_ERR:
      return DAT_DTO_ERR_LOCAL_PROTECTION;
    case IBV_WC_MW_BIND_ERR:
      return DAT_RMR_OPERATION_FAILED;
    case IBV_WC_BAD_RESP_ERR:
      return DAT_DTO_ERR_BAD_RESPONSE;
    case IBV_WC_REM_ACCESS_ERR:
      return DAT_DTO_ERR_REMOTE_ACCESS;
    case IBV_WC_REM_INV_REQ_ERR:
    case IBV_WC_REM_OP_ERR:
    case IBV_WC_REM_ABORT_ERR:
      return DAT_DTO_ERR_REMOTE_RESPONDER;
    case IBV_WC_RNR_RETRY_EXC_ERR:
    case IBV_WC_RESP_TIMEOUT_ERR:
      return DAT_DTO_ERR_RECEIVER_NOT_READY;
    default:
      return DAT_DTO_ERR_TRANSPORT;
  }
}

void DescribeTransfer(DAT_EVENT& event, DAT_EP_HANDLE ep, const Operation& operation,
                      DAT_DTO_COOKIE cookie, ibv_wc_status status, uint32_t length,
                      uint32_t immediate = 0) {
  const bool succeeded = status == IBV_WC_SUCCESS;
  event.event_number = DAT_DTO_COMPLETION_EVENT;
  event.event_data.dto_completion_event_data = {
      .ep_handle = ep,
      .user_cookie = cookie,
      .status = StatusOf(status),
      .transfered_length = succeeded ? length : 0,
      .operation = static_cast<DAT_DTOS>(operation.number)};
  if (operation.extension) {
    Extend(event, DAT_IB_DTO_EVENT,
           {.type = *operation.extension,
            .status = succeeded ? DAT_OP_SUCCESS : DAT_IB_OP_ERR,
            .val = {.immed = {immediate}}});
  }
}

void Count(const Operation& operation, uint32_t length, EpCounters& counters) {
  if (!operation.counter) return;
  ++counters[*operation.counter];
  if (operation.counts_bytes) counters[*operation.counter + 1] += length;
}

}  // namespace

void DescribeRequest(DAT_EVENT& event, DAT_EP_HANDLE ep, const Request& request,
                     ibv_wc_status status) {
  if (request.kind != Request::Kind::kBind) {
    return DescribeTransfer(event, ep, kRequests[static_cast<int>(request.kind)], request.cookie,
                            status, request.length);
  }
  event.event_number = DAT_RMR_BIND_COMPLETION_EVENT;
  event.event_data.rmr_completion_event_data = {request.rmr, request.cookie, StatusOf(status)};
}

void DescribeReceive(DAT_EVENT& event, DAT_EP_HANDLE ep, bool is_datagram, DAT_DTO_COOKIE cookie,
                     const ibv_wc& completion) {
  DescribeTransfer(event, ep, ReceiveOperation(is_datagram, completion), cookie, completion.status,
                   completion.byte_len,
                   Has(completion, IBV_WC_WITH_IMM) ? ntohl(completion.imm_data) : 0);
  if (Has(completion, IBV_WC_WITH_INV)) {
    event.event_data.dto_completion_event_data.rmr_context = completion.invalidated_rkey;
  }
}

void CountPost(const Request& request, EpCounters& counters) {
  Count(kRequests[static_cast<int>(request.kind)], request.length, counters);
}

void CountArrival(bool is_datagram, const ibv_wc& completion, EpCounters& counters) {
  Count(ReceiveOperation(is_datagram, completion), completion.byte_len, counters);
}

void CountFailure(ibv_wc_status status, IaCounters& counters) {
  if (status == IBV_WC_REM_ACCESS_ERR) counters.Count(DCNT_IA_DIAG_ERR_SQ_RAE);
  if (status == IBV_WC_REM_INV_REQ_ERR) counters.Count(DCNT_IA_DIAG_ERR_SQ_RIRE);
  if (status == IBV_WC_RNR_RETRY_EXC_ERR) counters.Count(DCNT_IA_DIAG_ERR_SQ_RREE);
  if (status == IBV_WC_RETRY_EXC_ERR) counters.Count(DCNT_IA_DIAG_ERR_SQ_TREE);
}

}  // namespace fauxband::provider
