#include "optimize/trust_region.hpp"

#include <algorithm>
#include <cmath>

#include "optimize/inversion.hpp"

namespace speedirt {

using Eigen::Index;
using Eigen::VectorXd;

void TrustRegionBfgs::set_hessian(const Eigen::MatrixXd& hessian) {
  // Too weak to shorten a useful step within the trust region.
  const VectorXd ridge = 1e-5 * box_->scale.array().square().inverse();
  Eigen::MatrixXd regularized = hessian;
  regularized.diagonal() += ridge + 1e-7 * hessian.diagonal();
  inverse_hessian_ = invert_with_pivot_check(regularized, ridge / 2, *executor_).inverse;
  for (Index j = 0; j < point_.size(); ++j) {
    if (inverse_hessian_(j, j) == 0)
      inverse_hessian_(j, j) = 1 / std::fmax(std::abs(hessian(j, j)), ridge[j]);
  }
  hessian_age_ = 0;
  decrease_since_hessian_ = 0;
}

void TrustRegionBfgs::add_to_hessian(const VectorXd& direction) {
  const VectorXd solved = inverse_hessian_ * direction;  // Sherman-Morrison
  inverse_hessian_.noalias() -= solved * (solved / (1 + direction.dot(solved))).transpose();
}

Step TrustRegionBfgs::solve_step(double radius) const {
  return solve_bounded_step(inverse_hessian_, current_.gradient,
                            (box_->low - point_).cwiseMax(-radius * box_->scale),
                            (box_->high - point_).cwiseMin(radius * box_->scale));
}

bool TrustRegionBfgs::try_direction(Objective& objective, const VectorXd& direction,
                                    double minimum_decrease) {
  for (const double length : {0.5, -0.5, 0.12, -0.12}) {
    const VectorXd next = box_->clamp_point(point_ + length / box_->measure_step(direction) * direction);
    Evaluation trial = objective.evaluate(next);
    if (!(trial.value < current_.value - minimum_decrease)) continue;
    point_ = next;
    current_ = std::move(trial);
    return true;
  }
  return false;
}

Termination TrustRegionBfgs::minimize(Objective& objective, const MinimizerOptions& options) {
  constexpr double kMinRadius = 1e-5;
  constexpr double kShrinkFactor = 0.4;
  constexpr double kRoundingError = 3e-8;  // relative, in the objective's value
  constexpr double kBoundTolerance = 1e-12;
  constexpr double kMaxOvershoot = 10;  // an increase, over the predicted decrease
  // A larger Hessian costs more evaluations.
  const Index min_hessian_age = std::max<Index>(8, point_.size() / 25);
  if (objective.recenter(point_) || current_.gradient.size() != point_.size())
    current_ = objective.evaluate(point_);
  if (inverse_hessian_.rows() != point_.size()) set_hessian(objective.approximate_hessian(point_));
  double radius = 1;
  for (int iteration = 0;; ++iteration) {
    const Step step = solve_step(radius);
    if (step.predicted_decrease < options.function_tolerance &&
        (radius == 1 || predict_decrease() < options.function_tolerance))
      return Termination::kConverged;
    if (iteration >= options.max_iterations) return Termination::kIterationLimit;
    if (!(radius >= kMinRadius)) return Termination::kStalled;
    if (options.should_stop && options.should_stop()) return Termination::kStopped;

    VectorXd next = point_ + step.change;
    next = ((next - box_->low).array() < kBoundTolerance).select(box_->low, next);
    next = ((box_->high - next).array() < kBoundTolerance).select(box_->high, next);
    Evaluation trial = objective.evaluate(next);
    // Near the optimum the decrease is lost in rounding, and the trapezoid rule on the gradients is better.
    double decrease = current_.value - trial.value;
    if (std::abs(decrease) < kRoundingError * std::abs(current_.value))
      decrease = -step.change.dot(current_.gradient + trial.gradient) / 2;
    // A step that fails by far has left the region where the objective is quadratic, and would mislead BFGS.
    if (decrease > -kMaxOvershoot * step.predicted_decrease)
      update_inverse_hessian(inverse_hessian_, step, trial.gradient - current_.gradient);
    ++hessian_age_;
    if (!(decrease > 0) || !trial.gradient.allFinite()) {
      radius = kShrinkFactor * box_->measure_step(step.change);
      continue;
    }
    if (decrease > step.predicted_decrease / 2) radius = std::min(1.0, radius / kShrinkFactor);
    point_ = next;
    current_ = objective.recenter(point_) ? objective.evaluate(point_) : std::move(trial);
    decrease_since_hessian_ += decrease;
    if (hessian_age_ >= min_hessian_age && decrease_since_hessian_ > options.hessian_refresh_decrease)
      set_hessian(objective.approximate_hessian(point_));
  }
}

}  // namespace speedirt
