// Binds `Nuts` to a `Problem`. The likelihood kernel integrates out the examinees' traits. The surrogate
// density uses one coarse quadrature rule, and the exact density a fine rule that is built for each point.

#include "mcmc/nuts.hpp"
#include "mcmc/sampler.hpp"
#include "support/text.hpp"

namespace speedirt {
namespace {

// Posterior SDs of the quadrature error in the log-likelihood. The coarse rule's only causes rejections. The
// fine rule's bounds the bias of any posterior mean, in posterior SDs.
constexpr double kTargetCoarseError = 0.3, kTargetFineError = 0.05, kMaxFineError = 0.2;

// The data determine each item's proportion correct, so its difficulty is nearly a nonlinear function of its
// guessing, its discrimination and the speed distribution. The difficulty therefore ends each item's block.
ShearStructure make_shear_structure(const Problem& problem) {
  ShearStructure structure;
  structure.blocks.resize(problem.spec->items.size());
  for (Index j = problem.coordinates->size() - 1; j >= 0; --j) {
    const Coordinates::FreeParameter& free = problem.coordinates->free_parameters()[j];
    if (free.block->is_item_parameter() && !free.block->common) {
      structure.blocks[free.parameter_index - free.block->first].push_back(j);
    } else if (free.block->scope == Block::Scope::kPrior || free.block->constraint == Constraint::kSimplex) {
      structure.unsheared.push_back(j);
    } else {
      structure.global.insert(structure.global.begin(), j);
    }
  }
  return structure;
}

class NutsSampler final : public Sampler, public LogDensity {
 public:
  explicit NutsSampler(const SamplerInputs& inputs)
      : problem_(inputs.problem), chain_likelihoods_(inputs.runner.get_chain_count(), coarse_likelihood_) {
    const Vector& mode = inputs.mode.get_point();
    const Matrix hessian =
        inputs.mode.compute_observed_information(std::min(coarse_tolerance_, kCoarseTolerance));
    build_coarse_rule(mode);
    nuts_ = std::make_unique<Nuts>(*this, Preconditioner(mode, hessian, make_shear_structure(problem_)),
                                   inputs.runner, NutsOptions{.seed = inputs.seed});
  }

  void warm_up(int iteration_count) override { nuts_->warm_up(iteration_count); }
  Vector draw(int chain) override { return coordinates_.to_values(nuts_->draw(chain)); }

  bool add_diagnostics(const Matrix& draws, Posterior& posterior) override {
    posterior.evaluations = nuts_->evaluation_count;
    posterior.divergences = nuts_->divergence_count;
    posterior.quadrature_error = estimate_fine_error(draws);
    const bool is_accurate = posterior.quadrature_error <= kMaxFineError;
    if (!is_accurate) {
      posterior.problems.push_back(format_text(
          "The quadrature error of the log-likelihood has a posterior SD of ", posterior.quadrature_error,
          ", which can bias the draws. Increase warmup, during which "
          "the quadrature rule is chosen, or use stronger priors."));
    }
    // Up to 1% is tolerated: a few in a thousand come from the far tails, and are harmless.
    const bool has_few_divergences = 100 * nuts_->divergence_count <= draws.cols();
    if (!has_few_divergences) {
      posterior.problems.push_back(
          format_text(posterior.divergences, " of ", draws.cols(),
                      " trajectories diverged, so the draws may miss part of the posterior. Increase warmup, "
                      "or use stronger priors."));
    }
    return is_accurate && has_few_divergences;
  }

 private:
  double evaluate(int chain, const Vector& point, Vector& gradient) override {
    gradient.setZero(point.size());
    if (!coordinates_.contains(point)) return -kInfinity;
    const Vector values = coordinates_.to_values(point);
    Likelihood::Value value = chain_likelihoods_[chain].evaluate(values, true);
    return value.loglik + coordinates_.add_prior(point, values, std::move(value.gradient), gradient);
  }

  [[nodiscard]] double compute_correction(const Vector& point) const override {
    return compute_difference(coordinates_.to_values(point), fine_tolerance_, kCoarseRule);
  }

  void adapt(const WarmupWindow& window, const Vector& center) override {
    const Specification& spec = *problem_.spec;
    Matrix draws(spec.size(), window.points.cols());
    for (Index k = 0; k < draws.cols(); ++k) draws.col(k) = coordinates_.to_values(window.points.col(k));
    // An item far more discriminating than the rule assumes makes the surrogate oscillate, and trajectories
    // diverge. Once over 4% have, the rule is built for the largest discriminations drawn.
    if (25 * window.divergence_count > draws.cols() || max_discriminations_.size() > 0) {
      const Vector maxima =
          draws.middleRows(spec.get_index(kDiscrimination), std::ssize(spec.items)).rowwise().maxCoeff();
      max_discriminations_ =
          max_discriminations_.size() == 0 ? maxima : max_discriminations_.cwiseMax(maxima);
    }
    build_coarse_rule(center);
    for (int k = 0; k < 5 && estimate_coarse_error(draws) > kTargetCoarseError; ++k) {
      coarse_tolerance_ /= 2;
      build_coarse_rule(center);
    }
    for (int k = 0; k < 3 && estimate_fine_error(draws) > kTargetFineError; ++k) fine_tolerance_ /= 3;
  }

  void build_coarse_rule(const Vector& center) {
    Vector values = coordinates_.to_values(center);
    values.segment(problem_.spec->get_index(kDiscrimination), max_discriminations_.size()) =
        max_discriminations_;
    coarse_likelihood_ = Likelihood(*problem_.spec, *problem_.sample, *problem_.executor);
    coarse_likelihood_.adapt_quadrature(values, {coarse_tolerance_, true});
    coarse_likelihood_.evaluate(values, false);  // the first evaluation fixes the node ranges
    std::ranges::fill(chain_likelihoods_, coarse_likelihood_);
  }

  // The difference between the log-likelihoods at two quadrature tolerances. It reads no chain's state.
  static constexpr double kCoarseRule = 0;
  [[nodiscard]] double compute_difference(const Vector& values, double tolerance, double baseline) const {
    const auto compute_loglik = [&](double rule_tolerance) {
      Likelihood likelihood = coarse_likelihood_;
      if (rule_tolerance != kCoarseRule) likelihood.adapt_quadrature(values, {rule_tolerance});
      return likelihood.evaluate(values, false).loglik;
    };
    return compute_loglik(tolerance) - compute_loglik(baseline);
  }

  // `compute_difference` at up to 24 equally spaced draws, centered.
  [[nodiscard]] Eigen::ArrayXd sample_errors(const Matrix& draws, double tolerance, double baseline) const {
    Eigen::ArrayXd errors(std::min<Index>(24, draws.cols()));
    problem_.executor->for_each(static_cast<int>(errors.size()), [&](int k) {
      errors[k] = compute_difference(draws.col(k * draws.cols() / errors.size()), tolerance, baseline);
    });
    return errors - errors.mean();
  }
  // An SD from the mean absolute deviation, since a rare large error causes only one rejection.
  [[nodiscard]] double estimate_coarse_error(const Matrix& draws) const {
    return 1.25 * sample_errors(draws, fine_tolerance_, kCoarseRule).abs().mean();
  }
  [[nodiscard]] double estimate_fine_error(const Matrix& draws) const {
    return std::sqrt(sample_errors(draws, fine_tolerance_ / 8, fine_tolerance_).square().mean());
  }

  const Problem& problem_;
  const Coordinates& coordinates_ = *problem_.coordinates;
  double coarse_tolerance_ = std::min(0.03, 0.5 / std::sqrt(problem_.sample->get_total_weight()));
  double fine_tolerance_ = std::min(kCoarseTolerance, 0.05 / std::sqrt(problem_.sample->get_total_weight()));
  Likelihood coarse_likelihood_{*problem_.spec, *problem_.sample, *problem_.executor};
  std::vector<Likelihood> chain_likelihoods_;  // copies of it, since an evaluation updates the node ranges
  Vector max_discriminations_;                 // [item], or empty
  std::unique_ptr<Nuts> nuts_;
};

}  // namespace

std::unique_ptr<Sampler> make_nuts_sampler(const SamplerInputs& inputs) {
  return std::make_unique<NutsSampler>(inputs);
}

}  // namespace speedirt
