#pragma once

#include "model/specification.hpp"

namespace speedirt {

// The nodes are constant: theta_mean and theta_var act through the weights.
struct AbilityRule {
  Eigen::ArrayXd theta;
  Eigen::ArrayXd log_width;  // up to a constant
};

// The spacing follows the curvature of the items' log probabilities, and the range covers the posteriors of
// a perfect score and of a zero score.
AbilityRule make_ability_rule(const Specification& spec, const std::vector<Section>& sections, Index group,
                              const Vector& values, QuadratureOptions quadrature);

}  // namespace speedirt
