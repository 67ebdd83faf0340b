#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "speedirt/control.hpp"
#include "speedirt/model.hpp"
#include "speedirt/responses.hpp"

namespace speedirt {

struct SampleOptions {
  std::string sampler = "nuts";  ///< Or gibbs.
  int chains = 4;
  /// Per chain. With 0, sampling goes on until R-hat is at most 1.01 and the bulk effective sample size at
  /// least 400 for every parameter, or until `max_draws`.
  int draws = 0;
  int max_draws = 20000;
  int warmup = -1;  ///< Draws per chain that tune the sampler and are dropped. -1 is the sampler's choice.
  std::uint64_t seed = 0;
};

struct Posterior {
  std::size_t chains = 0;
  std::size_t length = 0;  ///< Draws per chain.
  Parameters draws;        ///< [chain][draw][entry], ready for `Calibration::with_draws`.
  Parameters ess, r_hat;   ///< [entry], rank-normalised; NaN where a parameter is fixed.

  bool converged = false;
  std::vector<std::string> problems;  ///< Plain sentences.
  std::vector<std::string> priors;    ///< In words.
  std::size_t examinees = 0;
  std::vector<double> shares;  ///< Their mix, for `Design::shares`.
  std::size_t divergences = 0;
  /// The standard deviation, over the posterior, of the error in the log-likelihood that was sampled.
  double quadrature_error = 0;
  std::size_t evaluations = 0;  ///< Gradients or sweeps, warm-up included.
};

/// Markov chain Monte Carlo. One seed gives the same draws at any thread count.
/// `Control::progress` hears of each chain as its own stage, "chain 1" and so on.
Posterior sample(const Model& model, const Responses& responses, const SampleOptions& options = {},
                 const Control& control = {});

}  // namespace speedirt
