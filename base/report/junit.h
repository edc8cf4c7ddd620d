// JUnit XML. All the strings here are text.

#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace fauxband {

using JunitProperties = std::vector<std::pair<std::string, std::string>>;

struct JunitCase {
  struct Failure {
    std::string type;
    std::string message;
    std::string details;
  };

  std::string class_name;
  std::string name;
  double seconds = 0;
  JunitProperties properties;
  std::optional<Failure> failure;
  std::optional<std::string> skip_reason;
  std::string output;
};

struct JunitSuite {
  std::string name;
  JunitProperties properties;
  std::vector<JunitCase> cases;
};

std::string JunitXml(const std::string& name, const std::vector<JunitSuite>& suites);

}  // namespace fauxband
