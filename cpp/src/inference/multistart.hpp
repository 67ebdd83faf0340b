#pragma once

// The posterior mode, from the plain model's classical start or from a family's starts.

#include <algorithm>
#include <cmath>

#include "inference/local_search.hpp"
#include "speedirt/fit.hpp"

namespace speedirt {

inline constexpr double kFinestTolerance = 1e-9;  // of a quadrature tolerance

// What `FitOptions::accuracy` requires of a search.
struct Tolerances {
  Tolerances(double accuracy, const Problem& problem);

  double deviance_error;
  double quadrature;         // of the rule that is expected to achieve it
  double deviance_decrease;  // a smaller one is not worth a step: 0.02 standard errors by default
};

struct MultistartResult {
  LocalSearch best;            // its `evaluation_count` includes the other searches'
  double max_optimum_gap = 0;  // the largest excess in deviance of another local optimum
};

// It reads `accuracy`, `start` and `restarts` from `options`.
MultistartResult find_plain_mode(const Problem& problem, const FitOptions& options);
// `unspeeded` has found the mode of the same problem with no speededness.
MultistartResult find_speeded_mode(const Problem& problem, const LocalSearch& unspeeded,
                                   const FitOptions& options, std::size_t max_family_starts = SIZE_MAX);

// For a comparison of models or the start of a sampler: on the coarse rule, without random starts.
inline FitOptions make_rough_options(Parameters start = {}) {
  return {.accuracy = 3, .start = std::move(start), .restarts = 0};
}

}  // namespace speedirt
