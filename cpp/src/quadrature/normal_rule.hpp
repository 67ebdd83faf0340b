#pragma once

// Rules for a standard normal variable. A likelihood is far narrower than its prior, and Gauss-Hermite
// wastes its nodes in the tails. The trapezoid rule converges geometrically on such integrands, and
// keeps doing so after a smooth change of variable that concentrates nodes where information is high.

#include <span>
#include <vector>

#include "support/index.hpp"

namespace speedirt {

struct NormalRule {
  std::vector<double> nodes;
  std::vector<double> weights;  // they sum to 1
  std::vector<double> widths;   // weights without the density
};

// How many standard deviations a rule of this tolerance must cover.
double compute_normal_radius(double tolerance);

// `count` equally spaced points from `low` to `high`.
std::vector<double> make_uniform_grid(double low, double high, Index count);

// `information[k]` bounds minus the log-likelihood's second derivative at `points[k]`, and the rule covers
// those points. `tolerance` is the target relative error. The number of nodes is a multiple of `multiple`.
NormalRule make_normal_rule(std::span<const double> points, std::span<const double> information,
                            double tolerance, Index multiple = 1);

}  // namespace speedirt
