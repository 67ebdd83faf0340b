#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "speedirt/control.hpp"
#include "speedirt/model.hpp"
#include "speedirt/responses.hpp"

namespace speedirt {

struct FitOptions {
  bool standard_errors = true;
  /// The largest error allowed in the deviance. Beyond 5,000 examinees it grows in proportion to them.
  double accuracy = 0.05;
  int max_iterations = 500;  ///< For each start, on each quadrature rule.
  /// If any values are given, the optimiser starts from them alone, instead of the default starts.
  Parameters start;
  /// The number of random starts to add to the default ones. If negative, it is 12 where no speed parameter
  /// has a prior, and otherwise 0.
  int restarts = -1;
};

inline constexpr double kNearbyStep = 0.05;  ///< The finite-difference step of `Fit::nearby`.

struct Fit {
  Parameters estimate;  ///< Every parameter, ready for `Calibration`.
  /// Shaped like `estimate`, with 95% intervals. NaN where a parameter is fixed, at a bound or not
  /// identified.
  Parameters se, lower, upper;

  /// The free parameters, such as "theta_var" or "difficulty[q7]", and their covariance by rows.
  std::vector<std::string> free;
  std::vector<double> covariance;  ///< Empty without standard errors.
  /// For the delta method: valid parameters, as [axis][label], `kNearbyStep` standard deviations from the
  /// estimate along independent axes. Empty without standard errors, or if the speed parameters are not
  /// identified.
  Parameters nearby;
  /// Valid parameters that represent the error in the estimate, as [draw][label]. Empty for an unspeeded
  /// model, or if `loss_withheld`.
  Parameters error_draws;
  /// The responses do not establish the speededness that `estimate` describes. `problems` gives the reason.
  bool loss_withheld = false;

  double loglik = 0;            ///< At `estimate`, and never with a prior.
  double quadrature_error = 0;  ///< The change in deviance between the last two rules.
  std::size_t examinees = 0;    ///< With a response in the likelihood. Frequency weights count.
  std::vector<double> shares;   ///< Their proportions, for `Design::shares`.
  bool converged = false;
  std::vector<std::string> problems;      ///< Warnings, as sentences.
  std::vector<std::string> unidentified;  ///< Among `free`.
  std::vector<std::string> priors;        ///< Those that were used, in words.
  std::size_t evaluations = 0;            ///< Of the likelihood, on all rules.
};

/// The posterior mode, with the examinees' traits integrated out. Without priors it is the marginal
/// maximum-likelihood estimate. To score, call `Calibration::with_fit_error`.
Fit fit(const Model& model, const Responses& responses, const FitOptions& options = {},
        const Control& control = {});

/// The likelihood-ratio statistic of a speeded model against the unspeeded model with its core, each at its
/// mode. It is for bootstraps: faster and less accurate than two fits. `plain` may hold the unspeeded model's
/// starting values.
double speed_gain(const Model& model, const Responses& responses, const Parameters& plain = {},
                  const Control& control = {});

}  // namespace speedirt
