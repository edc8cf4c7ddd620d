#include "emu/link/inquiry.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <array>

#include "base/os.h"
#include "emu/link/hello.h"
#include "emu/link/membership.h"

namespace fauxband::emu {
namespace {

constexpr Time kPatience = std::chrono::seconds(2);
constexpr size_t kLongestAnswer = 256 << 20;

struct Question {
  Member member;
  UniqueFd socket;
  UniqueFd file;
};

absl::StatusOr<Question> Ask(int folder, const Member& member, Greeting::Purpose inquiry) {
  FAUX_ASSIGN_OR_RETURN(UniqueFd socket, ConnectTo(SocketAddressOf(folder, member.number)));
  UniqueFd file(memfd_create("fauxband-answer", MFD_CLOEXEC));
  if (!file.valid()) return LastSystemError("cannot make a file for the answer");
  FAUX_RETURN_IF_ERROR(SendHello(socket.get(), {inquiry}, file.get()));
  return Question{member, std::move(socket), std::move(file)};
}

// The member closes the socket when it has answered.
std::optional<std::string> AwaitAnswer(const Question& question, Time deadline) {
  std::array<pollfd, 1> closed = {{{.fd = question.socket.get(), .events = POLLIN}}};
  if (PollUntil(closed, deadline) != 1) return std::nullopt;
  absl::StatusOr<std::string> text =
      ReadSmallFile(absl::StrFormat("/proc/self/fd/%d", question.file.get()), kLongestAnswer);
  return text.ok() ? std::optional(*std::move(text)) : std::nullopt;
}

UniqueFd OpenFolder(const std::string& path) {
  return UniqueFd(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

std::vector<Member> MembersIn(const UniqueFd& folder) {
  return ListMembers(
      ByteLocks(UniqueFd(openat(folder.get(), kClaimsName, O_RDONLY | O_CLOEXEC | O_NOFOLLOW))));
}

}  // namespace

void Announce(const std::string& path, Greeting::Purpose inquiry) {
  const UniqueFd folder = OpenFolder(path);
  for (const Member& member : MembersIn(folder)) Ask(folder.get(), member, inquiry).IgnoreError();
}

std::vector<pid_t> PidsOfMembers(const std::string& path, HostIndex host) {
  const UniqueFd folder = OpenFolder(path);
  std::vector<pid_t> pids;
  for (const Member& member : MembersIn(folder)) {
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
  std::vector<Question> questions;
  for (const Member& member : MembersIn(folder)) {
    absl::StatusOr<Question> question = Ask(folder.get(), member, inquiry);
    const int error = ErrnoOf(question.status());
    if (error == ENOENT || error == ECONNREFUSED) continue;
    FAUX_RETURN_IF_ERROR(question.status());
    if (is_awaited(member)) questions.push_back(*std::move(question));
  }
  const Time deadline = MonotonicNow() + kPatience;
  std::vector<Answer> answers;
  answers.reserve(questions.size());
  for (const Question& question : questions) {
    answers.push_back({question.member, AwaitAnswer(question, deadline)});
  }
  return answers;
}

void WriteAnswer(int file, const std::string& text) {
  struct stat status = {};
  if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode)) return;
  if (write(file, text.data(), text.size()) < 0) {
    Report(LastSystemError("cannot answer an inquiry").message());
  }
}

}  // namespace fauxband::emu
