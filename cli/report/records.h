#pragma once

#include <deque>
#include <ios>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/record.h"
#include "cli/report/run_report.h"
#include "cli/report/symbolizer.h"

namespace fauxband::cli {

// Reads the records that a run's processes have left, and groups the equal ones.
class RecordReader {
 public:
  explicit RecordReader(const std::string& run_folder) : path_(RecordsIn(run_folder)) {}

  // Takes in what has been appended since the last call.
  void Read();
  // In the order of their first appearance, which later records do not change.
  std::vector<Notice> NoticesOf(std::initializer_list<Record::Kind> kinds);

 private:
  struct Group {
    // Its count is that of all.
    Record first;
    std::set<int> processes;
    std::vector<SourceStack> stacks;
  };

  void Add(Record record);
  Notice NoticeOf(Group& group);

  const std::string path_;
  std::streamoff read_so_far_ = 0;
  std::deque<Group> groups_;
  std::map<std::string, Group*> by_key_;
  std::map<int, std::string> hosts_;
  Symbolizer symbolizer_;
};

}  // namespace fauxband::cli
