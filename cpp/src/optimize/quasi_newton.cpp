#include "optimize/quasi_newton.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

namespace speedirt {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

namespace {

// Brings the Cholesky factor U of inverse(active_set, active_set) = U'U up to date, from column `first` on.
// Eigen's own factorisations cannot grow by a column, and would restart whenever the active set changes.
void update_cholesky(const MatrixXd& inverse, const std::vector<Index>& active_set, Index first,
                     MatrixXd& upper) {
  for (Index k = first; k < std::ssize(active_set); ++k) {
    auto column = upper.col(k);
    for (Index i = 0; i < k; ++i)
      column[i] =
          (inverse(active_set[i], active_set[k]) - upper.col(i).head(i).dot(column.head(i))) / upper(i, i);
    const double diagonal = inverse(active_set[k], active_set[k]);
    column[k] = std::sqrt(std::max({diagonal - column.head(k).squaredNorm(), 1e-14 * diagonal, 1e-300}));
  }
}

}  // namespace

// An active-set method. Every iterate is feasible and better than the last, so it may stop early.
Step solve_bounded_step(const MatrixXd& inverse, const VectorXd& gradient, const VectorXd& low,
                        const VectorXd& high) {
  constexpr int kMaxActiveSetChanges = 40;
  const Index size = gradient.size();
  const VectorXd newton_step = -(inverse * gradient);
  Step step{VectorXd::Zero(size), VectorXd::Zero(size)};
  std::vector<Index> active_set;
  for (Index j = 0; j < size; ++j) {
    if ((low[j] == 0 && gradient[j] > 0) || (high[j] == 0 && gradient[j] < 0)) active_set.push_back(j);
  }
  const Index max_active_count = std::min(size, std::ssize(active_set) + kMaxActiveSetChanges);
  MatrixXd upper(max_active_count, max_active_count);
  Index factored_count = 0;
  for (int round = 0; round < kMaxActiveSetChanges; ++round) {
    // The model's gradient at the minimum on this face. It is 0 in the coordinates outside the active set.
    update_cholesky(inverse, active_set, factored_count, upper);
    factored_count = std::ssize(active_set);
    const auto factor = upper.topLeftCorner(factored_count, factored_count);
    VectorXd multipliers = step.change(active_set) - newton_step(active_set);
    factor.transpose().triangularView<Eigen::Lower>().solveInPlace(multipliers);
    factor.triangularView<Eigen::Upper>().solveInPlace(multipliers);
    VectorXd direction = newton_step - step.change;
    for (Index k = 0; k < factored_count; ++k) direction += multipliers[k] * inverse.col(active_set[k]);
    direction(active_set).setZero();
    VectorXd hessian_product = -gradient;
    hessian_product(active_set) += multipliers;

    double length = 1;
    Index blocking_index = -1;
    for (Index j = 0; j < size; ++j) {
      if (direction[j] == 0) continue;
      const double max_length = ((direction[j] > 0 ? high[j] : low[j]) - step.change[j]) / direction[j];
      if (max_length < length) {
        length = max_length;
        blocking_index = j;
      }
    }
    step.change += length * direction;
    step.hessian_product += length * (hessian_product - step.hessian_product);
    if (blocking_index >= 0) {
      step.change[blocking_index] =
          direction[blocking_index] > 0 ? high[blocking_index] : low[blocking_index];
      active_set.push_back(blocking_index);
      continue;
    }
    Index released_index = -1;
    double max_violation = 1e-10;
    for (Index k = 0; k < multipliers.size(); ++k) {
      const double violation =
          step.change[active_set[k]] == low[active_set[k]] ? -multipliers[k] : multipliers[k];
      if (violation > max_violation) {
        max_violation = violation;
        released_index = k;
      }
    }
    if (released_index < 0) break;
    active_set.erase(active_set.begin() + released_index);
    factored_count = released_index;
  }
  step.predicted_decrease = -step.change.dot(gradient + (step.hessian_product / 2));
  return step;
}

void update_inverse_hessian(MatrixXd& inverse, const Step& step, VectorXd gradient_change) {
  constexpr double kMinCurvatureRatio = 0.2;
  const double model_curvature = step.change.dot(step.hessian_product);
  double observed_curvature = step.change.dot(gradient_change);
  if (!(model_curvature > 0) || !gradient_change.allFinite()) return;
  if (observed_curvature < kMinCurvatureRatio * model_curvature) {
    const double damping =
        (1 - kMinCurvatureRatio) * model_curvature / (model_curvature - observed_curvature);
    gradient_change = damping * gradient_change + (1 - damping) * step.hessian_product;
    observed_curvature = kMinCurvatureRatio * model_curvature;
  }
  const VectorXd implied_step = inverse * gradient_change;
  const VectorXd half_update =
      (step.change * (1 + (gradient_change.dot(implied_step) / observed_curvature)) / 2 - implied_step) /
      observed_curvature;
  inverse.noalias() += half_update * step.change.transpose();
  inverse.noalias() += step.change * half_update.transpose();
}

}  // namespace speedirt
