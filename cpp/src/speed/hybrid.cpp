// HYBRID (Yamamoto, 1995). Class m attempts all but the last m items, and guesses those with `chance`.
// If correlated, its mean ability is theta_mean + switch_slope * (m minus the mean of m) / length.

#include <numeric>
#include <stdexcept>

#include "speed/density_ratio.hpp"
#include "speed/latent_classes.hpp"
#include "support/text.hpp"

namespace speedirt {
namespace {

class Hybrid final : public LatentClasses {
 public:
  explicit Hybrid(Options& options)
      : class_count_(options.consume("classes")),
        correlated_(options.consume("correlated") != 0),
        chance_by_item_(options.consume("chance_by_item") != 0) {}

  std::vector<Parameter> make_parameters(Index length) const override {
    if (class_count_ < 0 || class_count_ > length) {
      throw std::invalid_argument(
          format_text("classes is ", class_count_, ". Give from 1 to the test's length, ", length, "."));
    }
    // Beta(a, 1) on each proportion makes a Dirichlet(a).
    const Parameter share{
        "share", {0, 1}, {0, 1}, 0.02, 1.0, {"beta", 1, 1}, 0, Constraint::kSimplex, count_classes(length)};
    if (!correlated_) return {share};
    return {make_location("switch_slope", 30, 1.5, 3).in_unit(1), share};
  }

  std::vector<Start> make_starts(Index length) const override {
    // Few switch, at any point; many, mostly late; some, with a low `chance`; and a few, with a high one.
    return {{make_values(length, 0.9, 0), 0.15},
            {make_values(length, 0.4, 3), 0.25},
            {make_values(length, 0.7, 3), 0.02},
            {make_values(length, 0.98, 0), 0.7}};
  }

  std::vector<double> get_unspeeded_values(Index length) const override { return make_values(length, 1, 0); }

  std::vector<std::string> get_reported_traits() const override { return {"switch_point"}; }

  void report_traits(const SectionParameters& parameters, const double* traits,
                     double* reported) const override {
    reported[0] = static_cast<double>(get_last_attempted(*parameters.section, std::lround(traits[0])));
  }

  std::optional<Parameter> get_speeded_item_parameter() const override {
    return make_guess_probability("chance", !chance_by_item_);
  }

  Index get_first_speeded_position(const Section& section, Index min_length) const override {
    return section.length - count_classes(min_length) + 2;
  }

 private:
  void complete_nodes(const SectionParameters& parameters, Values theta, SpeedNodes& nodes) const override {
    const Index width = std::ssize(parameters.speed());
    for (Index m = 0; m < std::ssize(nodes.weight); ++m)
      nodes.log_weight_derivative[(m * width) + get_share_offset() + m] = 1 / nodes.weight[m];
    if (correlated_) add_log_density_ratio(parameters, theta, nodes);
  }

  [[nodiscard]] Index count_classes(Index length) const {
    return class_count_ > 0 ? class_count_ : std::max<Index>(1, length / 2);
  }
  [[nodiscard]] Index get_share_offset() const { return correlated_ ? 1 : 0; }

  // Speed parameters in which the proportions of the speeded classes decrease exponentially.
  [[nodiscard]] std::vector<double> make_values(Index length, double unspeeded_share, double decay) const {
    std::vector<double> out(get_share_offset() + count_classes(length));
    const std::span share = std::span(out).subspan(get_share_offset());
    for (Index m = 1; m < std::ssize(share); ++m) {
      share[m] = std::exp(-decay * static_cast<double>(m) / static_cast<double>(share.size()));
    }
    const double sum = std::reduce(share.begin(), share.end()) + kPositiveFloor;
    for (double& proportion : share) proportion *= (1 - unspeeded_share) / sum;
    share[0] = share.size() == 1 ? 1 : unspeeded_share;
    return out;
  }

  Index get_last_attempted(const Section& section, Index class_index) const override {
    return std::max<Index>(0, section.length - class_index);
  }

  [[nodiscard]] double compute_mean_class(const SectionParameters& parameters) const {
    double mean = 0;
    for (double m = 0; const double share : parameters.speed().subspan(get_share_offset()))
      mean += share * m++;
    return mean;
  }

  std::vector<LatentClass> make_classes(const SectionParameters& parameters) const override {
    const Values share = parameters.speed().subspan(get_share_offset());
    const double step =
        correlated_ ? parameters.speed()[0] / static_cast<double>(parameters.section->length) : 0;
    const double center = compute_mean_class(parameters);
    std::vector<LatentClass> out;
    out.reserve(share.size());
    for (Index m = 0; m < std::ssize(share); ++m) {
      out.push_back({std::max(share[m], kMinClassProportion), step * (static_cast<double>(m) - center),
                     parameters.theta_var()});
    }
    return out;
  }

  // Class m's standardised ability has the mean `offset`, which depends on every proportion through `center`.
  void add_log_density_ratio(const SectionParameters& parameters, Values theta, SpeedNodes& nodes) const {
    using Dual = LogDensityRatio<3>::Dual;
    LogDensityRatio<3> out(parameters, theta, nodes);
    const Index size = std::ssize(nodes.weight);
    const Dual step = out.speed(0) / sqrt(out.theta_var()) / static_cast<double>(parameters.section->length);
    const double center = compute_mean_class(parameters);
    for (Index m = 0; m < size; ++m) {
      const Dual offset = step * (static_cast<double>(m) - center);
      const Index first_row =
          (m * std::ssize(parameters.population)) + kAbilityParameterCount + get_share_offset();
      for (Index t = 0; t < out.ability_count(); ++t) {
        out.set_value(m, t, offset * (out.z(t) - offset / 2));
        const double by_center = (offset.value() - out.z(t).value()) * step.value();
        for (Index k = 1; k < size; ++k)
          nodes.log_density_ratio_derivative[((first_row + k) * out.ability_count()) + t] =
              by_center * static_cast<double>(k);
      }
    }
  }

  Index class_count_;
  bool correlated_, chance_by_item_;
};

}  // namespace

std::unique_ptr<Family> make_hybrid(Options& options) { return std::make_unique<Hybrid>(options); }

}  // namespace speedirt
