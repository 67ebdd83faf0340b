// Gradual process change (Goegebeur, De Boeck, Wollack and Cohen, 2008). With x = position / length,
//   attempt probability = min(1, (1 - (x - eta))^lambda),
//   eta ~ Beta(alpha, beta),  log lambda ~ N(mean, var).
// The traits are logit eta and log lambda. Learning is the same model with the positions reversed.

#include "quadrature/beta_quantiles.hpp"
#include "speed/gradual_copula.hpp"

namespace speedirt {
namespace gradual {
namespace {

class GradualPopulation final : public Population {
 public:
  explicit GradualPopulation(SectionParameters parameters)
      : parameters_(std::move(parameters)), eta_(parameters_.speed()[kAlpha], parameters_.speed()[kBeta]) {}

  void compute_traits(double theta, const double* normals, double* traits) const override {
    const Values speed = parameters_.speed();
    double eta = normals[0];
    double rate = normals[1];
    if (is_correlated(speed)) {
      const double z = parameters_.standardize(theta);
      const EtaRegression regression(speed[kThetaEta], speed[kThetaRate], speed[kEtaRate]);
      rate = (speed[kThetaRate] * z) + (std::sqrt(1 - (speed[kThetaRate] * speed[kThetaRate])) * rate);
      eta = (regression.on_theta * z) + (regression.on_rate * rate) + (std::sqrt(regression.variance) * eta);
    }
    traits[0] = eta_.compute_logit(eta);
    traits[1] = speed[kMean] + (std::sqrt(speed[kVariance]) * rate);
  }

 private:
  SectionParameters parameters_;
  BetaQuantiles eta_;
};

class GradualChange final : public Family {
 public:
  explicit GradualChange(Options& options)
      : correlated_(options.consume("correlated") != 0), learning_(options.consume("learning") != 0) {}

  std::vector<Parameter> make_parameters(Index) const override {
    const auto make_shape = [](const char* name, double sampling_mean, double fit_mean) {
      return Parameter{name, kPositiveSupport, {0.01, 1000}, 0.0, 0.8, {"lognormal", sampling_mean, 1}}
          .with_fit_prior({"lognormal", fit_mean, 1.2});
    };
    std::vector<Parameter> out{
        make_shape("eta_alpha", 1.5, 3), make_shape("eta_beta", 0.5, 1.8),
        make_location("log_rate_mean", 15, 1.0, 1.5).with_fit_prior({"normal", 0.5, 2}),
        make_variance("log_rate_var", {1e-4, 100}, 0.2, 0.8).with_fit_prior({"lognormal", 1, 1})};
    out.back().prior = {"lognormal", 0, 1};
    if (correlated_) {
      out.insert(out.end(),
                 {make_correlation("theta_eta_corr", 0.9), make_correlation("theta_rate_corr", 0.9),
                  make_correlation("eta_rate_corr", 0.9, Constraint::kPartialCorrelation)});
    }
    return out;
  }

  std::vector<Start> make_starts(Index) const override {
    // Near the priors' mode; an early, slow decay; a few who stop abruptly; a few with eta near 0.
    return {{add_zero_correlations({5, 1.5, 0.5, 1})},
            {add_zero_correlations({1, 3, -2, 2})},
            {add_zero_correlations({1, 0.15, 2.5, 1})},
            {add_zero_correlations({0.1, 0.02, 3, 1})}};
  }

  std::optional<std::string> get_extension() const override {
    if (correlated_) return "correlated";
    return {};
  }

  std::vector<double> extend_parameters(std::vector<double> simpler) const override {
    return add_zero_correlations(std::move(simpler));
  }

  std::vector<double> get_unspeeded_values(Index) const override {
    return add_zero_correlations({1000, 0.01, -15, 1e-4});
  }

  std::vector<std::string> get_reported_traits() const override { return {"eta", "log_rate"}; }

  void report_traits(const SectionParameters&, const double* traits, double* reported) const override {
    reported[0] = 1 / (1 + std::exp(-traits[0]));
    reported[1] = traits[1];
  }

  void recover_traits(const SectionParameters&, const double* reported, double* traits) const override {
    traits[0] = std::log(reported[0] / std::max(1 - reported[0], kPositiveFloor));
    traits[1] = reported[1];
  }

  std::unique_ptr<SpeedRule> make_quadrature_rule(const SectionParameters& center,
                                                  QuadratureOptions quadrature) const override {
    return make_rule(center, quadrature);
  }

  AbilityGridRequirements get_grid_requirements(const SectionParameters& center) const override {
    return {1, correlated_ ? 0.7 * CopulaInformation(center.speed()).theta : 0};
  }

  std::unique_ptr<Population> make_population(const SectionParameters& parameters) const override {
    return std::make_unique<GradualPopulation>(parameters);
  }

  Section arrange_items(Section section, Values) const override {
    if (!learning_) return section;
    std::ranges::reverse(section.items);
    std::ranges::reverse(section.positions);
    for (Index& position : section.positions) position = section.length + 1 - position;
    return section;
  }

  Index find_first_speeded(const SectionParameters& parameters, const double* traits) const override {
    const Section& section = *parameters.section;
    const double gap = 1 / (1 + std::exp(traits[0]));
    const auto is_unspeeded = [&](Index position) { return compute_gap(position, section) >= gap; };
    return std::ranges::partition_point(section.positions, is_unspeeded) - section.positions.begin();
  }

  void compute_attempt_probabilities(const SectionParameters& parameters, const double* traits, Index first,
                                     AttemptOutput out) const override {
    const Section& section = *parameters.section;
    const double gap = 1 / (1 + std::exp(traits[0]));
    const double log_eta = std::min(traits[0], 0.0) - std::log1p(std::exp(-std::abs(traits[0])));
    const double rate = std::exp(traits[1]);
    for (Index i = first; i < parameters.item_count(); ++i) {
      const bool is_last = section.positions[i] == section.length;
      const double base = 1 - (gap - compute_gap(section.positions[i], section));
      const double exponent = rate * (is_last ? log_eta : std::log(base));
      const double attempt = out.value[i] = std::exp(std::min(exponent, 1.0));
      if (out.by_trait == nullptr) continue;
      out.by_trait[2 * i] = attempt * rate * gap * (is_last ? 1 : (1 - gap) / base);
      out.by_trait[(2 * i) + 1] = attempt * exponent;
    }
  }

 private:
  // 1 - x. Like 1 - eta, it stays precise near the end of the section.
  static double compute_gap(Index position, const Section& section) {
    return static_cast<double>(section.length - position) / static_cast<double>(section.length);
  }

  [[nodiscard]] std::vector<double> add_zero_correlations(std::vector<double> values) const {
    if (correlated_) values.resize(kEtaRate + 1);
    return values;
  }

  bool correlated_, learning_;
};

}  // namespace
}  // namespace gradual

std::unique_ptr<Family> make_gradual_change(Options& options) {
  return std::make_unique<gradual::GradualChange>(options);
}

}  // namespace speedirt
