#include "mcmc/gibbs/proposal_adapter.hpp"

#include <Eigen/LU>

namespace speedirt::gibbs {
namespace {

// Slightly above the scale at which a logistic distribution matches a standard normal one.
constexpr double kLogisticScale = 0.6;

// The number of elements of a vector and a triangular matrix.
Index get_affine_size(Index trait_count) { return trait_count * (trait_count + 3) / 2; }

// One examinee's mean moments. They are 0 beyond the family's traits.
struct Moments {
  Moments(const Eigen::ArrayXXf& sums, Index examinee, Index trait_count, double count)
      : zeroth(sums(examinee, 0) / count) {
    for (Index d = 0, column = 1; d < trait_count; ++d) {
      first[d] = sums(examinee, column++) / count;
      for (Index k = 0; k <= d; ++k) second(d, k) = second(k, d) = sums(examinee, column++) / count;
    }
  }

  double zeroth;
  TraitVector first = TraitVector::Zero();
  TraitMatrix second = TraitMatrix::Zero();
};

}  // namespace

AdaptationStatistics::AdaptationStatistics(const JointPosterior& posterior)
    : moments(1 + posterior.global_coordinates.size(),
              Eigen::ArrayXXf::Zero(posterior.responses.examinee_count,
                                    1 + get_affine_size(posterior.trait_count))),
      products(Matrix::Zero(std::ssize(moments) + posterior.coordinates.size(), std::ssize(moments))) {}

void AdaptationStatistics::add_observation(Chain& chain, const ParameterRegression& regression) {
  const auto z = chain.variates.array();
  const auto add_moments = [&](Eigen::ArrayXXf& sums, const Eigen::ArrayXf& weights) {
    sums.col(0) += weights;
    for (Index d = 0, column = 1; d < z.cols(); ++d) {
      sums.col(column++) += weights * z.col(d);
      for (Index k = 0; k <= d; ++k) sums.col(column++) += weights * z.col(d) * z.col(k);
    }
  };
  ++count;
  regression.add_observation(chain.current.point, products);
  add_moments(moments[0], Eigen::ArrayXf::Ones(z.rows()));
  for (Index k = 0; k < regression.sd.size(); ++k) {  // a finite difference, with a random sign
    const double step = std::copysign(0.1 * regression.sd[k], chain.random.uniform() - 0.5);
    Vector point = chain.current.point;
    const double change = regression.apply_step(point, step * Vector::Unit(regression.sd.size(), k))[k];
    const auto logliks =
        chain.posterior.compute_examinee_logliks(chain.posterior.make_state(point), chain.variates);
    add_moments(moments[1 + k], (logliks - chain.get_logliks()) / static_cast<float>(change));
  }
}

void AdaptationStatistics::operator+=(const AdaptationStatistics& other) {
  count += other.count;
  for (std::size_t k = 0; k < moments.size(); ++k) moments[k] += other.moments[k];
  products += other.products;
}

ProposalAdapter::ProposalAdapter(const JointPosterior& posterior, const Vector& mode,
                                 const Matrix& covariance)
    : trait_count(posterior.trait_count), regression(posterior, mode, covariance) {
  proposal.setZero(posterior.responses.examinee_count, get_affine_size(trait_count));
  for (Index d = 1; d <= trait_count; ++d) proposal.col(get_affine_size(d) - 1).fill(kLogisticScale);
  flow.setZero(proposal.rows(), trait_count + (regression.sd.size() * proposal.cols()));
  flow_log_jacobian.setZero(regression.sd.size());
}

// Along a direction, the posterior mean of any f(variates) has the derivative Cov(f, derivative of the
// log-likelihood). Unlike a regression on the parameters, this loses no precision with many examinees. The
// flow is the affine one that gives the variates' mean and covariance those derivatives.
void ProposalAdapter::adapt(const AdaptationStatistics& statistics) {
  constexpr double kMinObservations = 20;
  const double count = statistics.count;
  if (count < kMinObservations) return;
  const double shrinkage = count / (count + 50);  // a noisy flow lowers the acceptance rate
  for (Index p = 0; p < proposal.rows(); ++p) {
    const Moments raw(statistics.moments[0], p, trait_count, count);
    const TraitVector& mean = raw.first;
    // One pseudo-observation of the prior keeps it nonsingular for an examinee whose proposals were rejected.
    const TraitMatrix covariance =
        raw.second - (mean * mean.transpose()) + (TraitMatrix::Identity() * ((1 / count) + 1e-3));
    const TraitMatrix lower = covariance.llt().matrixL();
    for (Index d = 0, column = 0; d < trait_count; ++d) {
      proposal(p, column++) = flow(p, d) = static_cast<float>(mean[d]);
      for (Index k = 0; k <= d; ++k) proposal(p, column++) = static_cast<float>(kLogisticScale * lower(d, k));
    }
    // With covariance = U U', the flow's matrix is dU U^-1. U is upper triangular, so ability is conditioned
    // on the speed traits, which the responses determine less well.
    const TraitMatrix inverse = TraitMatrix(covariance.inverse()).llt().matrixU();
    const TraitMatrix upper = inverse.inverse();
    for (Index k = 0, column = trait_count; k < flow_log_jacobian.size(); ++k) {
      const Moments weighted(statistics.moments[1 + k], p, trait_count, count);
      const TraitVector shift = weighted.first - (weighted.zeroth * mean);
      const TraitMatrix change = weighted.second - (weighted.zeroth * raw.second) -
                                 (shift * mean.transpose()) - (mean * shift.transpose());
      TraitMatrix whitened = (inverse * change * inverse.transpose()).triangularView<Eigen::Upper>();
      whitened.diagonal() /= 2;
      const TraitMatrix matrix = upper * whitened * inverse;
      for (Index d = 0; d < trait_count; ++d) {
        flow(p, column++) = static_cast<float>(shrinkage * shift[d]);
        for (Index e = d; e < trait_count; ++e)
          flow(p, column++) = static_cast<float>(shrinkage * matrix(d, e));
      }
    }
  }
  update_flow_log_jacobian();
  regression.fit_coefficients(statistics.products);
}

void ProposalAdapter::update_flow_log_jacobian() {
  flow_log_jacobian.setZero();
  for (Index k = 0, column = trait_count; k < flow_log_jacobian.size(); ++k) {
    for (Index d = 0; d < trait_count; column += 1 + trait_count - d, ++d)
      flow_log_jacobian[k] += flow.col(column + 1).cast<double>().sum();
  }
}

}  // namespace speedirt::gibbs
