#include "cli/report/records.h"

#include <algorithm>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "base/explain.h"
#include "base/report/escape.h"

namespace fauxband::cli {
namespace {

// Findings have no such limit, since each may need a suppression of its own.
constexpr size_t kMostGroupsBesideFindings = 2000;

// Findings are equal if they come from the same places, whatever their numbers.
std::string KeyOf(const Record& record) {
  std::string key =
      absl::StrCat(static_cast<int>(record.kind), " ", record.check, " ", record.program);
  if (record.kind != Record::Kind::kFinding)
    return absl::StrCat(key, " ", record.qp, record.message);
  for (const Record::Stack& stack : record.stacks) {
    for (const CodeAddress& call : stack.calls)
      absl::StrAppend(&key, " ", call.file, "+", call.offset);
  }
  return record.stacks.empty() ? absl::StrCat(key, " ", ShapeOf(record.message)) : key;
}

}  // namespace

void RecordReader::Read() {
  std::ifstream file(path_);
  file.seekg(read_so_far_);
  // A line without its end is still being written.
  for (std::string line; std::getline(file, line) && !file.eof(); read_so_far_ = file.tellg()) {
    if (std::optional<Record> record = ParseRecord(line)) Add(*std::move(record));
  }
}

void RecordReader::Add(Record record) {
  if (record.kind == Record::Kind::kHost) {
    hosts_[record.pid] = record.message;
    return;
  }
  const std::string key = KeyOf(record);
  const int pid = record.pid;
  if (const auto known = by_key_.find(key); known != by_key_.end()) {
    known->second->first.count += record.count;
    known->second->processes.insert(pid);
  } else if (record.kind == Record::Kind::kFinding || groups_.size() < kMostGroupsBesideFindings) {
    by_key_[key] = &groups_.emplace_back(Group{std::move(record), {pid}});
  }
}

std::vector<Notice> RecordReader::NoticesOf(std::initializer_list<Record::Kind> kinds) {
  std::vector<Notice> notices;
  for (Group& group : groups_) {
    if (std::ranges::count(kinds, group.first.kind) > 0) notices.push_back(NoticeOf(group));
  }
  return notices;
}

Notice RecordReader::NoticeOf(Group& group) {
  Record& record = group.first;
  for (const Record::Stack& stack : std::exchange(record.stacks, {})) {
    SourceStack described = {Printable(stack.label), symbolizer_.Describe(stack.calls)};
    if (!described.frames.empty()) group.stacks.push_back(std::move(described));
  }
  Notice notice = {.check = Printable(record.check),
                   .message = Printable(record.message),
                   .host = Printable(hosts_[record.pid]),
                   .program = Printable(record.program),
                   .pid = record.pid,
                   .qp = Printable(record.qp),
                   .wr_id = record.wr_id.has_value() ? absl::StrCat(*record.wr_id) : "",
                   .stacks = group.stacks,
                   .count = record.count,
                   .processes = static_cast<int>(group.processes.size()),
                   .peer = Printable(record.peer),
                   .packets = record.packets};
  for (Record::Packet& packet : notice.packets) packet.text = Printable(packet.text);
  return notice;
}

}  // namespace fauxband::cli
