#pragma once

// Gauss rules with one or two nodes for a Beta density on a subinterval. They are smooth in the
// parameters, their weights are positive, and they handle singular endpoints and narrow peaks.

#include <array>

#include "support/jet.hpp"

namespace speedirt {

// The variable eta is represented by gap = 1 - eta, which stays precise near 1, where a U-shaped Beta peaks.
struct BetaSubinterval {
  double min_gap;  // the gap at the right end
  double max_gap;  // the gap at the left end
  // The rule is exact for polynomials in (shift + eta)^rate, or in eta if `rate` is 0. This moves the
  // nodes to the right when the integrand falls steeply from there, and handles a branch point at eta = 0.
  double shift = 0;
  double rate = 0;
};

struct BetaNode {
  Jet<3> log_weight;  // not normalised; derivatives by alpha, beta and the log of `rate`
  Jet<3> logit;
  double mean_gap;  // over the part of the subinterval that the node represents
  double mean_square_gap;
};

struct BetaRules {
  BetaNode one_point;
  std::array<BetaNode, 2> two_point;  // the higher eta first
};

BetaRules make_beta_rules(const BetaSubinterval& interval, double alpha, double beta);

}  // namespace speedirt
