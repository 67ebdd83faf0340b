#pragma once

// The attempt probability is min(1, eta + remaining_fraction)^lambda. The traits are theta, the normal
// quantile of eta, and log lambda.

#include "mcmc/gibbs/family_descriptor.hpp"
#include "quadrature/beta_quantiles.hpp"
#include "speed/gradual_rule.hpp"

namespace speedirt::gibbs {

struct GradualChange {
  static constexpr Index kTraitCount = 3;
  // The constants tabulate logit eta at equally spaced normal quantiles, for linear interpolation.
  static constexpr int kSteps = 256;
  static constexpr float kStepsPerUnit = 25;

  static FamilyDescriptor get_descriptor() {
    return {.name = "gradual",
            .ignored_options = {"learning"},
            .trait_units = {Unit::kLocation, Unit::kNone, Unit::kNone},
            .parameters = {{.affects_constants = true}, {.affects_constants = true}, {}, {}},
            .set_trait_distribution = set_trait_distribution,
            .compute_constants = compute_constants};
  }

  static void set_trait_distribution(Values speed, TraitDistribution& traits) {
    traits.factor[1][1] = 1;
    traits.mean[2] = speed[gradual::kMean];
    traits.factor[2][2] = std::sqrt(speed[gradual::kVariance]);
  }

  static std::vector<float> compute_constants(Values speed) {
    const BetaQuantiles eta(speed[gradual::kAlpha], speed[gradual::kBeta]);
    std::vector<float> logits(kSteps + 1);
    for (int k = 0; k <= kSteps; ++k)
      logits[k] = static_cast<float>(eta.compute_logit((k - (kSteps / 2.0)) / kStepsPerUnit));
    return logits;
  }

  template <class Math>
  struct Log2AttemptProbability {
    using V = typename Math::V;
    Log2AttemptProbability(const V* traits, const float* constants) : rate(Math::exp(traits[2])) {
      const V logit = Math::interpolate(constants, kSteps, (traits[1] * kStepsPerUnit) + (kSteps / 2.0F));
      log2_eta = (min(logit, V(0)) * Math::kLog2E) - Math::log2(1.0F + Math::exp(-abs(logit)));
      eta = Math::exp2(log2_eta);
    }
    // Eta can underflow, which matters only at the last item.
    V operator()(const ItemParameters& item) const {
      const V remaining(item.remaining_fraction);
      return rate * select(remaining == V(0), log2_eta, Math::log2(min(eta + remaining, V(1))));
    }

    V rate, log2_eta, eta;
  };
};

}  // namespace speedirt::gibbs
