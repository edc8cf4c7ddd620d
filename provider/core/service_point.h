// The three kinds of listener: public, reserved for one endpoint, and addressed like a socket.

#pragma once

#include <memory>

#include "provider/core/dispatcher.h"
#include "provider/core/evd.h"
#include "provider/core/object.h"

namespace fauxband::provider {

class Endpoint;
struct Arrival;

class ServicePoint : public Object, private Client {
 public:
  ~ServicePoint() override;

  DAT_RETURN Free() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);

  // Turns the arrival into a request for the consumer, or else leaves it alone and says why not.
  DAT_RETURN Deliver(Arrival& arrival) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);

  DAT_CONN_QUAL qualifier() const { return qualifier_; }

 protected:
  ServicePoint(Ia& ia, DAT_HANDLE_TYPE type, Evd& evd);

  // Null unless `handle` is an EVD that takes requests.
  static Evd* FindEvd(const Ia& ia, DAT_EVD_HANDLE handle)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  // Picks a free qualifier if none is given. On failure it destroys this object, and if the port
  // was busy it returns `if_taken`.
  DAT_RETURN Listen(std::optional<DAT_CONN_QUAL> qualifier, DAT_RETURN_TYPE if_taken)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);

  const Use<Evd> evd_;
  // How the next request gets its endpoint: the reserved one, a new one, or else the consumer's.
  Endpoint* reserved_ = nullptr;
  bool creates_endpoints_ = false;

 private:
  void OnEvent(transport::Event& event) override ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);

  Dispatcher::Subscription subscription_;
  std::unique_ptr<transport::Listener> listener_;
  DAT_CONN_QUAL qualifier_ = 0;
  bool spent_ = false;
};

class Psp final : public ServicePoint {
 public:
  static constexpr auto kType = DAT_HANDLE_TYPE_PSP;
  static constexpr auto kHandleSubtype = DAT_INVALID_HANDLE_PSP;

  static DAT_RETURN Create(Ia& ia, DAT_CONN_QUAL qualifier, DAT_EVD_HANDLE evd, DAT_PSP_FLAGS flags,
                           DAT_PSP_HANDLE* result) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  static DAT_RETURN CreateAny(Ia& ia, DAT_CONN_QUAL* qualifier, DAT_EVD_HANDLE evd,
                              DAT_PSP_FLAGS flags, DAT_PSP_HANDLE* result)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  Psp(Ia& ia, Evd& evd, DAT_PSP_FLAGS flags);

  DAT_RETURN Query(DAT_PSP_PARAM_MASK mask, DAT_PSP_PARAM* result) const;

 private:
  static DAT_RETURN CreateAt(Ia& ia, std::optional<DAT_CONN_QUAL> qualifier, DAT_EVD_HANDLE evd,
                             DAT_PSP_FLAGS flags, DAT_PSP_HANDLE* result)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
};

class Rsp final : public ServicePoint {
 public:
  static constexpr auto kType = DAT_HANDLE_TYPE_RSP;
  static constexpr auto kHandleSubtype = DAT_INVALID_HANDLE_RSP;

  static DAT_RETURN Create(Ia& ia, DAT_CONN_QUAL qualifier, DAT_EP_HANDLE ep, DAT_EVD_HANDLE evd,
                           DAT_RSP_HANDLE* result) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  Rsp(Ia& ia, Evd& evd, Endpoint* ep);

  DAT_RETURN Query(DAT_RSP_PARAM_MASK mask, DAT_RSP_PARAM* result) const;

 private:
  DAT_EP_HANDLE ep_;
};

class Csp final : public ServicePoint {
 public:
  static constexpr auto kType = DAT_HANDLE_TYPE_CSP;
  static constexpr auto kHandleSubtype = DAT_INVALID_HANDLE_CSP;

  static DAT_RETURN Create(Ia& ia, DAT_COMM* comm, DAT_IA_ADDRESS_PTR address, DAT_EVD_HANDLE evd,
                           DAT_CSP_HANDLE* result) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  Csp(Ia& ia, Evd& evd, const DAT_COMM& comm) : ServicePoint(ia, kType, evd), comm_(comm) {}

  DAT_RETURN Query(DAT_CSP_PARAM_MASK mask, DAT_CSP_PARAM* result);

 private:
  DAT_COMM comm_;
  SocketAddress address_;
};

}  // namespace fauxband::provider
