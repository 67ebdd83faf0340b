#include "mcmc/gibbs/chain.hpp"

namespace speedirt::gibbs {

Chain::Chain(const JointPosterior& target, const Vector& point, Random stream)
    : posterior(target), random(stream), current(target.make_state(point)) {
  for (std::uint32_t& word : simd_random_state) word = static_cast<std::uint32_t>(random.uniform() * 0x1p32);
  variates.resize(target.responses.examinee_count, target.trait_count);
  for (float& variate : variates.reshaped()) variate = static_cast<float>(random.normal());
}

AcceptanceResult Chain::test_acceptance(const LogRatio& ratio) {
  const double sum = sum_terms(ratio);
  const double probability = std::isfinite(sum) ? std::exp(std::min(sum, 0.0)) : 0;
  return {probability, random.uniform() < probability};
}

LogRatio Chain::update_proposed(std::span<const Index> changed) {
  posterior.update_state(proposed, changed);
  return compute_prior_ratio(changed);
}

LogRatio Chain::compute_prior_ratio(std::span<const Index> changed) const {
  LogRatio ratio;
  for (const Index j : changed) {
    ratio.density += proposed.log_prior[j] - current.log_prior[j];
    ratio.parameter_jacobian += proposed.log_jacobian[j] - current.log_jacobian[j];
  }
  return ratio;
}

Eigen::VectorXf& Chain::get_logliks() {
  if (!cached_logliks) cached_logliks = posterior.compute_examinee_logliks(current, variates);
  return *cached_logliks;
}

const RandomWalkProposal::Step& RandomWalkProposal::draw_step(Random& random) {
  noise_.resize(factor_.rows());
  // Uniform on [-3/2, -1/2] and [1/2, 3/2], since a step near 0 would waste a likelihood evaluation.
  for (double& value : noise_) {
    const double u = (2 * random.uniform()) - 1;
    value = u + std::copysign(0.5, u);
  }
  return step_ = factor_.lazyProduct(noise_);
}

bool RandomWalkProposal::test_step(Chain& chain, const LogRatio& ratio) {
  constexpr double kTargetAcceptance = 0.28;
  const auto [probability, accepted] = chain.test_acceptance(ratio);
  if (chain.is_adapting) {
    const double rate = 2 * static_cast<double>(step_.size()) * std::pow(++update_count_, -2.0 / 3);
    const double growth = std::sqrt(1 + (std::min(1.0, rate) * (probability - kTargetAcceptance))) - 1;
    factor_ += (growth / noise_.squaredNorm()) * step_.lazyProduct(noise_.transpose());
  }
  return accepted;
}

void RandomWalkProposal::pool_covariances(std::span<RandomWalkProposal* const> proposals) {
  Matrix sum = Matrix::Zero(proposals[0]->factor_.rows(), proposals[0]->factor_.rows());
  for (const auto* proposal : proposals) sum += proposal->factor_.lazyProduct(proposal->factor_.transpose());
  const RandomWalkProposal pooled(sum / static_cast<double>(proposals.size()));
  for (auto* proposal : proposals) proposal->factor_ = pooled.factor_;
}

}  // namespace speedirt::gibbs
