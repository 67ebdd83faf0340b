#pragma once

// The attempt probability is exp(-rate * max(difficulty - tau, 0)). The traits are theta, tau and, with
// `person_rate`, log rate.

#include "mcmc/gibbs/family_descriptor.hpp"

namespace speedirt::gibbs {

template <bool kPersonRate>
struct HarderLater {
  static constexpr Index kTraitCount = kPersonRate ? 3 : 2;
  enum : std::uint8_t { kMean, kVariance, kCorrelation, kRate, kRateVariance };

  static FamilyDescriptor get_descriptor() {
    FamilyDescriptor family{.name = "harder-later",
                            .trait_units = {Unit::kLocation, Unit::kLocation},
                            .parameters = {{Unit::kLocation}, {Unit::kVariance}, {}},
                            .set_trait_distribution = set_trait_distribution};
    if (kPersonRate) {
      family.required_option = "person_rate";
      family.trait_units.push_back(Unit::kLogInverse);
      family.parameters.insert(family.parameters.end(), {{Unit::kLogInverse}, {}});
    } else {
      family.parameters.push_back({.unit = Unit::kInverse, .affects_constants = true});
      family.compute_constants = [](Values speed) { return std::vector{static_cast<float>(speed[kRate])}; };
    }
    return family;
  }

  static void set_trait_distribution(Values speed, TraitDistribution& traits) {
    traits.mean[1] = speed[kMean];
    traits.factor[0][1] = std::sqrt(speed[kVariance]) * speed[kCorrelation];
    traits.factor[1][1] = std::sqrt(speed[kVariance] * (1 - (speed[kCorrelation] * speed[kCorrelation])));
    if (!kPersonRate) return;
    traits.mean[2] = speed[kRate];
    traits.factor[2][2] = std::sqrt(speed[kRateVariance]);
  }

  template <class Math>
  struct Log2AttemptProbability {
    using V = typename Math::V;
    Log2AttemptProbability(const V* traits, const float* constants)
        : tau(traits[1]),
          rate(Math::kLog2E * (kPersonRate ? Math::exp(traits[kTraitCount - 1]) : V(constants[0]))) {}
    V operator()(const ItemParameters& item) const { return rate * min(tau - item.difficulty, V(0)); }

    V tau, rate;
  };
};

}  // namespace speedirt::gibbs
