#pragma once

// What a minimizer requires of a function. Nothing in this directory knows a model.

#include <Eigen/Core>

namespace speedirt {

struct Box {
  Eigen::VectorXd low, high;
  Eigen::VectorXd scale;  // the trust region's largest half-width in each coordinate

  [[nodiscard]] Eigen::VectorXd clamp_point(const Eigen::VectorXd& point) const {
    return point.cwiseMax(low).cwiseMin(high);
  }
  // The maximum norm, in units of `scale`.
  [[nodiscard]] double measure_step(const Eigen::VectorXd& step) const {
    return step.size() == 0 ? 0 : step.cwiseQuotient(scale).lpNorm<Eigen::Infinity>();
  }
  [[nodiscard]] bool is_on_bound(const Eigen::VectorXd& point, Eigen::Index j) const {
    return point[j] == low[j] || point[j] == high[j];
  }
};

struct Evaluation {
  double value = 0;
  Eigen::VectorXd gradient;
};

class Objective {
 public:
  virtual ~Objective() = default;

  // An objective may be a local approximation, such as a sum over quadrature nodes. This call lets it
  // recenter at `point`. Returns true if earlier evaluations are no longer comparable with later ones.
  virtual bool recenter(const Eigen::VectorXd& point) = 0;
  virtual Evaluation evaluate(const Eigen::VectorXd& point) = 0;
  // Positive semidefinite.
  [[nodiscard]] virtual Eigen::MatrixXd approximate_hessian(const Eigen::VectorXd& point) const = 0;
};

}  // namespace speedirt
