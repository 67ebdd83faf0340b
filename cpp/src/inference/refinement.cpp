#include "inference/refinement.hpp"

#include <utility>

#include "optimize/inversion.hpp"

namespace speedirt {
namespace {

// Evaluates ever finer rules, until two in succession agree. The search continues on a finer rule only if the
// error of its own is large enough to displace the optimum.
void refine_quadrature(Optimum& optimum, const Tolerances& tolerances) {
  constexpr double kRefinement = 8;
  // A rule's error varies slowly near the optimum: minimizing it away gains about a tenth of it.
  constexpr double kMaxSearchError = 6;
  LocalSearch& search = optimum.search;
  const Problem& problem = search.objective.get_problem();
  double tolerance = std::min(tolerances.quadrature, search.objective.get_tolerance());
  Likelihood::Value value;
  double previous_error = kInfinity;
  // Each refinement should gain several times in accuracy. After two that do not, more would only be slow.
  for (int stall_count = 0; stall_count < 2; tolerance /= kRefinement) {
    if (previous_error > kMaxSearchError * tolerances.deviance_error) {
      search.run_stage({problem.sample, tolerance, tolerances.deviance_decrease});
      value = search.objective.get_likelihood_value(search.get_point());
    }
    const Likelihood::Value finer =
        search.objective.evaluate_on_rule(search.get_point(), tolerance / kRefinement);
    // Errors that cancel between examinees by chance count in full.
    const double error =
        std::max(2 * std::abs(finer.loglik - value.loglik), (finer.by_pattern - value.by_pattern).norm());
    value = finer;
    optimum.loglik = finer.loglik;
    optimum.quadrature_error = error;
    optimum.is_accurate = error <= tolerances.deviance_error;
    if (optimum.is_accurate || tolerance <= kFinestTolerance) return;
    stall_count += static_cast<int>(!(error < std::exchange(previous_error, error) / 3));
  }
}

// Sets the covariance and the saddles. Negative curvature on a flat ridge can be quadrature error, so a step
// along it decides. Returns true if the search has taken such a step, which it does only if `may_move`.
bool check_second_order_conditions(Optimum& optimum, const Matrix& hessian, const Tolerances& tolerances,
                                   bool may_move) {
  constexpr double kMaxStandardError = 6;  // in the box's scale; beyond it a coordinate is undetermined
  const Problem& problem = optimum.search.objective.get_problem();
  const Box& box = problem.coordinates->box();
  Vector min_pivot = (kMaxStandardError * box.scale).array().square().inverse();
  for (Index j = 0; j < min_pivot.size(); ++j) {
    if (box.is_on_bound(optimum.search.get_point(), j)) min_pivot[j] = kInfinity;
  }
  Inversion inversion = invert_with_pivot_check(hessian, min_pivot, *problem.executor);
  optimum.covariance = std::move(inversion.inverse);
  optimum.saddles.clear();
  optimum.has_false_curvature = false;
  for (Index j = 0; j < min_pivot.size(); ++j) {
    const double downward_curvature = -inversion.pivot[j] * box.scale[j] * box.scale[j];
    // One indefinite direction gives many negative pivots, so a single failed step along it decides.
    if (optimum.has_false_curvature || std::isinf(min_pivot[j]) ||
        downward_curvature < 4 * tolerances.deviance_error)
      continue;
    const Vector direction = Vector::Unit(min_pivot.size(), j) - optimum.covariance * hessian.col(j);
    LocalSearch trial = optimum.search;
    if (!trial.minimizer.try_direction(trial.objective, direction, tolerances.deviance_error / 10)) {
      optimum.has_false_curvature = true;
      continue;
    }
    if (may_move) {
      optimum.search = std::move(trial);
      return true;
    }
    optimum.saddles.push_back(j);
  }
  return false;
}

}  // namespace

Optimum refine_optimum(LocalSearch start, const Tolerances& tolerances, bool observed) {
  constexpr int kMaxRounds = 5;
  Optimum optimum{std::move(start)};
  LocalSearch& search = optimum.search;
  const Problem& problem = search.objective.get_problem();
  const double hessian_tolerance = std::min(14 * tolerances.quadrature, 1.5 * kMediumTolerance);
  // Where the likelihood has kinks, a finer rule moves the optimum, which would outdate an earlier Hessian.
  if (problem.spec->family->attempt_depends_on_difficulty()) refine_quadrature(optimum, tolerances);
  for (int round = 1;; ++round) {
    // BFGS can overestimate the curvature and stop early, so convergence is judged on a new Hessian.
    problem.executor->report_progress("curvature", round == 1 ? 0.5 : 0.8);
    const Vector point = search.get_point();
    const double penalized_deviance = search.get_penalized_deviance();
    const Matrix hessian = observed ? search.compute_observed_information(hessian_tolerance)
                                    : search.objective.approximate_hessian(point);
    search.minimizer.set_hessian(hessian);
    problem.executor->report_progress("refining", 0.8);
    // Once a rule has proved accurate, a step within a standard error needs no new proof.
    if (optimum.is_accurate) {
      const double deviance = search.compute_deviance();
      search.run_stage({problem.sample, search.objective.get_tolerance(), tolerances.deviance_decrease});
      optimum.loglik += (deviance - search.compute_deviance()) / 2;
    }
    if (!optimum.is_accurate || search.get_penalized_deviance() < penalized_deviance - 1)
      refine_quadrature(optimum, tolerances);
    // The Hessian stands if the search has since moved by a small part of a standard error.
    const Vector step = search.get_point() - point;
    const double step_deviance = std::abs(step.dot(hessian * step));
    optimum.predicted_decrease = std::max(step_deviance, 2 * search.minimizer.predict_decrease());
    optimum.is_stationary = optimum.predicted_decrease < 100 * tolerances.deviance_decrease;
    const bool is_last = round == kMaxRounds || search.termination == Termination::kIterationLimit;
    const bool has_moved = check_second_order_conditions(optimum, hessian, tolerances, !is_last);
    if (is_last || (optimum.is_stationary && !has_moved)) {
      if (observed && optimum.has_false_curvature && problem.spec->has_speed_priors()) {
        search.objective.hessian_sample = problem.search_subsample;
        check_second_order_conditions(optimum, search.objective.approximate_hessian(search.get_point()),
                                      tolerances, false);
        optimum.uses_score_information = true;
      }
      return optimum;
    }
    if (!has_moved) continue;
    search.run_stage({problem.sample, search.objective.get_tolerance(), tolerances.deviance_decrease});
    optimum.is_accurate = false;
  }
}

}  // namespace speedirt
