#include "model/expectations.hpp"

#include <numeric>

#include "kernel/points_lost.hpp"
#include "model/table_builder.hpp"

namespace speedirt {

Expectations compute_expectations(const Specification& spec, const Forms& forms,
                                  const std::vector<double>& proportions, const Vector& values,
                                  double tolerance) {
  const Index group_count = std::ssize(spec.design.groups);
  const Eigen::Map<const Vector> scores(spec.item_model->get_category_scores().data(), spec.category_count());
  Vector presented = Vector::Zero(std::ssize(spec.items));
  Vector unspeeded_total = presented;
  Vector loss = presented;
  for (Index stratum = 0; stratum < std::ssize(proportions); ++stratum) {
    const std::vector<Section>& form = forms[stratum / group_count];
    if (proportions[stratum] == 0 || form.empty()) continue;
    const TableBuilder builder(spec, form, stratum % group_count, values, {tolerance});
    const Tables tables = builder.build_tables(values, false).tables;
    const Index count = tables.ability_count;
    const Matrix by_section = sum_weights_by_ability(tables);
    const Vector ability = proportions[stratum] * by_section.rowwise().prod();
    for (Index k = 0; k < std::ssize(form); ++k) {
      const SectionTables& table = tables.sections[k];
      const Vector scale = ability.cwiseQuotient(by_section.col(k).cwiseMax(kPositiveFloor));
      const std::vector<double> losses = compute_expected_losses(
          Values(scale.data(), count), table.weight, table.attempt_probability, table.unspeeded_probability,
          table.speeded_probability, Values(scores.data(), scores.size()));
      for (Index i = 0; i < std::ssize(losses); ++i) {
        const Index item = form[k].items[i];
        const double* unspeeded = &table.unspeeded_probability[i * scores.size() * count];
        presented[item] += proportions[stratum];
        unspeeded_total[item] += ability.dot(Matrix::Map(unspeeded, count, scores.size()) * scores);
        loss[item] += losses[i];
      }
    }
  }
  return {unspeeded_total.cwiseQuotient(presented), (unspeeded_total - loss).cwiseQuotient(presented),
          loss.sum() / std::reduce(proportions.begin(), proportions.end())};
}

double compute_mean_loss(const Specification& spec, const std::vector<double>& proportions,
                         const Vector& values) {
  constexpr double kTolerance = 0.05;
  const Forms forms = spec.arrange_forms(spec.design.forms, Values(values.data(), spec.items.size()));
  return compute_expectations(spec, forms, proportions, values, kTolerance).mean_loss;
}

}  // namespace speedirt
