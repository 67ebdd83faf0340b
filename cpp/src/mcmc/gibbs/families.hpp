#pragma once

#include <tuple>

#include "mcmc/gibbs/gradual_change.hpp"
#include "mcmc/gibbs/harder_later.hpp"

namespace speedirt::gibbs {

struct Logistic {
  static constexpr Index kTraitCount = 1;
  static FamilyDescriptor get_descriptor() { return {.name = "logistic"}; }
  template <class Math>
  struct Log2AttemptProbability {
    Log2AttemptProbability(const typename Math::V* /*traits*/, const float* /*constants*/) {}
  };
};

// A model uses the first family that supports its options.
using Families = std::tuple<Logistic, GradualChange, HarderLater<false>, HarderLater<true>>;

}  // namespace speedirt::gibbs
