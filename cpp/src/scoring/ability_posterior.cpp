#include "scoring/ability_posterior.hpp"

#include <algorithm>
#include <cmath>

#include "model/table_builder.hpp"

namespace speedirt {
namespace {

using Eigen::ArrayXd;

constexpr double kInterpolationStep = 0.25;  // in nodes
constexpr double kMinLogChange = 1e-6;       // a change in log density over a step that is treated as 0

// Lagrange interpolation through the four nearest `values`, whose abscissae are 0, 1, 2 ...
double interpolate_cubic(const ArrayXd& values, double position) {
  const Index first = std::clamp<Index>(static_cast<Index>(position) - 1, 0, values.size() - 4);
  const double x = position - static_cast<double>(first);
  const double* y = &values[first];
  return ((x - 2) * (x - 3) * ((3 * x * y[1]) - ((x - 1) * y[0])) +
          x * (x - 1) * (((x - 2) * y[3]) - (3 * (x - 3) * y[2]))) /
         6;
}

}  // namespace

Matrix compute_mean_matrix(const Kernel& kernel, const NodeFunctions& functions) {
  const std::vector<double> means = kernel.compute_posterior_means(functions);
  return Eigen::Map<const Matrix>(means.data(), functions.count_columns(),
                                  std::ssize(means) / functions.count_columns());
}

AbilityMasses::AbilityMasses(const Specification& spec, const Stratum& stratum, const Vector& values) {
  constexpr double kTolerance = 3e-4;
  constexpr double kClassTolerance = 1e-8;  // a mixture's log density is not quadratic
  const TableBuilder builder(spec, stratum.sections, stratum.group, values,
                             {spec.family->has_classes() ? kClassTolerance : kTolerance});
  theta_ = builder.theta();
  tables_ = builder.build_tables(values, false).tables;
  const Matrix identity = Matrix::Identity(theta_.size(), theta_.size());
  node_indicators_ = {theta_.size(),
                      0,
                      {identity.data(), identity.data() + identity.size()},
                      std::vector<std::vector<double>>(stratum.sections.size())};
}

Matrix AbilityMasses::compute(const Stratum& batch, TaskExecutor& executor) const {
  return compute_mean_matrix({batch, tables_, {}, false, executor}, node_indicators_).topRows(theta_.size());
}

AbilityPosterior::AbilityPosterior(const ArrayXd& theta, const ArrayXd& mass) : theta_(&theta) {
  constexpr double kNegligibleTail = 1e-4;
  Index last = mass.size() - 1;
  while (first_node_ + 2 < last && mass[first_node_ + 1] < kNegligibleTail) ++first_node_;
  while (first_node_ + 2 < last && mass[last - 1] < kNegligibleTail) --last;
  const ArrayXd log_mass = mass.max(1e-12).log();
  const auto step_count = static_cast<Index>(static_cast<double>(last - first_node_) / kInterpolationStep);
  log_density_ = ArrayXd::NullaryExpr(step_count + 1, [&](Index k) {
    return interpolate_cubic(
        log_mass, static_cast<double>(first_node_) + (kInterpolationStep * static_cast<double>(k)));
  });
  density_ = log_density_.exp();
  cumulative_.setZero(step_count + 1);
  for (Index k = 0; k < step_count; ++k) {
    const double log_change = log_density_[k + 1] - log_density_[k];
    cumulative_[k + 1] =
        cumulative_[k] +
        (std::abs(log_change) < kMinLogChange ? density_[k] : (density_[k + 1] - density_[k]) / log_change);
  }
}

double AbilityPosterior::compute_quantile(double probability) const {
  const double target = probability * cumulative_[cumulative_.size() - 1];
  const Index k =
      std::upper_bound(cumulative_.begin() + 1, cumulative_.end() - 1, target) - cumulative_.begin() - 1;
  const double remainder = (target - cumulative_[k]) / density_[k];
  const double log_change = log_density_[k + 1] - log_density_[k];
  const double fraction =
      std::abs(log_change) < kMinLogChange ? remainder : std::log1p(remainder * log_change) / log_change;
  return interpolate_cubic(
      *theta_, static_cast<double>(first_node_) + (kInterpolationStep * (static_cast<double>(k) + fraction)));
}

}  // namespace speedirt
