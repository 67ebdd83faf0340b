// The moves that evaluate the likelihood.

#include "mcmc/gibbs/moves.hpp"

namespace speedirt::gibbs {
namespace {

// An independence Metropolis step for each examinee's variates.
struct ExamineeMove final : Move {
  explicit ExamineeMove(const ProposalAdapter& adapter) : proposal(adapter.proposal) {}

  void apply(Chain& chain) override {
    chain.posterior.run_kernel(&Kernels::update_variates, chain.current, proposal.data(),
                               chain.simd_random_state.data(), chain.variates.data(),
                               chain.get_logliks().data());
  }

  const Eigen::MatrixXf& proposal;
};

// Given the variates the items are independent, so one likelihood evaluation tests a proposal for each.
struct ItemMove final : Move {
  ItemMove(const JointPosterior& posterior, const Matrix& covariance) {
    for (Index i = 0; i < std::ssize(posterior.item_coordinates); ++i) {
      const Indices& block = posterior.item_coordinates[i];
      if (block.empty()) continue;
      free_items.push_back(i);
      coordinates.insert(coordinates.end(), block.begin(), block.end());
      proposals.emplace_back(covariance(block, block));
    }
  }

  void apply(Chain& chain) override {
    constexpr int kStepCount = 3;  // amortizes the evaluation at the current state
    const JointPosterior& posterior = chain.posterior;
    ParameterState &current = chain.current, &proposed = chain.proposed;
    proposed = current;
    Vector logliks = posterior.compute_item_logliks(current, chain.variates);
    for (int step = 0; step < kStepCount; ++step) {
      for (std::size_t k = 0; k < free_items.size(); ++k) {
        const std::span block(posterior.item_coordinates[free_items[k]]);
        proposed.point(block) = current.point(block) + proposals[k].draw_step(chain.random);
      }
      posterior.update_state(proposed, coordinates);
      const Vector proposed_logliks = posterior.compute_item_logliks(proposed, chain.variates);
      for (std::size_t k = 0; k < free_items.size(); ++k) {
        const Index i = free_items[k];
        LogRatio ratio = chain.compute_prior_ratio(posterior.item_coordinates[i]);
        ratio.density += proposed_logliks[i] - logliks[i];
        if (!proposals[k].test_step(chain, ratio)) continue;
        logliks[i] = proposed_logliks[i];
        for (const Index j : posterior.item_coordinates[i]) {
          const Index index = posterior.coordinates.free_parameters()[j].parameter_index;
          current.values[index] = proposed.values[index];
          current.point[j] = proposed.point[j];
          current.log_prior[j] = proposed.log_prior[j];
          current.log_jacobian[j] = proposed.log_jacobian[j];
        }
      }
    }
    chain.cached_logliks.reset();
  }

  Indices free_items, coordinates;
};

// A non-centered random walk on the global coordinates. The other coordinates follow the adapter's
// regression, and the variates its flow.
struct GlobalMove final : Move {
  GlobalMove(const Indices& global, const ProposalAdapter& adapter, const Matrix& covariance)
      : adapter(adapter) {
    proposals.emplace_back(0.1 * covariance(global, global));
  }

  void apply(Chain& chain) override {
    const JointPosterior& posterior = chain.posterior;
    chain.proposed = chain.current;
    const Vector step =
        adapter.regression.apply_step(chain.proposed.point, proposals[0].draw_step(chain.random));
    LogRatio ratio = chain.update_proposed(posterior.all_coordinates);
    const Eigen::VectorXf float_step = step.cast<float>();
    variates.resizeLike(chain.variates);
    ratio.density += posterior.kernels.apply_flow(variates.rows(), adapter.flow.data(), float_step.data(),
                                                  step.size(), chain.variates.data(), variates.data());
    ratio.variate_jacobian = adapter.flow_log_jacobian.dot(step);
    Eigen::VectorXf logliks = posterior.compute_examinee_logliks(chain.proposed, variates);
    ratio.density += (logliks - chain.get_logliks()).sum();
    if (!proposals[0].test_step(chain, ratio)) return;
    std::swap(chain.current, chain.proposed);
    chain.variates.swap(variates);
    chain.cached_logliks = std::move(logliks);
  }

  const ProposalAdapter& adapter;
  Variates variates;  // the proposed ones
};

}  // namespace

std::unique_ptr<Move> make_examinee_move(const ProposalAdapter& adapter) {
  return std::make_unique<ExamineeMove>(adapter);
}

std::unique_ptr<Move> make_item_move(const JointPosterior& posterior, const Matrix& covariance) {
  if (std::ranges::all_of(posterior.item_coordinates, &Indices::empty)) return nullptr;
  return std::make_unique<ItemMove>(posterior, covariance);
}

std::unique_ptr<Move> make_global_move(const JointPosterior& posterior, const ProposalAdapter& adapter,
                                       const Matrix& covariance) {
  if (posterior.global_coordinates.empty()) return nullptr;
  return std::make_unique<GlobalMove>(posterior.global_coordinates, adapter, covariance);
}

}  // namespace speedirt::gibbs
