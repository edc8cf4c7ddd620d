#include "base/command_line/arguments.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace fauxband {

std::string Arguments::Get(const std::string& name) const {
  const auto given = values_.find(name);
  return given != values_.end() ? absl::StrJoin(given->second, "\n") : "";
}

void Arguments::Add(const std::string& name, std::string value) {
  const auto option = std::ranges::find(options_, name, &Option::name);
  if (option == options_.end() || !option->is_repeatable) Remove(name);
  values_[name].push_back(std::move(value));
}

std::vector<std::string> Arguments::OptionWords() const {
  std::vector<std::string> words;
  for (const Option& option : options_) {
    if (!Has(option.name)) continue;
    const std::string word = absl::StrCat("--", option.name);
    if (option.value_name == nullptr) {
      words.push_back(IsOn(option.name) ? word : word + "=false");
      continue;
    }
    for (const std::string& value : values_.at(option.name)) {
      words.insert(words.end(), {word, value});
    }
  }
  return words;
}

}  // namespace fauxband
