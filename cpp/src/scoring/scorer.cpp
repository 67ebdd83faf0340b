#include "speedirt/scorer.hpp"

#include <algorithm>

#include "kernel/kernel.hpp"
#include "kernel/simd_backend.hpp"
#include "model/table_builder.hpp"
#include "scoring/ability_posterior.hpp"
#include "scoring/scores.hpp"
#include "support/memory_limits.hpp"
#include "support/text.hpp"

namespace speedirt {
namespace {

std::size_t count_doubles(const Tables& tables) {
  std::size_t count = 0;
  for (const SectionTables& section : tables.sections)
    count += (2 * section.unspeeded_probability.size()) + section.attempt_probability.size() +
             section.weight.size();
  return count;
}

// The general kernel is slower, but rescales a likelihood that is too small for a double.
Vector compute_rescaled_means(const TableEvaluation& evaluation, const std::vector<Section>& sections,
                              std::span<const std::uint8_t> cells) {
  const Stratum single_row = make_stratum(cells, std::ssize(cells), sections, std::array<Index, 1>{});
  TaskExecutor executor({.threads = 1});
  return compute_mean_matrix({single_row, evaluation.tables, {}, true, executor}, evaluation.moments);
}

}  // namespace

struct Scorer::State : ScorerInputs {
  std::vector<std::string> names = get_score_names(*spec);
  ExamineeMeansFunction* compute_posterior_means = get_active_backends().widest->compute_examinee_means;
  std::vector<std::vector<TableEvaluation>> tables;       // [form][group], then [draw]
  std::vector<std::vector<TableEvaluation>> loss_tables;  // the same for `loss.draws`
  std::vector<std::vector<std::uint8_t>> presented;       // [form][item]

  void check_cells(std::span<const std::uint8_t> cells, std::size_t form, std::size_t group) const {
    if (cells.size() != spec->items.size())
      throw DataError(format_text("cells must have a code for each of the ", spec->items.size(),
                                  " items, not ", cells.size(), "."));
    if (form >= forms.size() || group >= design.groups.size()) {
      throw DataError(format_text("There is no form ", form, " with a group ", group, ". The last form is ",
                                  forms.size() - 1, " and the last group ", design.groups.size() - 1, "."));
    }
    for (std::size_t i = 0; i < cells.size(); ++i) {
      if (cells[i] == cell::absent) continue;
      if (presented[form][i] == 0)
        throw DataError(
            format_text("Item ", spec->items[i], " is not on form ", form, ", so its cell must be absent."));
      if (cells[i] > (design.models_blanks ? cell::blank : cell::right)) {
        throw DataError(
            format_text("Item ", spec->items[i], " has the code ", int{cells[i]},
                        ". A cell is wrong, right or absent, or blank if the design models blanks."));
      }
    }
  }

  [[nodiscard]] Vector compute_row_scores(std::span<const std::uint8_t> cells, std::size_t form,
                                          std::size_t group) const {
    const std::vector<Section>& sections = forms[form];
    const auto is_observed = [&](Index item) { return cells[item] != cell::absent; };
    if (std::ranges::none_of(sections,
                             [&](const Section& s) { return std::ranges::any_of(s.items, is_observed); }))
      return Vector::Constant(std::ssize(names), kNaN);
    const auto average_means = [&](const std::vector<TableEvaluation>& by_draw) {
      Vector sum = Vector::Zero(by_draw[0].moments.count_columns());
      Vector means(sum.size());
      for (const TableEvaluation& evaluation : by_draw) {
        if (!compute_posterior_means(evaluation.tables, evaluation.moments, sections.data(), cells.data(),
                                     means.data()))
          means = compute_rescaled_means(evaluation, sections, cells);
        sum += means;
      }
      return Vector(sum / static_cast<double>(by_draw.size()));
    };
    const std::size_t stratum = (form * design.groups.size()) + group;
    Vector means = average_means(tables[stratum]);
    if (loss.is_withheld) means.tail<2>().fill(kNaN);
    if (!loss.draws.empty()) means.tail<1>() = average_means(loss_tables[stratum]).tail<1>();
    return convert_means_to_scores(*spec, sections, means);
  }
};

Scorer::Scorer(const Calibration& calibration, const Control& control)
    : Scorer(calibration, calibration.design(), control) {}

Scorer::Scorer(const Calibration& calibration, const Design& design, const Control& control) {
  State state{calibration.make_scorer_inputs(design)};
  const Index groups = std::ssize(state.design.groups);
  const QuadratureOptions quadrature = get_scoring_quadrature(state.draws.size());
  state.tables.resize(state.forms.size() * groups);
  state.loss_tables.resize(state.tables.size());
  for (const std::vector<Section>& form : state.design.forms) {
    std::vector<std::uint8_t>& presented = state.presented.emplace_back(state.spec->items.size());
    for (const Section& section : form) {
      for (const Index item : section.items) presented[item] = 1;
    }
  }
  TaskExecutor executor(control);
  executor.for_each(static_cast<int>(state.tables.size()), [&](int k) {
    executor.report_progress("preparing", k / static_cast<double>(state.tables.size()));
    const std::vector<Section>& sections = state.forms[k / groups];
    const auto add_tables = [&](const std::vector<Vector>& draws, QuadratureOptions options,
                                std::vector<TableEvaluation>& out) {
      for (const Vector& values : draws) {
        if (sections.empty() || executor.is_stopping()) return;
        const TableEvaluation& evaluation = out.emplace_back(
            TableBuilder(*state.spec, sections, k % groups, values, options).build_tables(values, false));
        check_memory_limit(
            multiply_sizes(count_doubles(evaluation.tables), state.tables.size(), draws.size()),
            "The scorer's tables", "Prepare fewer forms at a time, or use fewer draws.");
      }
    };
    add_tables(state.draws, quadrature, state.tables[k]);
    add_tables(state.loss.draws, kLossQuadrature, state.loss_tables[k]);
    std::ranges::for_each(state.loss_tables[k], remove_moments);
  });
  state_ = std::make_shared<State>(std::move(state));
}

Scores Scorer::score(std::span<const std::uint8_t> cells, std::size_t form, std::size_t group) const {
  state_->check_cells(cells, form, group);
  const Vector values = state_->compute_row_scores(cells, form, group);
  Scores scores;
  for (Index c = 0; c < values.size(); ++c) scores.emplace(state_->names[c], values[c]);
  return scores;
}

}  // namespace speedirt
