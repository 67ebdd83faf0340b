#include "speedirt/profile.hpp"

#include <ranges>

#include "data/design.hpp"
#include "inference/assessment.hpp"
#include "inference/profile_path.hpp"

namespace speedirt {
namespace {

Vector flatten_parameters(const Specification& spec, const Parameters& named) {
  Vector values(spec.size());
  for (const Block& block : spec.blocks) {
    const auto found = named.find(block.name);
    if (found == named.end() || std::ssize(found->second) != block.size())
      throw std::invalid_argument("The fit is not of this model and these responses.");
    std::ranges::copy(found->second, values.begin() + block.first);
  }
  return values;
}

// Whether Wald's interval may be poor for any parameter: the likelihood is quadratic only well within
// `step_scale`.
bool needs_profile(const Specification& spec, const Block& block, const Vector& values, const Vector& se) {
  constexpr double kMaxQuadraticError = 0.05;
  // Wald's interval of a common guessing value covers too rarely as well.
  const bool is_profiled = block.is_speededness_parameter || block.common;
  for (Index index = block.first; is_profiled && index < block.end(); ++index) {
    const bool free = std::isnan(spec.fixed[index]) && !std::isnan(values[index]);
    const double derivative = block.log_shift ? 1 / (values[index] + *block.log_shift) : 1;
    if (free && !(se[index] * derivative < kMaxQuadraticError * block.step_scale)) return true;
  }
  return false;
}

// The parameters to trace: one for a value that items share, and none that the fixed values determine.
std::vector<Index> select_profiled_parameters(const Problem& problem, const Vector& values,
                                              const Vector& se) {
  const Specification& spec = *problem.spec;
  const Coordinates& coordinates = *problem.coordinates;
  const Vector sensitivity = coordinates.compute_jacobian(coordinates.to_point(values), values).cwiseAbs() *
                             Vector::Ones(coordinates.size());
  std::vector<Index> parameter_indices;
  for (const Block& block : spec.blocks) {
    if (!needs_profile(spec, block, values, se)) continue;
    for (Index index = block.first; index < block.end(); ++index) {
      const Index j = coordinates.get_coordinate_indices()[index];
      if (sensitivity[index] > 0 && (j < 0 || coordinates.free_parameters()[j].parameter_index == index))
        parameter_indices.push_back(index);
    }
  }
  return parameter_indices;
}

// Turns Wald intervals into the final ones, one profile at a time.
class IntervalBuilder {
 public:
  IntervalBuilder(const LocalSearch& mode, const Vector& values, const Fit& fit)
      : spec_(*mode.objective.get_problem().spec),
        coordinates_(*mode.objective.get_problem().coordinates),
        values_(values),
        lower_(flatten_parameters(spec_, fit.lower)),
        upper_(flatten_parameters(spec_, fit.upper)),
        below_(values - lower_),
        above_(upper_ - values) {
    const Coordinates::Sparse jacobian = coordinates_.compute_jacobian(mode.get_point(), values);
    covariance_ = jacobian * (jacobian * mode.minimizer.get_inverse_hessian()).transpose();
  }

  // From a point of a profile, another parameter can still move by the increase in deviance that is left. If
  // the likelihood is quadratic, that keeps it within its Wald interval.
  void widen(Index profiled, const ProfilePoint& from, double critical_root) {
    const Vector profile_values = coordinates_.to_values(from.point);
    for (Index index = 0; index < spec_.size(); ++index) {
      if (std::isnan(below_[index])) continue;
      const double squared_correlation = std::pow(covariance_(index, profiled), 2) /
                                         (covariance_(index, index) * covariance_(profiled, profiled));
      const double remaining_fraction = std::sqrt(
          std::fmax(0, (1 - squared_correlation) * (1 - std::pow(from.root_deviance / critical_root, 2))));
      set_interval(index,
                   std::min(lower_[index], profile_values[index] - (remaining_fraction * below_[index])),
                   std::max(upper_[index], profile_values[index] + (remaining_fraction * above_[index])));
    }
  }

  // For every item that shares the value.
  void replace(Index profiled, double low, double high) {
    const Index j = coordinates_.get_coordinate_indices()[profiled];
    for (Index index = 0; index < spec_.size(); ++index) {
      if (index == profiled || (j >= 0 && coordinates_.get_coordinate_indices()[index] == j))
        set_interval(index, low, high);
    }
  }

  [[nodiscard]] Profile get_intervals() const {
    return {spec_.get_named_values(lower_), spec_.get_named_values(upper_), {}};
  }

 private:
  void set_interval(Index index, double low, double high) {
    const Block& block = spec_.find_block_of(index);
    if (block.constraint != Constraint::kExcess) {
      const Interval support = spec_.joint_prior.densities[index].support();
      low = std::max({low, block.support.low, support.low});
      high = std::min({high, block.support.high, support.high});
    }
    lower_[index] = std::min(low, values_[index]);
    upper_[index] = std::max(high, values_[index]);
  }

  const Specification& spec_;
  const Coordinates& coordinates_;
  Vector values_, lower_, upper_, below_, above_;
  Matrix covariance_;
};

Vector restore_fixed_values(const Specification& spec, const Parameters& estimate) {
  return spec.fixed.array().isNaN().select(flatten_parameters(spec, estimate), spec.fixed);
}

bool is_unspeeded(const Problem& problem, const Fit& fit) {
  auto speed = problem.coordinates->free_parameters() |
               std::views::filter(&Coordinates::FreeParameter::is_speededness_parameter);
  return !speed.empty() && std::ranges::all_of(speed, [&](const Coordinates::FreeParameter& free) {
    return std::ranges::count(fit.unidentified, problem.spec->get_label(free.parameter_index)) > 0;
  });
}

// Where the data show no clear speededness, they set no bound on any of its parameters. The items' intervals
// are still widened along those profiles: slight speededness can displace them by several standard errors.
Profile with_unbounded_speed(const Specification& spec, const Vector& values, const Profile& intervals) {
  Vector lower = flatten_parameters(spec, intervals.lower);
  Vector upper = flatten_parameters(spec, intervals.upper);
  for (Index index = 0; index < spec.size(); ++index) {
    const Block& block = spec.find_block_of(index);
    if (!block.is_speededness_parameter || !std::isnan(spec.fixed[index])) continue;
    const Interval support = spec.joint_prior.densities[index].support();
    const bool is_excess = block.constraint == Constraint::kExcess;
    const double base = is_excess ? values[spec.get_index(kDifficulty, index - block.first)] : 0;
    lower[index] = std::min(values[index], base + std::max(block.optimizer_bounds.low, support.low));
    upper[index] = std::max(values[index], base + std::min(block.optimizer_bounds.high, support.high));
  }
  return {spec.get_named_values(lower), spec.get_named_values(upper), {}};
}

// At an estimate, on the medium rule and with a new Hessian approximation.
LocalSearch resume_search(const Problem& problem, const Vector& values) {
  LocalSearch mode(problem, values);
  mode.run_stage({problem.sample, kMediumTolerance, kInfinity, problem.search_subsample});
  return mode;
}

// The increase in deviance at the end of an interval. The plain model leaves the speed parameters
// unidentified, so near it their likelihood ratios exceed a chi-square. Where the likelihood ratio against it
// is barely significant, the critical value is that of their joint region. The excess falls as 1 / gain, like
// Bartlett's correction. Shares lie near their bounds, which errs the other way.
double compute_critical_value(const ProblemSet& problems, const LocalSearch& mode,
                              const std::vector<Index>& parameter_indices) {
  constexpr double kChiSquare95 = kZ95 * kZ95;
  constexpr std::array kJoint{kChiSquare95, kChiSquare95, 5.991, 7.815, 9.488};  // by degrees of freedom
  const Specification& spec = *problems.problem.spec;
  const auto is_share = [&](Index index) {
    return spec.find_block_of(index).constraint == Constraint::kSimplex;
  };
  if (!spec.is_speeded() || std::ranges::any_of(parameter_indices, is_share)) return kChiSquare95;
  const double likelihood_ratio =
      find_plain_mode(problems.unspeeded, make_rough_options()).best.compute_deviance() -
      mode.compute_deviance();
  const double joint = kJoint.at(std::min(parameter_indices.size(), kJoint.size() - 1));
  return kChiSquare95 + ((joint - kChiSquare95) * joint / std::fmax(likelihood_ratio, joint));
}

}  // namespace

Profile profile(const Model& model, const Responses& responses, const Fit& fit, const Control& control) {
  if (responses.sampling_weights)
    throw std::invalid_argument("Under sampling weights, use the fit's own intervals.");
  const Specification known(model, responses.items, validate_responses(responses), ModelUse::kKnown);
  const Vector estimate = flatten_parameters(known, fit.estimate);
  const Vector se = flatten_parameters(known, fit.se);
  Profile out{fit.lower, fit.upper, {}};
  if (std::ranges::none_of(known.blocks,
                           [&](const Block& block) { return needs_profile(known, block, estimate, se); }))
    return out;

  TaskExecutor executor(control);
  const ProblemSet problems(model, responses, ModelUse::kFit, FitOptions().max_iterations, executor);
  const Problem& problem = problems.problem;
  const Vector values = restore_fixed_values(*problem.spec, fit.estimate);
  const bool is_withheld = is_unspeeded(problem, fit);
  // Without priors, those profiles run along flat ridges to the bounds.
  if (is_withheld && !problem.spec->has_speed_priors())
    return with_unbounded_speed(*problem.spec, values, out);
  const LocalSearch mode = resume_search(problem, values);
  const std::vector<Index> parameter_indices = select_profiled_parameters(problem, values, se);
  const double critical_root = std::sqrt(compute_critical_value(problems, mode, parameter_indices));
  std::vector<ProfilePath> paths(2 * parameter_indices.size());  // [parameter][side]
  executor.for_each(static_cast<int>(paths.size()), [&](int k) {
    paths[k] = trace_profile(mode, parameter_indices[k / 2], k % 2 == 0 ? -1 : 1, critical_root);
  });
  IntervalBuilder intervals(mode, values, fit);
  for (std::size_t k = 0; k < paths.size(); ++k) {
    for (const ProfilePoint& point : paths[k].points)
      intervals.widen(parameter_indices[k / 2], point, critical_root);
  }
  for (std::size_t k = 0; k < parameter_indices.size(); ++k)
    intervals.replace(parameter_indices[k], paths[2 * k].end, paths[(2 * k) + 1].end);
  out = intervals.get_intervals();
  if (is_withheld) return with_unbounded_speed(*problem.spec, values, out);
  out.draws = draw_parameters(mode, mode.minimizer.get_inverse_hessian());
  return out;
}

Parameters laplace_draws(const Model& model, const Responses& responses, const Parameters& estimate,
                         const Control& control) {
  TaskExecutor executor(control);
  const ProblemSet problems(model, responses, ModelUse::kFit, FitOptions().max_iterations, executor);
  const Problem& problem = problems.problem;
  const LocalSearch mode = resume_search(problem, restore_fixed_values(*problem.spec, estimate));
  return draw_parameters(mode, mode.minimizer.get_inverse_hessian());
}

}  // namespace speedirt
