#pragma once

// A Gibbs family is a struct, listed in families.hpp, with
//   static constexpr Index kTraitCount;  including ability, which is first
//   static FamilyDescriptor get_descriptor();
//   template <class Math> struct Log2AttemptProbability;  a functor of
//     `ItemParameters`, constructed from a vector of each trait and the family's constants
// The vector code includes this header, so it must not include Eigen.

#include <array>
#include <cmath>

#include "mcmc/gibbs/kernels.hpp"
#include "speed/family.hpp"

namespace speedirt::gibbs {

// How a quantity transforms when theta becomes scale * theta + shift.
enum class Unit : std::uint8_t { kNone, kLocation, kVariance, kInverse, kLogInverse };

// traits = mean + factor * standard normal variates. The factor is lower triangular, [column][row].
struct TraitDistribution {
  std::array<double, kMaxTraits> mean{};
  std::array<std::array<double, kMaxTraits>, kMaxTraits> factor{};
};

struct SpeedParameter {
  Unit unit = Unit::kNone;
  bool affects_constants = false;  // otherwise it affects only the trait distribution
};

struct FamilyDescriptor {
  std::string name, required_option;
  std::vector<std::string> ignored_options;
  std::vector<Unit> trait_units{Unit::kLocation};
  std::vector<SpeedParameter> parameters;
  // Either may be null. The first sets the rows after ability's.
  void (*set_trait_distribution)(Values speed, TraitDistribution& traits) = nullptr;
  std::vector<float> (*compute_constants)(Values speed) = nullptr;
  Index family_index = 0;  // in `Families`; set by `find_family`
};

// Throws `std::invalid_argument` if no family supports the model and its options.
FamilyDescriptor find_family(const Model& model);

}  // namespace speedirt::gibbs
