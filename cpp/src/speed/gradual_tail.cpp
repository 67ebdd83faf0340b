#include "speed/gradual_tail.hpp"

#include "support/normal.hpp"

namespace speedirt::gradual {
namespace {

constexpr Index kGapCount = 121;  // equally spaced in logit
constexpr double kMaxLogit = 15;
constexpr Index kRateCount = 37;
constexpr double kLowestRate = -12;  // standardized
constexpr double kRateStep = 0.5;
constexpr double kGuessProbability = 0.2;
constexpr double kMaxLogRate = 100, kMinLogProbability = -700;  // against overflow and underflow

}  // namespace

TailPosterior::TailPosterior(Values speed, const Section& section)
    : gap_(1 / (1 + Eigen::ArrayXd::LinSpaced(kGapCount, kMaxLogit, -kMaxLogit).exp())),
      log_prior_((speed[kAlpha] * (-gap_).log1p()) + (speed[kBeta] * gap_.log())),
      log_base_(Eigen::ArrayX2d::Zero(kGapCount, 2)),
      log_guessed_(Eigen::ArrayXd::Zero(kGapCount)),
      standardized_rate_(kLowestRate + kRateStep * Eigen::ArrayXd::LinSpaced(kRateCount, 0, kRateCount - 1)),
      marginal_(kRateCount, 3) {
  // The first point also has the mass nearer to eta = 1, which is large for a U-shaped Beta.
  log_prior_[0] += std::log1p((kGapCount - 1) / (2 * kMaxLogit * speed[kBeta]));
  log_prior_ -= log_prior_.maxCoeff();
  log_prior_ -= std::log(log_prior_.exp().sum());
  for (const Index position : section.positions) {
    const double item_gap = 1 - (static_cast<double>(position) / static_cast<double>(section.length));
    log_base_.col(0) = (item_gap - gap_).min(0.0).log1p();
    log_base_.col(1) += log_base_.col(0);
    log_guessed_ += std::log(kGuessProbability) * (gap_ > item_gap).cast<double>();
  }
  for (Index r = 0; r < kRateCount; ++r) {
    const double z = standardized_rate_[r];
    marginal_.row(r) =
        normal_density(z) * compute_joint(speed[kMean] + (std::sqrt(speed[kVariance]) * z)).colwise().sum();
  }
  total_ = kRateStep * marginal_.colwise().sum() + kPositiveFloor;
}

Eigen::ArrayX3d TailPosterior::compute_joint(double log_rate) const {
  Eigen::ArrayX3d loglik(kGapCount, 3);
  loglik.leftCols<2>() = std::exp(std::min(log_rate, kMaxLogRate)) * log_base_;
  loglik.col(2) = loglik.col(1).max(log_guessed_);  // the larger of two terms of that likelihood
  return (loglik.colwise() + log_prior_).max(kMinLogProbability).exp();
}

double TailPosterior::find_lowest_rate(double tolerance) const {
  Index r = 0;
  while (r + 1 < kRateCount && (marginal_.row(r) < tolerance * total_).all()) ++r;
  return standardized_rate_[r];
}

Eigen::ArrayXd TailPosterior::compute_masses(double log_rate, double weight) const {
  return weight * (compute_joint(log_rate).rowwise() / total_).rowwise().maxCoeff();
}

double TailPosterior::sum_masses(const Eigen::ArrayXd& masses, double min_gap, double max_gap) const {
  const Index first =
      std::max<Index>(0, std::upper_bound(gap_.begin(), gap_.end(), min_gap) - gap_.begin() - 1);
  const Index last =
      std::min(kGapCount - 1, std::lower_bound(gap_.begin(), gap_.end(), max_gap) - gap_.begin());
  return masses.segment(first, last - first + 1).sum();
}

}  // namespace speedirt::gradual
