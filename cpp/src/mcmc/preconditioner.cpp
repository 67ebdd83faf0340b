#include "mcmc/preconditioner.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>

namespace speedirt {
namespace {

using Eigen::MatrixXd, Eigen::VectorXd;

MatrixXd map_eigenvalues(const MatrixXd& matrix, double (*function)(double)) {
  const Eigen::SelfAdjointEigenSolver<MatrixXd> solver(matrix);
  return solver.eigenvectors() * solver.eigenvalues().unaryExpr(function).asDiagonal() *
         solver.eigenvectors().transpose();
}

// Shrunk toward the identity, which is the previous estimate in whitened coordinates.
MatrixXd estimate_covariance(const MatrixXd& columns) {
  const MatrixXd centered = columns.colwise() - columns.rowwise().mean();
  const double prior_weight = 0.3 * static_cast<double>(columns.rows()) + 3;
  MatrixXd sum = centered * centered.transpose();
  sum.diagonal().array() += prior_weight;
  return sum / (static_cast<double>(columns.cols()) + prior_weight);
}

}  // namespace

Preconditioner::Preconditioner(const VectorXd& mode, const MatrixXd& hessian, const ShearStructure& structure)
    : shear_(mode.size(), structure), center_(mode) {
  static constexpr double kMinEigenvalue = 0.45;
  const auto invert = [](double value) { return 1 / std::max(std::abs(value), kMinEigenvalue); };
  factor_ = map_eigenvalues(hessian, invert).llt().matrixL();
}

VectorXd Preconditioner::transform(const VectorXd& whitened) const {
  return shear_.transform(center_ + factor_.triangularView<Eigen::Lower>() * whitened);
}

VectorXd Preconditioner::inverse_transform(const VectorXd& point) const {
  return factor_.triangularView<Eigen::Lower>().solve(shear_.inverse_transform(point) - center_);
}

VectorXd Preconditioner::backpropagate(const VectorXd& point, VectorXd gradient) const {
  return factor_.triangularView<Eigen::Lower>().transpose() *
         shear_.backpropagate(point, std::move(gradient));
}

void Preconditioner::adapt(const MatrixXd& points, const MatrixXd& gradients) {
  shear_.adapt(points, gradients, factor_ * factor_.transpose());
  MatrixXd whitened(points.rows(), points.cols());
  MatrixXd whitened_gradients = whitened;
  for (Index d = 0; d < points.cols(); ++d) {
    whitened.col(d) = inverse_transform(points.col(d));
    whitened_gradients.col(d) = backpropagate(points.col(d), gradients.col(d));
  }
  // For a normal density, the geometric mean of the draws' covariance C and the inverse of the gradients'
  // covariance G is exact from few draws. With C = L L', it is L (L' G L)^(-1/2) L'.
  const MatrixXd root = estimate_covariance(whitened).llt().matrixL();
  const MatrixXd middle = map_eigenvalues(root.transpose() * estimate_covariance(whitened_gradients) * root,
                                          [](double value) { return 1 / std::sqrt(value); });
  center_ += factor_ * whitened.rowwise().mean();
  const MatrixXd update = (root * middle * root.transpose()).llt().matrixL();
  factor_ = factor_.triangularView<Eigen::Lower>() * update;
}

}  // namespace speedirt
