#pragma once

// One transition of the no-U-turn sampler, with multinomial sampling and a unit metric (Hoffman and Gelman,
// 2014; Betancourt, 2017).

#include <Eigen/Core>
#include <functional>

#include "support/random.hpp"

namespace speedirt {

struct Position {
  Eigen::VectorXd whitened, whitened_gradient;
  double log_density = 0;           // -infinity outside the support
  Eigen::VectorXd point, gradient;  // before preconditioning; the trajectory only copies them
};

// Computes the other members from `whitened`.
using PositionEvaluator = std::function<void(Position&)>;

struct TrajectoryOptions {
  int max_tree_depth = 8;
  double max_energy_error = 1000;  // a larger one is a divergence
};

struct Transition {
  double mean_acceptance = 0;
  bool diverged = false;
};

Transition sample_trajectory(Position& position, const PositionEvaluator& evaluate, double step_size,
                             const TrajectoryOptions& options, Random& random);

}  // namespace speedirt
