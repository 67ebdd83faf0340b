#pragma once

// Checks on the public `Design` and `Responses`, so that no later layer needs any.

#include <vector>

#include "speedirt/responses.hpp"
#include "support/index.hpp"

namespace speedirt {

// Returns `design` with its defaults filled in. Throws `DataError` if it is invalid.
Design complete_design(Design design, Index item_count);

// Throws `DataError` if responses of this size would exceed the limits.
void check_size(std::size_t examinee_count, std::size_t item_count);

// Returns the completed design.
Design validate_responses(const Responses& responses);

// [item]: the total weight of the correct responses, and of the wrong or blank ones.
struct OutcomeCounts {
  std::vector<double> correct, incorrect;
};
OutcomeCounts count_item_outcomes(const Responses& responses);

}  // namespace speedirt
