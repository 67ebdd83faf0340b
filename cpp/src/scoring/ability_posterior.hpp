#pragma once

// Each examinee's posterior of ability, with the speed traits integrated out, as a continuous distribution.

#include "kernel/kernel.hpp"
#include "model/specification.hpp"

namespace speedirt {

// `Kernel::compute_posterior_means` as function x pattern.
Matrix compute_mean_matrix(const Kernel& kernel, const NodeFunctions& functions);

class AbilityMasses {
 public:
  AbilityMasses(const Specification& spec, const Stratum& stratum, const Vector& values);

  [[nodiscard]] const Eigen::ArrayXd& theta() const { return theta_; }
  // Ability node x pattern, for a batch of the stratum's patterns.
  [[nodiscard]] Matrix compute(const Stratum& batch, TaskExecutor& executor) const;

 private:
  Eigen::ArrayXd theta_;
  Tables tables_;
  NodeFunctions node_indicators_;
};

// The nodes can be more than a standard deviation apart, but the log mass is nearly quadratic. So it is
// interpolated by cubics, and integrated as piecewise linear.
class AbilityPosterior {
 public:
  // `theta` must outlive the object.
  AbilityPosterior(const Eigen::ArrayXd& theta, const Eigen::ArrayXd& mass);

  [[nodiscard]] double compute_quantile(double probability) const;

 private:
  const Eigen::ArrayXd* theta_;
  Index first_node_ = 0;                               // the node of the first step
  Eigen::ArrayXd log_density_, density_, cumulative_;  // [step]
};

}  // namespace speedirt
