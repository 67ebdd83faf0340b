#include "scoring/node_tables.hpp"

#include <cmath>
#include <numeric>
#include <utility>

#include "model/ability_rule.hpp"
#include "model/item_evaluator.hpp"
#include "scoring/trait_model.hpp"
#include "speed/checked_nodes.hpp"

namespace speedirt {
namespace {

using Eigen::ArrayXd;
using Eigen::ArrayXXd;

constexpr std::size_t kMaxAbilityCount = 100'000;

void check_magnitude(Values values, double limit, const char* message) {
  if (!std::ranges::all_of(values, [&](double value) { return std::abs(value) <= limit; }))
    throw std::invalid_argument(message);
}

// The attempt probability at every position of the section, including those of unscored items.
ArrayXXd compute_attempt_by_position(const Family& family, SectionParameters parameters,
                                     const Matrix& traits) {
  const Section& actual = *parameters.section;
  Section full{std::vector<Index>(actual.length), std::vector<Index>(actual.length), actual.length,
               actual.part};
  std::iota(full.items.begin(), full.items.end(), 0);
  std::iota(full.positions.begin(), full.positions.end(), 1);
  full = family.arrange_items(full, std::vector<double>(actual.length));
  const std::vector<Index> order =
      std::exchange(full.items, std::vector<Index>(actual.length, actual.items[0]));
  parameters.section = &full;
  ArrayXXd attempt(actual.length, traits.cols());
  attempt(order, Eigen::indexing::all) = compute_attempt_matrix(family, parameters, traits);
  return attempt;
}

std::vector<double> flatten_table(const ArrayXXd& table) {
  return {table.data(), table.data() + table.size()};
}

// The softmax of each row.
ArrayXXd compute_softmax(ArrayXXd logs) {
  logs = (logs.colwise() - logs.rowwise().maxCoeff().eval()).exp();
  return logs.colwise() / logs.rowwise().sum();
}

}  // namespace

void check_columns(std::span<const Index> items, const Eigen::Ref<const CodeMatrix>& codes) {
  if (std::ranges::any_of(items, [&](Index item) { return item < 0 || item >= codes.cols(); }))
    throw std::invalid_argument("codes must have a column for each item of the nodes.");
}

SectionNodes make_section_nodes(const Family& family, const SectionParameters& parameters,
                                const Matrix& traits) {
  SectionNodes result{.part = parameters.section->part, .items = parameters.section->items};
  result.reach = flatten_table(compute_attempt_matrix(family, parameters, traits));
  const std::vector<std::string> names = family.get_reported_traits();
  Matrix reported(names.size(), traits.cols());
  for (Index p = 0; p < traits.cols() && !names.empty(); ++p)
    family.report_traits(parameters, traits.col(p).data(), reported.col(p).data());
  for (Index r = 0; r < reported.rows(); ++r)
    result.traits.emplace_back(names[r], flatten_table(reported.row(r)));
  return result;
}

void fill_item_curves(const Specification& spec, const Vector& values, Values theta, SectionNodes& section) {
  ItemEvaluator evaluator(spec, values);
  const Index size = evaluator.category_count() * std::ssize(theta);
  section.worked.resize(section.items.size() * size);
  section.rushed.resize(section.worked.size());
  for (Index i = 0; i < std::ssize(section.items); ++i) {
    evaluator.compute_probabilities(section.items[i], theta,
                                    {&section.worked[i * size], &section.rushed[i * size]});
  }
}

Nodes tabulate_nodes(const Specification& spec, const Vector& center, const Vector& values,
                     const std::vector<Section>& form, Index group, double tolerance,
                     std::vector<double> theta) {
  check_count_limit(multiply_sizes(theta.size()), kMaxAbilityCount, "values of theta",
                    "Give fewer at a time.");
  check_magnitude(theta, 1e6, "theta must be from -1e6 to 1e6.");
  ArrayXd log_weight = ArrayXd::Zero(std::ssize(theta));
  if (theta.empty()) {
    const AbilityRule rule = make_ability_rule(spec, form, group, center, {tolerance});
    theta = flatten_table(rule.theta);
    log_weight = rule.log_width;
  }
  const Index ability_count = std::ssize(theta);
  const TraitModel examinees(spec, values, form, group);
  for (Index t = 0; t < ability_count; ++t) log_weight[t] += examinees.compute_log_ability_density(theta[t]);
  Nodes result{theta, flatten_table(compute_softmax(log_weight.transpose())), {}};

  const Family& family = *spec.family;
  for (const Section& section : form) {
    const SectionParameters parameters = spec.get_section_parameters(section, group, values);
    const auto rule =
        family.make_quadrature_rule(spec.get_section_parameters(section, group, center), {tolerance});
    const SpeedNodes speed =
        compute_checked_nodes(*rule, parameters, theta, (3 * section.length) + (3 * ability_count));
    const Index node_count = std::ssize(speed.weight);
    const Matrix traits = Matrix::Map(speed.traits.data(), family.get_trait_count(), node_count);
    SectionNodes& tables = result.sections.emplace_back(make_section_nodes(family, parameters, traits));
    tables.reach_by_position = flatten_table(compute_attempt_by_position(family, parameters, traits));
    ArrayXXd logs = view_table(speed.weight, 1).max(1e-300).log().replicate(ability_count, 1);
    if (!speed.log_density_ratio.empty()) logs += view_table(speed.log_density_ratio, ability_count);
    tables.weight = flatten_table(compute_softmax(logs));
    fill_item_curves(spec, values, theta, tables);
  }
  return result;
}

SectionNodes compute_examinee_traits(const Specification& spec, const Vector& values,
                                     const std::vector<Section>& form, Index group, Index section_index,
                                     Values variates) {
  const Family& family = *spec.family;
  const auto section = std::ranges::find(form, section_index, &Section::part);
  const Index trait_count = 1 + std::ssize(family.get_reported_traits());
  if (section == form.end() || std::ssize(variates) % trait_count != 0)
    throw std::invalid_argument("part must be a section of the form, and scores must be [examinee][trait].");
  check_magnitude(variates, 37, "scores must be from -37 to 37.");
  check_memory_limit(multiply_sizes(2, variates.size(), section->items.size()), "These examinees",
                     "Give fewer at a time.");
  const auto given = view_table(variates, trait_count);
  const TraitModel examinees(spec, values, form, group);
  const Index first = 1 + ((section - form.begin()) * family.get_trait_count());
  Matrix latent = Matrix::Zero(examinees.count_traits(), given.cols());
  latent.row(0) = given.row(0).unaryExpr(examinees.make_ability_transform());
  latent.middleRows(first, trait_count - 1) = given.bottomRows(trait_count - 1);
  SectionNodes result =
      make_section_nodes(family, spec.get_section_parameters(*section, group, values),
                         examinees.compute_traits(latent).middleRows(first, family.get_trait_count()));
  result.traits.emplace(result.traits.begin(), "theta", flatten_table(latent.row(0)));
  return result;
}

}  // namespace speedirt
