#include "quadrature/beta_quantiles.hpp"

#include <algorithm>
#include <cmath>

#include "support/index.hpp"
#include "support/normal.hpp"

namespace speedirt {

BetaQuantiles::BetaQuantiles(double alpha, double beta) {
  constexpr double kLogDensityRange = 40;  // the table ends this far below the mode's log density
  constexpr double kMinTailProbability = 1e-13;
  const double mode = std::log(alpha / beta);
  const auto log_density = [&](double y) {
    return (alpha * std::min(y, 0.0)) - (beta * std::max(y, 0.0)) -
           ((alpha + beta) * std::log1p(std::exp(-std::abs(y))));
  };
  const double log_peak = log_density(mode);
  const auto density = [&](double y) { return std::exp(log_density(y) - log_peak); };

  // Points y = logit(eta) outward from the mode, spaced so that the log density changes little per step.
  std::vector<double> points{mode};
  for (const double direction : {-1, 1}) {
    std::ranges::reverse(points);
    double y = mode;
    while (log_density(y) > log_peak - kLogDensityRange) {
      const double eta = 1 / (1 + std::exp(-y));
      const double inverse_step =
          std::abs(alpha - ((alpha + beta) * eta)) + (4 * std::sqrt((alpha + beta) * eta * (1 - eta)));
      y += direction * std::min(1 / inverse_step, 0.3 + (std::abs(y) / 8));
      points.push_back(y);
    }
  }
  const Index count = std::ssize(points);
  std::vector<double> lower_tail(count), upper_tail(count);
  const auto integrate_interval = [&](Index k) {  // three-point Gauss-Legendre from point k to the next
    const double half = (points[k + 1] - points[k]) / 2;
    const double middle = points[k] + half, offset = half * std::sqrt(0.6);
    return half * ((8 * density(middle)) + (5 * (density(middle - offset) + density(middle + offset)))) / 9;
  };
  for (Index k = 1; k < count; ++k) upper_tail[k - 1] = integrate_interval(k - 1);
  for (Index k = 1; k < count; ++k) lower_tail[k] = lower_tail[k - 1] + upper_tail[k - 1];
  for (Index k = count - 2; k >= 0; --k) upper_tail[k] += upper_tail[k + 1];
  const double total = upper_tail[0];
  for (Index k = 0; k < count; ++k) {
    const double tail = std::min(lower_tail[k], upper_tail[k]) / total;
    if (tail < kMinTailProbability) continue;
    z_.push_back(lower_tail[k] < upper_tail[k] ? normal_quantile(tail) : -normal_quantile(tail));
    logit_.push_back(points[k]);
    derivative_.push_back(normal_density(z_.back()) * total / density(points[k]));
  }
}

double BetaQuantiles::compute_logit(double z) const {
  if (z <= z_.front()) return logit_.front() + (derivative_.front() * (z - z_.front()));
  if (z >= z_.back()) return logit_.back() + (derivative_.back() * (z - z_.back()));
  // Cubic Hermite interpolation.
  const Index k = std::ranges::upper_bound(z_, z) - z_.begin() - 1;
  const double width = z_[k + 1] - z_[k];
  const double x = (z - z_[k]) / width;
  const double delta = logit_[k + 1] - logit_[k];
  return logit_[k] + (x * delta) +
         (x * (1 - x) *
          (((1 - x) * ((derivative_[k] * width) - delta)) - (x * ((derivative_[k + 1] * width) - delta))));
}

}  // namespace speedirt
