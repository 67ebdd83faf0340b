// Adaptive Metropolis-within-Gibbs on the joint posterior: the order of a sweep, and the warm-up schedule.

#include "mcmc/gibbs/moves.hpp"
#include "mcmc/preconditioner.hpp"
#include "mcmc/sampler.hpp"

namespace speedirt {
namespace gibbs {
namespace {

constexpr int kSweepsPerDraw = 15, kSweepsPerObservation = 3;

class GibbsSampler final : public Sampler {
 public:
  explicit GibbsSampler(const SamplerInputs& inputs) : inputs_(inputs) {
    for (int c = 0; c < inputs.runner.get_chain_count(); ++c) {
      if (executor_.is_stopping()) throw Cancelled();
      Random random(inputs.seed, c);
      Vector noise(mode_.size());
      for (double& value : noise) value = kInitialOverdispersion * random.normal();
      const Vector start = posterior_.coordinates.box().clamp_point(mode_ + (factor_ * noise));
      add_moves(chains_.emplace_back(posterior_, start, random));
    }
  }

  void warm_up(int iteration_count) override {
    // The variates are fitted to the responses first. Otherwise the parameters can move to a spurious mode.
    constexpr int kInitialExamineeMoves = 30;
    executor_.for_each(static_cast<int>(chains_.size()), [&](int c) {
      for (int k = 0; k < kInitialExamineeMoves && !executor_.is_stopping(); ++k)
        make_examinee_move(adapter_)->apply(chains_[c]);
      chains_[c].is_adapting = true;
    });
    // The adapter is refitted at these percentages. The remainder adapts only the random walks.
    int completed = 0;
    for (const int percent : {5, 20, 45, 85}) {
      const int end = static_cast<int>(Index{iteration_count} * percent / 100);
      run_adaptation_window(end - std::exchange(completed, end));
    }
    inputs_.runner.run(iteration_count - completed, [&](int c, int) { draw(c); });
    pool_proposals();
    for (Chain& chain : chains_) chain.is_adapting = false;
  }

  Vector draw(int chain) override {
    for (int k = 0; k < kSweepsPerDraw; ++k) run_sweep(chains_[chain]);
    return chains_[chain].current.values;
  }

  bool add_diagnostics(const Matrix& /*draws*/, Posterior& posterior) override {
    posterior.evaluations = sweep_count_;
    return true;
  }

 private:
  struct ScheduledChain : Chain {
    using Chain::Chain;
    std::vector<std::unique_ptr<Move>> moves;
    std::vector<Move*> schedule;  // of one sweep
  };

  // A square root of the covariance of the normal approximation to the marginal posterior.
  [[nodiscard]] Matrix compute_covariance_factor() const {
    const Preconditioner preconditioner(mode_, inputs_.mode.compute_observed_information(kCoarseTolerance),
                                        {});
    Matrix factor(mode_.size(), mode_.size());
    for (Index j = 0; j < mode_.size(); ++j)
      factor.col(j) = preconditioner.transform(Vector::Unit(mode_.size(), j)) - mode_;
    return factor;
  }

  void add_moves(ScheduledChain& chain) const {
    const auto add_move = [&](std::unique_ptr<Move> move) {
      return move ? chain.moves.emplace_back(std::move(move)).get() : nullptr;
    };
    Move* const items = add_move(make_item_move(posterior_, covariance_));
    Move* const hyperparameters = add_move(make_hyperparameter_move(posterior_, inputs_.mode.get_values()));
    Move* const centered = add_move(make_centered_move(posterior_));
    Move* const shift = add_move(make_shift_move(posterior_));
    Move* const scale = add_move(make_scale_move(posterior_));
    Move* const examinees = add_move(make_examinee_move(adapter_));
    Move* const global = add_move(make_global_move(posterior_, adapter_, covariance_));
    // The reparameterization moves are cheap, so they run twice. The global parameters mix slowest, and
    // their steps are longer when the variates are updated between them.
    chain.schedule = {items, hyperparameters, centered, shift, scale, centered, shift, scale};
    for (int half = 0; half < 2; ++half) {
      chain.schedule.push_back(examinees);
      chain.schedule.insert(chain.schedule.end(), (posterior_.global_coordinates.size() + 1) / 2, global);
    }
    std::erase(chain.schedule, nullptr);
  }

  void run_sweep(ScheduledChain& chain) {
    if (executor_.is_stopping()) return;
    for (Move* move : chain.schedule) move->apply(chain);
    ++sweep_count_;
  }

  void run_adaptation_window(int iteration_count) {
    std::vector statistics(chains_.size(), AdaptationStatistics(posterior_));
    inputs_.runner.run(iteration_count, [&](int c, int) {
      for (int k = 1; k <= kSweepsPerDraw; ++k) {
        run_sweep(chains_[c]);
        if (k % kSweepsPerObservation == 0 && !executor_.is_stopping())
          statistics[c].add_observation(chains_[c], adapter_.regression);
      }
    });
    for (std::size_t c = 1; c < statistics.size(); ++c) statistics[0] += statistics[c];
    adapter_.adapt(statistics[0]);
    pool_proposals();
  }

  void pool_proposals() {
    std::vector<RandomWalkProposal*> proposals(chains_.size());
    for (std::size_t m = 0; m < chains_[0].moves.size(); ++m) {
      for (std::size_t k = 0; k < chains_[0].moves[m]->proposals.size(); ++k) {
        for (std::size_t c = 0; c < chains_.size(); ++c) proposals[c] = &chains_[c].moves[m]->proposals[k];
        RandomWalkProposal::pool_covariances(proposals);
      }
    }
  }

  const SamplerInputs inputs_;
  TaskExecutor& executor_ = *inputs_.problem.executor;
  const Vector& mode_ = inputs_.mode.get_point();
  const Stratum& stratum_ = inputs_.problem.sample->strata[0];
  const PackedResponses responses_{stratum_};
  const JointPosterior posterior_{inputs_.model, *inputs_.problem.spec, *inputs_.problem.coordinates,
                                  stratum_.sections[0], responses_};
  const Matrix factor_ = compute_covariance_factor(), covariance_ = factor_ * factor_.transpose();
  ProposalAdapter adapter_{posterior_, mode_, covariance_};
  std::deque<ScheduledChain> chains_;
  std::atomic<std::size_t> sweep_count_ = 0;
};

}  // namespace
}  // namespace gibbs

std::unique_ptr<Sampler> make_gibbs_sampler(const SamplerInputs& inputs) {
  return std::make_unique<gibbs::GibbsSampler>(inputs);
}

}  // namespace speedirt
