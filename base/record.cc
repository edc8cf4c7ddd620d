#include "base/record.h"

#include <unistd.h>

#include <cerrno>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/file.h"
#include "base/guest_scope.h"
#include "base/os.h"

namespace fauxband {
namespace {

// A line is its fields, escaped as in C, each followed by a tab. A list starts with its size.
class FieldWriter {
 public:
  void operator()(const std::string& text) { absl::StrAppend(&line_, absl::CEscape(text), "\t"); }
  template <typename Number>
  void operator()(const Number& number) {
    absl::StrAppend(&line_, static_cast<uint64_t>(number), "\t");
  }
  template <typename List>
  void SizeOf(const List& list) {
    (*this)(list.size());
  }

  const std::string& line() const { return line_; }

 private:
  std::string line_;
};

class FieldReader {
 public:
  explicit FieldReader(absl::string_view line) : fields_(absl::StrSplit(line, '\t')) {}

  void operator()(std::string& text) { is_good_ &= absl::CUnescape(Next(), &text); }
  template <typename Number>
  void operator()(Number& number) {
    uint64_t value = 0;
    is_good_ &= absl::SimpleAtoi(Next(), &value);
    number = static_cast<Number>(value);
  }
  template <typename List>
  void SizeOf(List& list) {
    size_t size = 0;
    (*this)(size);
    is_good_ &= size < fields_.size();
    if (is_good_) list.resize(size);
  }

  bool has_read_all() const { return is_good_ && next_ + 1 == fields_.size(); }

 private:
  absl::string_view Next() { return next_ < fields_.size() ? fields_[next_++] : ""; }

  const std::vector<absl::string_view> fields_;
  size_t next_ = 0;
  bool is_good_ = true;
};

// The one description of the format, for both directions.
template <typename Fields>
void VisitFields(Record& record, Fields& field) {
  const auto each = [&field](auto&... values) { (field(values), ...); };
  bool has_wr_id = record.wr_id.has_value();
  uint64_t wr_id = record.wr_id.value_or(0);
  each(record.kind, record.check, record.message, record.qp, has_wr_id, wr_id, record.peer,
       record.count, record.program, record.pid);
  if (has_wr_id) record.wr_id = wr_id;
  field.SizeOf(record.stacks);
  for (Record::Stack& stack : record.stacks) {
    field(stack.label);
    field.SizeOf(stack.calls);
    for (CodeAddress& call : stack.calls) each(call.file, call.build_id, call.offset);
  }
  field.SizeOf(record.packets);
  for (Record::Packet& packet : record.packets)
    each(packet.is_outbound, packet.is_lost, packet.text);
}

}  // namespace

bool AppendRecord(const std::string& run_folder, Record record) {
  if (run_folder.empty()) return false;
  const GuestScope guest;
  const NoWriteSignals no_signals;
  record.program = program_invocation_short_name;
  record.pid = getpid();
  FieldWriter writer;
  VisitFields(record, writer);
  // From a new line, in case a full disk has cut the last record short.
  return AppendLine(RecordsIn(run_folder), "\n" + writer.line()).ok();
}

std::optional<Record> ParseRecord(absl::string_view line) {
  Record record = {};
  FieldReader reader(line);
  VisitFields(record, reader);
  return reader.has_read_all() ? std::optional(std::move(record)) : std::nullopt;
}

std::string DescribeRecord(const Record& finding) {
  std::string text =
      absl::StrCat("check ", finding.check, ": ", program_invocation_short_name, " (pid ", getpid(),
                   ")", finding.qp.empty() ? "" : " ", finding.qp, "\n  ", finding.message);
  for (const Record::Stack& stack : finding.stacks) {
    absl::StrAppend(&text, "\n  ", stack.label);
    for (const CodeAddress& call : stack.calls)
      absl::StrAppend(&text, "\n    ", call.file, "+0x", absl::Hex(call.offset));
  }
  return text;
}

}  // namespace fauxband
