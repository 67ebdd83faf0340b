#pragma once

#include <map>
#include <stdexcept>

#include "support/text.hpp"

namespace speedirt {

// Throws `std::invalid_argument`, with the valid names, if there is no `kind` of this name.
template <class Value>
Value look_up(const std::map<std::string, Value>& choices, const std::string& name, const char* kind) {
  if (const auto found = choices.find(name); found != choices.end()) return found->second;
  std::vector<std::string> names;
  names.reserve(choices.size());
  for (const auto& choice : choices) names.push_back(choice.first);
  throw std::invalid_argument(
      format_text("There is no ", kind, " '", name, "'. The choices are ", format_list(names), "."));
}

}  // namespace speedirt
