#pragma once

// The quadratic model behind a trust-region BFGS minimizer with bounds. It keeps the inverse Hessian,
// so a step costs n^2, plus the cube of the number of coordinates at a bound.

#include <Eigen/Core>

namespace speedirt {

struct Step {
  Eigen::VectorXd change;
  Eigen::VectorXd hessian_product;  // Hessian * change
  double predicted_decrease = 0;    // by the quadratic model
};

// The model's minimum within low <= change <= high, which must contain 0.
Step solve_bounded_step(const Eigen::MatrixXd& inverse, const Eigen::VectorXd& gradient,
                        const Eigen::VectorXd& low, const Eigen::VectorXd& high);

// The BFGS update from the change in the gradient over a step. Powell's damping keeps the model convex.
void update_inverse_hessian(Eigen::MatrixXd& inverse, const Step& step, Eigen::VectorXd gradient_change);

}  // namespace speedirt
