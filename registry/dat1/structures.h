// The structures and masks that differ between the versions.
//
// A conversion to 2.0 gives nothing if a length needs more than 32 bits, or if a mask has a bit
// that 1.2 does not define.

#pragma once

#include <cstdint>
#include <optional>

#include "registry/dat1/both_versions.h"

namespace fauxband::dat1 {

std::optional<DAT_LMR_TRIPLET> ToV2(const v1::DAT_LMR_TRIPLET& triplet);
std::optional<DAT_RMR_TRIPLET> ToV2(const v1::DAT_RMR_TRIPLET& triplet);
std::optional<DAT_EP_ATTR> ToV2(const v1::DAT_EP_ATTR& attr);
// Lengths that the 2.0 `mask` leaves out may hold anything.
std::optional<DAT_EP_PARAM> ToV2(const v1::DAT_EP_PARAM& param, DAT_EP_PARAM_MASK mask);

v1::DAT_EVENT ToV1(const DAT_EVENT& event);
v1::DAT_EP_STATE ToV1(DAT_EP_STATE state);
v1::DAT_EP_PARAM ToV1(const DAT_EP_PARAM& param);
v1::DAT_LMR_PARAM ToV1(const DAT_LMR_PARAM& param);
v1::DAT_RMR_PARAM ToV1(const DAT_RMR_PARAM& param);
v1::DAT_CNO_PARAM ToV1(const DAT_CNO_PARAM& param);
v1::DAT_SRQ_PARAM ToV1(const DAT_SRQ_PARAM& param);
v1::DAT_IA_ATTR ToV1(const DAT_IA_ATTR& attr);
// This one cannot be assigned, since it has a const member.
void ToV1(const DAT_PROVIDER_ATTR& attr, v1::DAT_PROVIDER_ATTR& result);

std::optional<uint64_t> IaMaskToV2(uint64_t mask);
std::optional<uint64_t> ProviderMaskToV2(uint64_t mask);
std::optional<uint64_t> EpMaskToV2(uint64_t mask);
std::optional<uint64_t> LmrMaskToV2(uint64_t mask);
std::optional<uint64_t> RmrMaskToV2(uint64_t mask);
std::optional<uint64_t> CnoMaskToV2(uint64_t mask);

}  // namespace fauxband::dat1
