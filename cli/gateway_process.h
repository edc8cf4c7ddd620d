#pragma once

#include <sys/types.h>

#include <memory>

#include "base/status.h"
#include "base/unique_fd.h"
#include "emu/link/folder.h"
#include "emu/link/udp/board.h"
#include "emu/settings.h"

namespace fauxband::cli {

// The child of `fauxband run --wire` that holds the address's port. It has a process group of its
// own, so that it still answers for a job that the terminal has stopped. It ends when the run does,
// however that happens.
class GatewayProcess {
 public:
  // `settings` have a wire, and the folders of the fabric and the run. The caller must have one
  // thread.
  static absl::StatusOr<std::unique_ptr<GatewayProcess>> Start(const emu::Settings& settings,
                                                               const emu::FabricFolder& folder);

  GatewayProcess(const GatewayProcess&) = delete;
  GatewayProcess& operator=(const GatewayProcess&) = delete;
  ~GatewayProcess() { Stop(); }

  pid_t pid() const { return pid_; }
  const emu::WireBoard& board() const { return *board_; }
  // Returns when it has closed the connections of the run's processes, and the port is free.
  void Stop();

 private:
  GatewayProcess(pid_t pid, UniqueFd lifeline, std::shared_ptr<emu::WireBoard> board)
      : pid_(pid), lifeline_(std::move(lifeline)), board_(std::move(board)) {}

  const pid_t pid_;
  // The gateway serves while this is open.
  UniqueFd lifeline_;
  const std::shared_ptr<emu::WireBoard> board_;
};

}  // namespace fauxband::cli
