#pragma once

#include <map>
#include <string>
#include <vector>

#include "speedirt/responses.hpp"

namespace speedirt {

/// Values by public parameter name. Each has one per label (see `ParameterInfo`), or one for all.
using Parameters = std::map<std::string, std::vector<double>>;

/// A density on the parameter's own scale.
struct Prior {
  /// flat; normal, lognormal or logitnormal (mean, sd); beta (alpha, beta); gamma (shape, rate);
  /// inversegamma (shape, scale); uniform (lower, upper); softuniform (lower, upper), which has normal tails;
  /// correlationbeta (alpha, beta), on -1 to 1; or default, the model's own choice.
  std::string distribution = "default";
  double first = 0;
  double second = 0;
};

/// What to fit. docs/models.md has the formulas and the parameters' names.
struct Model {
  std::string family = "logistic";  ///< logistic, gradual, harder-later, hybrid or mixture-rasch
  std::string core = "2pl";         ///< 1pl (or rasch), 1pl-g, 2pl, 2pl-g or 3pl
  Parameters fixed;                 ///< NaN leaves a value free.
  std::map<std::string, std::vector<Prior>> priors;  ///< One per label, or one for all.
  bool default_priors = true;                        ///< False makes every default prior flat.
  /// The family's flags and counts: correlated, learning, person_rate, classes, chance_by_item,
  /// first_speeded. And for any family, shared_speed: all groups have one speed population; and
  /// flexible: ability has the smooth density that theta_shape describes, and not a normal one.
  std::map<std::string, int> options;
};

struct ParameterInfo {
  std::string name;
  /// One for each value: the items, or a population's group, section and class. "" if there is just one.
  std::vector<std::string> labels;
  bool of_item = false;
  bool common = false;    ///< One estimate serves all items.
  bool estimated = true;  ///< Otherwise the core sets it.
  /// [label], of a speed population only: its timed section, and its value in the unspeeded model.
  std::vector<std::ptrdiff_t> section;
  std::vector<double> unspeeded;
};

/// The model's parameters on a design; `sampled` adds those of the hierarchical priors.
/// Throws `std::invalid_argument` if the model is invalid.
std::vector<ParameterInfo> parameters(const Model& model, const std::vector<std::string>& items,
                                      const Design& design = {}, bool sampled = false);

}  // namespace speedirt
