#include "emu/trace/files.h"

#include <filesystem>

namespace fauxband::emu {
namespace {

constexpr FileFormat kCaptureFormat = {.head = {"\xa1\xb2\x3c\x4d"  // Times in nanoseconds.
                                                "\0\2\0\4"          // Version 2.4.
                                                "\0\0\0\0\0\0\0\0"
                                                "\0\0\xff\xff"  // The longest packet.
                                                "\0\0\0\1",     // Ethernet.
                                                24}};

// Trace viewers do not need the tail.
constexpr FileFormat kTraceFormat = {
    .head = R"([{"ph":"M","pid":0,"name":"process_name","args":{"name":"fauxband"}})",
    .tail = "\n]\n"};

absl::Status OpenIfNamed(const char* what, const std::string& path, FileFormat format,
                         std::optional<SharedFile>& file) {
  if (path.empty()) return absl::OkStatus();
  absl::StatusOr<SharedFile> opened = SharedFile::Open(path, format);
  // Not with the cause's errno, since callers would take ENOENT for a missing device.
  if (!opened.ok())
    return ErrnoError(EINVAL, "cannot write the %s: %s", what, opened.status().message());
  file.emplace(*std::move(opened));
  return absl::OkStatus();
}

bool IsSameFile(const std::string& a, const std::string& b) {
  std::error_code missing;
  return !a.empty() && (a == b || std::filesystem::equivalent(a, b, missing));
}

}  // namespace

absl::StatusOr<TraceFiles> TraceFiles::Open(const std::string& capture_path,
                                            const std::string& trace_path) {
  TraceFiles files;
  // Before, so that a file that exists is spared, and after, for two names of a new one.
  if (!IsSameFile(capture_path, trace_path)) {
    FAUX_RETURN_IF_ERROR(OpenIfNamed("capture", capture_path, kCaptureFormat, files.capture));
  }
  if (IsSameFile(capture_path, trace_path)) {
    return ErrnoError(EINVAL, "%s: the capture and the trace need a file each", trace_path);
  }
  FAUX_RETURN_IF_ERROR(OpenIfNamed("trace", trace_path, kTraceFormat, files.trace));
  return files;
}

}  // namespace fauxband::emu
