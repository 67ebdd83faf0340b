#pragma once

// These checks throw `DataError`. Counts are doubles, so that a product of sizes cannot overflow.

#include <string_view>

#include "speedirt/limits.hpp"

namespace speedirt {

template <class... Sizes>
double multiply_sizes(Sizes... sizes) {
  return (1.0 * ... * static_cast<double>(sizes));
}

// "There are 3,001 `subject`, and the limit is 3,000. `advice`"
void check_count_limit(double count, std::size_t limit, std::string_view subject, std::string_view advice);

// "`subject` would take about 20 GB, and the limit is 16 GB. `advice`"
void check_memory_limit(double double_count, std::string_view subject, std::string_view advice);

}  // namespace speedirt
