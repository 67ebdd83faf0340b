#pragma once

// How an item model or a speed model declares a parameter: its bounds, its scale and its default priors.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>

#include "speedirt/model.hpp"
#include "support/index.hpp"

namespace speedirt {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kPositiveFloor = 1e-300;  // keeps a divisor, or the argument of a logarithm, above 0
inline constexpr double kExponentLimit = 600;     // keeps exp() finite
inline constexpr double kLocationBound = 50;      // of an ability or a difficulty
inline constexpr double kProbabilityBound = 0.999;

struct Interval {
  double low = -kInfinity;
  double high = kInfinity;
};

// A constraint that involves other parameters. Estimators satisfy it by working on the quantity named here.
enum class Constraint : std::uint8_t {
  kNone,
  kExcess,              // at least the item's difficulty: the excess, to which bounds and priors then apply
  kPartialCorrelation,  // the third of three correlations: the partial correlation given the other two
  kSimplex,             // `width` proportions that sum to 1: their ratios to the first
};

// The scale on which a hierarchical prior is normal.
enum class PriorScale : std::uint8_t { kIdentity, kLog, kLogit };

struct Parameter {
  std::string name;
  Interval support;           // where the model is defined
  Interval optimizer_bounds;  // closed
  // If set, the optimiser works on log(value + log_shift). A positive shift lets it reach a bound near 0,
  // and leave it, in one step.
  std::optional<double> log_shift;
  double step_scale = 1;     // on the optimiser's scale: the longest step, and a quadrature rule's range
  Prior prior;               // the default for sampling
  double default_value = 0;  // if it is neither estimated nor given
  Constraint constraint = Constraint::kNone;
  Index width = 1;      // its number of values in one population
  bool common = false;  // one estimate serves all items
  bool estimated = true;
  bool is_speededness_parameter = false;         // the unspeeded model lacks it
  bool is_guess_probability = false;             // it is 0 on a constructed-response item
  int unit_power = 0;                            // it is measured in this power of ability's unit
  bool is_logarithm = false;                     // it is the logarithm of a quantity in that unit
  bool is_ability_location = false;              // it moves with the origin of the ability scale
  std::optional<Prior> fit_prior;                // the default for a fit, if it differs from `prior`
  double fit_shift_sd = 0;                       // of a `SharedShift` in the mean of a normal `fit_prior`
  std::optional<PriorScale> hierarchical_scale;  // if set, a hierarchical prior replaces `prior`

  [[nodiscard]] Parameter with_fit_prior(Prior replacement, double shift_sd = 0) && {
    fit_shift_sd = shift_sd;
    fit_prior = std::move(replacement);
    return std::move(*this);
  }
  [[nodiscard]] Parameter as_ability_location() && {
    is_ability_location = true;
    return std::move(*this).in_unit(1);
  }
  [[nodiscard]] Parameter in_unit(int power, bool logarithmic = false) && {
    unit_power = power;
    is_logarithm = logarithmic;
    return std::move(*this);
  }

  // The values that can be given or sampled: the part of the support in which the arithmetic is reliable.
  [[nodiscard]] Interval get_input_bounds() const {
    constexpr Interval kPositiveRange{1e-3, 100};
    constexpr double kMargin = 1e-5;
    Interval range{support.low + kMargin, support.high - kMargin};
    if (std::isinf(support.high)) range = kPositiveRange;
    if (std::isinf(support.low)) range = {-kLocationBound, kLocationBound};
    return {std::min(optimizer_bounds.low, range.low), std::max(optimizer_bounds.high, range.high)};
  }
};

inline constexpr Interval kPositiveSupport{0, kInfinity};
inline constexpr Interval kVarianceBounds{1e-4, 400};  // on the ability scale

inline Parameter make_location(std::string name, double bound, double step_scale, double prior_sd) {
  return {std::move(name), {}, {-bound, bound}, {}, step_scale, {"normal", 0, prior_sd}};
}
inline Parameter make_variance(std::string name, Interval bounds, double log_shift, double step_scale) {
  return {std::move(name), kPositiveSupport, bounds, log_shift, step_scale, {"inversegamma", 3, 3}, 1};
}
inline Parameter make_correlation(std::string name, double bound, Constraint constraint = Constraint::kNone) {
  return Parameter{std::move(name), {-1, 1}, {-bound, bound}, {}, 0.3, {"uniform", -1, 1}, 0, constraint}
      .with_fit_prior({"correlationbeta", 3, 3});
}
inline Parameter make_probability(std::string name, Prior prior, bool common) {
  Parameter probability{std::move(name), {0, 1}, {0, kProbabilityBound}, {}, 0.15, std::move(prior)};
  probability.common = common;
  return probability;
}
inline Parameter make_guess_probability(std::string name, bool common) {
  Parameter probability = make_probability(std::move(name), {"beta", 2, 5}, common);
  probability.is_guess_probability = true;
  return probability;
}

}  // namespace speedirt
