// What the consumer chose for an endpoint: its zone, its EVDs, its SRQ and its attributes.

#pragma once

#include <string>
#include <vector>

#include "provider/core/dat.h"
#include "provider/core/evd.h"
#include "provider/core/pz.h"
#include "provider/core/srq.h"

namespace fauxband::provider {

inline constexpr auto kDatagramService = static_cast<DAT_SERVICE_TYPE>(DAT_IB_SERVICE_TYPE_UD);

// A choice that has not been checked yet. Every pointer may be null.
struct EpSpec {
  Pz* pz;
  Evd* receive_evd;
  Evd* request_evd;
  Evd* connect_evd;
  Srq* srq;
  DAT_EP_ATTR attributes;
};

class EpConfig {
 public:
  // Looks up the handles of a create call. Null attributes select the defaults.
  static DAT_RETURN Describe(Ia& ia, const DAT_EP_PARAM& handles, const DAT_EP_ATTR* attributes,
                             DAT_RETURN_SUBTYPE attributes_position, EpSpec& spec)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  static DAT_EP_ATTR DefaultAttributes(const Ia& ia);

  // `spec` has been checked.
  explicit EpConfig(const EpSpec& spec);

  // This choice with the fields in `mask` taken from `changes`.
  DAT_RETURN DescribeChange(Ia& ia, DAT_EP_PARAM_MASK mask, const DAT_EP_PARAM& changes,
                            EpSpec& spec) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);

  Pz* pz() const { return pz_.get(); }
  const Evd::Feed& receive_evd() const { return receive_evd_; }
  const Evd::Feed& request_evd() const { return request_evd_; }
  Evd* connect_evd() const { return connect_evd_.get(); }
  Srq* srq() const { return srq_.get(); }
  const DAT_EP_ATTR& attributes() const { return attributes_; }
  bool is_datagram() const { return attributes_.service_type == kDatagramService; }

  // DAT 1.1 had no separate limits for RDMA, so many programs leave those zero.
  DAT_COUNT max_read_segments() const;
  DAT_COUNT max_write_segments() const;

 private:
  // A copy of a list of named attributes. None has a meaning here, but a query returns them.
  class Names {
   public:
    Names(const DAT_NAMED_ATTR* list, DAT_COUNT count);
    // The list points into its own strings, so it can be moved but not copied.
    Names(Names&&) = default;
    Names& operator=(Names&&) = default;

    DAT_NAMED_ATTR* list() { return list_.empty() ? nullptr : list_.data(); }

   private:
    std::vector<std::string> texts_;
    std::vector<DAT_NAMED_ATTR> list_;
  };

  Use<Pz> pz_;
  Evd::Feed receive_evd_;
  Evd::Feed request_evd_;
  Use<Evd> connect_evd_;
  Use<Srq> srq_;
  Names transport_names_;
  Names provider_names_;
  DAT_EP_ATTR attributes_;
};

}  // namespace fauxband::provider
