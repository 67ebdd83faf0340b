#include "inference/profile_path.hpp"

#include <utility>

namespace speedirt {
namespace {

// The posterior's objective plus (position - target)^2 / (2 width^2), where the position is the parameter's
// value on the scale of its search.
class PenalizedObjective final : public PosteriorObjective {
 public:
  PenalizedObjective(const PosteriorObjective& posterior, Index parameter_index, const Block& block)
      : PosteriorObjective(posterior), parameter_index_(parameter_index), block_(&block) {}

  [[nodiscard]] double transform_value(double value) const {
    return block_->log_shift ? std::log(value + *block_->log_shift) : value;
  }
  [[nodiscard]] double invert_position(double position) const {
    return std::clamp(block_->log_shift ? std::exp(position) - *block_->log_shift : position,
                      block_->optimizer_bounds.low, block_->optimizer_bounds.high);
  }

  // With its gradient by the coordinates.
  [[nodiscard]] Evaluation compute_position(const Vector& point) const {
    const Coordinates& coordinates = *get_problem().coordinates;
    const Vector values = coordinates.to_values(point);
    const double derivative = block_->log_shift ? 1 / (values[parameter_index_] + *block_->log_shift) : 1;
    return {transform_value(values[parameter_index_]),
            coordinates.compute_jacobian(point, values).transpose() *
                Vector::Unit(values.size(), parameter_index_) * derivative};
  }

  void set_target(double target, double width) {
    target_ = target;
    width_ = width;
    has_new_target_ = true;
  }

  bool recenter(const Vector& point) override {
    const bool has_new_rule = PosteriorObjective::recenter(point);
    return std::exchange(has_new_target_, false) || has_new_rule;
  }

  Evaluation evaluate(const Vector& point) override {
    const Evaluation posterior = PosteriorObjective::evaluate(point);
    const Evaluation position = compute_position(point);
    const double residual = (position.value - target_) / width_;
    return {posterior.value + (residual * residual / 2),
            posterior.gradient + residual / width_ * position.gradient};
  }

  // The penalized deviance without the quadratic penalty, on a rule that is fine enough to compare distant
  // points.
  double compute_fine_deviance(const Vector& point) {
    constexpr double kDevianceError = 0.06;
    const double tolerance = 0.25 * kDevianceError / std::sqrt(get_problem().sample->get_total_weight());
    return -2 * (evaluate_on_rule(point, tolerance).loglik + compute_log_prior(point));
  }

 private:
  Index parameter_index_;
  const Block* block_;
  double target_ = 0, width_ = 1;
  bool has_new_target_ = false;
};

// Distances are from the mode, on the side that is traced.
struct Iterate : ProfilePoint {
  double target = 0, distance = 0;
};

}  // namespace

ProfilePath trace_profile(const LocalSearch& mode, Index parameter_index, int side, double critical_root) {
  constexpr int kMaxRounds = 25;
  constexpr double kRootTolerance = 0.1;  // the rest of the way is interpolated
  const Problem& problem = mode.objective.get_problem();
  const Block& parameter_block = problem.spec->find_block_of(parameter_index);
  const Block& block =
      parameter_block.constraint == Constraint::kExcess ? problem.spec->blocks[kDifficulty] : parameter_block;
  PenalizedObjective objective(mode.objective, parameter_index, block);
  TrustRegionBfgs minimizer = mode.minimizer;
  const Evaluation origin = objective.compute_position(mode.get_point());
  const double mode_deviance = objective.compute_fine_deviance(mode.get_point());
  const double se = std::sqrt(origin.gradient.dot(minimizer.get_inverse_hessian() * origin.gradient));
  const double unit = std::min(se, block.step_scale);
  minimizer.add_to_hessian(3 / unit * origin.gradient);

  ProfilePath path{side < 0 ? block.optimizer_bounds.low : block.optimizer_bounds.high, {}};
  const double max_distance = side * (objective.transform_value(path.end) - origin.value);
  Iterate inner{{mode.get_point()}};
  std::optional<Iterate> outer;
  double target = std::min(1.1 * critical_root * se, 1.5 * block.step_scale);
  for (int round = 1; max_distance - inner.distance > 1e-6; ++round) {
    objective.set_target(origin.value + (side * target), unit / 3);
    minimizer.minimize(objective, {.function_tolerance = 0.005, .max_iterations = 50});
    const Vector& point = minimizer.get_point();
    const double root = std::sqrt(std::fmax(objective.compute_fine_deviance(point) - mode_deviance, 0));
    const Iterate next{
        {point, root}, target, side * (objective.compute_position(point).value - origin.value)};
    const Iterate previous = inner;
    if (root > critical_root) {
      outer = next;
    } else {
      path.points.push_back(inner = next);
    }
    // The secant method, within a bracket once there is one.
    const Iterate& from = outer ? inner : previous;
    const Iterate& to = outer ? *outer : inner;
    const double increase = to.root_deviance - from.root_deviance;
    const double fraction = (critical_root - from.root_deviance) / std::max(increase, 1e-9);
    const double target_step = to.target - from.target;
    const double distance_step = to.distance - from.distance;
    if ((outer && (target_step < 0.03 * to.target || round == kMaxRounds)) ||
        (std::abs(root - critical_root) < kRootTolerance && fraction < 1.3)) {
      path.end =
          objective.invert_position(origin.value + (side * (from.distance + (fraction * distance_step))));
      path.points.push_back(
          {problem.coordinates->box().clamp_point(from.point + fraction * (to.point - from.point)),
           critical_root});
      break;
    }
    if (outer) {
      target = from.target + (std::clamp(fraction, 0.15, 0.85) * target_step);
    } else if (distance_step < 0.02 * target_step && std::abs(increase) < 0.02 &&
               to.target - to.distance > unit) {
      // A prior's support or a constraint holds the parameter.
      path.end = objective.invert_position(origin.value + (side * to.distance));
      break;
    } else if (round == kMaxRounds ||
               (from.distance > block.step_scale &&
                std::abs(increase) * (max_distance - to.distance) < distance_step * (critical_root - root))) {
      break;  // too flat to reach the critical value before the limit
    } else {
      target += std::min({(fraction - 1) * target_step, 2 * target_step, 3 * block.step_scale});
    }
  }
  return path;
}

}  // namespace speedirt
