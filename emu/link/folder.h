// The folder of a shared fabric.
//
// It holds a socket for each member, a file named `claims` whose bytes the members lock, and an
// empty file whose name holds the next process number. None of them needs room on the disk. The
// fabric lasts while anyone has it open, and the last to leave removes these files.

#pragma once

#include <sys/un.h>

#include <memory>
#include <string>

#include "base/guarded_fd.h"
#include "base/status.h"
#include "emu/link/byte_locks.h"
#include "emu/link/hello.h"
#include "emu/wire/numbers.h"

namespace fauxband::emu {

// Raise this with any change to the claims, the queues, the frames or the CM messages.
inline constexpr int kProtocolVersion = 6;

inline constexpr const char* kClaimsName = "claims";
// Where a `fauxband run` notes its hosts and devices, and `fauxband on` its process. They go with
// the fabric's other files.
inline constexpr const char* kLayoutName = "layout";
inline constexpr const char* kPlacementsName = "placements";
// See WireBoard.
inline constexpr const char* kWireBoardName = "wire";
inline constexpr ProcessNumber kLastProcess = (1 << 28) - 1;

class FabricFolder {
 public:
  // Makes the folder if it is missing. It must be the user's own, and closed to all others.
  static absl::StatusOr<std::unique_ptr<FabricFolder>> Open(const std::string& path,
                                                            int version = kProtocolVersion);

  FabricFolder(const FabricFolder&) = delete;
  FabricFolder& operator=(const FabricFolder&) = delete;
  ~FabricFolder() { Leave(); }

  void Leave();
  // Closes it without leaving, as a forked child must, which shares its parent's locks.
  void Disown();
  // Whether the program has closed one of its descriptors.
  bool CheckLost() const { return folder_.get() < 0 || claims_.file().get() < 0; }

  // One that this fabric has never given out. Leave removes the socket of that number.
  absl::StatusOr<ProcessNumber> TakeProcessNumber();

  // Bytes from 1024 on are the members' to lock.
  const ByteLocks& claims() const { return claims_; }
  sockaddr_un SocketOf(ProcessNumber process) const {
    return SocketAddressOf(folder_.get(), process);
  }
  void RemoveSocket(ProcessNumber process) const;

 private:
  explicit FabricFolder(UniqueFd folder) : folder_(GuardedFd::Hide(std::move(folder))) {}

  absl::Status Enter(int version);
  absl::Status StartFabric() const;
  absl::Status ClaimVersion(int version) const;
  // Nothing if the file has been removed.
  std::optional<off_t> SizeOfClaims() const;
  void RemoveFilesButClaims() const;

  GuardedFd folder_;
  ByteLocks claims_;
  // 0 until it has one.
  ProcessNumber process_ = 0;
  bool has_left_ = false;
};

// The error of `status`, as one of joining the fabric in `path`.
absl::Status CannotJoin(const std::string& path, const absl::Status& status);

}  // namespace fauxband::emu
