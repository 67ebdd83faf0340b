#include "model/ability_rule.hpp"

#include "kernel/tables.hpp"
#include "model/item_evaluator.hpp"
#include "quadrature/normal_rule.hpp"

namespace speedirt {
namespace {

using Eigen::ArrayXd;

// The items are probed on a uniform grid of standardised ability.
constexpr Index kProbeCount = 49;
constexpr double kProbeRadius = 12;
constexpr double kProbeStep = 2 * kProbeRadius / (kProbeCount - 1);
using ProbeTable = Eigen::Array<double, kProbeCount, Eigen::Dynamic>;  // probe x category

// Bounds on the derivatives of any response pattern's log-likelihood.
struct LikelihoodBounds {
  ArrayXd max_increase = ArrayXd::Zero(kProbeCount - 1);  // over each step
  ArrayXd max_decrease = max_increase;
  ArrayXd information = ArrayXd::Zero(kProbeCount - 2);  // at the interior probes
  ArrayXd max_item_information = information;

  void add_item(const ProbeTable& probabilities, Index category_count) {
    const ProbeTable logs = probabilities.leftCols(category_count).max(kPositiveFloor).log();
    const Eigen::ArrayXXd increase = logs.bottomRows<kProbeCount - 1>() - logs.topRows<kProbeCount - 1>();
    const ArrayXd concavity = (increase.topRows<kProbeCount - 2>() - increase.bottomRows<kProbeCount - 2>())
                                  .rowwise()
                                  .maxCoeff()
                                  .max(0.0);
    max_increase += increase.rowwise().maxCoeff();
    max_decrease -= increase.rowwise().minCoeff();
    // The second difference understates the curvature of an item that is steep between two probes.
    const auto item_information = concavity * (1 + concavity / 4) / (kProbeStep * kProbeStep);
    information += item_information;
    max_item_information = max_item_information.max(item_information);
  }
};

}  // namespace

AbilityRule make_ability_rule(const Specification& spec, const std::vector<Section>& sections, Index group,
                              const Vector& values, QuadratureOptions quadrature) {
  double spread = 1;
  double speed_information = 0;
  for (const Section& section : sections) {
    const auto requirements =
        spec.family->get_grid_requirements(spec.get_section_parameters(section, group, values));
    spread = std::max(spread, requirements.spread);
    speed_information += requirements.information;
  }
  const double mean = values[spec.get_index(kThetaMean, group)];
  const double sd = spread * std::sqrt(values[spec.get_index(kThetaVar, group)]);
  const ArrayXd z = ArrayXd::LinSpaced(kProbeCount, -kProbeRadius, kProbeRadius);
  const ArrayXd theta = mean + sd * z;

  LikelihoodBounds bounds;
  ItemEvaluator evaluator(spec, values);
  ProbeTable unspeeded_table(kProbeCount, spec.category_count());
  ProbeTable speeded_table(kProbeCount, spec.category_count());
  // A blank's curve has the shape of a wrong answer's.
  const Index scored_count = spec.category_count() - (spec.design.models_blanks ? 1 : 0);
  const Block& speeded = spec.blocks[spec.speeded_block];
  for (const Section& section : sections) {
    for (const Index item : section.items) {
      evaluator.compute_probabilities(item, {theta.data(), kProbeCount},
                                      {unspeeded_table.data(), speeded_table.data()});
      bounds.add_item(unspeeded_table, scored_count);
      // A speeded class with its own difficulties is informative at other abilities.
      if (speeded.constraint == Constraint::kExcess && !spec.is_inactive[speeded.first + item])
        bounds.add_item(speeded_table, scored_count);
    }
  }

  // The range ends where the log posterior of every pattern has decreased by this much.
  const double required_decrease =
      std::pow(compute_normal_radius(quadrature.tolerance), 2) * (quadrature.for_mcmc ? 0.5 : 0.4);
  const AbilityShape shape = spec.make_ability_shape(group, values);
  const ArrayXd log_density = z.unaryExpr([&](double x) { return shape.evaluate(x).value - (x * x / 2); });
  const auto find_end = [&](const ArrayXd& likelihood_increase, Index direction) {
    const auto find_tail_maximum = [&](Index k) {  // a flexible density may increase again further out
      return (direction > 0 ? log_density.tail(kProbeCount - k) : log_density.head(k + 1)).maxCoeff();
    };
    Index k = kProbeCount / 2;
    for (double decrease = 0; decrease < required_decrease && k > 1 && k < kProbeCount - 2; k += direction) {
      const double prior_decrease = find_tail_maximum(k) - find_tail_maximum(k + direction);
      decrease += std::max(0.0, prior_decrease - likelihood_increase[direction > 0 ? k : k - 1]);
    }
    return k;
  };
  const Index low = find_end(bounds.max_decrease, -1);
  const auto count = static_cast<std::size_t>(find_end(bounds.max_increase, 1) - low + 1);

  const double bound_fraction = quadrature.for_mcmc ? 0.4 : 0.65;  // guessing keeps most patterns below it
  constexpr double kPoleWeight = 0.3;   // the complex poles of one steep item limit the step by themselves
  constexpr double kShapeMargin = 1.5;  // for the shapes within one `step_scale`
  ArrayXd information = bound_fraction * bounds.information -
                        kPoleWeight * std::log(quadrature.tolerance) * bounds.max_item_information +
                        (spread * spread * (1 + speed_information) - 1);
  if (!shape.is_normal()) {
    const ArrayXd concavity = 2 * log_density.segment<kProbeCount - 2>(1) -
                              log_density.head<kProbeCount - 2>() - log_density.tail<kProbeCount - 2>();
    information += kShapeMargin * spread * spread * concavity.abs() / (kProbeStep * kProbeStep);
  }
  const NormalRule rule = make_normal_rule({z.data() + low, count}, {information.data() + low - 1, count},
                                           quadrature.tolerance, kNodeAlignment);
  const Index size = std::ssize(rule.nodes);
  return {mean + sd * Eigen::Map<const ArrayXd>(rule.nodes.data(), size),
          Eigen::Map<const ArrayXd>(rule.widths.data(), size).log()};
}

}  // namespace speedirt
