#pragma once

// The interface between `sample` and a sampler that is bound to a model.

#include <memory>

#include "inference/local_search.hpp"
#include "mcmc/chain_runner.hpp"
#include "speedirt/sample.hpp"

namespace speedirt {

struct SamplerInputs {
  const Model& model;
  const Problem& problem;   // its coordinates are unbounded
  const LocalSearch& mode;  // of the marginal posterior, on the coarse quadrature rule
  ChainRunner& runner;
  std::uint64_t seed;
};

class Sampler {
 public:
  virtual ~Sampler() = default;

  // Adapts the chains on their pooled draws. Nothing adapts afterwards.
  virtual void warm_up(int iteration_count) = 0;
  // The chain's next parameter vector. Different chains are called concurrently.
  virtual Vector draw(int chain) = 0;
  // Adds the sampler's own diagnostics of `draws` (parameter x draw). False if they rule out convergence.
  virtual bool add_diagnostics(const Matrix& draws, Posterior& posterior) = 0;
};

std::unique_ptr<Sampler> make_nuts_sampler(const SamplerInputs& inputs);
std::unique_ptr<Sampler> make_gibbs_sampler(const SamplerInputs& inputs);
// Throws `std::invalid_argument` if the Gibbs sampler does not support the model or the design.
void check_gibbs_support(const Model& model, const Responses& responses);

}  // namespace speedirt
