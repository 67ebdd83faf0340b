#include "mcmc/trajectory.hpp"

#include <algorithm>
#include <array>

namespace speedirt {
namespace {

using Eigen::VectorXd;

struct PhasePoint {
  Position position;
  VectorXd momentum;
  [[nodiscard]] double compute_energy() const { return (momentum.squaredNorm() / 2) - position.log_density; }
};

// Consecutive states of a trajectory.
struct Subtree {
  VectorXd first, last, sum;  // of the momenta, in the order of integration
  Position sample;
  double log_weight;
};

// Tests two adjacent subtrees together, and each with the nearest state of the other.
bool has_u_turn(const Subtree& a, const Subtree& b) {
  const auto is_reversed = [](const VectorXd& sum, const VectorXd& first, const VectorXd& last) {
    return sum.dot(first) <= 0 || sum.dot(last) <= 0;
  };
  return is_reversed(a.sum + b.sum, a.first, b.last) || is_reversed(a.sum + b.first, a.first, b.first) ||
         is_reversed(a.last + b.sum, a.last, b.last);
}

struct TreeBuilder {
  // Advances `end` by 2^depth leapfrog steps. Returns nothing after a divergence or a U-turn.
  std::optional<Subtree> build_subtree(PhasePoint& end, int depth, double step_size) {
    if (depth == 0) return take_leapfrog_step(end, step_size);
    std::optional<Subtree> tree = build_subtree(end, depth - 1, step_size);
    std::optional<Subtree> next = tree ? build_subtree(end, depth - 1, step_size) : std::nullopt;
    if (!tree || !next || has_u_turn(*tree, *next)) return {};
    merge_subtrees(*tree, std::move(*next), false);
    return tree;
  }

  // `biased` selects biased progressive sampling, which favors `next` and so moves further.
  void merge_subtrees(Subtree& tree, Subtree next, bool biased) {
    const double shift = std::max(tree.log_weight, next.log_weight);
    const double total =
        shift + std::log(std::exp(tree.log_weight - shift) + std::exp(next.log_weight - shift));
    if (std::log(random.uniform()) < next.log_weight - (biased ? tree.log_weight : total))
      tree.sample = std::move(next.sample);
    tree.log_weight = total;
    tree.sum += next.sum;
    tree.last = std::move(next.last);
  }

  std::optional<Subtree> take_leapfrog_step(PhasePoint& state, double step_size) {
    state.momentum += step_size / 2 * state.position.whitened_gradient;
    state.position.whitened += step_size * state.momentum;
    evaluate(state.position);
    state.momentum += step_size / 2 * state.position.whitened_gradient;
    ++step_count;
    const double error = state.compute_energy() - initial_energy;
    if (!(error < max_energy_error)) {
      diverged = !std::isinf(state.position.log_density);  // leaving the support is an ordinary rejection
      return {};
    }
    acceptance_sum += std::exp(std::min(0.0, -error));
    return Subtree{state.momentum, state.momentum, state.momentum, state.position, -error};
  }

  const PositionEvaluator& evaluate;
  Random& random;
  double initial_energy, max_energy_error;
  double acceptance_sum = 0;
  int step_count = 0;
  bool diverged = false;
};

}  // namespace

Transition sample_trajectory(Position& position, const PositionEvaluator& evaluate, double step_size,
                             const TrajectoryOptions& options, Random& random) {
  PhasePoint start{position, VectorXd(position.whitened.size())};
  for (double& value : start.momentum) value = random.normal();
  TreeBuilder builder{evaluate, random, start.compute_energy(), options.max_energy_error};
  std::array ends{start, start};  // backward, forward
  Subtree tree{start.momentum, start.momentum, start.momentum, position, 0};
  for (int depth = 0; depth < options.max_tree_depth; ++depth) {
    const int side = random.uniform() < 0.5 ? 0 : 1;
    tree.first = ends[1 - side].momentum;
    tree.last = ends[side].momentum;
    auto next = builder.build_subtree(ends[side], depth, side == 0 ? -step_size : step_size);
    if (!next) break;
    const bool is_complete = has_u_turn(tree, *next);
    builder.merge_subtrees(tree, std::move(*next), true);
    if (is_complete) break;
  }
  position = std::move(tree.sample);
  return {builder.acceptance_sum / builder.step_count, builder.diverged};
}

}  // namespace speedirt
