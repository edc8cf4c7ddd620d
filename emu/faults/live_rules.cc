#include "emu/faults/live_rules.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <span>
#include <thread>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/file.h"
#include "base/mapped_file.h"
#include "base/os.h"
#include "emu/faults/rule.h"

namespace fauxband::emu {
namespace {

constexpr size_t kMaxFileSize = 1 << 20;

// Each line is "ADDED_NANOSECONDS RULE".
std::string RulesPath(const std::string& folder) { return folder + "/faults"; }

std::string StatePath(const std::string& folder, const LiveRule& rule) {
  return absl::StrFormat("%s/fault-%d", folder, rule.added.count());
}

// Only writers take this.
absl::StatusOr<UniqueFd> LockFolder(const std::string& folder) {
  UniqueFd lock(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!lock.valid()) return LastSystemError(folder);
  for (const Time end = MonotonicNow() + std::chrono::seconds(5); MonotonicNow() < end;) {
    if (flock(lock.get(), LOCK_EX | LOCK_NB) == 0) return lock;
    if (errno != EWOULDBLOCK) return LastSystemError(folder);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return ErrnoError(EBUSY, "%s: a process has stopped while it was changing the fault rules",
                    folder);
}

absl::Status WriteRules(const std::string& folder, const std::vector<LiveRule>& rules) {
  if (rules.empty()) {
    if (unlink(RulesPath(folder).c_str()) == 0 || errno == ENOENT) return absl::OkStatus();
    return LastSystemError("cannot remove " + RulesPath(folder));
  }
  std::string content;
  for (const LiveRule& rule : rules) {
    absl::StrAppendFormat(&content, "%d %s\n", rule.added.count(), rule.text);
  }
  const std::string path = RulesPath(folder);
  const std::string draft = path + ".new";
  const UniqueFd file(
      open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (file.valid() && WriteAll(file.get(), content) &&
      std::rename(draft.c_str(), path.c_str()) == 0) {
    return absl::OkStatus();
  }
  absl::Status failure = LastSystemError("cannot write " + path);
  unlink(draft.c_str());
  return failure;
}

// Ends the rule's outage for every process at once, even one that has yet to read the file again.
void Retire(const std::string& folder, const LiveRule& rule) {
  if (const auto state = MapFile<RuleState>(StatePath(folder, rule), 0); state.ok()) {
    (*state)->removed.Replace(std::nullopt, MonotonicNow());
  }
  unlink(StatePath(folder, rule).c_str());
}

}  // namespace

absl::StatusOr<std::shared_ptr<RuleState>> OpenStateOf(const std::string& folder,
                                                       const LiveRule& rule) {
  if (auto state = MapFile<RuleState>(StatePath(folder, rule), 0); state.ok()) return state;
  // Either release 0.1.0 added the rule, or it has been removed since the caller read it.
  auto state = MapFile<RuleState>(StatePath(folder, rule), O_CREAT);
  const absl::StatusOr<std::vector<LiveRule>> rules = ReadLiveRules(folder);
  if (rules.ok() && std::ranges::count(*rules, rule) == 0) Retire(folder, rule);
  return state;
}

absl::StatusOr<std::vector<LiveRule>> ReadLiveRules(const std::string& folder) {
  const absl::StatusOr<std::string> text = ReadSmallFile(RulesPath(folder), kMaxFileSize);
  std::vector<LiveRule> rules;
  if (ErrnoOf(text.status()) == ENOENT) return rules;
  FAUX_RETURN_IF_ERROR(text.status());
  for (const absl::string_view line : absl::StrSplit(*text, '\n', absl::SkipEmpty())) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(line, absl::MaxSplits(' ', 1));
    int64_t added = 0;
    if (!absl::SimpleAtoi(parts.first, &added) || added < 0) {
      return ErrnoError(EINVAL, "%s is damaged; fauxband fault clear removes it",
                        RulesPath(folder));
    }
    rules.push_back({Time(added), parts.second});
  }
  return rules;
}

absl::Status AddLiveRules(const std::string& folder, const std::vector<std::string>& texts) {
  FAUX_ASSIGN_OR_RETURN(const UniqueFd lock, LockFolder(folder));
  FAUX_ASSIGN_OR_RETURN(std::vector<LiveRule> rules, ReadLiveRules(folder));
  if (rules.size() + texts.size() > kMaxRules) {
    return ErrnoError(E2BIG, "the limit is %d rules, and the fabric has %d", kMaxRules,
                      rules.size());
  }
  Time added = MonotonicNow();
  for (const std::string& text : texts) rules.push_back({added++, text});
  absl::Status status;
  const std::span new_rules = std::span(rules).last(texts.size());
  for (const LiveRule& rule : new_rules)
    status.Update(MapFile<RuleState>(StatePath(folder, rule), O_CREAT).status());
  if (status.ok()) status = WriteRules(folder, rules);
  if (status.ok()) return status;
  for (const LiveRule& rule : new_rules) unlink(StatePath(folder, rule).c_str());
  return status;
}

absl::Status RemoveLiveRule(const std::string& folder, const LiveRule& rule) {
  FAUX_ASSIGN_OR_RETURN(const UniqueFd lock, LockFolder(folder));
  FAUX_ASSIGN_OR_RETURN(std::vector<LiveRule> rules, ReadLiveRules(folder));
  std::erase(rules, rule);
  FAUX_RETURN_IF_ERROR(WriteRules(folder, rules));
  Retire(folder, rule);
  return absl::OkStatus();
}

absl::Status ClearLiveRules(const std::string& folder) {
  FAUX_ASSIGN_OR_RETURN(const UniqueFd lock, LockFolder(folder));
  // A damaged file is removed too.
  const std::vector<LiveRule> rules = ReadLiveRules(folder).value_or(std::vector<LiveRule>());
  FAUX_RETURN_IF_ERROR(WriteRules(folder, {}));
  for (const LiveRule& rule : rules) Retire(folder, rule);
  return absl::OkStatus();
}

}  // namespace fauxband::emu
