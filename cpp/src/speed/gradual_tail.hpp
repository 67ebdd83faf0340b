#pragma once

// The posterior of the speed traits for the three response patterns that a gradual-change population makes
// least likely: a correct last item without guessing, and all items correct without and with guessing. It can
// lie far in the population's tail, where a rule that follows the population has almost no nodes.

#include <Eigen/Core>

#include "speed/gradual_rule.hpp"

namespace speedirt::gradual {

class TailPosterior {
 public:
  TailPosterior(Values speed, const Section& section);

  // Whether the population gives these responses so little probability that its own rule may miss them.
  [[nodiscard]] bool is_rare() const { return total_.minCoeff() < kRareProbability; }
  // The lowest standardized log rate at which the posterior density exceeds `tolerance`.
  [[nodiscard]] double find_lowest_rate(double tolerance) const;
  // [grid point]: the posterior mass at a node of the log rate, whose prior probability is `weight`.
  [[nodiscard]] Eigen::ArrayXd compute_masses(double log_rate, double weight) const;
  // The sum where 1 - eta is from `min_gap` to `max_gap`, rounded outward to the grid.
  [[nodiscard]] double sum_masses(const Eigen::ArrayXd& masses, double min_gap, double max_gap) const;

 private:
  static constexpr double kRareProbability = 0.01;

  // [grid point] x [response pattern]: the probability of both, given the rate.
  [[nodiscard]] Eigen::ArrayX3d compute_joint(double log_rate) const;

  Eigen::ArrayXd gap_;          // 1 - eta, increasing
  Eigen::ArrayXd log_prior_;    // of each grid point
  Eigen::ArrayX2d log_base_;    // the log-likelihood at a rate of 1, with no guessing
  Eigen::ArrayXd log_guessed_;  // of guessing every item after eta
  Eigen::ArrayXd standardized_rate_;
  Eigen::ArrayX3d marginal_;          // [standardized rate] x [response pattern]: density
  Eigen::Array<double, 1, 3> total_;  // [response pattern]: probability
};

}  // namespace speedirt::gradual
