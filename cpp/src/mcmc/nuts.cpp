#include "mcmc/nuts.hpp"

namespace speedirt {
namespace {

// Adapts the log step size (Hoffman and Gelman, 2014, section 3.2).
struct DualAveraging {
  void update(double acceptance_error, double shrinkage) {
    ++count;
    mean_error += (acceptance_error - mean_error) / (count + 10);
    current = initial - (std::sqrt(count) / shrinkage * mean_error);
    average = std::lerp(average, current, std::pow(count, -0.75));
  }
  [[nodiscard]] double get_averaged_step_size() const { return std::exp(average); }

  double initial, current = initial, average = initial, mean_error = 0, count = 0;
};

}  // namespace

Nuts::Nuts(LogDensity& density, Preconditioner preconditioner, ChainRunner& runner,
           const NutsOptions& options)
    : density_(density), preconditioner_(std::move(preconditioner)), runner_(runner), options_(options) {
  constexpr int kMaxHalvings = 30;  // of a starting point that is outside the support
  const Index dimension = preconditioner_.get_dimension();
  step_size_ = 1.2 / std::pow(static_cast<double>(dimension), 0.25);  // suits a standard normal density
  for (int c = 0; c < runner.get_chain_count(); ++c) {
    Chain& chain = chains_.emplace_back(Chain{Random(options.seed, c), {Eigen::VectorXd(dimension)}});
    for (double& value : chain.position.whitened) value = kInitialOverdispersion * chain.random.normal();
    for (int k = 0; k < kMaxHalvings; ++k, chain.position.whitened /= 2) {
      evaluate(c, chain.position);
      if (std::isfinite(chain.position.log_density)) break;
    }
  }
}

// The first 5% and the last 10% adapt only the step size. Three growing windows between them also adapt the
// preconditioner and the surrogate.
void Nuts::warm_up(int iteration_count) {
  const int middle_count = iteration_count - (iteration_count / 20) - (iteration_count / 10);
  double target = options_.target_acceptance;
  WarmupWindow window = run_window(iteration_count / 20, target);
  for (const int length : {middle_count / 5, 3 * middle_count / 10, middle_count / 2}) {
    window = run_window(length, target);
    if (window.points.cols() < options_.min_density_draws) continue;
    if (window.points.cols() >= options_.min_preconditioner_draws)
      preconditioner_.adapt(window.points, window.gradients);
    density_.adapt(window, preconditioner_.transform(Eigen::VectorXd::Zero(window.points.rows())));
    for (int c = 0; c < std::ssize(chains_); ++c) {
      chains_[c].position.whitened = preconditioner_.inverse_transform(chains_[c].position.point);
      evaluate(c, chains_[c].position);
    }
  }
  // Divergences that remain indicate a region of high curvature, which needs a smaller step size.
  if (window.divergence_count > 0) target = options_.rare_divergence_acceptance;
  if (100 * window.divergence_count > std::ssize(chains_) * middle_count / 2)
    target = options_.frequent_divergence_acceptance;
  run_window(iteration_count / 10, target);
}

const Eigen::VectorXd& Nuts::draw(int chain) {
  auto& [random, position, correction] = chains_[chain];
  if (std::isnan(correction)) correction = density_.compute_correction(position.point);
  const Position previous = position;
  if (advance_chain(chain, step_size_).diverged) ++divergence_count;
  const double proposed_correction = density_.compute_correction(position.point);
  if (std::log(random.uniform()) < proposed_correction - correction) {
    correction = proposed_correction;
  } else {
    position = previous;
  }
  return position.point;
}

void Nuts::evaluate(int chain, Position& position) {
  ++evaluation_count;
  position.point = preconditioner_.transform(position.whitened);
  position.log_density = density_.evaluate(chain, position.point, position.gradient);
  position.whitened_gradient = preconditioner_.backpropagate(position.point, position.gradient);
}

Transition Nuts::advance_chain(int chain, double step_size) {
  return sample_trajectory(
      chains_[chain].position, [&](Position& position) { evaluate(chain, position); }, step_size,
      options_.trajectory, chains_[chain].random);
}

// Each chain adapts its own step size. At the end, all take the geometric mean.
WarmupWindow Nuts::run_window(int iteration_count, double target_acceptance) {
  Eigen::MatrixXd points(preconditioner_.get_dimension(), iteration_count * std::ssize(chains_));
  Eigen::MatrixXd gradients(points.rows(), points.cols());
  std::atomic<Index> window_divergence_count = 0;
  std::vector adapters(chains_.size(), DualAveraging{std::log(step_size_)});
  runner_.run(iteration_count, [&](int c, int k) {
    const Transition transition = advance_chain(c, std::exp(adapters[c].current));
    adapters[c].update(target_acceptance - transition.mean_acceptance, options_.step_size_shrinkage);
    if (transition.diverged) ++window_divergence_count;
    points.col((Index{c} * iteration_count) + k) = chains_[c].position.point;
    gradients.col((Index{c} * iteration_count) + k) = chains_[c].position.gradient;
  });
  double sum = 0;
  for (const DualAveraging& adapter : adapters) sum += std::log(adapter.get_averaged_step_size());
  step_size_ = std::exp(sum / static_cast<double>(chains_.size()));
  return {std::move(points), std::move(gradients), window_divergence_count};
}

}  // namespace speedirt
