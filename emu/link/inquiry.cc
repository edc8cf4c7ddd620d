#include "emu/link/inquiry.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <deque>
#include <thread>

#include "base/file.h"
#include "base/os.h"
#include "emu/link/hello.h"
#include "emu/link/membership.h"

namespace fauxband::emu {
namespace {

constexpr Time kPatience = std::chrono::seconds(2);
constexpr Time kPatienceWithShortage = std::chrono::seconds(30);
constexpr size_t kLongestAnswer = 256 << 20;
// Each takes up to two descriptors.
constexpr size_t kMaxOpenQuestions = 128;

struct Question {
  Member member;
  UniqueFd socket;
  UniqueFd file;
  Time deadline;
};

absl::StatusOr<Question> Ask(int folder, const Member& member, Greeting::Purpose inquiry) {
  FAUX_ASSIGN_OR_RETURN(UniqueFd socket, ConnectTo(SocketAddressOf(folder, member.number)));
  const bool has_text = inquiry == Greeting::Purpose::kStatus;
  UniqueFd file(has_text ? memfd_create("fauxband-answer", MFD_CLOEXEC) : -1);
  if (has_text && !file.valid()) return LastSystemError("cannot make a file for the answer");
  FAUX_RETURN_IF_ERROR(SendHello(socket.get(), {inquiry}, file.get()));
  return Question{member, std::move(socket), std::move(file), MonotonicNow() + kPatience};
}

// The member closes the socket when it has answered.
Answer AwaitAnswer(const Question& question) {
  std::array<pollfd, 1> closed = {{{.fd = question.socket.get(), .events = POLLIN}}};
  if (TEMP_FAILURE_RETRY(PollUntil(closed, question.deadline)) != 1) return {question.member};
  if (!question.file.valid()) return {question.member, ""};
  const off_t size = lseek(question.file.get(), 0, SEEK_END);
  return {question.member,
          ReadPart(question.file.get(), 0, std::clamp<off_t>(size, 0, kLongestAnswer))};
}

UniqueFd OpenFolder(const std::string& path) {
  return UniqueFd(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

ByteLocks ClaimsIn(const UniqueFd& folder) {
  if (!folder.valid()) return ByteLocks();
  return ByteLocks(UniqueFd(openat(folder.get(), kClaimsName, O_RDONLY | O_CLOEXEC | O_NOFOLLOW)));
}

}  // namespace

bool AnnounceFaults(const std::string& path) {
  const UniqueFd folder = OpenFolder(path);
  const ByteLocks claims = ClaimsIn(folder);
  if (!claims.file().valid()) return !MayPass(LastSystemError(path));
  return std::ranges::count_if(ListMembers(claims), [&folder](const Member& member) {
           return MayPass(Ask(folder.get(), member, Greeting::Purpose::kFaults).status());
         }) == 0;
}

std::vector<pid_t> PidsOfMembers(const std::string& path, HostIndex host) {
  const UniqueFd folder = OpenFolder(path);
  std::vector<pid_t> pids;
  for (const Member& member : ListMembers(ClaimsIn(folder))) {
    if (member.host != host) continue;
    const absl::StatusOr<UniqueFd> socket = ConnectTo(SocketAddressOf(folder.get(), member.number));
    const std::optional<ucred> peer = socket.ok() ? PeerOf(socket->get()) : std::nullopt;
    if (peer.has_value() && peer->pid > 0) pids.push_back(peer->pid);
  }
  return pids;
}

absl::StatusOr<std::vector<Answer>> Inquire(const std::string& path, Greeting::Purpose inquiry,
                                            absl::FunctionRef<bool(const Member&)> is_awaited) {
  const UniqueFd folder = OpenFolder(path);
  if (!folder.valid()) return LastSystemError("cannot open the fabric in " + path);
  std::deque<Question> questions;
  std::vector<Answer> answers;
  const auto await_oldest = [&] {
    answers.push_back(AwaitAnswer(questions.front()));
    questions.pop_front();
  };
  for (const Member& member : ListMembers(ClaimsIn(folder))) {
    if (questions.size() == kMaxOpenQuestions) await_oldest();
    absl::StatusOr<Question> question = Ask(folder.get(), member, inquiry);
    const Time deadline = MonotonicNow() + kPatienceWithShortage;
    while (MayPass(question.status())) {
      if (!questions.empty()) {
        await_oldest();
      } else if (ErrnoOf(question.status()) == ETOOMANYREFS && MonotonicNow() < deadline) {
        // The limit on descriptors in flight is shared with the user's other processes.
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
      } else {
        break;
      }
      question = Ask(folder.get(), member, inquiry);
    }
    const int error = ErrnoOf(question.status());
    if (error == ENOENT || error == ECONNREFUSED) continue;
    FAUX_RETURN_IF_ERROR(question.status());
    if (is_awaited(member)) questions.push_back(*std::move(question));
  }
  while (!questions.empty()) await_oldest();
  return answers;
}

void WriteAnswer(int file, const std::string& text) {
  struct stat status = {};
  if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode)) return;
  const NoWriteSignals no_signals;
  if (!WriteAll(file, text)) {
    Report(LastSystemError("cannot answer an inquiry").message());
  }
}

}  // namespace fauxband::emu
