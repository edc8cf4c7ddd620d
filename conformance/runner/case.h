// How a case is declared. A case is a GoogleTest test that also has a level and cites rules:
//
//   REQUIRED(Evd, EmptyDequeueSaysSo, "EVD-DEQ-1") { ... }
//   ADVISORY_FOR_EACH(Ep, ResetIsRefused, "EP-RESET-1", States({...})) { ... param ... }
//
// The first argument is the fixture. Each case has a process to itself, and a fatal failure or a
// skip ends that process at once, also from within a helper or another thread.

#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

namespace testing {
class Test;
}  // namespace testing

namespace fauxband::conformance {

enum class Level {
  kRequired,  // The manual pages or the headers say so.
  kAdvisory,  // Inferred, or taken from an implementation.
};

const char* NameOf(Level level);

struct Case {
  std::string name;  // "Fixture.Behaviour" or "Fixture.Behaviour/Variant".
  Level level = Level::kRequired;
  std::vector<std::string> rules;
  std::function<testing::Test*()> make;
};

// Every case linked into the program, by fixture and then in the order written.
std::vector<Case> AllCases();

// What the user chose, for fixtures to read.
struct Settings {
  std::string ia_name;
  // An address that no host answers, or empty.
  std::string unreachable_address;
  // How long to wait for something that must happen.
  std::chrono::microseconds patience{};
  // Whether a return value must also have the subtype that a case gives.
  bool subtypes = false;
};

Settings& GlobalSettings();

// Says what the case is about to do, for the report of a crash or a hang. Thread-safe.
void NoteStep(const char* what, const char* file, int line);

template <typename T>
struct Variant {
  std::string name;
  T value;
  // Set where this variant rests on advisory behaviour, whatever the level of its case.
  bool advisory = false;
};

namespace internal {

bool AddCase(std::string name, Level level, const char* rules,
             std::function<testing::Test*()> make);

// A case is made through a pointer to this. A std::function of a lambda for each would take as long
// to compile as the cases do.
template <typename Test, typename... Param>
testing::Test* Make(Param... param) {
  return new Test(param...);
}

template <typename T>
bool AddVariants(const char* name, Level level, const char* rules, testing::Test* (*make)(T),
                 const std::vector<Variant<T>>& variants) {
  for (const Variant<T>& variant : variants) {
    AddCase(std::string(name) + "/" + variant.name, variant.advisory ? Level::kAdvisory : level,
            rules, [make, value = variant.value] { return make(value); });
  }
  return true;
}

}  // namespace internal
}  // namespace fauxband::conformance

// NOLINTBEGIN(bugprone-macro-parentheses): `fixture` is a type.
#define FAUX_CASE(level, fixture, name, rules)                                    \
  class fixture##_##name : public fixture {                                       \
    void TestBody() override;                                                     \
  };                                                                              \
  [[maybe_unused]] const bool k##fixture##name##Added = internal::AddCase(        \
      #fixture "." #name, Level::level, rules, internal::Make<fixture##_##name>); \
  void fixture##_##name::TestBody()

#define FAUX_CASE_FOR_EACH(level, fixture, name, rules, ...)                   \
  class fixture##_##name : public fixture {                                    \
   public:                                                                     \
    using Param = decltype((__VA_ARGS__).front().value);                       \
    explicit fixture##_##name(Param value) : param_(value) {}                  \
                                                                               \
   private:                                                                    \
    void TestBody() override { Run(param_); }                                  \
    void Run(Param param);                                                     \
    Param param_;                                                              \
  };                                                                           \
  [[maybe_unused]] const bool k##fixture##name##Added = internal::AddVariants( \
      #fixture "." #name, Level::level, rules,                                 \
      internal::Make<fixture##_##name, fixture##_##name::Param>, __VA_ARGS__); \
  void fixture##_##name::Run(Param param)
// NOLINTEND(bugprone-macro-parentheses)

// `rules` is a string of rule ids, separated by spaces.
#define REQUIRED(fixture, name, rules) FAUX_CASE(kRequired, fixture, name, rules)
#define ADVISORY(fixture, name, rules) FAUX_CASE(kAdvisory, fixture, name, rules)

// One case for each element of a std::vector<Variant<T>>. The body sees its value as `param`.
#define REQUIRED_FOR_EACH(fixture, name, rules, ...) \
  FAUX_CASE_FOR_EACH(kRequired, fixture, name, rules, __VA_ARGS__)
#define ADVISORY_FOR_EACH(fixture, name, rules, ...) \
  FAUX_CASE_FOR_EACH(kAdvisory, fixture, name, rules, __VA_ARGS__)
