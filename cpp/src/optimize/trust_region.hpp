#pragma once

// BFGS in a box-shaped trust region, within bounds. The state persists between calls, so a minimization can
// continue on a more accurate objective with the Hessian approximation that it has accumulated.

#include <cstdint>
#include <functional>
#include <limits>

#include "optimize/objective.hpp"
#include "optimize/quasi_newton.hpp"
#include "support/task_executor.hpp"

namespace speedirt {

enum class Termination : std::uint8_t {
  kConverged,
  kIterationLimit,
  kStalled,  // the trust region collapsed
  kStopped,  // by `should_stop`
};

struct MinimizerOptions {
  double function_tolerance = 0;  // converged when the predicted decrease is smaller
  int max_iterations = 500;
  // After this decrease the Hessian is approximated again: BFGS would need a step per coordinate to adapt.
  double hessian_refresh_decrease = std::numeric_limits<double>::infinity();
  std::function<bool()> should_stop;  // called before each step
};

class TrustRegionBfgs {
 public:
  // Keeps references to `box` and `executor`.
  TrustRegionBfgs(const Box& box, Eigen::VectorXd start, TaskExecutor& executor)
      : box_(&box), executor_(&executor), point_(std::move(start)) {}

  Termination minimize(Objective& objective, const MinimizerOptions& options);
  // Tries a few steps along plus and minus `direction`, and takes the first that lowers the objective by
  // more than `minimum_decrease`. Returns whether one did.
  bool try_direction(Objective& objective, const Eigen::VectorXd& direction, double minimum_decrease);
  // Replaces the BFGS approximation. Rows that make `hessian` indefinite are reduced to their diagonal.
  void set_hessian(const Eigen::MatrixXd& hessian);
  void copy_hessian(const TrustRegionBfgs& other) { inverse_hessian_ = other.inverse_hessian_; }
  // Adds direction * direction' to the approximation.
  void add_to_hessian(const Eigen::VectorXd& direction);

  // Of the quadratic model, in the largest trust region.
  [[nodiscard]] double predict_decrease() const { return solve_step(1).predicted_decrease; }
  [[nodiscard]] const Eigen::VectorXd& get_point() const { return point_; }
  [[nodiscard]] double get_value() const { return current_.value; }
  [[nodiscard]] const Eigen::MatrixXd& get_inverse_hessian() const { return inverse_hessian_; }

 private:
  [[nodiscard]] Step solve_step(double radius) const;

  const Box* box_;
  TaskExecutor* executor_;
  Eigen::VectorXd point_;
  Evaluation current_;
  Eigen::MatrixXd inverse_hessian_;
  int hessian_age_ = 0;  // in iterations
  double decrease_since_hessian_ = 0;
};

}  // namespace speedirt
