#pragma once

// The rules that fix the parameters which the responses cannot determine. `fixed` is NaN where one is free.

#include "model/parameter_layout.hpp"

namespace speedirt {

// A guess never succeeds on a constructed-response item.
void fix_constructed_items(const ParameterLayout& layout, Vector& fixed);

// Gives its default value to each item parameter that the core does not estimate, or that is inactive: it
// affects no response. Returns [index]: whether it is inactive.
std::vector<bool> fix_unused_parameters(const ParameterLayout& layout, Vector& fixed);

// Gives the first group mean 0 and, under a core with discriminations, variance 1, unless fixed values
// determine the origin and the unit. Updates `Block::estimated` of theta_mean and theta_var.
void fix_ability_scale(ParameterLayout& layout, const std::vector<bool>& is_inactive, Vector& fixed);

}  // namespace speedirt
