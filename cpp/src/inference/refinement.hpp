#pragma once

// From the end of a search to an optimum that a finer rule and the Hessian confirm.

#include "inference/multistart.hpp"

namespace speedirt {

struct Optimum {
  LocalSearch search;
  // The inverse Hessian by the coordinates. It is 0 for those that are on a bound, or that the earlier ones
  // leave undetermined.
  Matrix covariance;
  std::vector<Index> saddles;  // coordinates along which the deviance still curves downward
  double loglik = 0;
  double quadrature_error = kInfinity;
  double predicted_decrease = 0;  // of the deviance, by one more Newton step
  bool is_stationary = false;
  bool has_false_curvature = false;     // the Hessian is indefinite, but no step along that direction gains
  bool uses_score_information = false;  // for `covariance`, in place of such an observed information
  bool is_accurate = false;             // `quadrature_error` is within the tolerance
};

// The Hessian is the `observed` information, or else the approximation from score vectors.
Optimum refine_optimum(LocalSearch search, const Tolerances& tolerances, bool observed);

}  // namespace speedirt
