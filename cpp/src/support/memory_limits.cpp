#include "support/memory_limits.hpp"

#include <cmath>
#include <iomanip>

#include "speedirt/control.hpp"
#include "support/index.hpp"
#include "support/text.hpp"

namespace speedirt {
namespace {

// With thousands separators.
std::string format_integer(double value) {
  std::string digits = format_text(std::fixed, std::setprecision(0), value);
  for (Index index = std::ssize(digits) - 3; index > 0; index -= 3)
    digits.insert(digits.begin() + index, ',');
  return digits;
}

}  // namespace

void check_count_limit(double count, std::size_t limit, std::string_view subject, std::string_view advice) {
  if (count <= multiply_sizes(limit)) return;
  throw DataError(format_text("There are ", format_integer(count), " ", subject, ", and the limit is ",
                              format_integer(multiply_sizes(limit)), ". ", advice));
}

void check_memory_limit(double double_count, std::string_view subject, std::string_view advice) {
  const double bytes = double_count * sizeof(double);
  if (bytes <= limits::bytes) return;
  throw DataError(format_text(subject, " would take about ", format_integer(std::ceil(bytes / 1e9)),
                              " GB, and the limit is ", limits::bytes / 1e9, " GB. ", advice));
}

}  // namespace speedirt
