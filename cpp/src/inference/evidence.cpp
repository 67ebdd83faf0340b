// Whether the responses establish the speededness that a fit describes. docs/fitting.md gives the rule.

#include <deque>

#include "inference/assessment.hpp"
#include "inference/multistart.hpp"
#include "model/expectations.hpp"
#include "support/text.hpp"

namespace speedirt {
namespace {

// By which the speeded model's AIC must be below a plain model's.
constexpr double kRequiredAicGain = 6;
// Two estimates of the mean loss disagree if they differ by more than both of these.
constexpr double kMaterialPoints = 0.25;
constexpr double kMaxLossRatio = 2;
constexpr std::size_t kRicherStartCount = 2;
constexpr Index kMaxRicherParameters = 2000;  // a larger model would cost far more than the fit itself

// What speed terms gain on unspeeded responses beyond AIC's allowance. It grows as the parameters come to
// equal the examinees. And where the attempt probability depends on difficulty, each difficulty is also a
// loading on the speed trait, and fits noise as far as the item's curve leaves it free. The coefficients put
// the 95% point of the gain on simulated unspeeded exams below the required one.
double compute_overfitting_penalty(const Problem& problem) {
  const Specification& spec = *problem.spec;
  if (!spec.is_speeded()) return 0;
  const double parameters_per_examinee =
      std::min(1.0, static_cast<double>(problem.coordinates->size()) / problem.sample->get_total_weight());
  const auto is_loading = [&](const Coordinates::FreeParameter& free) {
    return spec.family->attempt_depends_on_difficulty() && free.block == &spec.blocks[kDifficulty];
  };
  const auto loading_count =
      static_cast<double>(std::ranges::count_if(problem.coordinates->free_parameters(), is_loading));
  const bool has_item_guessing = spec.blocks[kGuessing].estimated && !spec.blocks[kGuessing].common;
  return (14 * std::pow(parameters_per_examinee, 2)) +
         (loading_count * ((has_item_guessing ? 1.2 : 0.15) + (0.3 * parameters_per_examinee)));
}

// AIC with the effective number of parameters, trace(likelihood's Hessian / posterior's Hessian), so that a
// parameter counts as far as the data and not its prior determine it.
double compute_effective_aic(LocalSearch search) {
  const Problem& problem = search.objective.get_problem();
  const Vector& point = search.get_point();
  const Index size = problem.spec->size();
  const Matrix prior = problem.coordinates->add_prior_information(point, Matrix::Zero(size, size), true);
  search.objective.hessian_sample = problem.initial_subsample;
  search.minimizer.set_hessian(search.objective.approximate_hessian(point));
  const Vector prior_fraction = search.minimizer.get_inverse_hessian().cwiseProduct(prior).rowwise().sum();
  double parameter_count = 0;
  for (Index j = 0; j < point.size(); ++j)
    parameter_count += problem.coordinates->box().is_on_bound(point, j) ? 0 : 1 - prior_fraction[j];
  return (search.compute_deviance() / problem.sample->compute_design_effect()) + (2 * parameter_count) +
         compute_overfitting_penalty(problem);
}

double compute_mean_loss(const LocalSearch& search) {
  const Problem& problem = search.objective.get_problem();
  return compute_mean_loss(*problem.spec, problem.sample->stratum_weights, search.get_values());
}

double round_to_tenth(double value) { return (std::round(10 * value) / 10) + 0.0; }

struct PlainCandidate {
  Model model;
  LocalSearch search;
  double aic;
};

}  // namespace

std::optional<std::string> check_speededness_evidence(const Model& model, ProblemSet& problems,
                                                      const LocalSearch& speeded,
                                                      const LocalSearch& unspeeded) {
  const Problem& problem = problems.problem;
  const Specification& spec = *problem.spec;
  const auto is_speed = &Coordinates::FreeParameter::is_speededness_parameter;
  if (std::ranges::none_of(problem.coordinates->free_parameters(), is_speed)) return {};
  const double speeded_aic = compute_effective_aic(speeded);
  const double unspeeded_aic = compute_effective_aic(unspeeded);
  if (!(unspeeded_aic - speeded_aic > kRequiredAicGain)) {
    const double gain = std::max(0.0, unspeeded.compute_deviance() - speeded.compute_deviance());
    return format_text("The data show no clear speededness: the deviance is only ", round_to_tenth(gain),
                       " below the plain model's. Prefer the plain model.");
  }

  // Speed terms also absorb unequal discriminations, guessing and a skewed ability distribution.
  std::deque<Problem> plain_problems;
  // The larger the gain that a richer model would have to explain, the rougher its fit can be.
  const double accuracy = std::max(
      10.0, (unspeeded_aic - speeded_aic) / std::max(1.0, problem.sample->get_total_weight() / 5000));
  std::optional<PlainCandidate> best;
  const auto try_plain_model = [&](const std::string& core, bool flexible) {
    const Model plain{"logistic", core, {}, {}, true, {{"flexible", flexible ? 1 : 0}}};
    const Problem& added = plain_problems.emplace_back(problems.add_problem(plain));
    if (added.coordinates->size() > std::max(kMaxRicherParameters, problem.coordinates->size())) return;
    LocalSearch search = find_plain_mode(added, {.accuracy = accuracy, .restarts = 0}).best;
    const double aic = compute_effective_aic(search);
    if (aic < (best ? best->aic : unspeeded_aic)) best = {plain, std::move(search), aic};
  };
  for (const std::string& core : spec.core.richer_cores) try_plain_model(core, spec.shape_block >= 0);
  if (spec.shape_block < 0) try_plain_model(best ? best->model.core : model.core, true);
  if (!best || best->aic - speeded_aic > kRequiredAicGain) return {};

  // That plain model fits about as well, so the speed terms are tested again on top of it.
  best->search.run_stage({problem.sample, kMediumTolerance / 3, 0.03});
  best->aic = compute_effective_aic(best->search);
  Model richer{model.family, best->model.core, {}, {}, true, model.options};
  richer.options["flexible"] = best->model.options.at("flexible");
  richer.options.erase(spec.family->get_extension().value_or(""));
  const Problem richer_problem = problems.add_problem(richer);
  const LocalSearch richer_search =
      find_speeded_mode(richer_problem, best->search, make_rough_options(), kRicherStartCount).best;
  const std::string description =
      format_text("the core ", richer.core, richer.options["flexible"] != 0 ? " and flexible ability" : "");
  if (!(best->aic - compute_effective_aic(richer_search) > kRequiredAicGain)) {
    return format_text("The data show no clear speededness: the plain model with ", description,
                       " explains what the speed terms gain. Prefer that model.");
  }
  const double loss = compute_mean_loss(speeded);
  const double richer_loss = compute_mean_loss(richer_search);
  if (std::abs(loss - richer_loss) < kMaterialPoints ||
      std::max(loss, richer_loss) < kMaxLossRatio * std::min(loss, richer_loss))
    return {};
  return format_text("The data show speededness, but its size depends on the core: with ", description,
                     ", which fits better, the mean loss is ", round_to_tenth(richer_loss),
                     " points. Fit a model of speededness with those options.");
}

}  // namespace speedirt
