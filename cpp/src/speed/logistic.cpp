// The unspeeded model: every item is attempted.

#include "speed/family.hpp"

namespace speedirt {
namespace {

class OneNode final : public SpeedRule {
 public:
  SpeedNodes compute_nodes(const SectionParameters&, Values) const override { return {{1.0}}; }
};

class NoTraits final : public Population {
 public:
  void compute_traits(double, const double*, double*) const override {}
};

class Logistic final : public Family {
 public:
  std::vector<Parameter> make_parameters(Index) const override { return {}; }
  std::vector<Start> make_starts(Index) const override { return {}; }
  std::vector<double> get_unspeeded_values(Index) const override { return {}; }
  std::vector<std::string> get_reported_traits() const override { return {}; }
  std::unique_ptr<SpeedRule> make_quadrature_rule(const SectionParameters&,
                                                  QuadratureOptions) const override {
    return std::make_unique<OneNode>();
  }
  std::unique_ptr<Population> make_population(const SectionParameters&) const override {
    return std::make_unique<NoTraits>();
  }
  Index find_first_speeded(const SectionParameters& parameters, const double*) const override {
    return parameters.item_count();
  }
  void compute_attempt_probabilities(const SectionParameters&, const double*, Index,
                                     AttemptOutput) const override {}
};

}  // namespace

std::unique_ptr<Family> make_logistic(Options&) { return std::make_unique<Logistic>(); }

}  // namespace speedirt
