#pragma once

// One chain's state, its Metropolis-Hastings test, and the random-walk proposal that the moves share.

#include <Eigen/Cholesky>

#include "mcmc/gibbs/joint_posterior.hpp"
#include "support/random.hpp"

namespace speedirt::gibbs {

// The terms of a log acceptance ratio.
struct LogRatio {
  double density = 0;  // of the parameter values, the variates and the responses
  double parameter_jacobian = 0, variate_jacobian = 0;
};

struct AcceptanceResult {
  double probability;
  bool accepted;
};

struct Chain {
  // The variates start as a draw from their prior.
  Chain(const JointPosterior& target, const Vector& point, Random stream);

  AcceptanceResult test_acceptance(const LogRatio& ratio);
  // Updates `proposed` after these coordinates of its point changed, and returns `compute_prior_ratio`.
  LogRatio update_proposed(std::span<const Index> changed);
  // The prior's terms for a random-walk step from `current` to `proposed` in these coordinates.
  [[nodiscard]] LogRatio compute_prior_ratio(std::span<const Index> changed) const;
  Eigen::VectorXf& get_logliks();

  const JointPosterior& posterior;
  Random random;
  std::array<std::uint32_t, kRandomStateWords> simd_random_state{};
  ParameterState current, proposed;
  Variates variates;
  std::optional<Eigen::VectorXf> cached_logliks;  // [examinee]; a move must update or reset it
  bool is_adapting = false;
  // Tests substitute a sum that omits a term, to show that they detect an invalid move.
  double (*sum_terms)(const LogRatio&) = [](const LogRatio& ratio) {
    return ratio.density + ratio.parameter_jacobian + ratio.variate_jacobian;
  };
};

// A symmetric proposal for a few coordinates. In warm-up, its covariance adapts to the acceptance rate in
// each direction (Vihola's robust adaptive Metropolis), and so fits the conditional posterior.
class RandomWalkProposal {
 public:
  static constexpr int kMaxDimension = 8;
  using Step = Eigen::Matrix<double, Eigen::Dynamic, 1, 0, kMaxDimension>;

  explicit RandomWalkProposal(const Matrix& covariance) : factor_(Matrix(covariance.llt().matrixL())) {}

  const Step& draw_step(Random& random);
  // Accepts or rejects the last step, and adapts if the chain is adapting.
  bool test_step(Chain& chain, const LogRatio& ratio);
  // Gives each proposal their mean covariance.
  static void pool_covariances(std::span<RandomWalkProposal* const> proposals);

 private:
  Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, 0, kMaxDimension, kMaxDimension> factor_;
  Step noise_, step_;
  double update_count_ = 0;
};

}  // namespace speedirt::gibbs
