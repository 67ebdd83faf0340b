#pragma once

#include "model/specification.hpp"

namespace speedirt {

// The log density up to a constant. Adds its gradient to `gradient`, and its negative Hessian to
// `information` unless that is null. If `convex`, each `PriorTerm` adds its Gauss-Newton approximation,
// which is positive semidefinite.
double compute_log_prior(const JointPrior& prior, const Vector& values, Vector& gradient, Matrix* information,
                         bool convex = false);

// A member's value on the prior's scale, and its own term of `compute_log_prior`.
double transform_to_prior_scale(const HierarchicalPrior& prior, double value);
double compute_member_log_prior(const HierarchicalPrior& prior, const Vector& values, Index index);

// For `Fit::priors`.
std::vector<std::string> describe_priors(const Specification& spec);

// Where a parameter's prior density is positive.
Interval get_prior_support(const JointPrior& prior, Index index);

}  // namespace speedirt
