// What a connection to a remote port needs besides.

#include "emu/cm/connection.h"
#include "emu/cm/manager.h"
#include "emu/hca/node.h"

namespace fauxband::emu {

// CM-5. Within a fabric the peer sees a death for itself, and acts as if it had got this.
void Connection::PrepareForDeath() const {
  Link& link = manager_.node().link();
  switch (state_) {
    case State::kReqSent:
    case State::kAwaitingListener:
      return link.SendAtDeath(route_.remote_port, ComposeRefusal(RejectReason::kWithdrawn));
    case State::kRepReceived:
    case State::kReqReceived:
    case State::kRepSent:
      return link.SendAtDeath(route_.remote_port, ComposeRefusal(RejectReason::kConsumer));
    case State::kEstablished:
    case State::kDreqSent:
      return link.SendAtDeath(route_.remote_port, Compose(Message::Kind::kDreq));
    case State::kDreqReceived:
      return link.SendAtDeath(route_.remote_port, Compose(Message::Kind::kDrep));
    default:
      return link.SendNothingAtDeath(id_);
  }
}

// A REP has no field for a smaller MTU, as a fabric's own has.
bool Connection::RefuseIfMtuIsTooLarge(const Message& request) {
  if (!is_remote() || is_sidr() || request.mtu <= port().mtu()) return false;
  Explain(absl::StrFormat("is rejected: it asks for an MTU of %d, and the port's is %d",
                          MtuBytes(request.mtu), MtuBytes(port().mtu())));
  Refuse(RejectReason::kInvalidMtu);
  return true;
}

void ConnectionManager::NoteStateOfRemote(const Connection& connection) {
  if (connection.is_requester_) return;
  if (connection.state_ == Connection::State::kReqReceived) {
    undecided_remote_.insert(connection.id_);
  } else {
    undecided_remote_.erase(connection.id_);
  }
  if (connection.is_only_lingering()) lingering_remote_.push_back(connection.id_);
}

bool ConnectionManager::MakeRoomForRemoteRequest() {
  for (; lingering_remote_.size() >= kMaxLingeringRemote; lingering_remote_.pop_front()) {
    const auto oldest = connections_.find(lingering_remote_.front());
    if (oldest != connections_.end() && oldest->second->is_only_lingering())
      Forget(*oldest->second);
  }
  return undecided_remote_.size() < kMaxUndecidedRemote && HasFreeRemoteId();
}

}  // namespace fauxband::emu
