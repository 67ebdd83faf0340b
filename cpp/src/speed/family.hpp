#pragma once

// The interface of a speed model. Fitting, sampling, scoring and simulation need nothing else from it.
// An examinee's speed traits give each item an attempt probability: that of being answered without time
// pressure. A family's file defines its factory, and families.cpp lists it.

#include <map>
#include <memory>
#include <span>

#include "parameters/parameter.hpp"

namespace speedirt {

using Values = std::span<const double>;

// A population's parameters are theta_mean, theta_var and then the family's.
inline constexpr Index kAbilityParameterCount = 2;

// One timed section, and the parameters of one group in it.
struct SectionParameters {
  const Section* section;
  std::vector<double> population;
  const double* difficulty;  // [column]

  [[nodiscard]] double theta_mean() const { return population[0]; }
  [[nodiscard]] double theta_var() const { return population[1]; }
  [[nodiscard]] Values speed() const { return Values(population).subspan(kAbilityParameterCount); }
  [[nodiscard]] Index item_count() const { return std::ssize(section->items); }
  [[nodiscard]] double standardize(double theta) const {
    return (theta - theta_mean()) / std::sqrt(theta_var());
  }
};

struct QuadratureOptions {
  double tolerance = 0;       // the target relative error in a typical examinee's likelihood
  bool for_mcmc = false;      // one inexpensive rule for a whole posterior
  bool with_moments = false;  // it must also be accurate for the traits' posterior moments
  bool with_hessian = false;  // or for second derivatives
};

// A quadrature rule over the speed traits. At ability node t, node s has the weight
// weight[s] * exp(log_density_ratio[s][t]), up to a common factor.
struct SpeedNodes {
  std::vector<double> weight;                        // [s]
  std::vector<double> traits;                        // [s][trait], on the family's internal scale
  std::vector<double> log_weight_derivative;         // [s][speed parameter]
  std::vector<double> trait_derivative;              // [s][trait][speed parameter]
  std::vector<double> reported;                      // [s][reported trait][mean, mean square]
  std::vector<double> log_density_ratio;             // [s][t]; empty if speed is independent of ability
  std::vector<double> log_density_ratio_derivative;  // [s][population parameter][t]
};

// The structure of a rule is chosen once, at central parameter values. Its nodes and weights then follow the
// parameters smoothly, so the gradient is that of the sum actually computed.
class SpeedRule {
 public:
  virtual ~SpeedRule() = default;
  [[nodiscard]] virtual SpeedNodes compute_nodes(const SectionParameters& parameters, Values theta) const = 0;
};

// The distribution of the speed traits, for simulation.
class Population {
 public:
  virtual ~Population() = default;
  // The traits of an examinee with this ability, from one independent standard normal variate per trait.
  virtual void compute_traits(double theta, const double* normals, double* traits) const = 0;
  // The log density of ability minus that of N(theta_mean, theta_var).
  [[nodiscard]] virtual double compute_log_density_ratio(double /*theta*/) const { return 0; }
};

// What a dependence of speed on ability requires of the ability nodes.
struct AbilityGridRequirements {
  double spread = 1;       // the widest class's extent, relative to that of N(theta_mean, theta_var)
  double information = 0;  // the curvature of the log density ratio, in standardised ability
};

struct Start {
  std::vector<double> speed;
  double speeded_item_value = 0;  // for `get_speeded_item_parameter`, if there is one
};

class Family {
 public:
  virtual ~Family() = default;

  // The parameters of one speed population. `length` is its section's, in the shortest form.
  [[nodiscard]] virtual std::vector<Parameter> make_parameters(Index length) const = 0;
  // Starting values, which should lie in the basins of the common local optima.
  [[nodiscard]] virtual std::vector<Start> make_starts(Index length) const = 0;
  // The name of an option that extends a simpler model. A fit then starts from that model's optimum, which
  // `extend_parameters` converts to the nearest speed parameters of this one.
  [[nodiscard]] virtual std::optional<std::string> get_extension() const { return {}; }
  [[nodiscard]] virtual std::vector<double> extend_parameters(std::vector<double> simpler) const {
    return simpler;
  }
  // Values within the bounds at which the family is the unspeeded model.
  [[nodiscard]] virtual std::vector<double> get_unspeeded_values(Index length) const = 0;

  // The names of the traits that users see. They are the first traits.
  [[nodiscard]] virtual std::vector<std::string> get_reported_traits() const = 0;
  [[nodiscard]] virtual Index get_trait_count() const { return std::ssize(get_reported_traits()); }
  // Convert from the internal scale to the reported one, and back.
  virtual void report_traits(const SectionParameters&, const double* traits, double* reported) const {
    std::copy_n(traits, get_reported_traits().size(), reported);
  }
  virtual void recover_traits(const SectionParameters&, const double* reported, double* traits) const {
    std::copy_n(reported, get_reported_traits().size(), traits);
  }
  // Whether the speed nodes are latent classes, so that the rule is exact.
  [[nodiscard]] virtual bool has_classes() const { return false; }

  [[nodiscard]] virtual std::unique_ptr<SpeedRule> make_quadrature_rule(const SectionParameters& center,
                                                                        QuadratureOptions) const = 0;
  [[nodiscard]] virtual AbilityGridRequirements get_grid_requirements(const SectionParameters&) const {
    return {};
  }
  [[nodiscard]] virtual std::unique_ptr<Population> make_population(const SectionParameters&) const = 0;

  // Reorders a section, given approximate difficulties by column. The kernel is fastest if the speeded items
  // come last.
  [[nodiscard]] virtual Section arrange_items(Section section, Values) const { return section; }

  // The attempt probability is 1 on the items before this one.
  [[nodiscard]] virtual Index find_first_speeded(const SectionParameters&, const double* traits) const = 0;
  struct AttemptOutput {
    double* value;          // [item]
    double* by_trait;       // [item][trait]: derivatives; null to skip them
    double* by_difficulty;  // [item]: written with `by_trait`, if `attempt_depends_on_difficulty`
  };
  // Writes the items from `first` on.
  virtual void compute_attempt_probabilities(const SectionParameters&, const double* traits, Index first,
                                             AttemptOutput) const = 0;
  [[nodiscard]] virtual bool attempt_depends_on_difficulty() const { return false; }

  // An item parameter that replaces `guessing` on an item that is not attempted.
  [[nodiscard]] virtual std::optional<Parameter> get_speeded_item_parameter() const { return {}; }
  // That parameter has an effect from this position on.
  [[nodiscard]] virtual Index get_first_speeded_position(const Section&, Index /*min_length*/) const {
    return 1;
  }
  // [t]: the probability of a correct answer on such an item, and its derivative by the parameter.
  virtual void compute_speeded_probability(double parameter, Values theta, double* correct,
                                           double* by_parameter) const {
    std::fill_n(correct, theta.size(), parameter);
    std::fill_n(by_parameter, theta.size(), 1);
  }
  [[nodiscard]] virtual bool can_model_blanks() const { return true; }
};

// `Model::options`. Each reader consumes its own, so those that remain are unknown.
class Options {
 public:
  explicit Options(std::map<std::string, int> given) : unconsumed_(std::move(given)) {}
  int consume(const std::string& name) {  // 0 if absent
    const auto node = unconsumed_.extract(name);
    return node.empty() ? 0 : node.mapped();
  }
  [[nodiscard]] const std::map<std::string, int>& unconsumed() const { return unconsumed_; }

 private:
  std::map<std::string, int> unconsumed_;
};

// Throws `std::invalid_argument` on an unknown name.
std::unique_ptr<Family> make_family(const std::string& name, Options& options);

}  // namespace speedirt
