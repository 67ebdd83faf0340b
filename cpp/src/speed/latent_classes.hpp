#pragma once

// The base of the latent class families: in each class, the items after some position are not attempted.
// The one trait is the class index, and the speed nodes are the classes.

#include "speed/family.hpp"
#include "support/normal.hpp"

namespace speedirt {

inline constexpr double kMinClassProportion = 1e-8;  // keeps the derivative of its logarithm finite

struct LatentClass {
  double proportion;
  double mean;  // of ability, relative to theta_mean
  double variance;
};

class LatentClasses : public Family {
 public:
  bool has_classes() const final { return true; }

  Index find_first_speeded(const SectionParameters& parameters, const double* traits) const final {
    const Section& section = *parameters.section;
    const Index last = get_last_attempted(section, std::lround(traits[0]));
    return std::ranges::upper_bound(section.positions, last) - section.positions.begin();
  }

  void compute_attempt_probabilities(const SectionParameters& parameters, const double*, Index first,
                                     AttemptOutput out) const final {
    std::fill(out.value + first, out.value + parameters.item_count(), 0);
  }

  std::unique_ptr<SpeedRule> make_quadrature_rule(const SectionParameters&, QuadratureOptions) const final {
    return std::make_unique<ExactRule>(*this);
  }

  AbilityGridRequirements get_grid_requirements(const SectionParameters& center) const final {
    AbilityGridRequirements requirements;
    for (const LatentClass& component : make_classes(center)) {
      const double extent = std::sqrt(component.variance) + (std::abs(component.mean) / 4);
      requirements.spread = std::max(requirements.spread, extent / std::sqrt(center.theta_var()));
      requirements.information =
          std::max(requirements.information, (center.theta_var() / component.variance) - 1);
    }
    return requirements;
  }

  std::unique_ptr<Population> make_population(const SectionParameters& parameters) const final {
    return std::make_unique<Mixture>(parameters, make_classes(parameters));
  }

 protected:
  [[nodiscard]] virtual Index get_last_attempted(const Section& section, Index class_index) const = 0;
  [[nodiscard]] virtual std::vector<LatentClass> make_classes(const SectionParameters& parameters) const = 0;

  // Writes `log_weight_derivative`, which has its size, and the log density ratio if there is one.
  virtual void complete_nodes(const SectionParameters& parameters, Values theta, SpeedNodes& nodes) const = 0;

 private:
  class ExactRule final : public SpeedRule {
   public:
    explicit ExactRule(const LatentClasses& family) : family_(&family) {}
    SpeedNodes compute_nodes(const SectionParameters& parameters, Values theta) const override {
      SpeedNodes nodes;
      for (const LatentClass& component : family_->make_classes(parameters)) {
        nodes.traits.push_back(static_cast<double>(nodes.weight.size()));
        nodes.weight.push_back(component.proportion);
        double reported = 0;
        family_->report_traits(parameters, &nodes.traits.back(), &reported);
        nodes.reported.insert(nodes.reported.end(), {reported, reported * reported});
      }
      nodes.log_weight_derivative.resize(nodes.weight.size() * parameters.speed().size());
      nodes.trait_derivative.resize(nodes.log_weight_derivative.size());
      family_->complete_nodes(parameters, theta, nodes);
      return nodes;
    }

   private:
    const LatentClasses* family_;
  };

  class Mixture final : public Population {
   public:
    Mixture(const SectionParameters& parameters, std::vector<LatentClass> classes)
        : mean_(parameters.theta_mean()), variance_(parameters.theta_var()), classes_(std::move(classes)) {}

    void compute_traits(double theta, const double* normals, double* traits) const override {
      double remaining = normal_cdf(normals[0]) * sum_weights(theta);
      std::size_t k = 0;
      for (; k + 1 < classes_.size(); ++k) {
        remaining -= compute_weight(classes_[k], theta);
        if (remaining <= 0) break;
      }
      traits[0] = static_cast<double>(k);
    }

    double compute_log_density_ratio(double theta) const override { return std::log(sum_weights(theta)); }

   private:
    // The class's proportion times its density of ability, over the density of N(theta_mean, theta_var).
    [[nodiscard]] double compute_weight(const LatentClass& component, double theta) const {
      if (component.mean == 0 && component.variance == variance_) return component.proportion;
      const double x = theta - mean_;
      const double exponent =
          (x * x / variance_) - ((x - component.mean) * (x - component.mean) / component.variance);
      return component.proportion * std::sqrt(variance_ / component.variance) *
             std::exp(std::min(exponent / 2, kExponentLimit));
    }
    [[nodiscard]] double sum_weights(double theta) const {
      double sum = 0;
      for (const LatentClass& component : classes_) sum += compute_weight(component, theta);
      return sum;
    }

    double mean_, variance_;
    std::vector<LatentClass> classes_;
  };
};

}  // namespace speedirt
