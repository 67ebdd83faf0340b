#pragma once

// Results for each examinee, at known parameters or averaged over draws of them. They are computed on
// all ability nodes, so that they do not depend on the other rows.

#include <span>

#include "data/stratified_data.hpp"
#include "model/table_builder.hpp"
#include "speedirt/calibration.hpp"
#include "support/task_executor.hpp"

namespace speedirt {

struct ScoringContext {
  const Specification& spec;
  const Responses& responses;
  StratifiedData data;
  mutable TaskExecutor executor;
};

// How a fit's estimation error enters `points_lost` and `p_speeded`. See `Calibration::with_fit_error`.
struct LossReporting {
  std::vector<Vector> draws;  // if there are any, `p_speeded` is averaged over them
  bool is_withheld = false;
};

// What a `Scorer` takes from a calibration.
struct ScorerInputs {
  std::shared_ptr<const Specification> spec;
  Design design;  // from `complete_design`
  Forms forms;    // from `Specification::arrange_forms`
  std::vector<Vector> draws;
  LossReporting loss;
};

// column[row] = value(the row's pattern), for the rows of stratum k.
template <class Value>
void scatter_to_rows(const StratifiedData& data, Index k, double* column, Value value) {
  for (Index m = 0; m < std::ssize(data.member_rows[k]); ++m)
    column[data.member_rows[k][m]] = value(data.strata[k].pattern_index[m]);
}

// For `points_lost` and `p_speeded` at draws of the estimation error, which far exceeds this tolerance.
inline constexpr QuadratureOptions kLossQuadrature{.tolerance = 4e-3, .with_moments = true};
// Removes the functions of the traits, so that the kernel computes only those two.
void remove_moments(TableEvaluation& evaluation);

QuadratureOptions get_scoring_quadrature(std::size_t draws);
std::vector<std::string> get_score_names(const Specification& spec);
// Name x pattern, from the posterior means of `TableEvaluation::moments`. Other sections' traits are NaN.
Matrix convert_means_to_scores(const Specification& spec, std::span<const Section> sections,
                               const Matrix& means);

// Rows with no response get NaN. If `with_deviance`, a last column has the posterior mean of
// the deviance given the traits.
Columns compute_scores(const ScoringContext& context, std::span<const Vector> draws,
                       const LossReporting& loss, bool with_deviance = false);
// With no draws, each interval is the full range of its quantity.
Columns compute_loss_intervals(const ScoringContext& context, std::span<const Vector> draws);
Columns compute_class_probabilities(const ScoringContext& context, std::span<const Vector> draws);

// One draw of each examinee's traits for each of the parameter `draws`. Columns are [draw][row].
Columns draw_plausible_values(const ScoringContext& context, std::span<const Vector> draws,
                              std::uint64_t seed);

// The deviance of each row given the posterior mean traits in `scores`.
std::vector<double> compute_deviance_at_means(const ScoringContext& context, const Vector& values,
                                              const Columns& scores);

// Rows with no response get 0. The first refines its rule until it converges; the second is [draw][row].
std::vector<double> compute_person_loglik(const ScoringContext& context, const Vector& values);
std::vector<double> compute_loglik_by_draw(const ScoringContext& context, std::span<const Vector> draws);

// The number of parameter draws, each of which has one segment of the speed traits' lattice.
inline constexpr Index kIntervalDrawCount = 32;

struct ParameterPerturbations {
  std::span<const Vector> axes;  // see `Fit::perturbations`; may be empty
  double examinee_count;         // the calibration's sample size
};

// 95% intervals of the continuous traits. See `Calibration::score_intervals`.
// With no draws, the speed traits get their full ranges. Rows with no response get NaN.
Columns compute_trait_intervals(const ScoringContext& context, const Vector& values,
                                const ParameterPerturbations& perturbations, std::span<const Vector> draws);

}  // namespace speedirt
