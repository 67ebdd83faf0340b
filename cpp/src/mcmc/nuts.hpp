#pragma once

// Chains of the no-U-turn sampler, and their warm-up, for any `LogDensity`.

#include "mcmc/chain_runner.hpp"
#include "mcmc/preconditioner.hpp"
#include "mcmc/trajectory.hpp"

namespace speedirt {

struct WarmupWindow {
  Eigen::MatrixXd points, gradients;  // coordinate x draw, pooled over the chains
  Index divergence_count = 0;
};

// Trajectories run on a surrogate of the density. A Metropolis step then corrects each transition, so that
// the draws follow the exact density (Liu's surrogate transition method).
class LogDensity {
 public:
  virtual ~LogDensity() = default;

  // The surrogate, or -infinity outside the support. Concurrent calls have different values of `chain`.
  virtual double evaluate(int chain, const Eigen::VectorXd& point, Eigen::VectorXd& gradient) = 0;
  // The exact log density minus the surrogate. It is called concurrently.
  [[nodiscard]] virtual double compute_correction(const Eigen::VectorXd& point) const = 0;
  // May refit the surrogate after a warm-up window. `center` is the preconditioner's.
  virtual void adapt(const WarmupWindow& window, const Eigen::VectorXd& center) = 0;
};

struct NutsOptions {
  std::uint64_t seed = 0;
  TrajectoryOptions trajectory;
  // The target mean acceptance: by default, and if any or over 1% of the last window's transitions diverge.
  double target_acceptance = 0.72, rare_divergence_acceptance = 0.85, frequent_divergence_acceptance = 0.95;
  double step_size_shrinkage = 0.15;  // dual averaging's gamma; above the usual 0.05, as the start is close
  Index min_density_draws = 5, min_preconditioner_draws = 20;  // in a window, for each to adapt
};

class Nuts {
 public:
  // `density` and `runner` must outlive it.
  Nuts(LogDensity& density, Preconditioner preconditioner, ChainRunner& runner, const NutsOptions& options);

  void warm_up(int iteration_count);
  // The chain's next point. Different chains may be called concurrently.
  const Eigen::VectorXd& draw(int chain);

  std::atomic<Index> evaluation_count = 0;
  std::atomic<Index> divergence_count = 0;  // after warm-up

 private:
  struct Chain {
    Random random;
    Position position;
    double correction = NAN;  // at `position`
  };

  void evaluate(int chain, Position& position);
  Transition advance_chain(int chain, double step_size);
  WarmupWindow run_window(int iteration_count, double target_acceptance);

  LogDensity& density_;
  Preconditioner preconditioner_;
  ChainRunner& runner_;
  NutsOptions options_;
  std::vector<Chain> chains_;
  double step_size_;
};

}  // namespace speedirt
