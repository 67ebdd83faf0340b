#pragma once

// The distribution of ability: normal, or flexible. In the flexible one, a variable x has the log density
//   -x^2 / 2 + sum over k of theta_shape[k] exp(-(x - k + 3)^2 / (2 * 0.8^2)),   k = 0 .. 6,
// and standardised ability is z = (x - mean of x) / (its standard deviation). So theta_mean and theta_var
// keep their meaning, and the tails stay normal.

#include <Eigen/Core>
#include <span>

#include "parameters/parameter.hpp"

namespace speedirt {

// theta_mean, theta_var and, if `flexible`, theta_shape.
std::vector<Parameter> make_ability_parameters(bool flexible);

class AbilityShape {
 public:
  static constexpr int kTermCount = 7;
  using Terms = Eigen::Array<double, kTermCount, 1>;

  // With no coefficients, ability is normal.
  explicit AbilityShape(std::span<const double> coefficients);

  struct LogDensityRatio {
    double value = 0;  // the log density of z minus the standard normal's, up to a constant
    double by_z = 0;   // derivatives
    Terms by_shape = Terms::Zero();
  };
  [[nodiscard]] LogDensityRatio evaluate(double z) const;
  [[nodiscard]] bool is_normal() const { return is_normal_; }
  // The extent of the tails, relative to a normal's.
  [[nodiscard]] double compute_tail_scale() const;

 private:
  bool is_normal_;
  Terms coefficients_ = Terms::Zero();
  double mean_ = 0, sd_ = 1;  // of x
  Terms mean_gradient_ = coefficients_, sd_gradient_ = coefficients_;
};

}  // namespace speedirt
