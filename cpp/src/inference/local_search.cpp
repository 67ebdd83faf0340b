#include "inference/local_search.hpp"

#include <algorithm>
#include <cmath>

namespace speedirt {

PosteriorObjective::PosteriorObjective(const Problem& problem)
    : hessian_sample(problem.initial_subsample),
      problem_(&problem),
      likelihood_(*problem.spec, *problem.initial_subsample, *problem.executor) {}

void PosteriorObjective::set_quadrature(const StratifiedData& sample, double tolerance) {
  if (&sample == &likelihood_.get_sample() && tolerance == tolerance_) return;
  if (&sample != &likelihood_.get_sample())
    likelihood_ = Likelihood(*problem_->spec, sample, *problem_->executor);
  tolerance_ = tolerance;
  center_.reset();
}

bool PosteriorObjective::recenter(const Vector& point) {
  if (center_ && problem_->coordinates->box().measure_step(point - *center_) < 0.99) return false;
  likelihood_.adapt_quadrature(problem_->coordinates->to_values(point), {tolerance_});
  center_ = point;
  return true;
}

Evaluation PosteriorObjective::evaluate(const Vector& point) {
  const Vector values = problem_->coordinates->to_values(point);
  last_point_ = point;
  last_value_ = likelihood_.evaluate(values, true);
  ++evaluation_count;
  Vector gradient;
  const double log_prior = problem_->coordinates->add_prior(point, values, last_value_.gradient, gradient);
  return {-(last_value_.loglik + log_prior), -gradient};
}

Matrix PosteriorObjective::approximate_hessian(const Vector& point) const {
  Likelihood likelihood(*problem_->spec, *hessian_sample, *problem_->executor);
  const Vector values = problem_->coordinates->to_values(point);
  likelihood.adapt_quadrature(values,
                              {problem_->spec->is_speeded() ? 3 * kCoarseTolerance : kCoarseTolerance / 100});
  Matrix hessian = problem_->coordinates->add_prior_information(
      point, likelihood.compute_information(values, false), true);
  // With few examinees per parameter the sum is nearly singular, so it is shrunk toward its diagonal.
  const double ratio =
      static_cast<double>(point.size()) / static_cast<double>(hessian_sample->count_patterns());
  hessian.diagonal() *= 1 + std::min(1.0, std::pow(ratio, 3));
  return hessian;
}

Likelihood::Value PosteriorObjective::get_likelihood_value(const Vector& point) {
  if (last_point_.size() != point.size() || last_point_ != point) PosteriorObjective::evaluate(point);
  return last_value_;
}

Likelihood::Value PosteriorObjective::evaluate_on_rule(const Vector& point, double tolerance) {
  const Vector values = problem_->coordinates->to_values(point);
  Likelihood likelihood = likelihood_;
  likelihood.adapt_quadrature(values, {tolerance});
  ++evaluation_count;
  return likelihood.evaluate(values, false);
}

double PosteriorObjective::compute_log_prior(const Vector& point) const {
  const Coordinates& coordinates = *problem_->coordinates;
  Vector gradient;
  return coordinates.add_prior(point, coordinates.to_values(point), Vector::Zero(problem_->spec->size()),
                               gradient);
}

LocalSearch::LocalSearch(const Problem& problem, const Vector& start)
    : objective(problem),
      minimizer(problem.coordinates->box(), problem.coordinates->to_point(start), *problem.executor) {}

Termination LocalSearch::run_stage(const Stage& stage, std::function<bool()> should_stop) {
  const Problem& problem = objective.get_problem();
  objective.set_quadrature(*stage.sample, stage.quadrature_tolerance);
  if (stage.hessian_sample != nullptr) {
    objective.hessian_sample = stage.hessian_sample;
    minimizer.set_hessian(objective.approximate_hessian(get_point()));
  }
  // A Hessian approximation costs about five evaluations on its sample, and less with one speed node.
  const double refresh_deviance = problem.spec->is_speeded() ? 100 : 20;
  termination = minimizer.minimize(
      objective,
      {.function_tolerance = stage.deviance_tolerance / 2,
       .max_iterations = problem.max_iterations,
       .hessian_refresh_decrease = refresh_deviance / 2 * problem.get_subsample_scale(*stage.sample),
       .should_stop = std::move(should_stop)});
  return termination;
}

}  // namespace speedirt
