// The observed information, which in a large sample costs more than the whole search.

#include <Eigen/Cholesky>
#include <optional>

#include "inference/local_search.hpp"
#include "model/log_prior.hpp"

namespace speedirt {
namespace {

constexpr Index kInitialSubsampleCount = 8;
constexpr Index kSubsamplingRatio = 64;  // patterns in the sample per pattern in a subsample
constexpr Index kMinSubsampleSize = 1000;
constexpr Index kMaxSubsampleSize = 5000;
constexpr Index kMaxDirections = 10;         // each costs about a thirtieth of the whole sample's information
constexpr double kMaxRelativeError = 0.015;  // of any standard error
constexpr double kDifferenceStep = 0.2;      // in standard errors
// The information of a longer section costs over 30 gradients, and is taken on a coarse rule and corrected.
constexpr Index kLongSection = 100;
constexpr double kCoarseHessianTolerance = 3e-2;

Matrix compute_mean(const std::vector<Matrix>& terms) {
  Matrix sum = terms[0];
  for (Index k = 1; k < std::ssize(terms); ++k) sum += terms[k];
  return sum / static_cast<double>(terms.size());
}

// [coordinate]: the relative uncertainty of the standard error from the mean of these estimates.
Vector compute_relative_errors(const std::vector<Matrix>& estimates, const Matrix& covariance) {
  const Matrix mean = compute_mean(estimates);
  Eigen::ArrayXd squares = Eigen::ArrayXd::Zero(mean.rows());
  for (const Matrix& estimate : estimates) {
    const Vector change = (covariance * (estimate - mean)).cwiseProduct(covariance).rowwise().sum();
    squares += (change.array() / covariance.diagonal().array().max(1e-300) / 2).square();
  }
  return (squares / static_cast<double>(estimates.size() * (estimates.size() - 1))).sqrt();
}

// The inverse in the `free` coordinates and 0 in the others, if it is positive definite there.
std::optional<Matrix> invert_submatrix(const Matrix& matrix, const std::vector<Index>& free) {
  const Eigen::LLT<Matrix> factor(matrix(free, free));
  if (factor.info() != Eigen::Success) return {};
  Matrix inverse = Matrix::Zero(matrix.rows(), matrix.cols());
  inverse(free, free) = Matrix(factor.solve(Matrix::Identity(std::ssize(free), std::ssize(free))));
  return inverse;
}

// Makes estimate * step = change, and keeps what it says of the directions conjugate to the step (DFP).
void apply_secant_update(Matrix& estimate, const Vector& step, const Vector& change) {
  const Vector unit = change / step.dot(change);
  const Vector implied = estimate * step;
  estimate += ((step.dot(implied) + step.dot(change)) * unit * unit.transpose()) -
              (unit * implied.transpose()) - (implied * unit.transpose());
}

class InformationEstimator {
 public:
  InformationEstimator(const Problem& problem, const Vector& point, double tolerance)
      : problem_(problem),
        point_(point),
        values_(problem.coordinates->to_values(point)),
        tolerance_(tolerance) {
    for (Index j = 0; j < point.size(); ++j) {
      if (!problem.coordinates->box().is_on_bound(point, j)) free_.push_back(j);
    }
  }

  [[nodiscard]] Likelihood with_quadrature(Likelihood likelihood, double tolerance) const {
    likelihood.adapt_quadrature(values_, {.tolerance = tolerance, .with_hessian = true});
    return likelihood;
  }

  [[nodiscard]] Matrix compute_information(Likelihood& likelihood) const {
    return problem_.coordinates->add_prior_information(point_, likelihood.compute_information(values_, true),
                                                       false);
  }

  // What the coordinates' own curvature adds to the Hessian. It vanishes at the exact optimum of this rule,
  // but the little gradient that is left would bias the weakest directions.
  [[nodiscard]] Matrix compute_link_curvature(Likelihood& likelihood) const {
    const Coordinates& coordinates = *problem_.coordinates;
    Vector parameter_gradient = likelihood.evaluate(values_, true).gradient;
    compute_log_prior(problem_.spec->joint_prior, values_, parameter_gradient, nullptr);
    const auto transform_gradient = [&](const Vector& point) {
      return Vector(coordinates.compute_jacobian(point, coordinates.to_values(point)).transpose() *
                    parameter_gradient);
    };
    const Vector center_gradient = transform_gradient(point_);
    Matrix sum = Matrix::Zero(point_.size(), point_.size());
    for (Index j = 0; j < point_.size(); ++j) {
      const double step = point_[j] == coordinates.box().high[j] ? -1e-7 : 1e-7;
      sum.col(j) =
          (transform_gradient(point_ + step * Vector::Unit(point_.size(), j)) - center_gradient) / step;
    }
    return (sum + sum.transpose()) / 2;
  }

  // A coarse rule gives the items' block well, and the speed parameters badly, since most of their curvature
  // cancels against the items'. A difference of gradients along each one's profile corrects that.
  [[nodiscard]] std::optional<Matrix> correct_coarse_rule(Likelihood& full_likelihood,
                                                          const Matrix& covariance) {
    std::vector<Index> speed;
    for (const Index j : free_) {
      if (problem_.coordinates->free_parameters()[j].is_speededness_parameter()) speed.push_back(j);
    }
    if (std::ssize(speed) > kMaxDirections) return {};
    Likelihood coarse = with_quadrature(full_likelihood, kCoarseHessianTolerance);
    std::vector<Matrix> estimate{compute_information(coarse) - compute_link_curvature(coarse)};
    for (const Index j : speed) {
      if (!apply_gradient_difference(full_likelihood,
                                     invert_submatrix(estimate[0], free_).value_or(covariance), j, estimate))
        return {};
    }
    if (!invert_submatrix(estimate[0], free_)) return {};
    return estimate[0];
  }

  // Subsamples give most directions well. In the few weak ones they are mostly noise, and there a difference
  // of the whole sample's gradients replaces them. Nothing, if some standard error stays imprecise.
  [[nodiscard]] std::optional<Matrix> estimate_from_subsamples(Likelihood& full_likelihood,
                                                               Matrix covariance) {
    const Vector& scale = problem_.coordinates->box().scale;
    const auto is_weak = [&](Index j) { return covariance(j, j) > std::pow(0.3 * scale[j], 2); };
    if (std::ranges::any_of(free_, is_weak)) return {};  // far from quadratic
    const Index size =
        std::min(full_likelihood.get_sample().count_patterns() / kSubsamplingRatio, kMaxSubsampleSize);
    std::vector<Matrix> estimates;
    for (Index subsample_count = kInitialSubsampleCount;;) {
      for (Index k = std::ssize(estimates); k < subsample_count; ++k) {
        const StratifiedData subsample =
            full_likelihood.get_sample().subsample(size + (k * size / 101));  // another stride picks others
        Likelihood likelihood = with_quadrature({*problem_.spec, subsample, *problem_.executor}, tolerance_);
        estimates.push_back(compute_information(likelihood));
        for (const auto& [step, change] : differences_) apply_secant_update(estimates.back(), step, change);
      }
      const std::optional<Matrix> inverse = invert_submatrix(compute_mean(estimates), free_);
      if (inverse) covariance = *inverse;
      Index worst = 0;
      const Vector errors = compute_relative_errors(estimates, covariance)(free_);
      const double max_error = errors.maxCoeff<Eigen::PropagateNaN>(&worst);
      if (inverse && max_error < kMaxRelativeError) return compute_mean(estimates);
      if (!std::isfinite(max_error)) return {};
      // An error that is spread over many coordinates needs more examinees.
      const Index remaining_directions = kMaxDirections - std::ssize(differences_);
      if (differences_.size() >= 3 && (errors.array() >= kMaxRelativeError).count() > remaining_directions) {
        subsample_count *= 2;
        if (2 * subsample_count * size > full_likelihood.get_sample().count_patterns()) return {};
        continue;
      }
      if (remaining_directions == 0 ||
          !apply_gradient_difference(full_likelihood, covariance, free_[worst], estimates))
        return {};
    }
  }

 private:
  // Corrects the `estimates` along the profile of coordinate `j`, as far as earlier differences have not.
  // False if the curvature there is not positive.
  bool apply_gradient_difference(Likelihood& full_likelihood, const Matrix& covariance, Index j,
                                 std::vector<Matrix>& estimates) {
    if (differences_.empty()) gradient_ = compute_gradient(full_likelihood, point_);
    Vector step = Vector::Zero(point_.size());
    step(free_) = covariance(free_, j);
    for (const auto& [earlier, change] : differences_)
      step -= step.dot(change) / earlier.dot(change) * earlier;
    step *= kDifferenceStep / std::sqrt(std::abs(step.dot(compute_mean(estimates) * step)));
    step = problem_.coordinates->box().clamp_point(point_ + step) - point_;
    const Vector change = compute_gradient(full_likelihood, point_ + step) - gradient_;
    if (!(step.dot(change) > 0)) return false;
    for (Matrix& estimate : estimates) apply_secant_update(estimate, step, change);
    differences_.emplace_back(step, change);
    return true;
  }

  // Of half the penalized deviance.
  [[nodiscard]] Vector compute_gradient(Likelihood& likelihood, const Vector& point) const {
    const Vector values = problem_.coordinates->to_values(point);
    Vector ascent;
    problem_.coordinates->add_prior(point, values, likelihood.evaluate(values, true).gradient, ascent);
    return -ascent;
  }

  const Problem& problem_;
  const Vector& point_;
  Vector values_;
  double tolerance_;
  std::vector<Index> free_;                             // the coordinates that are not on a bound
  Vector gradient_;                                     // at `point_`
  std::vector<std::pair<Vector, Vector>> differences_;  // conjugate steps, and their changes of gradient
};

}  // namespace

Matrix LocalSearch::compute_observed_information(double tolerance) const {
  const Problem& problem = objective.get_problem();
  InformationEstimator estimator(problem, get_point(), tolerance);
  Likelihood full_likelihood = estimator.with_quadrature(objective.get_likelihood(), tolerance);
  const Specification& spec = *problem.spec;
  if (!spec.is_speeded()) return estimator.compute_information(full_likelihood);
  // Latent classes have no coarser rule, and kinks that move with the difficulties need a fine one.
  const bool has_coarse_rule = !spec.family->has_classes() && !spec.family->attempt_depends_on_difficulty();
  std::optional<Matrix> estimate;
  if (full_likelihood.get_sample().count_patterns() >= kSubsamplingRatio * kMinSubsampleSize) {
    estimate = estimator.estimate_from_subsamples(full_likelihood, minimizer.get_inverse_hessian());
  } else if (has_coarse_rule && std::ranges::max(spec.min_section_lengths) > kLongSection &&
             4 * tolerance < kCoarseHessianTolerance) {
    estimate = estimator.correct_coarse_rule(full_likelihood, minimizer.get_inverse_hessian());
  }
  if (estimate) return *estimate;
  return estimator.compute_information(full_likelihood) - estimator.compute_link_curvature(full_likelihood);
}

}  // namespace speedirt
