#pragma once

// A regression of all coordinates on the global ones, with one predictor for each. For any coefficients, a
// step along it is a shear: it preserves volume, and the negated step inverts it.

#include "mcmc/gibbs/joint_posterior.hpp"

namespace speedirt::gibbs {

class ParameterRegression {
 public:
  // The initial coefficients are those of a normal posterior with this mode and covariance.
  ParameterRegression(const JointPosterior& posterior, const Vector& mode, const Matrix& covariance);

  // Adds `step` to the global coordinates, and the predicted change to the rest. Returns the predictors'
  // change.
  Vector apply_step(Vector& point, const Eigen::Ref<const Vector>& step) const;
  // `products` has the least-squares sums: of predictor x predictor, and below them of coordinate x
  // predictor.
  void add_observation(const Vector& point, Matrix& products) const;
  void fit_coefficients(const Matrix& products);

  const Vector center, sd;  // [global coordinate], from the normal approximation

 private:
  // The standardized global coordinates, then a constant.
  [[nodiscard]] Vector compute_predictors(const Vector& global) const;

  const JointPosterior& posterior_;
  std::span<const Index> global_ = posterior_.global_coordinates;
  Matrix coefficients_;  // coordinate x predictor
};

}  // namespace speedirt::gibbs
