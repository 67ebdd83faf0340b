#include "speedirt/fit.hpp"

#include "inference/assessment.hpp"
#include "support/memory_limits.hpp"
#include "support/text.hpp"

namespace speedirt {

Fit fit(const Model& model, const Responses& responses, const FitOptions& options, const Control& control) {
  if (!(options.accuracy >= 1e-5 && options.accuracy <= 100)) {
    throw std::invalid_argument(format_text("accuracy is ", options.accuracy,
                                            ". Give the error allowed in the deviance, from 1e-05 to 100."));
  }
  if (options.max_iterations < 1) throw std::invalid_argument("max_iterations must be at least 1.");
  TaskExecutor executor(control);
  ProblemSet problems(model, responses, ModelUse::kFit, options.max_iterations, executor);
  const Problem& problem = problems.problem;
  // Every search holds a Hessian, and a likelihood for each pattern.
  const Index size = problem.coordinates->size();
  check_memory_limit(multiply_sizes(std::max(options.restarts, 0),
                                    (size * size) + problem.search_subsample->count_patterns()),
                     "The searches from these restarts", "Give fewer restarts.");
  executor.report_progress("plain model", 0);
  std::optional<LocalSearch> unspeeded;
  if (problem.spec->is_speeded()) {
    unspeeded = find_plain_mode(problems.unspeeded, make_rough_options()).best;
    executor.report_progress("searching", 0.1);
  }
  MultistartResult mode =
      unspeeded ? find_speeded_mode(problem, *unspeeded, options) : find_plain_mode(problem, options);
  const Optimum optimum =
      refine_optimum(std::move(mode.best), {options.accuracy, problem}, options.standard_errors);
  std::optional<std::string> withholding_reason;
  if (unspeeded) {
    executor.report_progress("checking the evidence", 0.9);
    withholding_reason = check_speededness_evidence(model, problems, optimum.search, *unspeeded);
  }
  Fit result = assess_optimum(optimum, mode.max_optimum_gap, withholding_reason, options.standard_errors);
  result.problems.insert(result.problems.end(), problems.notes.begin(), problems.notes.end());
  result.examinees = static_cast<std::size_t>(problems.examinees);
  executor.report_progress("done", 1);
  return result;
}

double speed_gain(const Model& model, const Responses& responses, const Parameters& plain,
                  const Control& control) {
  TaskExecutor executor(control);
  const ProblemSet problems(model, responses, ModelUse::kFit, FitOptions().max_iterations, executor);
  if (!problems.problem.spec->is_speeded()) throw std::invalid_argument("Give a model of speededness.");
  const LocalSearch unspeeded = find_plain_mode(problems.unspeeded, make_rough_options(plain)).best;
  LocalSearch speeded = find_speeded_mode(problems.problem, unspeeded, make_rough_options()).best;
  const double tolerance = speeded.objective.get_tolerance() / 10;
  const double loglik = speeded.objective.evaluate_on_rule(speeded.get_point(), tolerance).loglik;
  return std::max(0.0, unspeeded.compute_deviance() + (2 * loglik));
}

}  // namespace speedirt
