#pragma once

#include <algorithm>
#include <sstream>
#include <string>
#include <vector>

namespace speedirt {

std::string format_text(const auto&... args) {
  std::ostringstream text;
  text.precision(4);
  (text << ... << args);
  return text.str();
}

// "a, b and c". A long list is truncated.
inline std::string format_list(const std::vector<std::string>& names) {
  constexpr std::size_t kMaxNames = 12;
  const std::size_t count = std::min(names.size(), kMaxNames);
  std::string text;
  for (std::size_t k = 0; k < count; ++k) {
    if (k > 0) text += k + 1 == names.size() ? " and " : ", ";
    text += names[k];
  }
  return count < names.size() ? format_text(text, " and ", names.size() - count, " more") : text;
}

}  // namespace speedirt
