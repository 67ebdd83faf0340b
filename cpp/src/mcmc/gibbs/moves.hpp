#pragma once

// The moves of a sweep, which docs/gibbs.md describes. Each leaves the posterior invariant.

#include <memory>

#include "mcmc/gibbs/proposal_adapter.hpp"

namespace speedirt::gibbs {

// Each chain has its own moves.
struct Move {
  virtual ~Move() = default;
  virtual void apply(Chain& chain) = 0;

  std::vector<RandomWalkProposal> proposals;
};

// A factory returns null if fixed parameters make its move empty or invalid. `covariance` is the coordinates'
// marginal covariance, and only initializes the proposals. `adapter` must outlive the move.
std::unique_ptr<Move> make_examinee_move(const ProposalAdapter& adapter);
std::unique_ptr<Move> make_item_move(const JointPosterior& posterior, const Matrix& covariance);
std::unique_ptr<Move> make_global_move(const JointPosterior& posterior, const ProposalAdapter& adapter,
                                       const Matrix& covariance);
// `reference` is a typical parameter vector.
std::unique_ptr<Move> make_hyperparameter_move(const JointPosterior& posterior, const Vector& reference);
// These three preserve every response probability, so they evaluate no likelihood.
std::unique_ptr<Move> make_centered_move(const JointPosterior& posterior);
std::unique_ptr<Move> make_shift_move(const JointPosterior& posterior);
std::unique_ptr<Move> make_scale_move(const JointPosterior& posterior);

}  // namespace speedirt::gibbs
