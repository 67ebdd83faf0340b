// Leave the harder till later (Chang, Tsai and Hsu, 2014; Chang, Tsai, Su and Lin):
//   attempt probability = exp(-rate * max(difficulty - tau, 0)),  (theta, tau) bivariate normal.
// The rate is common, or lognormal and independent of both. The traits are tau, the log rate, and the
// quadrature step around tau, which is 0 for a real examinee.

#include <array>

#include "quadrature/normal_rule.hpp"
#include "speed/density_ratio.hpp"

namespace speedirt {
namespace {

enum : std::uint8_t { kMean, kVariance, kCorrelation, kRate, kRateVariance };

constexpr Index kTraitCount = 3;
constexpr double kMinStep = 1e-9;

// max(x, 0), smoothed for a trapezoid rule with steps of 1. The kink itself would cause an error of order
// step^2 and contribute no curvature. It is convolved with four shifted cubic B-splines, whose weights make
// the first three moments 0, so the error is of order step^4 and the curvature is continuous. They lie to one
// side, which keeps the result nonnegative: a symmetric kernel could make a likelihood negative.
struct Hinge {
  static constexpr double kFirstCenter = 0.125;
  static constexpr double kSpacing = 0.5;
  static constexpr double kSupportStart = kFirstCenter - 2;
  static constexpr std::array<double, 4> kWeights{9.0 / 384, 1121.0 / 384, -1021.0 / 384, 275.0 / 384};

  explicit Hinge(double x) {
    if (x >= kFirstCenter + (3 * kSpacing) + 2) {
      value = x;
      derivative = 1;
      return;
    }
    for (double y = x - kFirstCenter; const double weight : kWeights) {
      if (y <= -2) break;
      const double outer = std::max(0.0, 2 - std::abs(y));
      const double inner = std::max(0.0, 1 - std::abs(y));
      const auto fourth_power = [](double u) { return (u * u) * (u * u); };
      const double spline_tail = (fourth_power(outer) - (4 * fourth_power(inner))) / 24;
      value += weight * (std::max(y, 0.0) +
                         (((outer * fourth_power(outer)) - (4 * inner * fourth_power(inner))) / 120));
      derivative += weight * (y > 0 ? 1 - spline_tail : spline_tail);
      y -= kSpacing;
    }
  }
  double value = 0, derivative = 0;
};

// Trapezoid rules over the log rate and, at each of its nodes, over standardised tau. The numeric
// coefficients in the information estimates are heuristic: they affect the number of nodes, and a fit
// measures the error.
class HarderLaterRule final : public SpeedRule {
 public:
  HarderLaterRule(const SectionParameters& center, QuadratureOptions quadrature, bool person_rate)
      : person_rate_(person_rate) {
    // A coarser rule oscillates as difficulties pass its nodes, which costs more iterations than it saves.
    if (!quadrature.for_mcmc) quadrature.tolerance = std::min(quadrature.tolerance, kMaxTolerance);
    const Values speed = center.speed();
    if (person_rate) {
      const double radius = compute_normal_radius(quadrature.tolerance);
      const std::vector<double> grid = make_uniform_grid(-radius, radius, kRateProbeCount);
      const double information =
          (0.005 * static_cast<double>(center.item_count())) - (0.05 * std::log(quadrature.tolerance));
      rates_ = make_normal_rule(grid, std::vector<double>(grid.size(), speed[kRateVariance] * information),
                                quadrature.tolerance);
    }
    for (Index r = 0; r < std::ssize(rates_.nodes); ++r) {
      const double tolerance =
          std::min(kMaxNodeTolerance,
                   quadrature.tolerance / std::pow(rates_.weights[r], quadrature.with_hessian ? 0.5 : 1));
      ThresholdRule& rule = thresholds_.emplace_back(
          make_threshold_rule(center, std::exp(compute_log_rate(speed, r)),
                              {tolerance, quadrature.for_mcmc, false, quadrature.with_hessian}));
      for (const double width : rule.widths) rule.log_widths.push_back(std::log(width));
      // A sampler can approach a correlation of 1, which no fixed step resolves.
      rule.min_variance = quadrature.for_mcmc ? std::pow(std::ranges::min(rule.widths), 2) / 5 : 0;
    }
  }

  SpeedNodes compute_nodes(const SectionParameters& parameters, Values theta) const override {
    const Values speed = parameters.speed();
    const Index width = std::ssize(speed);
    const double sd = std::sqrt(speed[kVariance]);
    SpeedNodes out;
    for (Index r = 0; r < std::ssize(thresholds_); ++r) {
      const double rate = compute_log_rate(speed, r);
      for (Index k = 0; k < std::ssize(thresholds_[r].nodes); ++k) {
        const double z = thresholds_[r].nodes[k];
        const double step = thresholds_[r].widths[k];
        const double tau = speed[kMean] + (sd * z);
        out.weight.push_back(rates_.weights[r]);
        out.traits.insert(out.traits.end(), {tau, rate, sd * step});
        out.reported.insert(out.reported.end(), {tau, tau * tau});
        if (person_rate_) out.reported.insert(out.reported.end(), {rate, rate * rate});
        out.trait_derivative.resize(out.trait_derivative.size() + (kTraitCount * width));
        const std::span jacobian = std::span(out.trait_derivative).last(kTraitCount * width);
        jacobian[kMean] = 1;
        jacobian[kVariance] = z / (2 * sd);
        jacobian[width + kRate] = person_rate_ ? 1 : 1 / speed[kRate];
        if (person_rate_)
          jacobian[width + kRateVariance] = rates_.nodes[r] / (2 * std::sqrt(speed[kRateVariance]));
        jacobian[(2 * width) + kVariance] = step / (2 * sd);
      }
    }
    out.log_weight_derivative.resize(out.weight.size() * width);
    add_log_density_ratio(parameters, theta, out);
    return out;
  }

 private:
  static constexpr double kMaxTolerance = 4e-3;
  static constexpr double kMaxNodeTolerance = 0.3;  // of the rule for tau at an unlikely rate
  static constexpr double kMaxInformation = 1e5;
  static constexpr double kMinSampledCorrelationSquared = 0.7;
  static constexpr Index kRateProbeCount = 9, kTauProbeCount = 31;

  struct ThresholdRule : NormalRule {
    explicit ThresholdRule(NormalRule rule) : NormalRule(std::move(rule)) {}
    std::vector<double> log_widths;
    double min_variance = 0;  // of standardised tau given ability
  };

  [[nodiscard]] double compute_log_rate(Values speed, Index r) const {
    return person_rate_ ? speed[kRate] + (std::sqrt(speed[kRateVariance]) * rates_.nodes[r])
                        : std::log(speed[kRate]);
  }

  void add_log_density_ratio(const SectionParameters& parameters, Values theta, SpeedNodes& out) const {
    using Dual = LogDensityRatio<5>::Dual;
    LogDensityRatio<5> ratio(parameters, theta, out);
    const Dual correlation = ratio.speed(kCorrelation);
    std::vector<Dual> log_weights;
    Index first = 0;
    for (const ThresholdRule& rule : thresholds_) {
      const Dual exact = 1 - correlation * correlation;
      const Dual residual = pow(pow(exact, 4) + std::pow(rule.min_variance, 4), 0.25);
      for (Index t = 0; t < ratio.ability_count(); ++t) {
        compute_normal_log_weights(rule.nodes, rule.log_widths, Dual(correlation * ratio.z(t)), residual,
                                   log_weights);
        for (Index k = 0; k < std::ssize(log_weights); ++k) ratio.set_value(first + k, t, log_weights[k]);
      }
      first += std::ssize(rule.nodes);
    }
  }

  // The step must resolve tau's correlation with ability, the items above tau, and the kinks near it.
  static NormalRule make_threshold_rule(const SectionParameters& center, double rate,
                                        QuadratureOptions quadrature) {
    constexpr double kMaxRate = 30;  // beyond it a kink is a step, and its error stops growing
    const Values speed = center.speed();
    const double sd = std::sqrt(speed[kVariance]);
    const double rho_squared = std::max(speed[kCorrelation] * speed[kCorrelation],
                                        quadrature.for_mcmc ? kMinSampledCorrelationSquared : 0);
    const double radius = compute_normal_radius(quadrature.tolerance);
    const std::vector<double> grid = make_uniform_grid(-radius, radius, kTauProbeCount);
    std::vector<double> information;
    information.reserve(grid.size());
    rate = std::min(rate, kMaxRate);
    const double decay_weight = 12 * std::max(1.0, std::pow(3e-3 / quadrature.tolerance, 0.4));
    for (const double z : grid) {
      double attempted_count = 0;
      double nearby_count = 0;
      for (const Index item : center.section->items) {
        const double distance = center.difficulty[item] - speed[kMean] - (sd * z);
        attempted_count += distance > 0 ? std::exp(-rate * distance) : 0;
        nearby_count += 1 / (1 + std::pow(distance * std::max(1.0, 1 / sd), 4));
      }
      const double kink_error = rate * std::sqrt(nearby_count) * std::exp(-z * z / 4) *
                                (1 + (rate * std::sqrt(nearby_count))) / std::min(1.0, sd);
      const double from_items = std::max(0.3 * rate * rate * attempted_count,
                                         0.12 * std::pow(kink_error / quadrature.tolerance, 0.6));
      // The remaining aliasing grows with each derivative, unless the step is short relative to the decay.
      const double from_decay =
          quadrature.with_hessian ? decay_weight * rate * rate * std::min(nearby_count, 1.0) : 0;
      information.push_back(std::min(kMaxInformation, speed[kVariance] * std::max(from_items, from_decay)) +
                            (0.8 * rho_squared / (1 - rho_squared)));
    }
    return make_normal_rule(grid, information, quadrature.tolerance);
  }

  bool person_rate_;
  NormalRule rates_{{0}, {1}, {1}};
  std::vector<ThresholdRule> thresholds_;  // [rate]
};

class HarderLaterPopulation final : public Population {
 public:
  HarderLaterPopulation(SectionParameters parameters, bool person_rate)
      : parameters_(std::move(parameters)), person_rate_(person_rate) {}

  void compute_traits(double theta, const double* normals, double* traits) const override {
    const Values speed = parameters_.speed();
    const double z = parameters_.standardize(theta);
    const double rho = speed[kCorrelation];
    traits[0] = speed[kMean] +
                (std::sqrt(speed[kVariance]) * ((rho * z) + (std::sqrt(1 - (rho * rho)) * normals[0])));
    traits[1] =
        person_rate_ ? speed[kRate] + (std::sqrt(speed[kRateVariance]) * normals[1]) : std::log(speed[kRate]);
    traits[2] = 0;
  }

 private:
  SectionParameters parameters_;
  bool person_rate_;
};

class HarderLater final : public Family {
 public:
  explicit HarderLater(Options& options) : person_rate_(options.consume("person_rate") != 0) {}

  std::vector<Parameter> make_parameters(Index) const override {
    std::vector<Parameter> out{
        make_location("tau_mean", 100, 0.7, 1).as_ability_location().with_fit_prior({"normal", 0, 1.5}),
        make_variance("tau_var", {0.005, 100}, 0.1, 0.6).in_unit(2).with_fit_prior({"inversegamma", 0.5, 1}),
        make_correlation("theta_tau_corr", 0.995).with_fit_prior({"correlationbeta", 3, 2.5})};
    if (person_rate_) {
      out.insert(out.end(),
                 {make_location("log_rate_mean", 2.3, 0.7, 1)
                      .in_unit(-1, /*logarithmic=*/true)
                      .with_fit_prior({"normal", 0, 0.6}),
                  make_variance("log_rate_var", {1e-4, 2}, 0.3, 0.6).with_fit_prior({"gamma", 2, 3})});
    } else {
      out.push_back(Parameter{"rate", kPositiveSupport, {1e-6, 20}, 0.05, 0.7, {"gamma", 3, 3}}
                        .in_unit(-1)
                        .with_fit_prior({"gamma", 2.5, 1}));
    }
    return out;
  }

  std::vector<Start> make_starts(Index) const override {
    // Local optima lie at a negative correlation, at a slow or a steep decay, and at thresholds with a large
    // variance or below all items.
    return {{append_rate({0.3, 0.6, 0.6}, 1.2)}, {append_rate({-0.5, 1, -0.4}, 0.4)},
            {append_rate({1.2, 2, -0.4}, 3.5)},  {append_rate({2.5, 0.5, 0.8}, 2)},
            {append_rate({2, 6, -0.7}, 1)},      {append_rate({-1.5, 0.5, 0.3}, 0.3)},
            {append_rate({-1, 2, -0.3}, 3.5)},   {append_rate({-1.5, 0.8, 0.7}, 0.8)}};
  }

  std::optional<std::string> get_extension() const override {
    if (person_rate_) return "person_rate";
    return {};
  }

  std::vector<double> extend_parameters(std::vector<double> simpler) const override {
    return append_rate({simpler[kMean], simpler[kVariance], simpler[kCorrelation]}, simpler[kRate]);
  }

  std::vector<double> get_unspeeded_values(Index) const override { return append_rate({100, 0.005, 0}, 0.1); }

  std::vector<std::string> get_reported_traits() const override {
    if (person_rate_) return {"tau", "log_rate"};
    return {"tau"};
  }
  Index get_trait_count() const override { return kTraitCount; }

  void recover_traits(const SectionParameters& parameters, const double* reported,
                      double* traits) const override {
    traits[0] = reported[0];
    traits[1] = person_rate_ ? reported[1] : std::log(parameters.speed()[kRate]);
    traits[2] = 0;
  }

  std::unique_ptr<SpeedRule> make_quadrature_rule(const SectionParameters& center,
                                                  QuadratureOptions quadrature) const override {
    return std::make_unique<HarderLaterRule>(center, quadrature, person_rate_);
  }

  AbilityGridRequirements get_grid_requirements(const SectionParameters& center) const override {
    // The kinks in tau are kinks in ability too, smoothed only by tau's variance given ability.
    const double rho_squared = std::pow(center.speed()[kCorrelation], 2);
    constexpr double kMaxInformation = 1e3;
    return {1, std::min(rho_squared / (1 - rho_squared), kMaxInformation)};
  }

  std::unique_ptr<Population> make_population(const SectionParameters& parameters) const override {
    return std::make_unique<HarderLaterPopulation>(parameters, person_rate_);
  }

  Section arrange_items(Section section, Values difficulty) const override {
    std::ranges::stable_sort(section.items, {}, [&](Index item) { return difficulty[item]; });
    return section;
  }

  Index find_first_speeded(const SectionParameters& parameters, const double* traits) const override {
    const std::vector<Index>& items = parameters.section->items;
    const auto is_speeded = [&](Index item) {
      return parameters.difficulty[item] > traits[0] + (Hinge::kSupportStart * traits[2]);
    };
    return std::ranges::find_if(items, is_speeded) - items.begin();
  }

  void compute_attempt_probabilities(const SectionParameters& parameters, const double* traits, Index first,
                                     AttemptOutput out) const override {
    const double rate = std::exp(traits[1]);
    const double step = std::max(traits[2], kMinStep);
    for (Index i = first; i < parameters.item_count(); ++i) {
      const double x = (parameters.difficulty[parameters.section->items[i]] - traits[0]) / step;
      const Hinge hinge(x);
      const double exponent = -rate * step * hinge.value;
      const double attempt = out.value[i] = exponent == 0 ? 1 : std::exp(exponent);
      if (out.by_trait == nullptr) continue;
      const double decay = attempt * rate;
      out.by_difficulty[i] = -decay * hinge.derivative;
      out.by_trait[kTraitCount * i] = decay * hinge.derivative;
      out.by_trait[(kTraitCount * i) + 1] = -decay * step * hinge.value;
      out.by_trait[(kTraitCount * i) + 2] = decay * ((x * hinge.derivative) - hinge.value);
    }
  }

  bool attempt_depends_on_difficulty() const override { return true; }

 private:
  [[nodiscard]] std::vector<double> append_rate(std::vector<double> values, double rate) const {
    values.push_back(person_rate_ ? std::log(rate) : rate);
    constexpr double kSmallRateVariance = 0.05;
    if (person_rate_) values.push_back(kSmallRateVariance);
    return values;
  }

  bool person_rate_;
};

}  // namespace

std::unique_ptr<Family> make_harder_later(Options& options) { return std::make_unique<HarderLater>(options); }

}  // namespace speedirt
