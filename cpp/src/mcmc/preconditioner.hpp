#pragma once

// point = shear(center + factor * whitened), where `whitened` is approximately standard normal. The Jacobian
// determinant is constant. The methods are those of `Shear`.

#include "mcmc/shear.hpp"

namespace speedirt {

class Preconditioner {
 public:
  // `hessian` is that of the negative log density at `mode`. Flat directions get an SD of 1.5.
  Preconditioner(const Eigen::VectorXd& mode, const Eigen::MatrixXd& hessian,
                 const ShearStructure& structure);

  [[nodiscard]] Index get_dimension() const { return center_.size(); }
  [[nodiscard]] Eigen::VectorXd transform(const Eigen::VectorXd& whitened) const;
  [[nodiscard]] Eigen::VectorXd inverse_transform(const Eigen::VectorXd& point) const;
  [[nodiscard]] Eigen::VectorXd backpropagate(const Eigen::VectorXd& point, Eigen::VectorXd gradient) const;
  void adapt(const Eigen::MatrixXd& points, const Eigen::MatrixXd& gradients);

 private:
  Shear shear_;
  Eigen::VectorXd center_;
  Eigen::MatrixXd factor_;  // lower triangular
};

}  // namespace speedirt
