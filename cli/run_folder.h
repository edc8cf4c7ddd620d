// The private temporary folder of one `fauxband run`.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/status.h"
#include "base/unique_fd.h"

namespace fauxband::cli {

// Lets a run inside another, and `fauxband on`, tell a run's dat.conf from one that the user chose.
inline constexpr const char* kOwnDatConfVariable = "FAUXBAND_OWN_DAT_CONF";

inline std::string DatConfIn(const std::string& run_folder) { return run_folder + "/dat.conf"; }
// The dat.conf of a host that lacks some of the IAs of the others. Other hosts have none.
inline std::string HostDatConfIn(const std::string& run_folder, const std::string& host) {
  return run_folder + "/dat-" + host + ".conf";
}

class RunFolder {
 public:
  // Makes one in $TMPDIR, or else /dev/shm or /tmp, and removes those that killed runs of this user
  // left there. With a seed it has the same name each time, unless another run has that now.
  static absl::StatusOr<std::unique_ptr<RunFolder>> Create(
      const std::string& dat_conf, std::optional<uint64_t> seed = std::nullopt);

  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;
  // Removes the folder and all that it holds.
  ~RunFolder();

  const std::string& path() const { return path_; }
  std::string dat_conf() const { return DatConfIn(path_); }
  std::string fabric() const { return path_ + "/fabric"; }

 private:
  explicit RunFolder(std::string path) : path_(std::move(path)) {}

  std::string path_;
  // A lock on the folder, which the kernel releases however this process ends.
  UniqueFd lock_;
};

}  // namespace fauxband::cli
