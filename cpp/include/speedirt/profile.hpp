#pragma once

#include "speedirt/fit.hpp"

namespace speedirt {

struct Profile {
  Parameters lower, upper;  ///< 95% intervals, shaped like the estimate.
  /// As `laplace_draws` gives them. Empty if nothing was profiled.
  Parameters draws;
};

/// Replaces a fit's Wald intervals of the weakly determined speed parameters by profile-likelihood intervals,
/// and widens the others to include their values along those profiles. It reads `estimate`, `se`, `lower`,
/// `upper` and `unidentified`. The fit must have converged, with standard errors and without sampling
/// weights, under which the likelihood-ratio statistic is not chi-square.
Profile profile(const Model& model, const Responses& responses, const Fit& fit, const Control& control = {});

/// The same as `Fit::error_draws` for any estimate, from the outer products of the score vectors there.
Parameters laplace_draws(const Model& model, const Responses& responses, const Parameters& estimate,
                         const Control& control = {});

}  // namespace speedirt
