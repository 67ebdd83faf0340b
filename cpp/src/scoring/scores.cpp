#include "scoring/scores.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "kernel/kernel.hpp"
#include "model/table_builder.hpp"
#include "scoring/ability_posterior.hpp"
#include "scoring/trait_model.hpp"
#include "support/memory_limits.hpp"
#include "support/text.hpp"

namespace speedirt {
namespace {

// One parameter vector is integrated in double precision on a fine rule. Over many draws, errors average out.
constexpr double kTolerance = 3e-5;
constexpr double kDrawTolerance = 1e-3;
constexpr Index kDrawBatchSize = 8;  // draws at a time, so that memory does not grow with their number

void check_score_memory(const StratifiedData& data, Index columns, std::span<const Vector> draws) {
  check_memory_limit(multiply_sizes(data.row_count, columns, 2 + std::min(kDrawBatchSize, std::ssize(draws))),
                     "These scores", "Score the examinees in batches.");
}

TableEvaluation build_tables(const ScoringContext& context, const Stratum& stratum, const Vector& values,
                             QuadratureOptions quadrature) {
  return TableBuilder(context.spec, stratum.sections, stratum.group, values, quadrature)
      .build_tables(values, false);
}

using FunctionSelector = std::function<void(TableEvaluation&)>;

// Calls consume(draw index, function x pattern) with the posterior means of the functions that
// `select_functions` leaves in `moments`.
void for_each_draw(const ScoringContext& context, const Stratum& stratum, std::span<const Vector> draws,
                   double tolerance, const FunctionSelector& select_functions,
                   const std::function<void(Index, const Matrix&)>& consume) {
  for (Index first = 0; first < std::ssize(draws); first += kDrawBatchSize) {
    context.executor.report_progress("scoring",
                                     static_cast<double>(first) / static_cast<double>(draws.size()));
    std::vector<Matrix> means(std::min(kDrawBatchSize, std::ssize(draws) - first));
    context.executor.for_each(static_cast<int>(means.size()), [&](int d) {
      TableEvaluation evaluation =
          build_tables(context, stratum, draws[first + d], {.tolerance = tolerance, .with_moments = true});
      select_functions(evaluation);
      const Kernel kernel(stratum, evaluation.tables, {}, draws.size() == 1, context.executor);
      means[d] = compute_mean_matrix(kernel, evaluation.moments);
    });
    for (Index d = 0; d < std::ssize(means); ++d) consume(first + d, means[d]);
  }
}

// The same, averaged over the draws.
Matrix average_posterior_means(const ScoringContext& context, const Stratum& stratum,
                               std::span<const Vector> draws, double tolerance,
                               const FunctionSelector& select_functions) {
  Matrix sum;
  for_each_draw(context, stratum, draws, tolerance, select_functions, [&](Index d, const Matrix& means) {
    if (d == 0) sum.setZero(means.rows(), means.cols());
    sum += means;
  });
  return sum / static_cast<double>(draws.size());
}

double interpolate_quantile(std::span<const float> sorted, double probability) {
  const double position = probability * static_cast<double>(sorted.size() - 1);
  const double lower = std::floor(position);
  return std::lerp(double{sorted[static_cast<std::size_t>(lower)]},
                   double{sorted[static_cast<std::size_t>(std::ceil(position))]}, position - lower);
}

}  // namespace

void remove_moments(TableEvaluation& evaluation) {
  evaluation.moments = {0, 0, {}, decltype(NodeFunctions::speed)(evaluation.tables.sections.size())};
}

QuadratureOptions get_scoring_quadrature(std::size_t draws) {
  return {.tolerance = draws == 1 ? kTolerance : kDrawTolerance, .with_moments = true};
}

std::vector<std::string> get_score_names(const Specification& spec) {
  const std::vector<std::string> traits = get_trait_names(spec);
  const std::vector<std::string> error_names = get_trait_names(spec, "_se");
  std::vector<std::string> names;
  for (std::size_t k = 0; k < traits.size(); ++k) names.insert(names.end(), {traits[k], error_names[k]});
  names.insert(names.end(), {"points_lost", "p_speeded"});
  return names;
}

Matrix convert_means_to_scores(const Specification& spec, std::span<const Section> sections,
                               const Matrix& means) {
  const Index traits = std::ssize(spec.family->get_reported_traits());
  const Index loss_row = 2 * (1 + (std::ssize(spec.design.sections) * traits));
  Matrix scores = Matrix::Constant(loss_row + 2, means.cols(), kNaN);
  for (Index p = 0; p < means.cols(); ++p) {
    const double* mean = &means(0, p);
    const auto write_trait = [&](Index trait) {
      scores(2 * trait, p) = mean[0];
      scores((2 * trait) + 1, p) = std::sqrt(std::max(0.0, mean[1] - (mean[0] * mean[0])));
      mean += 2;
    };
    write_trait(0);
    for (const Section& section : sections) {
      for (Index r = 0; r < traits; ++r) write_trait(1 + (section.part * traits) + r);
    }
    scores(loss_row + 1, p) = std::clamp(mean[1], 0.0, 1.0);
    // An averaged p_speeded can exceed the mean loss.
    scores(loss_row, p) = std::max(mean[0], scores(loss_row + 1, p));
  }
  return scores;
}

Columns compute_scores(const ScoringContext& context, std::span<const Vector> draws,
                       const LossReporting& loss, bool with_deviance) {
  const StratifiedData& data = context.data;
  std::vector<std::string> names = get_score_names(context.spec);
  check_score_memory(data, std::ssize(names) + 1, draws);
  if (with_deviance) names.emplace_back("deviance");
  Columns columns = make_nan_columns(names, data.row_count);

  // The rules are built for the likelihood. Its logarithm is less smooth, and needs the finer tolerance.
  const double tolerance = with_deviance ? kTolerance : get_scoring_quadrature(draws.size()).tolerance;
  for (Index k = 0; k < std::ssize(data.strata); ++k) {
    const Stratum& stratum = data.strata[k];
    Matrix means = average_posterior_means(
        context, stratum, draws, tolerance,
        [&](TableEvaluation& evaluation) { evaluation.moments.with_loglik = with_deviance; });
    auto losses = means.middleRows<2>(means.rows() - (with_deviance ? 3 : 2));
    if (loss.is_withheld) losses.fill(kNaN);
    if (!loss.draws.empty()) {
      losses.row(1) =
          average_posterior_means(context, stratum, loss.draws, kLossQuadrature.tolerance, remove_moments)
              .row(1);
    }
    const Matrix scores = convert_means_to_scores(context.spec, stratum.sections, means);
    for (Index c = 0; c < scores.rows(); ++c)
      scatter_to_rows(data, k, columns[c].second.data(), [&](Index p) { return scores(c, p); });
    if (with_deviance)
      scatter_to_rows(data, k, columns.back().second.data(),
                      [&](Index p) { return -2 * means(means.rows() - 1, p); });
  }
  return columns;
}

Columns compute_loss_intervals(const ScoringContext& context, std::span<const Vector> draws) {
  const StratifiedData& data = context.data;
  const Index count = std::ssize(draws);
  check_memory_limit(multiply_sizes(data.row_count, 4 + count + (2 * kDrawBatchSize)), "These intervals",
                     "Score the examinees in batches.");
  Columns columns = make_nan_columns(
      {"points_lost_lower", "points_lost_upper", "p_speeded_lower", "p_speeded_upper"}, data.row_count);
  constexpr std::array kMaxima{kInfinity, 1.0};
  for (Index k = 0; k < std::ssize(data.strata); ++k) {
    const Stratum& stratum = data.strata[k];
    // Draw x [pattern][points_lost, p_speeded].
    Eigen::MatrixXf losses(count, 2 * std::ssize(stratum.weight));
    for_each_draw(context, stratum, draws, kLossQuadrature.tolerance, remove_moments,
                  [&](Index d, const Matrix& means) { losses.row(d) = means.reshaped().cast<float>(); });
    for (auto column : losses.colwise()) std::sort(column.begin(), column.end());
    for (Index c = 0; c < 4; ++c) {
      const bool upper = c % 2 == 1;
      scatter_to_rows(data, k, columns[c].second.data(), [&](Index p) {
        if (count == 0) return upper ? kMaxima.at(c / 2) : 0;
        const std::span sorted(&losses(0, (2 * p) + (c / 2)), count);
        return std::clamp(interpolate_quantile(sorted, upper ? 0.975 : 0.025), 0.0, kMaxima.at(c / 2));
      });
    }
  }
  return columns;
}

Columns compute_class_probabilities(const ScoringContext& context, std::span<const Vector> draws) {
  const Specification& spec = context.spec;
  const StratifiedData& data = context.data;
  if (!spec.family->has_classes()) throw std::invalid_argument(spec.description + " has no latent classes.");
  std::map<std::pair<Index, Index>, std::vector<double>> by_class;  // by section and class
  for (Index k = 0; k < std::ssize(data.strata); ++k) {
    const Stratum& stratum = data.strata[k];
    std::vector<Index> class_counts;
    for (const SectionTables& section : build_tables(context, stratum, draws[0], {0.1}).tables.sections)
      class_counts.push_back(std::ssize(section.first_speeded));
    const Index max_class_count = std::ranges::max(class_counts);
    check_score_memory(data, max_class_count * std::ssize(spec.design.sections), draws);
    const Matrix means =
        average_posterior_means(context, stratum, draws, kTolerance, [&](TableEvaluation& evaluation) {
          evaluation.moments = {0, max_class_count, {}, {}};
          for (const Index size : class_counts) {
            const Matrix indicators = Matrix::Identity(max_class_count, size);
            evaluation.moments.speed.emplace_back(indicators.data(), indicators.data() + indicators.size());
          }
        });
    for (Index s = 0; s < std::ssize(class_counts); ++s) {
      for (Index m = 0; m < class_counts[s]; ++m) {
        std::vector<double>& column =
            by_class.try_emplace({stratum.sections[s].part, m}, data.row_count, kNaN).first->second;
        scatter_to_rows(data, k, column.data(), [&](Index p) { return means((s * max_class_count) + m, p); });
      }
    }
  }
  Columns columns;
  for (auto& [key, column] : by_class) {
    const std::string section =
        spec.design.sections.size() == 1 ? "" : spec.design.sections[key.first] + ", ";
    columns.emplace_back(format_text(section, key.second), std::move(column));
  }
  return columns;
}

std::vector<double> compute_deviance_at_means(const ScoringContext& context, const Vector& values,
                                              const Columns& scores) {
  const StratifiedData& data = context.data;
  std::vector<double> deviance(data.row_count, kNaN);
  for (Index k = 0; k < std::ssize(data.strata); ++k) {
    const TraitModel examinees(context.spec, values, data.strata[k].sections, data.strata[k].group);
    const std::vector<Index>& rows = data.member_rows[k];
    Matrix means(std::ssize(get_trait_names(context.spec)), std::ssize(rows));
    std::vector<const std::uint8_t*> cells;
    for (Index p = 0; p < means.cols(); ++p) {
      for (Index r = 0; r < means.rows(); ++r) means(r, p) = scores[2 * r].second[rows[p]];
      cells.push_back(&context.responses.cells[rows[p] * data.column_count]);
    }
    const Vector loglik = examinees.compute_loglik(examinees.recover_traits(means), cells);
    for (Index p = 0; p < means.cols(); ++p) deviance[rows[p]] = -2 * loglik[p];
  }
  return deviance;
}

std::vector<double> compute_person_loglik(const ScoringContext& context, const Vector& values) {
  constexpr double kConvergenceTolerance = 1e-3;
  constexpr int kMaxRuleCount = 5;
  std::vector<double> loglik(context.data.row_count);
  for (Index k = 0; k < std::ssize(context.data.strata); ++k) {
    // Refines the rule until two successive ones agree on every pattern, and keeps the finer.
    const Stratum& stratum = context.data.strata[k];
    std::vector<double> previous;
    for (int rule = 0; rule < kMaxRuleCount; ++rule) {
      context.executor.report_progress("integrating", static_cast<double>(rule) / (rule + 1));
      const Tables tables = build_tables(context, stratum, values, {2e-5 * std::pow(0.1, rule)}).tables;
      std::vector<double> next =
          Kernel(stratum, tables, {}, true, context.executor).integrate(false).pattern_loglik;
      const bool has_converged = std::ranges::equal(
          previous, next, [](double a, double b) { return std::abs(a - b) < kConvergenceTolerance; });
      previous = std::move(next);
      if (has_converged) break;
    }
    scatter_to_rows(context.data, k, loglik.data(), [&](Index p) { return previous[p]; });
  }
  return loglik;
}

std::vector<double> compute_loglik_by_draw(const ScoringContext& context, std::span<const Vector> draws) {
  const StratifiedData& data = context.data;
  std::vector<double> loglik(draws.size() * data.row_count);
  context.executor.for_each(static_cast<int>(draws.size()), [&](int d) {
    context.executor.report_progress("integrating", d / static_cast<double>(draws.size()));
    for (Index k = 0; k < std::ssize(data.strata); ++k) {
      const Tables tables = build_tables(context, data.strata[k], draws[d], {kDrawTolerance}).tables;
      const Integral integral = Kernel(data.strata[k], tables, {}, false, context.executor).integrate(false);
      scatter_to_rows(data, k, loglik.data() + (d * data.row_count),
                      [&](Index p) { return integral.pattern_loglik[p]; });
    }
  });
  return loglik;
}

}  // namespace speedirt
