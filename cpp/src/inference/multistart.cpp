#include "inference/multistart.hpp"

#include "inference/starts.hpp"
#include "model/validation.hpp"

namespace speedirt {
namespace {

// Without priors on the speed parameters, the likelihood often has optima that the family's starts miss.
constexpr int kRestartsWithoutPriors = 12;
// In the box's scale. Searches this close are taken to be in one basin.
constexpr double kMergeRadius = 0.4;
// Beyond this, a Hessian costs more than the steps that it would save over the first search's.
constexpr Index kLargeHessianSize = 200;

// Makes each free, negative discrimination positive, and keeps the item's logit at mean ability.
Vector reflect_negative_items(const Specification& spec, Vector values) {
  constexpr double kMinDiscrimination = 0.7;  // per standard deviation of ability
  const double mean = values[spec.get_index(kThetaMean)];
  const double sd = std::sqrt(values[spec.get_index(kThetaVar)]);
  for (Index item = 0; item < std::ssize(spec.items); ++item) {
    const Index a = spec.get_index(kDiscrimination, item);
    const Index b = spec.get_index(kDifficulty, item);
    if (values[a] >= 0 || !std::isnan(spec.fixed[a]) || !std::isnan(spec.fixed[b])) continue;
    const double discrimination = std::max(-values[a], kMinDiscrimination / sd);
    values[b] = mean + ((values[b] - mean) * values[a] / discrimination);
    values[a] = discrimination;
  }
  return values;
}

// Runs every start through the stages. After each, searches that have met continue as one, and those that
// are behind by more than the stage's margin are dropped.
MultistartResult run_multistart(const Problem& problem, const std::vector<Vector>& starts,
                                const std::vector<Stage>& stages) {
  const Box& box = problem.coordinates->box();
  std::vector<LocalSearch> searches;
  searches.reserve(starts.size());
  for (const Vector& start : starts) searches.emplace_back(problem, start);
  double max_optimum_gap = 0;
  std::size_t dropped_evaluations = 0;
  for (const Stage& stage : stages) {
    const bool is_first = &stage == stages.data();
    const double radius = is_first ? 2 * kMergeRadius : kMergeRadius;
    const auto has_met = [&](const LocalSearch& search, const LocalSearch& better) {
      return box.measure_step(search.get_point() - better.get_point()) < radius &&
             search.get_penalized_deviance() >= better.get_penalized_deviance();
    };
    // The best search runs first, so that the others can stop as soon as they meet it.
    searches[0].run_stage(stage);
    problem.executor->for_each(static_cast<int>(searches.size()) - 1, [&](int k) {
      if (is_first && box.scale.size() > kLargeHessianSize)
        searches[k + 1].minimizer.copy_hessian(searches[0].minimizer);
      searches[k + 1].run_stage(stage, [&] { return has_met(searches[k + 1], searches[0]); });
    });
    std::ranges::stable_sort(searches, {}, [](const LocalSearch& search) {
      return std::fmin(search.get_penalized_deviance(), kInfinity);
    });
    std::vector<LocalSearch> survivors;
    for (LocalSearch& search : searches) {
      const double excess =
          survivors.empty() ? 0 : search.get_penalized_deviance() - survivors[0].get_penalized_deviance();
      const auto is_duplicate = [&](const LocalSearch& better) { return has_met(search, better); };
      const bool is_distinct = survivors.empty() || (search.termination != Termination::kStopped &&
                                                     std::ranges::none_of(survivors, is_duplicate));
      if (is_distinct && excess <= stage.deviance_margin) {
        survivors.push_back(std::move(search));
        continue;
      }
      dropped_evaluations += search.objective.evaluation_count;
      if (is_distinct && !is_first) max_optimum_gap = std::fmax(max_optimum_gap, excess);
    }
    searches = std::move(survivors);
  }
  searches[0].objective.evaluation_count += dropped_evaluations;
  return {std::move(searches[0]), max_optimum_gap};
}

// With guessing, an item near the level of chance has an optimum at each sign of its discrimination, and a
// search rarely crosses between them. So the positive sign is tried wherever `result` has the negative one.
void retry_negative_items(MultistartResult& result, const std::vector<Stage>& stages) {
  const Problem& problem = result.best.objective.get_problem();
  const Vector values = result.best.get_values();
  const Vector reflected = reflect_negative_items(*problem.spec, values);
  if (reflected == values || !problem.spec->blocks[kGuessing].estimated) return;
  LocalSearch other = run_multistart(problem, {reflected}, stages).best;
  const std::size_t evaluation_count =
      result.best.objective.evaluation_count + other.objective.evaluation_count;
  if (other.get_penalized_deviance() < result.best.get_penalized_deviance()) result.best = std::move(other);
  result.best.objective.evaluation_count = evaluation_count;
}

// `deviance_tolerance` is in units of the sample's own sampling error. So is the margin, which allows for the
// decrease that a loosely converged search still has ahead of it.
Stage make_stage(const Problem& problem, const StratifiedData* sample, double quadrature_tolerance,
                 double deviance_tolerance, const StratifiedData* hessian_sample = nullptr) {
  const double scale = problem.get_subsample_scale(*sample);
  return {sample, quadrature_tolerance, deviance_tolerance * scale, hessian_sample,
          (10 + (15 * deviance_tolerance)) * scale};
}

}  // namespace

Tolerances::Tolerances(double accuracy, const Problem& problem)
    : deviance_error(accuracy * std::max(1.0, problem.sample->get_total_weight() / 5000)),
      // Examinees' errors add up as the root of their number, unless the model fits badly.
      quadrature(std::clamp(0.25 * deviance_error / std::sqrt(problem.sample->get_total_weight()),
                            kFinestTolerance, kCoarseTolerance)),
      deviance_decrease(std::max(deviance_error / 100, 1e-8)) {
  // With one speed node a fine rule costs little.
  if (!problem.spec->is_speeded()) quadrature = std::max(quadrature / 25, kFinestTolerance);
}

MultistartResult find_plain_mode(const Problem& problem, const FitOptions& options) {
  const Tolerances tolerances(options.accuracy, problem);
  std::vector<Vector> starts{make_classical_start(*problem.spec, *problem.initial_subsample)};
  assign_values(*problem.spec, options.start, starts[0]);
  for (int k = 0; options.start.empty() && k < options.restarts; ++k)
    starts.push_back(perturb_start(problem, starts[0], k));
  std::vector<Stage> stages;
  const bool is_rough = tolerances.deviance_error >= 1;
  if (options.start.empty() && (!is_rough || problem.search_subsample != problem.sample))
    stages.push_back(make_stage(problem, problem.search_subsample, kMediumTolerance, 3));
  // A new Hessian approximation costs more steps than it saves, unless the sample is larger than the last.
  const StratifiedData* hessian_sample =
      problem.search_subsample == problem.sample ? nullptr : problem.search_subsample;
  if (problem.intermediate_subsample != nullptr) {
    hessian_sample = problem.hessian_subsample;
    stages.push_back(
        make_stage(problem, problem.intermediate_subsample, kMediumTolerance, 0.1, hessian_sample));
  }
  stages.push_back({problem.sample, tolerances.quadrature, tolerances.deviance_decrease / (is_rough ? 1 : 10),
                    hessian_sample});
  MultistartResult result = run_multistart(problem, starts, stages);
  if (options.start.empty() && !is_rough) retry_negative_items(result, stages);
  return result;
}

MultistartResult find_speeded_mode(const Problem& problem, const LocalSearch& unspeeded,
                                   const FitOptions& options, std::size_t max_family_starts) {
  const Specification& spec = *problem.spec;
  const Specification& plain_spec = *unspeeded.objective.get_problem().spec;
  const Vector plain_values = unspeeded.get_values();
  const auto make_start = [&](const std::function<Start(Index)>& choose) {
    return make_speeded_start(problem, plain_spec, plain_values, choose);
  };
  std::vector<Vector> starts;
  std::size_t evaluation_count = unspeeded.objective.evaluation_count;
  if (problem.unextended != nullptr && options.start.empty()) {
    FitOptions rough = make_rough_options();
    rough.restarts = options.restarts;
    const LocalSearch simpler = find_speeded_mode(*problem.unextended, unspeeded, rough).best;
    starts = {make_extended_start(spec, *problem.unextended->spec, simpler.get_values())};
    evaluation_count = simpler.objective.evaluation_count;
  } else {
    // A sampler also comes here with a plain model, which has no starts of its own.
    starts.resize(1);
    if (options.start.empty() && spec.is_speeded())
      starts.resize(std::min(max_family_starts, spec.family->make_starts(spec.get_section_length(0)).size()));
    problem.executor->for_each(static_cast<int>(starts.size()), [&](int k) {
      starts[k] = make_start(
          [&](Index length) { return spec.is_speeded() ? spec.family->make_starts(length)[k] : Start{}; });
    });
    assign_values(spec, options.start, starts[0]);
  }
  const int default_restarts =
      spec.has_speed_priors() || problem.unextended != nullptr ? 0 : kRestartsWithoutPriors;
  const int restarts = options.restarts < 0 ? default_restarts : options.restarts;
  const std::size_t family_start_count = starts.size();
  for (int k = 0; options.start.empty() && k < restarts; ++k)
    starts.push_back(perturb_start(problem, starts[k % family_start_count], k));

  const Tolerances tolerances(options.accuracy, problem);
  std::vector<Stage> stages{make_stage(problem, problem.initial_subsample, 3 * kCoarseTolerance, 0.3),
                            make_stage(problem, problem.search_subsample, kCoarseTolerance,
                                       std::clamp(10 * tolerances.deviance_decrease, 0.03, 0.3))};
  if (problem.intermediate_subsample != nullptr) {
    stages.push_back(make_stage(problem, problem.intermediate_subsample, kCoarseTolerance, 0.03,
                                problem.hessian_subsample));
  }
  if (problem.search_subsample != problem.sample) {
    const double scale = problem.get_subsample_scale(*problem.search_subsample);
    stages.push_back({problem.sample, kCoarseTolerance, 0.03 * scale, nullptr, 10 * std::sqrt(scale)});
  }
  // The medium rule is skipped if it is nearly the final one.
  stages.push_back({problem.sample,
                    tolerances.quadrature > kMediumTolerance / 3 ? tolerances.quadrature : kMediumTolerance,
                    10 * tolerances.deviance_decrease});
  MultistartResult result = run_multistart(problem, starts, stages);
  result.best.objective.evaluation_count += evaluation_count;
  if (options.start.empty()) retry_negative_items(result, stages);

  // The plain model is a corner of the box, which has no gradient for a search to follow.
  if (spec.is_speeded() && !spec.has_speed_priors() &&
      result.best.termination != Termination::kIterationLimit &&
      result.best.get_penalized_deviance() > unspeeded.get_penalized_deviance()) {
    LocalSearch corner(problem, make_start([&](Index length) {
                         return Start{spec.family->get_unspeeded_values(length), 0.2};
                       }));
    corner.run_stage(stages.back());
    corner.objective.evaluation_count += result.best.objective.evaluation_count;
    if (corner.get_penalized_deviance() < result.best.get_penalized_deviance())
      result.best = std::move(corner);
  }
  return result;
}

}  // namespace speedirt
