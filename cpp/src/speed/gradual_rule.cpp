#include "speed/gradual_rule.hpp"

#include "quadrature/beta_subinterval.hpp"
#include "quadrature/normal_rule.hpp"
#include "speed/gradual_copula.hpp"
#include "speed/gradual_tail.hpp"

namespace speedirt::gradual {
namespace {

// Log lambda is the outer integral. At each of its nodes, eta is divided into subintervals that end on item
// positions, where the integrand has its kinks, and each gets a Gauss rule. They are bisected until their
// estimated error is small, so slow decay and unlikely change points cost few nodes. The numeric coefficients
// in the error estimates are heuristic: they affect the number of nodes, and a fit measures the actual error.
class GradualRule final : public SpeedRule {
 public:
  GradualRule(Values speed, const Section& section, double tolerance, bool needs_moments)
      : alpha_(speed[kAlpha]),
        beta_(speed[kBeta]),
        length_(static_cast<double>(section.length)),
        tolerance_(tolerance),
        correlated_(is_correlated(speed)),
        needs_moments_(needs_moments),
        eta_dependence_(correlated_ ? std::sqrt(CopulaInformation(speed).eta) : 0) {
    const double sd = std::sqrt(speed[kVariance]);
    const double radius = compute_normal_radius(tolerance) + 0.4;
    if (needs_moments && !tail_.emplace(speed, section).is_rare()) tail_.reset();
    const double lower_end = tail_ ? std::min(-radius, tail_->find_lowest_rate(kTailTolerance)) : -radius;
    const std::vector<double> grid = make_uniform_grid(lower_end, radius, kProbeCount);
    std::vector<double> information;
    information.reserve(grid.size());
    const double from_copula = correlated_ ? 0.5 * CopulaInformation(speed).rate : 0;
    for (const double z : grid)
      information.push_back((speed[kVariance] * compute_rate_information(speed[kMean] + (sd * z))) +
                            from_copula);
    rates_ = make_normal_rule(grid, information, tolerance);
    log_total_ = get_linear_rules(cache_, kUnitInterval, alpha_, beta_).one_point.log_weight.value();

    // A decay that ends within one item acts only through 1 / lambda, so such rates share their nodes for
    // eta, except after the second to last position.
    const double abrupt_log_rate = std::log(length_ * std::max(3.0, 0.3 / std::sqrt(tolerance)));
    const Index count = std::ssize(rates_.nodes);
    Index first_shared = 0;
    while (first_shared < count && speed[kMean] + (sd * rates_.nodes[first_shared]) < abrupt_log_rate)
      ++first_shared;
    if (first_shared >= count - 1 || section.length == 1 || correlated_) first_shared = count;
    for (Index r = 0; r < count; ++r)
      add_subintervals(add_rate_run(speed, r, r + 1), 0, r < first_shared ? length_ : 1);
    if (first_shared < count) add_subintervals(add_rate_run(speed, first_shared, count), 1, length_);
    cache_.clear();
  }

  SpeedNodes compute_nodes(const SectionParameters& parameters, Values theta) const override {
    const Values speed = parameters.speed();
    RuleCache cache;
    const double log_total =
        get_linear_rules(cache, kUnitInterval, speed[kAlpha], speed[kBeta]).one_point.log_weight.value();
    std::vector<RateRun> rates;
    rates.reserve(runs_.size());
    for (const auto& [first, end] : runs_) rates.push_back(compute_rate_run(speed, first, end));
    SpeedNodes out;
    const auto append = [](std::vector<double>& to, std::initializer_list<double> values) {
      to.insert(to.end(), values);
    };
    for (const RulePiece& piece : pieces_) {
      const RateRun& rate = rates[piece.rate];
      BetaSubinterval interval = piece.interval;
      // Between items, a double cannot resolve the distance to the kink that a faster decay would need.
      const double max_rate = interval.min_gap == 0 ? kMaxRateAtEnd : kMaxRate;
      if (interval.rate > 0) interval.rate = std::clamp(std::exp(rate.log_rate), kMinRate, max_rate);
      const BetaRules rules = interval.rate == 0
                                  ? get_linear_rules(cache, interval, speed[kAlpha], speed[kBeta])
                                  : make_beta_rules(interval, speed[kAlpha], speed[kBeta]);
      const auto append_gradient = [&](std::vector<double>& to, const Eigen::Vector3d& by) {
        append(to, {by[0], by[1], by[2], by[2] * rate.by_variance});
        if (correlated_) append(to, {0, 0, 0});
      };
      const bool follows_rate = interval.rate > kMinRate && interval.rate < max_rate;
      const Eigen::Vector3d derivative_mask(1, 1, follows_rate ? 1 : 0);
      for (const BetaNode& node : piece.has_two_nodes ? std::span<const BetaNode>(rules.two_point)
                                                      : std::span(&rules.one_point, 1)) {
        const Jet<3> log_weight = node.log_weight - log_total;
        out.weight.push_back(rate.weight * std::exp(log_weight.value()));
        append(out.traits, {node.logit.value(), rate.log_rate});
        append_gradient(out.log_weight_derivative, log_weight.derivatives().cwiseProduct(derivative_mask));
        append_gradient(out.trait_derivative, node.logit.derivatives().cwiseProduct(derivative_mask));
        append_gradient(out.trait_derivative, {0, 0, 1});
        append(out.reported, {1 - node.mean_gap, 1 - (2 * node.mean_gap) + node.mean_square_gap, rate.mean,
                              rate.mean_square});
      }
    }
    if (correlated_) {
      std::vector<std::vector<Index>> node_counts(runs_.size());
      for (const RulePiece& piece : pieces_) node_counts[piece.rate].push_back(piece.has_two_nodes ? 2 : 1);
      add_copula(parameters, theta, rates_, node_counts, out);
    }
    return out;
  }

 private:
  using RuleCache = std::map<std::pair<double, double>, BetaRules>;
  static constexpr BetaSubinterval kUnitInterval{0, 1};
  static constexpr Index kProbeCount = 61;
  static constexpr double kMinRate = 1e-7, kMaxRate = 1e9, kMaxRateAtEnd = 1e100, kMaxLogRate = 50;
  static constexpr double kMinWidth = 1e-5;   // of a subinterval, in items
  static constexpr double kMassFloor = 1e-4;  // keeps a few nodes for examinees who do not fit the population
  // A `TailPosterior` is resolved down to this mass, and has this weight relative to the population.
  static constexpr double kTailTolerance = 1e-3;

  struct RulePiece {
    Index rate;  // in runs_
    BetaSubinterval interval;
    bool has_two_nodes;
  };

  // A run of log-rate nodes, represented by their harmonic mean rate.
  struct RateRun {
    double weight = 0;
    double log_rate = 0;
    double by_variance = 0;  // d log_rate / d log_rate_var
    double mean = 0;         // of the nodes' own log rates
    double mean_square = 0;
  };

  [[nodiscard]] RateRun compute_rate_run(Values speed, Index first, Index end) const {
    const double sd = std::sqrt(speed[kVariance]);
    Eigen::Array<double, 5, 1> sums = Eigen::Array<double, 5, 1>::Zero();
    for (Index r = first; r < end; ++r) {
      const double z = rates_.nodes[r];
      const double log_rate = speed[kMean] + (sd * z);
      const double inverse = std::exp(sd * (rates_.nodes[first] - z));
      sums += rates_.weights[r] *
              Eigen::Array<double, 5, 1>(1, inverse, inverse * z, log_rate, log_rate * log_rate);
    }
    return {sums[0], speed[kMean] + (sd * rates_.nodes[first]) - std::log(sums[1] / sums[0]),
            sums[2] / sums[1] / (2 * sd), sums[3] / sums[0], sums[4] / sums[0]};
  }

  RateRun add_rate_run(Values speed, Index first, Index end) {
    runs_.emplace_back(first, end);
    covered_mass_ = 0;
    const RateRun rate = compute_rate_run(speed, first, end);
    if (tail_) tail_masses_ = tail_->compute_masses(rate.log_rate, rate.weight);
    return rate;
  }

  // The curvature of a log-likelihood in log lambda: of the many items that a gradual decay affects, and
  // of exp(-lambda) itself, whose trapezoid rule errs by its amplitude times exp(-pi^2 / step). The
  // amplitude is small where the decay is too slow to affect an item, and where it ends within one.
  [[nodiscard]] double compute_rate_information(double log_rate) const {
    const double rate = std::exp(std::clamp(log_rate, -kMaxLogRate, kMaxLogRate));
    const double speeded_count = length_ * std::min(1.0, (beta_ + (2 * std::sqrt(beta_))) / (alpha_ + beta_));
    const double amplitude = 2 / (1 + (1 / (rate * (1 + speeded_count)))) / (1 + (rate / length_));
    const double log_ratio = std::max(0.0, std::log(amplitude / tolerance_));
    return (0.2 * log_ratio * log_ratio / std::log(2 / tolerance_)) +
           (0.17 * speeded_count * rate / (1 + (rate * rate)));
  }

  // The rules that are exact for polynomials in eta do not depend on the rate, so they are cached.
  static const BetaRules& get_linear_rules(RuleCache& cache, const BetaSubinterval& interval, double alpha,
                                           double beta) {
    const auto [cached, added] = cache.try_emplace({interval.min_gap, interval.max_gap});
    if (added) cached->second = make_beta_rules(interval, alpha, beta);
    return cached->second;
  }

  struct Errors {
    double one_node, two_nodes;
    double power;  // of a rule that is exact for eta^lambda: one node, or two under the copula
  };

  // Relative errors of the Gauss rules, for an examinee whose eta is in the subinterval. They follow from
  // the variance of the log-likelihood across it, and from the kinks inside it.
  [[nodiscard]] Errors estimate_errors(double rate, double begin, double end, const BetaNode& node) const {
    const double sd = std::sqrt(std::max(0.0, node.mean_square_gap - (node.mean_gap * node.mean_gap)));
    const double eta = std::max(1 - node.mean_gap, 1e-12);
    // The sum over the later items of (d attempt probability / d eta / lambda)^2.
    const double exponent = (2 * rate) - 1 + 1e-9;
    const double sensitivity = (-length_ * std::expm1(exponent * std::log(eta)) / exponent);
    const double kink_count = std::min(std::ceil(end) - std::floor(begin) - 1, 4 * sd * length_);
    const double change = std::min(rate * sd, kink_count > 0 ? 1 : 0.35);
    // Between two kinks, the rules are exact for the next item's attempt probability.
    const double later_fraction =
        kink_count > 0 ? 1 : std::exp(-rate * (1 + (2 * (begin - std::floor(begin)))) / length_);
    const double loglik_variance = 2 * change * change * (sensitivity + 1) * later_fraction;
    // The last item's attempt probability is eta^lambda, which is not smooth at 0.
    const double relative_variance = std::pow(sd / eta, 2);
    const double singularity = std::min(rate, 1.0) * std::pow(eta, rate) * relative_variance;
    const double kink_error = change * std::sqrt(kink_count);
    // The copula changes the density across the subinterval, by the range of its normal variates.
    const double mass = std::exp(node.log_weight.value() - log_total_);
    const double tail = std::min(covered_mass_, 1 - covered_mass_ - mass) + (mass / 2);
    const double copula_change = eta_dependence_ * std::min(0.7, mass / std::max(tail, kPositiveFloor) / 4);
    const double endpoint_change = end == length_ ? std::min(1.0, rate / alpha_) * std::pow(eta, rate) : 0;
    const double copula_error =
        copula_change * ((change * std::sqrt(2 * (sensitivity + 1))) + endpoint_change);
    return {std::min(1.0, (2 * loglik_variance) + (0.8 * kink_error) + (0.5 * singularity) + copula_error),
            std::min(1.0, (0.6 * loglik_variance * loglik_variance) + (0.25 * kink_error) +
                              (0.3 * copula_change * copula_error) + (copula_change * endpoint_change) +
                              (0.6 * singularity * relative_variance / (1 + (0.3 * relative_variance)))),
            end == length_ && kink_count <= 0 && rate < 2
                ? (2 * change * std::sqrt(length_)) + (0.3 * copula_change * copula_error)
                : 1};
  }

  // Adds the subintervals of the latest rate from `begin` to `end`, which count items back from the last.
  void add_subintervals(const RateRun& run, double begin, double end) {
    const double rate = std::exp(run.log_rate);
    BetaSubinterval interval{begin / length_, end / length_};
    const BetaNode& node = get_linear_rules(cache_, interval, alpha_, beta_).one_point;
    const double width = end - begin;
    const double population_mass =
        (run.weight + kMassFloor) *
        (std::exp(node.log_weight.value() - log_total_) + (kMassFloor * width / length_));
    const double tail_mass = tail_ ? tail_->sum_masses(tail_masses_, interval.min_gap, interval.max_gap) : 0;
    const double mass = std::max(population_mass, kTailTolerance * tail_mass);
    // A node reports the population's moments over its range, so the likelihood must be flat there.
    const double log_attempt_range =
        rate * std::log((1 - interval.min_gap) / std::max(1 - interval.max_gap, 1e-9));
    const bool has_unresolved_tail =
        tail_mass * std::min(std::pow(log_attempt_range, 2), 1.0) > kTailTolerance / 4;
    const double max_error = 0.5 * tolerance_ / std::pow(mass, 0.7);
    const Errors error = estimate_errors(rate, begin, end, node);
    const bool uses_power_rule = !has_unresolved_tail && error.one_node > max_error &&
                                 error.power <= (width > kMinWidth ? max_error : 0.9);
    if (uses_power_rule) {
      interval.rate = rate;
    } else if ((has_unresolved_tail || error.two_nodes > max_error) && width > kMinWidth) {
      const double middle =
          begin + (width > 1 ? std::floor(width / 2) : width * (end == length_ ? 0.75 : 0.5));
      add_subintervals(run, begin, middle);
      add_subintervals(run, middle, end);
      return;
    } else if (width <= 1 && rate * width > 0.5 * length_) {
      interval.shift = std::floor(begin) / length_;
      interval.rate = rate;
    }
    covered_mass_ += std::exp(node.log_weight.value() - log_total_);
    // One node cannot show where in its subinterval an examinee's eta is likely to be.
    const bool needs_two =
        error.one_node > max_error || (needs_moments_ && width / length_ > std::sqrt(max_error));
    pieces_.push_back({std::ssize(runs_) - 1, interval, needs_two && (correlated_ || !uses_power_rule)});
  }

  double alpha_, beta_, length_, tolerance_;
  bool correlated_, needs_moments_;
  double eta_dependence_;  // the square root of the copula's information on eta's variate
  double log_total_ = 0;
  double covered_mass_ = 0;            // the mass of the latest rate's subintervals so far
  std::optional<TailPosterior> tail_;  // only for moments, and if it is rare
  Eigen::ArrayXd tail_masses_;         // at the latest rate
  NormalRule rates_;
  std::vector<std::pair<Index, Index>> runs_;
  std::vector<RulePiece> pieces_;
  RuleCache cache_;
};

}  // namespace

std::unique_ptr<SpeedRule> make_rule(const SectionParameters& center, QuadratureOptions quadrature) {
  return std::make_unique<GradualRule>(center.speed(), *center.section, quadrature.tolerance,
                                       quadrature.with_moments);
}

}  // namespace speedirt::gradual
