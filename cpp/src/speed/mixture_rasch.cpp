// The mixture Rasch model with ordinal constraints (Bolt, Cohen and Wollack, 2002). From `first_speeded`
// on, each item has, for the speeded class, a `speeded_difficulty` that is at least its difficulty.

#include <stdexcept>

#include "speed/density_ratio.hpp"
#include "speed/latent_classes.hpp"
#include "support/text.hpp"

namespace speedirt {
namespace {

enum : std::uint8_t { kShare, kMean, kVariance };

class MixtureRasch final : public LatentClasses {
 public:
  explicit MixtureRasch(Options& options) : first_speeded_(options.consume("first_speeded")) {}

  std::vector<Parameter> make_parameters(Index length) const override {
    if (first_speeded_ != 0 && (first_speeded_ < 2 || first_speeded_ > length)) {
      throw std::invalid_argument(
          format_text("first_speeded is ", first_speeded_, ". Give a position from 2 to ", length, "."));
    }
    return {Parameter{"speeded_share", {0, 1}, {0, kProbabilityBound}, 0.05, 0.7, {"beta", 1.5, 3}}
                .with_fit_prior({"beta", 2, 4}),
            make_location("speeded_theta_mean", 10, 0.5, 1),
            make_variance("speeded_theta_var", {0.02, 25}, 0.1, 0.5).with_fit_prior({"lognormal", 0.5, 0.7})};
  }

  std::vector<Start> make_starts(Index) const override {
    // A small class with a large excess difficulty; a large one with a small excess, of lower or higher
    // ability; and three for responses from another model, where the classes describe a skewed ability.
    return {{{0.1, 0, 1}, 3},      {{0.4, -0.5, 0.7}, 1}, {{0.4, 0.5, 0.7}, 1},
            {{0.3, -0.3, 3}, 0.5}, {{0.4, -2, 2}, 0.5},   {{0.6, 1.5, 0.6}, 1}};
  }

  std::vector<double> get_unspeeded_values(Index) const override { return {0, 0, 1}; }

  std::vector<std::string> get_reported_traits() const override { return {"speeded_class"}; }

  std::optional<Parameter> get_speeded_item_parameter() const override {
    return Parameter{"speeded_difficulty", kPositiveSupport, {0, 30}, 2.0, 0.5, {"gamma", 1.5, 0.75}, 0,
                     Constraint::kExcess}
        .with_fit_prior({"gamma", 2, 0.7});
  }

  Index get_first_speeded_position(const Section& section, Index) const override {
    return get_last_attempted(section, 1) + 1;
  }

  void compute_speeded_probability(double difficulty, Values theta, double* correct,
                                   double* by_difficulty) const override {
    for (std::size_t t = 0; t < theta.size(); ++t) {
      correct[t] = 1 / (1 + std::exp(difficulty - theta[t]));
      by_difficulty[t] = -correct[t] * (1 - correct[t]);
    }
  }

  bool can_model_blanks() const override { return false; }

 private:
  void complete_nodes(const SectionParameters& parameters, Values theta, SpeedNodes& nodes) const override {
    nodes.log_weight_derivative[kShare] = -1 / nodes.weight[0];
    nodes.log_weight_derivative[parameters.speed().size() + kShare] = 1 / nodes.weight[1];
    using Dual = LogDensityRatio<5>::Dual;
    LogDensityRatio<5> out(parameters, theta, nodes);
    const Dual precision = out.theta_var() / out.speed(kVariance);  // of the speeded class's z
    const Dual mean = out.speed(kMean) / sqrt(out.theta_var());
    for (Index t = 0; t < out.ability_count(); ++t) {
      const Dual& z = out.z(t);
      out.set_value(1, t, (log(precision) + z * z - (z - mean) * (z - mean) * precision) / 2);
    }
  }

  Index get_last_attempted(const Section& section, Index class_index) const override {
    if (class_index == 0) return section.length;
    return first_speeded_ > 0 ? first_speeded_ - 1 : 3 * section.length / 4;
  }

  std::vector<LatentClass> make_classes(const SectionParameters& parameters) const override {
    const Values speed = parameters.speed();
    return {{1 - speed[kShare], 0, parameters.theta_var()},
            {std::max(speed[kShare], kMinClassProportion), speed[kMean], speed[kVariance]}};
  }

  Index first_speeded_;
};

}  // namespace

std::unique_ptr<Family> make_mixture_rasch(Options& options) {
  return std::make_unique<MixtureRasch>(options);
}

}  // namespace speedirt
