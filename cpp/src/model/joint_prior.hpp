#pragma once

// The factors of the joint prior of the free parameters. log_prior.hpp evaluates them.

#include "model/parameter_layout.hpp"
#include "parameters/prior_density.hpp"

namespace speedirt {

// Selects the default priors: none for known values, `Parameter::fit_prior`, or `Parameter::prior`.
enum class ModelUse : std::uint8_t { kKnown, kFit, kSample };

// `density` at (value - origin) * multiplier^power or, if `is_logarithm`, at value + power * log(multiplier).
struct PriorTerm {
  PriorDensity density;
  Index parameter_index;
  Index origin = -1, multiplier = -1;  // indices, or -1 for none
  double power = 0;
  bool is_logarithm = false;

  // The parameter's value at which the density has this argument.
  [[nodiscard]] double solve_for_value(double argument, const Vector& values) const {
    const double factor = multiplier < 0 ? 1 : std::pow(values[multiplier], power);
    return (origin < 0 ? 0 : values[origin]) +
           (is_logarithm ? argument - std::log(factor) : argument / factor);
  }
};

// Terms with one normal density, whose means share a Normal(0, sd) offset that is integrated out.
// Independent priors on many items would shrink the whole test toward their common mean.
struct SharedShift {
  double sd;
  std::vector<PriorTerm> terms;
};

// The values of an item block are normal on `scale`, with a mean and a variance that are parameters.
struct HierarchicalPrior {
  Index block;
  PriorScale scale;
  std::vector<Index> members;  // indices, increasing
  Index mean, variance;        // indices

  [[nodiscard]] bool contains(Index index) const { return std::ranges::binary_search(members, index); }
};

struct JointPrior {
  std::vector<PriorDensity> densities;               // [index]; flat for the members of a hierarchical prior
  std::vector<PriorTerm> terms;                      // one for each free parameter that no other factor has
  std::map<std::string, SharedShift> shared_shifts;  // by parameter name
  std::vector<HierarchicalPrior> hierarchical;
};

// Validates `model.priors`, and adds the defaults. Appends the hierarchical priors' blocks to `layout`.
JointPrior make_joint_prior(ParameterLayout& layout, const Vector& fixed, const Model& model, ModelUse use);

// `density` on the standard ability scale, where the first group has mean 0 and, under a core with
// discriminations, variance 1.
PriorTerm standardize_prior(const ParameterLayout& layout, const PriorDensity& density, Index index);

}  // namespace speedirt
