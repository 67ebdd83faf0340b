#include "speed/gradual_copula.hpp"

#include "speed/density_ratio.hpp"
#include "support/normal.hpp"

namespace speedirt::gradual {
namespace {

constexpr int kSpeedCount = kEtaRate + 1;
constexpr int kDualSize = kAbilityParameterCount + kSpeedCount;
using Dual = LogDensityRatio<kDualSize>::Dual;

constexpr double kOutsideFraction = 0.42264973;  // 1 - 1 / sqrt(3): of a Gauss node's mass, on its outer side
constexpr double kMinMass = 1e-200;
constexpr double kLogMinMass = -460;
constexpr double kMaxVariate = 31;       // beyond the normal quantile of kMinMass
constexpr double kInfiniteVariate = 40;  // the normal tail underflows to 0

// The normal variate of a point with these masses above and below it. The smaller keeps its precision.
Dual compute_variate(const Dual& above, const Dual& below) {
  const Dual tail = (above < below ? above : below) / (above + below);
  const double sign = above < below ? -1 : 1;
  if (tail < kMinMass) return {-sign * kMaxVariate};
  const double z = normal_quantile(tail.value());
  return {sign * z, sign / normal_density(z) * tail.derivatives()};
}

// A subinterval gets its exact mass under the copula. Two nodes divide it by the copula's density at their
// own variates, which is the linear factor that a Gauss rule integrates exactly.
struct Subinterval {
  Index upper, lower;      // its nodes, which may be the same
  Dual lower_end;          // the variate of its lower end, in conditional standard deviations
  Dual log_odds, by_mean;  // the upper node has log_odds + by_mean * conditional mean
};

std::vector<Subinterval> make_subintervals(const SpeedNodes& nodes, Index first,
                                           const std::vector<Index>& sizes, const Dual& sd) {
  const auto get_mass = [&](Index s) {
    Dual weight(nodes.weight[s]);
    weight.derivatives().tail(kSpeedCount) =
        nodes.weight[s] *
        Eigen::Map<const Eigen::VectorXd>(&nodes.log_weight_derivative[s * kSpeedCount], kSpeedCount);
    return weight;
  };
  std::vector<Subinterval> intervals;
  std::vector<Dual> masses;
  for (const Index size : sizes) {
    const Index last = first + size - 1;
    intervals.push_back({first, last, 0.0, 0.0, 0.0});
    masses.push_back(size == 1 ? get_mass(first) : Dual(get_mass(first) + get_mass(last)));
    first += size;
  }
  std::vector<Dual> below(intervals.size(), Dual(0.0));
  for (Index c = std::ssize(intervals) - 1; c > 0; --c) below[c - 1] = below[c] + masses[c];
  Dual above(0.0);
  for (Index c = 0; c < std::ssize(intervals); above += masses[c++]) {
    Subinterval& interval = intervals[c];
    interval.lower_end = compute_variate(above + masses[c], below[c]) / sd;
    if (interval.upper == interval.lower) continue;
    const Dual upper_outside = kOutsideFraction * get_mass(interval.upper);
    const Dual lower_outside = kOutsideFraction * get_mass(interval.lower);
    const Dual high = compute_variate(above + upper_outside, below[c] + masses[c] - upper_outside);
    const Dual low = compute_variate(above + masses[c] - lower_outside, below[c] + lower_outside);
    interval.log_odds = log((upper_outside + kPositiveFloor) / (lower_outside + kPositiveFloor)) +
                        (high * high - low * low) * (1 - 1 / (sd * sd)) / 2;
    interval.by_mean = (high - low) / sd;
  }
  return intervals;
}

// The normal distribution at the end of a subinterval.
struct Edge {
  double x;
  double tail;  // the smaller one
  Eigen::Matrix<double, kDualSize, 1> gradient;

  explicit Edge(const Dual& variate)
      : x(variate.value()),
        tail(normal_cdf(-std::abs(x))),
        gradient(normal_density(x) * variate.derivatives()) {}
};

Dual compute_log_mass(const Edge& high, const Edge& low) {
  const double mass = low.x < 0 && high.x > 0 ? 1 - high.tail - low.tail : std::abs(high.tail - low.tail);
  return mass < kMinMass ? Dual(kLogMinMass) : Dual(std::log(mass), (high.gradient - low.gradient) / mass);
}

}  // namespace

CopulaInformation::CopulaInformation(Values speed) {
  constexpr double kMaxInformation = 200;
  const auto compute_information = [&](int first, int second, int between) {
    return std::min(kMaxInformation,
                    (1 / EtaRegression(speed[first], speed[between], speed[second]).variance) - 1);
  };
  theta = compute_information(kThetaEta, kThetaRate, kEtaRate);
  eta = compute_information(kThetaEta, kEtaRate, kThetaRate);
  rate = compute_information(kThetaRate, kEtaRate, kThetaEta);
}

void add_copula(const SectionParameters& parameters, Values theta, const NormalRule& rates,
                const std::vector<std::vector<Index>>& node_counts, SpeedNodes& nodes) {
  LogDensityRatio<kDualSize> out(parameters, theta, nodes);
  const Dual theta_rate = out.speed(kThetaRate);
  const EtaRegression<Dual> eta(out.speed(kThetaEta), theta_rate, out.speed(kEtaRate));
  constexpr double kMinVariance = 1e-6;
  const Dual sd = sqrt(max(eta.variance, kMinVariance));
  std::vector<double> log_widths;
  log_widths.reserve(rates.widths.size());
  for (const double width : rates.widths) log_widths.push_back(std::log(width));
  std::vector<std::vector<Dual>> rate_log_weights(theta.size());
  for (Index t = 0; t < out.ability_count(); ++t) {
    compute_normal_log_weights(rates.nodes, log_widths, Dual(theta_rate * out.z(t)),
                               Dual(1 - theta_rate * theta_rate), rate_log_weights[t]);
  }

  Index first = 0;
  for (Index r = 0; r < std::ssize(node_counts); ++r) {
    const std::vector<Subinterval> intervals = make_subintervals(nodes, first, node_counts[r], sd);
    for (const Index size : node_counts[r]) first += size;
    for (Index t = 0; t < out.ability_count(); ++t) {
      const Dual mean = (eta.on_theta * out.z(t) + eta.on_rate * rates.nodes[r]) / sd;
      Edge high{Dual(kInfiniteVariate)};
      for (const Subinterval& interval : intervals) {
        const Edge low(interval.lower_end - mean);
        const Dual joint = rate_log_weights[t][r] + compute_log_mass(high, low);
        high = low;
        if (interval.upper == interval.lower) {
          out.set_value(interval.upper, t, joint);
          continue;
        }
        const Dual log_odds = interval.log_odds + interval.by_mean * mean;
        constexpr double kLargeLogOdds = 30;  // log(1 + exp(x)) is then x
        const Dual lower = joint - (log_odds > kLargeLogOdds ? log_odds : Dual(log(1 + exp(log_odds))));
        out.set_value(interval.lower, t, lower);
        out.set_value(interval.upper, t, lower + log_odds);
      }
    }
  }
  std::ranges::fill(nodes.weight, 1);
  std::ranges::fill(nodes.log_weight_derivative, 0);
}

}  // namespace speedirt::gradual
