#pragma once

// The negative log posterior as an `Objective`, and its minimization from one start.

#include "inference/problem.hpp"
#include "likelihood/likelihood.hpp"
#include "optimize/trust_region.hpp"

namespace speedirt {

// Quadrature tolerances. See `QuadratureOptions`.
inline constexpr double kCoarseTolerance = 2e-2;
inline constexpr double kMediumTolerance = 2e-3;

// The quadrature rule is rebuilt whenever the point has moved by the box's scale, so that a minimizer cannot
// exploit the errors of one rule.
class PosteriorObjective : public Objective {
 public:
  explicit PosteriorObjective(const Problem& problem);

  // Takes effect at the next `recenter`.
  void set_quadrature(const StratifiedData& sample, double tolerance);
  bool recenter(const Vector& point) override;
  Evaluation evaluate(const Vector& point) override;
  // From the outer products of the score vectors in `hessian_sample`, with the priors.
  [[nodiscard]] Matrix approximate_hessian(const Vector& point) const override;

  // On the current rule. It costs nothing at the point that was evaluated last.
  Likelihood::Value get_likelihood_value(const Vector& point);
  // Without the gradient, on a rule that is built at `point`. The current rule stays.
  Likelihood::Value evaluate_on_rule(const Vector& point, double tolerance);
  [[nodiscard]] double compute_log_prior(const Vector& point) const;

  [[nodiscard]] const Problem& get_problem() const { return *problem_; }
  [[nodiscard]] const Likelihood& get_likelihood() const { return likelihood_; }
  [[nodiscard]] double get_tolerance() const { return tolerance_; }

  const StratifiedData* hessian_sample;
  std::size_t evaluation_count = 0;

 private:
  const Problem* problem_;
  Likelihood likelihood_;
  double tolerance_ = 0;
  std::optional<Vector> center_;
  Vector last_point_;  // of `last_value_`
  Likelihood::Value last_value_;
};

// One accuracy level of a search.
struct Stage {
  const StratifiedData* sample;
  double quadrature_tolerance;
  double deviance_tolerance;
  const StratifiedData* hessian_sample = nullptr;  // if given, the Hessian is approximated anew on it
  double deviance_margin = 0;  // a multistart drops a search that ends further behind the best
};

struct LocalSearch {
  // `start` has a value for each parameter.
  LocalSearch(const Problem& problem, const Vector& start);

  Termination run_stage(const Stage& stage, std::function<bool()> should_stop = {});

  [[nodiscard]] const Vector& get_point() const { return minimizer.get_point(); }
  [[nodiscard]] Vector get_values() const {
    return objective.get_problem().coordinates->to_values(get_point());
  }
  [[nodiscard]] double get_penalized_deviance() const { return 2 * minimizer.get_value(); }
  [[nodiscard]] double compute_deviance() const {
    return get_penalized_deviance() + (2 * objective.compute_log_prior(get_point()));
  }
  // By the coordinates, with the priors, on the quadrature rule of this `tolerance`.
  [[nodiscard]] Matrix compute_observed_information(double tolerance) const;

  PosteriorObjective objective;
  TrustRegionBfgs minimizer;
  Termination termination = Termination::kStopped;  // of the latest stage
};

}  // namespace speedirt
