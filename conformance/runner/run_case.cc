#include "conformance/runner/run_case.h"

#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/child_process.h"
#include "base/file.h"
#include "conformance/runner/step.h"
#include "gtest/gtest.h"

namespace fauxband::conformance {
namespace {

// The child sends records of three fields, each ended by a NUL. The first field is one of these.
constexpr const char* kFailure = "failure";    // Where, and GoogleTest's message.
constexpr const char* kSkip = "skip";          // Where, and the reason.
constexpr const char* kProperty = "property";  // Name and value.
constexpr const char* kEnd = "end";

class Forwarder : public testing::EmptyTestEventListener {
 public:
  explicit Forwarder(int fd) : fd_(fd) {}

  void OnTestPartResult(const testing::TestPartResult& part) override {
    if (part.passed()) return;
    const std::string where =
        part.file_name() != nullptr ? absl::StrCat(part.file_name(), ":", part.line_number()) : "";
    Send({part.skipped() ? kSkip : kFailure, where, part.message()});
    if (part.nonfatally_failed()) return;
    // A fatal failure or a skip ends the process at once: the fixture's clean-up could hang on a
    // provider in an unknown state.
    Send({kEnd, "", ""});
    _exit(0);
  }

  void OnTestEnd(const testing::TestInfo& test) override {
    for (int i = 0; i < test.result()->test_property_count(); ++i) {
      const testing::TestProperty& property = test.result()->GetTestProperty(i);
      Send({kProperty, property.key(), property.value()});
    }
    Send({kEnd, "", ""});
  }

 private:
  void Send(const std::array<std::string, 3>& fields) const {
    std::string record;
    for (const std::string& field : fields) record += field.substr(0, field.find('\0')) + '\0';
    if (!WriteAll(fd_, record)) _exit(EXIT_FAILURE);
  }

  int fd_;
};

// GoogleTest's variables, and those that Bazel sets for it, are meant for some other program. They
// could filter the case out, repeat it, or overwrite that program's report.
void IgnoreGoogleTestEnvironment() {
  for (const char* name : {"GTEST_TOTAL_SHARDS", "GTEST_SHARD_INDEX", "GTEST_SHARD_STATUS_FILE",
                           "TEST_PREMATURE_EXIT_FILE"}) {
    unsetenv(name);  // NOLINT(concurrency-mt-unsafe): there is one thread.
  }
  testing::GTEST_FLAG(filter) = "*";
  testing::GTEST_FLAG(output) = "";
  testing::GTEST_FLAG(repeat) = 1;
  testing::GTEST_FLAG(break_on_failure) = false;
  testing::GTEST_FLAG(throw_on_failure) = false;
}

void RunUnderGoogleTest(const Case& tested, int fd) {
  IgnoreGoogleTestEnvironment();
  testing::InitGoogleTest();
  testing::RegisterTest("Conformance", "Case", nullptr, nullptr, __FILE__, __LINE__, tested.make);
  testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
  delete listeners.Release(listeners.default_result_printer());
  listeners.Append(new Forwarder(fd));
  // The parent judges the case by its records, not by this status.
  [[maybe_unused]] const int status = RUN_ALL_TESTS();
}

// Adds the child's records to `result`. False if the end record is missing.
bool ReadRecords(const std::string& records, CaseResult& result) {
  const std::vector<std::string> fields = absl::StrSplit(records, '\0');
  for (size_t i = 0; i + 3 < fields.size(); i += 3) {
    const std::string& kind = fields[i];
    if (kind == kEnd) return true;
    if (kind == kFailure) {
      result.findings.push_back(ParseFailure(fields[i + 2]));
      result.findings.back().where = fields[i + 1];
    } else if (kind == kSkip) {
      result.verdict = Verdict::kSkipped;
      // Newer versions of GoogleTest end it with a line break.
      result.skip_reason = std::string(absl::StripTrailingAsciiWhitespace(fields[i + 2]));
    } else if (kind == kProperty) {
      result.properties.emplace_back(fields[i + 1], fields[i + 2]);
    }
  }
  return false;
}

[[noreturn]] void BecomeCase(const Case& tested, Step& step, int fd) {
  const rlimit no_core = {};
  setrlimit(RLIMIT_CORE, &no_core);
  step.StartRecording();
  RunUnderGoogleTest(tested, fd);
  // Not _exit: a provider's destructors, and a sanitizer's last checks, are part of the case.
  std::exit(0);  // NOLINT(concurrency-mt-unsafe)
}

// Nothing if the child exited with 0.
std::optional<std::string> DescribeAbnormalEnd(const ChildResult& child, Time limit) {
  if (child.timed_out) {
    return absl::StrFormat("still running after %g s",
                           std::chrono::duration<double>(limit).count());
  }
  if (child.signal != 0) {
    return absl::StrFormat("killed by signal %d (%s)", child.signal, strsignal(child.signal));
  }
  if (child.exit_status != 0) return absl::StrFormat("exit status %d", child.exit_status);
  return std::nullopt;
}

}  // namespace

absl::StatusOr<CaseResult> RunCase(const Case& tested, Time limit) {
  const Time start = MonotonicNow();
  FAUX_ASSIGN_OR_RETURN(const Step::Mapping step, Step::Create());
  const auto body = [&](int fd) { BecomeCase(tested, *step, fd); };
  FAUX_ASSIGN_OR_RETURN(const ChildResult child, RunInChild(body, {.time_limit = limit}));
  CaseResult result = {
      .tested = tested,
      .output = child.output + (child.output_is_cut ? "\n[the rest is cut]\n" : ""),
      .seconds = std::chrono::duration<double>(MonotonicNow() - start).count()};
  const bool ended = ReadRecords(child.reply, result);
  const std::optional<std::string> abnormal_end = DescribeAbnormalEnd(child, limit);
  if (abnormal_end || !ended) {
    std::string check = "the process";
    if (ended) {
      check += ", as it exited";
    } else if (!step->What().empty()) {
      check += ", in or after " + step->What();
    }
    result.findings.push_back({.where = ended ? "" : step->Where(),
                               .check = check,
                               .expected = "runs to its end",
                               .observed = abnormal_end.value_or("exited early")});
  }
  if (!result.findings.empty()) result.verdict = Verdict::kFailed;
  return result;
}

}  // namespace fauxband::conformance
