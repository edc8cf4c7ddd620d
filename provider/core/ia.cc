#include "provider/core/ia.h"

#include <algorithm>
#include <cassert>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "base/environment.h"
#include "provider/core/backend.h"
#include "provider/core/cno.h"
#include "provider/core/endpoint.h"
#include "provider/core/evd.h"

namespace fauxband::provider {
namespace {

// An object depends only on objects of the kinds that come later in this list.
constexpr std::array kDestructionOrder = {
    DAT_HANDLE_TYPE_PSP, DAT_HANDLE_TYPE_RSP, DAT_HANDLE_TYPE_CSP, DAT_HANDLE_TYPE_CR,
    DAT_HANDLE_TYPE_EP,  DAT_HANDLE_TYPE_RMR, DAT_HANDLE_TYPE_SRQ, DAT_HANDLE_TYPE_LMR,
    DAT_HANDLE_TYPE_PZ,  DAT_HANDLE_TYPE_EVD, DAT_HANDLE_TYPE_CNO};

// DTO-9
absl::StatusOr<uint8_t> RnrRetriesFromEnvironment() {
  constexpr const char* kVariable = "FAUXBAND_DAT_RNR_RETRY";
  constexpr uint32_t kForEver = 7;
  const std::string text = Variable(kVariable);
  uint32_t retries = kForEver;
  if (text.empty() || (absl::SimpleAtoi(text, &retries) && retries <= kForEver)) {
    return retries;
  }
  return ErrnoError(EINVAL, "%s: expected 0 to 6, or 7 for no limit, not \"%s\"", kVariable,
                    absl::CHexEscape(text));
}

DAT_RETURN RefuseOpen(const absl::Status& failure) {
  const int error = ErrnoOf(failure);
  if (error != ENODEV && error != ENOENT) return Refuse(failure, DAT_RESOURCE_DEVICE);
  return Because(Error(DAT_PROVIDER_NOT_FOUND, DAT_RESOURCE_DEVICE), failure.message());
}

}  // namespace

Object::Object(Ia& ia, DAT_HANDLE_TYPE type) : Object(ia.provider(), ia, type) {}

DAT_RETURN Ia::Open(Provider& provider, DAT_COUNT async_length, DAT_EVD_HANDLE* async_evd,
                    DAT_IA_HANDLE* result) {
  if (async_evd == nullptr) return BadArgument(DAT_INVALID_ARG3);
  if (result == nullptr) return BadArgument(DAT_INVALID_ARG4);
  const absl::StatusOr<uint8_t> rnr_retries = RnrRetriesFromEnvironment();
  if (!rnr_retries.ok()) return RefuseOpen(rnr_retries.status());
  auto device = LinkedBackend().open(provider.instance_data());
  if (!device.ok()) return RefuseOpen(device.status());

  std::unique_ptr<Ia> ia(new Ia(provider, *std::move(device), *rnr_retries));
  if (const absl::Status started = ia->dispatcher_.Start(); !started.ok()) {
    return RefuseOpen(started);
  }
  FAUX_RETURN_IF_REFUSED(ia->BindAsyncEvd(async_length, async_evd));
  *result = provider.ias().emplace_back(std::move(ia))->handle();
  return kOk;
}

Ia::Ia(Provider& provider, std::unique_ptr<transport::Device> device, uint8_t rnr_retries)
    : Object(provider, *this, kType),
      dispatcher_(std::move(device), provider, *this),
      info_(dispatcher_.device().info()),
      attributes_(info_, provider.info()),
      rnr_retries_(rnr_retries) {
  provider.call_observer() = info_.call_observer;
}

DAT_RETURN Ia::BindAsyncEvd(DAT_COUNT length, DAT_EVD_HANDLE* handle) {
  Evd* evd = nullptr;
  if (*handle == nullptr) {
    if (length <= 0) return BadArgument(DAT_INVALID_ARG2);
    if (length > limits().max_evd_qlen) return OutOf(DAT_RESOURCE_TEVD);
    evd = &Make<Evd>(length, DAT_EVD_ASYNC_FLAG);
    made_async_evd_ = true;
  } else if (*handle == DAT_EVD_ASYNC_EXISTS) {
    for (const auto& other : provider().ias()) {
      if (evd == nullptr) evd = other->async_evd();
    }
  } else if (*handle != DAT_EVD_OUT_OF_SCOPE) {
    evd = FindObject<Evd>(provider(), *handle);
    if (evd == nullptr || !evd->takes(DAT_EVD_ASYNC_FLAG)) {
      return BadHandle(DAT_INVALID_HANDLE_EVD_ASYNC);
    }
  }
  async_evd_ = Use(evd);
  *handle = evd != nullptr ? evd->handle() : DAT_EVD_OUT_OF_SCOPE;
  return kOk;
}

Ia::~Ia() {
  async_evd_ = {};
  for (const auto& other : provider().ias()) {
    if (other->async_evd_ && &other->async_evd_->ia() == this) other->async_evd_ = {};
  }
  // IA-CLOSE-2: CNO waiters and agents get a null EVD. They are dismissed first, so that they do
  // not see the events that destroying the other objects would cause.
  ForEach(DAT_HANDLE_TYPE_CNO, [](Object& cno) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) {
    static_cast<Cno&>(cno).Dismiss();
  });
  for (const DAT_HANDLE_TYPE type : kDestructionOrder) {
    ForEach(type, [this](Object& object)
                      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) { Destroy(object); });
  }
  assert(objects_.empty());
}

DAT_RETURN Ia::Close(DAT_CLOSE_FLAGS flags) {
  if (flags != DAT_CLOSE_ABRUPT_FLAG && flags != DAT_CLOSE_GRACEFUL_FLAG) {
    return BadArgument(DAT_INVALID_ARG2);
  }
  if (flags == DAT_CLOSE_GRACEFUL_FLAG) {
    // The consumer did not create an unanswered request, or the endpoint that the provider made for
    // one. So these do not prevent a graceful close.
    size_t own = made_async_evd_ ? 1 : 0;
    own += CountOf(DAT_HANDLE_TYPE_CR);
    ForEach(DAT_HANDLE_TYPE_EP, [&own](Object& ep) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) {
      if (static_cast<Endpoint&>(ep).state() == DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING) ++own;
    });
    if (objects_.size() > own) return BadState(DAT_INVALID_STATE_IA_IN_USE);
  }
  auto& ias = provider().ias();
  const auto place = std::ranges::find(ias, this, &std::unique_ptr<Ia>::get);
  assert(place != ias.end());
  const std::unique_ptr<Ia> self = std::move(*place);
  ias.erase(place);
  return kOk;
}

DAT_RETURN Ia::Query(DAT_EVD_HANDLE* async_evd, DAT_IA_ATTR_MASK ia_mask, DAT_IA_ATTR* ia,
                     DAT_PROVIDER_ATTR_MASK provider_mask, DAT_PROVIDER_ATTR* provider) const {
  if ((ia_mask & ~DAT_IA_FIELD_ALL) != 0) return BadArgument(DAT_INVALID_ARG3);
  if (ia_mask != 0 && ia == nullptr) return BadArgument(DAT_INVALID_ARG4);
  if ((provider_mask & ~DAT_PROVIDER_FIELD_ALL) != 0) return BadArgument(DAT_INVALID_ARG5);
  if (provider_mask != 0 && provider == nullptr) return BadArgument(DAT_INVALID_ARG6);
  SetIfWanted(async_evd, async_evd_ ? async_evd_->handle() : DAT_EVD_OUT_OF_SCOPE);
  SetIfWanted(ia, attributes_.ia());
  // It has a const member, so it cannot be assigned.
  if (provider != nullptr) std::construct_at(provider, attributes_.provider());
  return kOk;
}

DAT_IA_HANDLE Ia::consumer_handle() const {
  DAT_IA_HANDLE number = nullptr;
  return dats_get_ia_handle(handle(), &number) == kOk ? number : handle();
}

Object& Ia::Adopt(std::unique_ptr<Object> object) {
  Object& adopted = *object;
  adopted.serial_ = next_serial_++;
  objects_.emplace(adopted.serial_, std::move(object));
  ++counts_[adopted.type()];
  return adopted;
}

void Ia::Destroy(Object& object) {
  assert(&object.ia() == this && objects_.contains(object.serial_));
  --counts_[object.type()];
  // The object leaves the map before it is destroyed, since its destructor may destroy others.
  const auto node = objects_.extract(object.serial_);
}

void Ia::ForEach(DAT_HANDLE_TYPE type, absl::FunctionRef<void(Object&)> visit) {
  if (CountOf(type) == 0) return;
  for (auto next = objects_.begin(); next != objects_.end();) {
    const uint64_t serial = next->first;
    if (next->second->type() != type) {
      ++next;
      continue;
    }
    visit(*next->second);
    next = objects_.upper_bound(serial);
  }
}

void Ia::RaiseAsync(DAT_EVENT_NUMBER number, DAT_HANDLE subject, DAT_COUNT reason) {
  counters_.Count(DCNT_IA_ASYNC_ERROR);
  const auto& ias = provider().ias();
  // An IA that is closing has already left the list, and raises no more events.
  if (std::ranges::count(ias, this, &std::unique_ptr<Ia>::get) == 0) return;
  for (auto ia = ias.begin(); ia != ias.end(); ++ia) {
    Evd* evd = (*ia)->async_evd();
    const auto shares_it = [evd](const auto& other) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) {
      return other->async_evd() == evd;
    };
    if (evd != nullptr && std::none_of(ias.begin(), ia, shares_it)) {
      evd->PostAsync(AsyncEvent(number, subject, reason));
    }
  }
}

DAT_RETURN Ia::CheckPrivateData(DAT_COUNT size, const void* data, int position) const {
  if (size < 0 || size > attributes_.provider().max_private_data_size) {
    return BadArgument(Argument(position));
  }
  return size > 0 && data == nullptr ? BadArgument(Argument(position + 1)) : kOk;
}

// The transport gives this event to every open of the device, so each IA tells only its own EVD.
void Ia::OnEvent(transport::Event& event) {
  using Kind = transport::Event::Kind;
  counters_.Count(DCNT_IA_ASYNC_ERROR);
  DAT_EVENT report = AsyncEvent(
      DAT_ASYNC_ERROR_IA_CATASTROPHIC, consumer_handle(),
      event.kind == Kind::kDeviceFailed ? DAT_IA_CATASTROPHIC_ERROR : DAT_IA_OTHER_ERROR);
  // A CQ serves many EVDs, so the overflow event names the IA. Retiring the CQs lets the IA make
  // new connections afterwards.
  if (event.kind == Kind::kCqOverrun) {
    report = AsyncEvent(DAT_ASYNC_ERROR_EVD_OVERFLOW, consumer_handle(), DAT_EVD_OVERFLOW_ERROR);
    dispatcher_.lanes().Retire();
  }
  if (async_evd_) async_evd_->PostAsync(report);
  if (event.kind == Kind::kPortDown) return;
  ForEach(DAT_HANDLE_TYPE_EP, [](Object& ep) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) {
    static_cast<Endpoint&>(ep).Break();
  });
}

}  // namespace fauxband::provider
