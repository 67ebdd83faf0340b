#pragma once

// The proposals that the chains fit together in warm-up, for the examinee move and the global move.

#include "mcmc/gibbs/chain.hpp"
#include "mcmc/gibbs/parameter_regression.hpp"

namespace speedirt::gibbs {

// Sums over observations of one or more chains.
struct AdaptationStatistics {
  explicit AdaptationStatistics(const JointPosterior& posterior);
  // Costs one likelihood evaluation for each global coordinate.
  void add_observation(Chain& chain, const ParameterRegression& regression);
  void operator+=(const AdaptationStatistics& other);

  double count = 0;
  // Examinee x moment (1, the variates and their products). The first is unweighted. Then, for each global
  // coordinate, the weight is the derivative of the examinee's log-likelihood along the regression.
  std::vector<Eigen::ArrayXXf> moments;
  Matrix products;  // see `ParameterRegression`
};

struct ProposalAdapter {
  // Each examinee's proposal starts at the prior, and the flow at 0. `covariance` is the coordinates'
  // marginal.
  ProposalAdapter(const JointPosterior& posterior, const Vector& mode, const Matrix& covariance);
  void adapt(const AdaptationStatistics& statistics);
  // Must follow any change of `flow`.
  void update_flow_log_jacobian();

  Index trait_count;
  Eigen::MatrixXf proposal;  // see `Kernels::update_variates`
  ParameterRegression regression;
  Eigen::MatrixXf flow;      // see `Kernels::apply_flow`
  Vector flow_log_jacobian;  // [global coordinate], for a unit change in its predictor
};

}  // namespace speedirt::gibbs
