#include "quadrature/beta_subinterval.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

namespace speedirt {
namespace {

using Dual = Jet<3>;

// The density of y = logit(eta), up to a constant. It is log-concave and has no singularity.
struct LogitBeta {
  double alpha, beta;

  struct Point {
    double log_eta, log_gap, gap;
  };
  static Point make_point(double y) {
    const double e = std::exp(-std::abs(y));
    const double log_sum = e < 1e-4 ? std::log1p(e) : std::log(1 + e);
    return {std::min(y, 0.0) - log_sum, std::min(-y, 0.0) - log_sum, (y > 0 ? e : 1) / (1 + e)};
  }
  static double gap_to_logit(double gap) { return std::log((1 - gap) / gap); }

  [[nodiscard]] double log_density(const Point& p) const { return (alpha * p.log_eta) + (beta * p.log_gap); }
  [[nodiscard]] double derivative(const Point& p) const { return (alpha * p.gap) - (beta * (1 - p.gap)); }

  // The y between `mode` and `limit` at which the log density is `threshold`, by Newton's method.
  [[nodiscard]] double find_cutoff(double mode, double limit, double threshold) const {
    if (std::isfinite(limit) && log_density(make_point(limit)) > threshold) return limit;
    double y = mode + std::copysign(1.0, limit - mode);
    for (int step = 0; step < 100; ++step) {
      const double excess = log_density(make_point(y)) - threshold;
      if (std::abs(excess) < 1e-6) break;  // tight, so that the result is smooth in the parameters
      y -= excess / derivative(make_point(y));
    }
    return limit > mode ? std::min(y, limit) : std::max(y, limit);
  }
};

// Breakpoints in y between which five Gauss-Legendre points integrate the moments to about 1e-8.
std::vector<double> make_breakpoints(const BetaSubinterval& interval, const LogitBeta& density,
                                     double& log_peak) {
  constexpr double kLogDensityRange = 22;  // the density is negligible this far below `log_peak`
  const double left = LogitBeta::gap_to_logit(interval.max_gap);
  const double right = LogitBeta::gap_to_logit(interval.min_gap);
  const double mode = std::clamp(std::log(density.alpha / density.beta), left, right);
  log_peak = density.log_density(LogitBeta::make_point(mode));
  const double low = density.find_cutoff(mode, left, log_peak - kLogDensityRange);
  const double high = density.find_cutoff(mode, right, log_peak - kLogDensityRange);
  // Beyond these the log density is nearly linear, and steps may grow geometrically.
  const double linear_below = std::clamp(-std::log1p(density.beta), left, right);
  const double linear_above = std::clamp(std::log1p(density.alpha), left, right);

  std::vector<double> breakpoints{low};
  while (breakpoints.back() < high) {
    const double y = breakpoints.back();
    const LogitBeta::Point p = LogitBeta::make_point(y);
    const double information = (density.alpha + density.beta) * p.gap * (1 - p.gap);
    const double outside = std::max({0.0, linear_below - y, y - linear_above});
    const double inverse_step = (std::abs(density.derivative(p)) / 4) + (std::sqrt(information) / 1.5);
    breakpoints.push_back(std::min(high, y + std::min(1.2 + (outside / 2), 1 / inverse_step)));
  }
  if (interval.rate > 1) {
    // Distances from the right end in units of 1 / rate. The short ones matter only at eta = 1, where the
    // logit makes them long.
    constexpr std::array kDistances{20.0, 9.0, 4.0, 1.3, 0.4, 0.08, 8e-3, 2e-4, 1e-6, 1e-9};
    for (int k = 0; k < (interval.min_gap == 0 ? std::ssize(kDistances) : 4); ++k) {
      const double gap = interval.min_gap + (kDistances[k] / interval.rate);
      if (gap < interval.max_gap) breakpoints.push_back(std::clamp(LogitBeta::gap_to_logit(gap), low, high));
    }
    std::ranges::sort(breakpoints);
  }
  return breakpoints;
}

struct WeightedPoint {
  Dual weight;
  double gap;
  Dual u;  // the variable in which the rule is exact
};

Dual make_rate(const BetaSubinterval& interval) {
  return {interval.rate, Eigen::Vector3d(0, 0, interval.rate)};
}

std::vector<WeightedPoint> discretize(const BetaSubinterval& interval, const LogitBeta& density,
                                      double& log_peak) {
  // The five-point Gauss-Legendre rule on [-1, 1].
  constexpr std::array kNodes{-0.906179845938664, -0.538469310105683, 0.0, 0.538469310105683,
                              0.906179845938664};
  constexpr std::array kWeights{0.236926885056189, 0.478628670499366, 0.568888888888889, 0.478628670499366,
                                0.236926885056189};
  const std::vector<double> breakpoints = make_breakpoints(interval, density, log_peak);
  const double log_right = std::log1p(interval.shift - interval.min_gap);
  std::vector<WeightedPoint> points;
  points.reserve(breakpoints.size() * kNodes.size());
  for (std::size_t c = 1; c < breakpoints.size(); ++c) {
    const double half = (breakpoints[c] - breakpoints[c - 1]) / 2;
    for (std::size_t k = 0; k < kNodes.size(); ++k) {
      const LogitBeta::Point p = LogitBeta::make_point(breakpoints[c - 1] + (half * (1 + kNodes[k])));
      const double weight = half * kWeights[k] * std::exp(density.log_density(p) - log_peak);
      Dual u(interval.min_gap - p.gap);
      if (interval.rate > 0)
        u = exp(make_rate(interval) *
                ((interval.shift == 0 ? p.log_eta : std::log1p(interval.shift - p.gap)) - log_right));
      points.push_back({Dual(weight, weight * Eigen::Vector3d(p.log_eta, p.log_gap, 0)), p.gap, u});
    }
  }
  return points;
}

// logit(eta) at u, clamped to the subinterval.
Dual compute_logit(const BetaSubinterval& interval, const Dual& u) {
  const double min_gap = std::max(interval.min_gap, 1e-300);
  const auto clamp_gap = [&](const Dual& gap) { return min(max(gap, min_gap), interval.max_gap); };
  if (interval.rate == 0) {
    const Dual gap = clamp_gap(interval.min_gap - u);
    return log(max(Dual(1 - gap), 1e-16)) - log(gap);
  }
  const Dual log_base =
      max(Dual(std::log1p(interval.shift - interval.min_gap) + log(max(u, 1e-300)) / make_rate(interval)),
          std::max(std::log1p(interval.shift - interval.max_gap), -1e300));
  const Dual complement(-std::expm1(log_base.value()), -std::exp(log_base.value()) * log_base.derivatives());
  const Dual gap = clamp_gap(interval.shift + complement);
  return (interval.shift == 0 ? log_base : Dual(log(max(Dual(1 - gap), 1e-16)))) - log(gap);
}

}  // namespace

BetaRules make_beta_rules(const BetaSubinterval& interval, double alpha, double beta) {
  double log_peak = 0;
  const std::vector<WeightedPoint> points = discretize(interval, {alpha, beta}, log_peak);
  Dual mass(0.0), mean(0.0);
  for (const WeightedPoint& p : points) {
    mass += p.weight;
    mean += p.weight * p.u;
  }
  mean /= mass;
  Dual variance(0.0), third_moment(0.0);
  Eigen::Matrix2d gaps = Eigen::Matrix2d::Zero();  // means of (gap, gap^2) x (1, u - mean)
  for (const WeightedPoint& p : points) {
    const Dual offset = p.u - mean;
    const Dual square = p.weight * offset * offset;
    variance += square;
    third_moment += square * offset;
    gaps += p.weight.value() * Eigen::Vector2d(p.gap, p.gap * p.gap) * Eigen::RowVector2d(1, offset.value());
  }
  variance /= mass;
  third_moment /= mass;
  gaps /= mass.value();

  const Dual log_mass = log_peak + log(mass);
  BetaRules rules{{log_mass, compute_logit(interval, mean), gaps(0, 0), gaps(1, 0)}, {}};
  if (variance < 1e-24) {  // u is constant where the mass is
    rules.two_point.fill(rules.one_point);
    for (BetaNode& node : rules.two_point) node.log_weight -= std::log(2.0);
    return rules;
  }
  // The nodes are the roots of x^2 - (third_moment / variance) x - variance, around the mean.
  const Dual skew = third_moment / variance;
  const Dual larger = (abs(skew) + sqrt(skew * skew + 4 * variance)) / 2;
  const Dual smaller = variance / larger;
  const std::array<Dual, 2> offsets{skew < 0 ? smaller : larger, -(skew < 0 ? larger : smaller)};
  for (int k = 0; k < 2; ++k) {
    const Dual proportion = offsets[1 - k] / (offsets[1 - k] - offsets[k]);
    const Eigen::Vector2d means = gaps.col(0) - (gaps.col(1) / offsets[1 - k].value());
    const Dual logit = compute_logit(interval, mean + offsets[k]);
    rules.two_point[k] = {log_mass + log(proportion), logit, means[0], means[1]};
  }
  return rules;
}

}  // namespace speedirt
