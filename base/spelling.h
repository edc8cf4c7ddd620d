// For messages that name the word which the user probably meant.

#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace fauxband {

// How many characters must be inserted, removed or replaced.
size_t EditDistance(const std::string& from, const std::string& to);

// The first of the closest, in any letter case. `candidates` is not empty.
std::string NearestWord(const std::string& word, const std::vector<std::string>& candidates);

}  // namespace fauxband
