#pragma once

// The definition of points lost. An item is speeded with probability 1 - attempt. Its probability of a
// correct response then falls from `unspeeded` to `speeded`, and the difference is the expected loss.

#include <algorithm>
#include <span>
#include <vector>

namespace speedirt {

// For one examinee: the probability that a speeded item that was not correct would have been correct if
// unspeeded. `Real` is a scalar or a SIMD vector.
template <class Real>
Real compute_conditional_loss(const Real& unspeeded, const Real& speeded) {
  using std::max;
  return max(unspeeded - speeded, Real(0)) / max(1 - speeded, Real(1e-30));
}

// For a population: the expected loss on each item of a section. Node (t, s) has the weight
// ability_weight[t] * weight[s][t]. `attempt` is [s][item], `unspeeded` and `speeded` are
// [item][category][t], and `scores` is [category].
using FlatTable = std::span<const double>;
std::vector<double> compute_expected_losses(FlatTable ability_weight, FlatTable weight, FlatTable attempt,
                                            FlatTable unspeeded, FlatTable speeded, FlatTable scores);

}  // namespace speedirt
