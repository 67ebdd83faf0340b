#include "ability/ability_shape.hpp"

namespace speedirt {
namespace {

using Terms = AbilityShape::Terms;

constexpr double kBasisWidth = 0.8;
constexpr double kRadius = 7;  // the moments of x are integrated within it

Terms compute_offsets(double x) { return (x - Terms::LinSpaced(-3, 3)) / kBasisWidth; }

Terms compute_basis(double x) { return (-compute_offsets(x).square() / 2).exp(); }

}  // namespace

std::vector<Parameter> make_ability_parameters(bool flexible) {
  std::vector<Parameter> result{
      make_location("theta_mean", kLocationBound, 0.5, 3).in_unit(1).with_fit_prior({"flat"}),
      make_variance("theta_var", kVarianceBounds, 0.01, 0.4).in_unit(2).with_fit_prior({"flat"})};
  if (flexible)
    result.emplace_back(make_location("theta_shape", 12, 1.5, 2)).width = AbilityShape::kTermCount;
  return result;
}

AbilityShape::AbilityShape(std::span<const double> coefficients) : is_normal_(coefficients.empty()) {
  if (is_normal_) return;
  coefficients_ = Eigen::Map<const Terms>(coefficients.data());
  constexpr int kNodeCount = 113;
  using Nodes = Eigen::Array<double, kNodeCount, 1>;
  const Nodes x = Nodes::LinSpaced(-kRadius, kRadius);
  Eigen::Matrix<double, kTermCount, kNodeCount> terms;
  for (Index k = 0; k < kNodeCount; ++k) terms.col(k) = compute_basis(x[k]);
  Nodes weight = ((terms.transpose() * coefficients_.matrix()).array() - x.square() / 2).exp();
  weight /= weight.sum();
  mean_ = (weight * x).sum();
  const Nodes square = (x - mean_).square();
  sd_ = std::sqrt((weight * square).sum());
  // The derivative of an expectation by a coefficient is a covariance with its basis function.
  mean_gradient_ = terms * (weight * (x - mean_)).matrix();
  sd_gradient_ = terms * (weight * (square - (sd_ * sd_))).matrix() / (2 * sd_);
}

AbilityShape::LogDensityRatio AbilityShape::evaluate(double z) const {
  if (is_normal_) return {};
  const double x = mean_ + (sd_ * z);
  const Terms terms = compute_basis(x);
  const double by_x = -x - ((coefficients_ * terms * compute_offsets(x)).sum() / kBasisWidth);
  return {(coefficients_ * terms).sum() + (((z * z) - (x * x)) / 2), (by_x * sd_) + z,
          terms + by_x * (mean_gradient_ + sd_gradient_ * z)};
}

double AbilityShape::compute_tail_scale() const {
  return std::max(1.0, (1 + (std::abs(mean_) / kRadius)) / sd_);
}

}  // namespace speedirt
