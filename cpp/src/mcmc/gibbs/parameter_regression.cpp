#include "mcmc/gibbs/parameter_regression.hpp"

#include <Eigen/Cholesky>

namespace speedirt::gibbs {

ParameterRegression::ParameterRegression(const JointPosterior& posterior, const Vector& mode,
                                         const Matrix& covariance)
    : center(mode(posterior.global_coordinates)),
      sd(covariance.diagonal()(posterior.global_coordinates).cwiseSqrt()),
      posterior_(posterior),
      coefficients_(Matrix::Zero(mode.size(), sd.size() + 1)) {
  const Matrix gram = covariance(global_, global_);
  const Matrix cross = covariance(global_, Eigen::indexing::all);
  coefficients_.leftCols(sd.size()) = gram.llt().solve(cross).transpose() * sd.asDiagonal();
}

Vector ParameterRegression::compute_predictors(const Vector& global) const {
  Vector predictors = Vector::Ones(global.size() + 1);
  for (Index k = 0; k < global.size(); ++k) {
    double offset = global[k] - center[k];
    // A bounded parameter predicts on its own scale, since its logit keeps growing where it has saturated.
    if (std::isfinite(posterior_.coordinates.free_parameters()[global_[k]].support.high))
      offset = 2 * std::sinh(offset / 2) * std::cosh(center[k] / 2) / std::cosh(global[k] / 2);
    predictors[k] = offset / sd[k];
  }
  return predictors;
}

Vector ParameterRegression::apply_step(Vector& point, const Eigen::Ref<const Vector>& step) const {
  const Vector moved = point(global_) + step;
  const Vector change = compute_predictors(moved) - compute_predictors(point(global_));
  point.noalias() += coefficients_ * change;
  point(global_) = moved;
  return change.head(step.size());
}

void ParameterRegression::add_observation(const Vector& point, Matrix& products) const {
  const Vector predictors = compute_predictors(point(global_));
  products.topRows(predictors.size()).noalias() += predictors * predictors.transpose();
  products.bottomRows(point.size()).noalias() += point * predictors.transpose();
}

void ParameterRegression::fit_coefficients(const Matrix& products) {
  constexpr double kPriorWeight = 30;  // of the current coefficients but the intercept, in observations
  Vector weights = Vector::Constant(coefficients_.cols(), kPriorWeight);
  weights[sd.size()] = 0;
  const Matrix gram = products.topRows(weights.size()) + Matrix(weights.asDiagonal());
  const Matrix cross = products.bottomRows(coefficients_.rows()) + (coefficients_ * weights.asDiagonal());
  coefficients_ = gram.llt().solve(cross.transpose()).transpose();
}

}  // namespace speedirt::gibbs
