#include "speedirt/calibration.hpp"

#include <cmath>

#include "data/design.hpp"
#include "model/expectations.hpp"
#include "model/validation.hpp"
#include "scoring/node_posterior.hpp"
#include "scoring/scores.hpp"
#include "scoring/simulation.hpp"
#include "scoring/trait_model.hpp"
#include "support/memory_limits.hpp"
#include "support/random.hpp"

namespace speedirt {
namespace {

constexpr std::size_t kScoringDraws = 200;  // the draws add little to an examinee's own uncertainty

}  // namespace

struct Calibration::State {
  std::shared_ptr<const Specification> spec;
  Vector values;
  std::vector<Vector> draws;  // `values` alone if none were given
  LossReporting loss;

  [[nodiscard]] Forms arrange_forms(const Design& design) const {
    return spec->arrange_forms(design.forms, Values(values.data(), spec->items.size()));
  }

  [[nodiscard]] std::vector<Section> get_sections(const Design& design, std::size_t form,
                                                  std::size_t group) const {
    if (form >= design.forms.size() || group >= design.groups.size())
      throw std::invalid_argument("The form or group index is out of range for the design.");
    return spec->arrange_forms({design.forms[form]}, Values(values.data(), spec->items.size()))[0];
  }

  [[nodiscard]] Nodes make_nodes(const Design& design, std::size_t form, std::size_t group, double tolerance,
                                 std::vector<double> theta = {}) const {
    if (!(tolerance >= 1e-9 && tolerance <= 0.3))
      throw std::invalid_argument("tolerance must be from 1e-9 to 0.3.");
    return tabulate_nodes(*spec, values, draws[0], get_sections(design, form, group),
                          static_cast<Index>(group), tolerance, std::move(theta));
  }

  [[nodiscard]] Design check_responses(const Responses& responses) const {
    Design design = validate_responses(responses);
    if (responses.items != spec->items || design.sections != spec->design.sections ||
        design.groups != spec->design.groups) {
      throw DataError("The responses must have the calibration's items, sections and groups, in its order.");
    }
    if (design.models_blanks && !spec->design.models_blanks) {
      throw DataError("The calibration does not model blanks. Score them wrong, or skip them.");
    }
    return design;
  }

  [[nodiscard]] ScoringContext make_context(const Responses& responses, const Control& control) const {
    return {*spec, responses, StratifiedData(responses, arrange_forms(check_responses(responses)), false),
            TaskExecutor(control)};
  }

  // `count` evenly spaced draws, with repeats if there are fewer.
  [[nodiscard]] std::vector<Vector> select_draws(std::size_t count) const {
    std::vector<Vector> selected;
    selected.reserve(count);
    for (std::size_t k = 0; k < count; ++k) selected.push_back(draws[k * draws.size() / count]);
    return selected;
  }
  [[nodiscard]] std::vector<Vector> thin_draws(std::size_t count) const {
    return select_draws(std::min(count, draws.size()));
  }

  [[nodiscard]] Expectations average_expectations() const {
    const std::vector<Vector> selected = thin_draws(kScoringDraws / 2);
    Expectations mean{Vector::Zero(std::ssize(spec->items)), Vector::Zero(std::ssize(spec->items))};
    for (const Vector& draw : selected) {
      const Expectations at_draw = compute_expectations(
          *spec, arrange_forms(spec->design), spec->design.shares, draw, selected.size() == 1 ? 1e-5 : 5e-3);
      mean.unspeeded_score += at_draw.unspeeded_score / selected.size();
      mean.correct += at_draw.correct / selected.size();
    }
    return mean;
  }

  [[nodiscard]] Simulation simulate(Responses responses, std::uint64_t seed, const Control& control) const {
    TaskExecutor executor(control);
    const auto draw =
        static_cast<std::size_t>(Random(seed, UINT64_MAX).uniform() * static_cast<double>(draws.size()));
    Columns traits = simulate_responses(*spec, draws[draw], responses, seed, executor);
    return {std::move(responses), std::move(traits)};
  }
};

Calibration::Calibration(const Model& model, std::vector<std::string> items, const Parameters& values,
                         const Design& design) {
  const Design completed = complete_design(design, std::ssize(items));
  const Specification full_spec(model, items, completed, ModelUse::kKnown);
  Vector given = full_spec.fixed;
  assign_values(full_spec, values, given);
  std::vector<bool> skip(items.size());
  for (Index i = 0; i < std::ssize(skip); ++i)
    skip[i] = std::isnan(given[full_spec.get_index(kDifficulty, i)]);
  State state{std::make_shared<Specification>(model, std::move(items), completed, ModelUse::kKnown, skip)};
  state.values = complete_values(*state.spec, values);
  state.draws = {state.values};
  state_ = std::make_shared<State>(std::move(state));
}

Calibration::Calibration(State state) : state_(std::make_shared<State>(std::move(state))) {}

Calibration Calibration::with_draws(const Parameters& draws) const {
  std::vector<Vector> completed = complete_draws(*state_->spec, state_->values, draws);
  return Calibration(
      State{state_->spec, state_->values, std::move(completed), {{}, state_->loss.is_withheld}});
}

Calibration Calibration::with_fit_error(const Parameters& error_draws, bool loss_withheld) const {
  constexpr double kMaxRelativeError = 0.2;  // the RMSE of the mean loss, relative to that loss
  State state{state_->spec, state_->values, state_->draws, {{}, loss_withheld}};
  if (!loss_withheld && !error_draws.empty()) {
    std::vector<Vector> draws = complete_draws(*state.spec, state.values, error_draws);
    const double loss = compute_mean_loss(*state.spec, design().shares, state.values);
    double squared_error = 0;
    for (const Vector& draw : draws)
      squared_error += std::pow(compute_mean_loss(*state.spec, design().shares, draw) - loss, 2);
    if (squared_error > static_cast<double>(draws.size()) * std::pow(kMaxRelativeError * loss, 2))
      state.loss.draws = std::move(draws);
  }
  return Calibration(std::move(state));
}

const std::vector<std::string>& Calibration::items() const { return state_->spec->items; }

const Design& Calibration::design() const { return state_->spec->design; }

Parameters Calibration::values() const { return state_->spec->get_named_values(state_->values); }

std::vector<double> Calibration::proportion_correct() const {
  const Vector correct = state_->average_expectations().correct;
  return {correct.begin(), correct.end()};
}

std::vector<double> Calibration::speed_loss() const {
  if (state_->loss.is_withheld) return std::vector<double>(items().size(), kNaN);
  const Expectations expectations = state_->average_expectations();
  const Vector loss = expectations.unspeeded_score - expectations.correct;
  return {loss.begin(), loss.end()};
}

Columns Calibration::score(const Responses& responses, const Control& control) const {
  return compute_scores(state_->make_context(responses, control), state_->thin_draws(kScoringDraws),
                        state_->loss);
}

Columns Calibration::score_intervals(const Responses& responses, const FitError& error,
                                     const Control& control) const {
  const std::vector<Vector> axes =
      error.nearby.empty() ? std::vector<Vector>() : with_draws(error.nearby).state_->draws;
  return compute_trait_intervals(state_->make_context(responses, control), state_->values,
                                 {axes, static_cast<double>(error.examinees)},
                                 state_->select_draws(error.unspeeded ? 0 : kIntervalDrawCount));
}

Columns Calibration::loss_intervals(const Responses& responses, const FitError& error,
                                    const Control& control) const {
  return compute_loss_intervals(state_->make_context(responses, control),
                                state_->thin_draws(error.unspeeded ? 0 : kScoringDraws));
}

ScorerInputs Calibration::make_scorer_inputs(const Design& design) const {
  const Design completed = state_->check_responses({.items = items(), .design = design});
  return {state_->spec, completed, state_->arrange_forms(completed), state_->thin_draws(kScoringDraws),
          state_->loss};
}

Columns Calibration::class_probabilities(const Responses& responses, const Control& control) const {
  return compute_class_probabilities(state_->make_context(responses, control),
                                     state_->thin_draws(kScoringDraws));
}

Columns Calibration::plausible_values(const Responses& responses, std::size_t count, std::uint64_t seed,
                                      const Control& control) const {
  if (count == 0) throw std::invalid_argument("The count of plausible values must be at least 1.");
  check_count_limit(multiply_sizes(count), limits::plausible_values, "plausible values of each trait",
                    "Draw fewer.");
  check_memory_limit(multiply_sizes(count, 2, responses.examinees(), get_trait_names(*state_->spec).size()) +
                         multiply_sizes(count, state_->values.size()),
                     "These plausible values", "Draw fewer, or score the examinees in batches.");
  return draw_plausible_values(state_->make_context(responses, control), state_->select_draws(count), seed);
}

std::vector<double> Calibration::person_loglik(const Responses& responses, const Control& control) const {
  return compute_person_loglik(state_->make_context(responses, control), state_->values);
}

std::vector<double> Calibration::loglik_by_draw(const Responses& responses, const Control& control) const {
  check_memory_limit(multiply_sizes(state_->draws.size(), responses.examinees()), "The log-likelihoods",
                     "Score the examinees in batches.");
  return compute_loglik_by_draw(state_->make_context(responses, control), state_->draws);
}

Columns Calibration::conditional_deviance(const Responses& responses, const Control& control) const {
  if (state_->spec->family->has_classes()) {
    throw std::invalid_argument(
        "A latent class has no posterior mean, so only the marginal deviance is defined.");
  }
  const ScoringContext context = state_->make_context(responses, control);
  Columns scores = compute_scores(context, state_->thin_draws(kScoringDraws), {}, true);
  std::vector<double> at_mean = compute_deviance_at_means(context, state_->values, scores);
  return {{"mean", std::move(scores.back().second)}, {"at_mean", std::move(at_mean)}};
}

Simulation Calibration::simulate(std::size_t examinees, std::uint64_t seed, const Control& control) const {
  if (examinees == 0) throw std::invalid_argument("The number of examinees must be at least 1.");
  check_size(examinees, items().size());
  return state_->simulate(assign_strata(items(), design(), examinees), seed, control);
}

Simulation Calibration::replicate(const Responses& responses, std::uint64_t seed,
                                  const Control& control) const {
  Responses layout{items(), {}, state_->check_responses(responses), responses.form, responses.group};
  layout.design.models_blanks = design().models_blanks;
  layout.form.resize(responses.examinees());
  layout.group.resize(responses.examinees());
  Simulation simulation = state_->simulate(std::move(layout), seed, control);
  for (std::size_t k = 0; k < responses.cells.size(); ++k) {
    if (responses.cells[k] == cell::absent) simulation.responses.cells[k] = cell::absent;
  }
  return simulation;
}

Nodes Calibration::nodes(std::size_t form, std::size_t group, double tolerance,
                         std::vector<double> theta) const {
  return state_->make_nodes(design(), form, group, tolerance, std::move(theta));
}

SectionNodes Calibration::examinees_at(std::size_t form, std::size_t group, std::ptrdiff_t part,
                                       const std::vector<double>& scores) const {
  return compute_examinee_traits(*state_->spec, state_->draws[0], state_->get_sections(design(), form, group),
                                 static_cast<Index>(group), part, scores);
}

std::vector<double> Calibration::chance_of_losing(const Responses& responses,
                                                  const std::vector<std::ptrdiff_t>& points, double tolerance,
                                                  const Control& control) const {
  const Design design = state_->check_responses(responses);
  if (points.size() != responses.examinees())
    throw std::invalid_argument("points must have one value for each examinee.");
  std::map<std::pair<std::size_t, std::size_t>, std::vector<Index>> stratum_rows;  // by form and group
  for (Index row = 0; row < std::ssize(points); ++row) {
    if (points[row] <= 0 || points[row] > std::ssize(items())) continue;
    const std::size_t form = responses.form.empty() ? 0 : responses.form[row];
    stratum_rows[{form, responses.group.empty() ? 0 : responses.group[row]}].push_back(row);
  }
  TaskExecutor executor(control);
  const auto codes = CodeMatrix::Map(responses.cells.data(), std::ssize(points), std::ssize(items()));
  std::vector<double> probabilities(points.size());
  for (const auto& [stratum, rows] : stratum_rows) {
    const Nodes nodes = state_->make_nodes(design, stratum.first, stratum.second, tolerance);
    std::vector<Index> minimum_points;
    for (const Index row : rows) minimum_points.push_back(points[row]);
    const Eigen::ArrayXd result =
        compute_loss_probabilities(nodes, codes(rows, Eigen::indexing::all), minimum_points, executor);
    for (Index k = 0; k < result.size(); ++k)
      probabilities[rows[k]] = state_->loss.is_withheld ? kNaN : result[k];
  }
  return probabilities;
}

}  // namespace speedirt
