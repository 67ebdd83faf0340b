#pragma once

// What a model passes to the kernel. With ability nodes t, and speed nodes s in each section,
//
//   P(outcome | item, t, s) = attempt_probability[s][item] * unspeeded_probability[item][outcome][t]
//                             + (1 - attempt_probability[s][item]) * speeded_probability[item][outcome][t]
//   likelihood = sum over t of the product over sections of (sum over s of weight[s][t] * prod_item P).

#include <vector>

#include "support/index.hpp"

namespace speedirt {

// The number of ability nodes is a multiple of this, so that every instruction set uses the same rule.
inline constexpr Index kNodeAlignment = 8;

struct SectionTables {
  std::vector<double> unspeeded_probability;  // [item][outcome][t]: if the item is attempted
  std::vector<double> speeded_probability;    // [item][outcome][t]: if it is not
  std::vector<double> attempt_probability;    // [s][item]
  std::vector<Index> first_speeded;  // [s]: earlier items are always attempted, which halves the work
  std::vector<double> weight;        // [s][t]; the first section's includes the weight of t
};

// Also the type of an adjoint: the derivatives of the log-likelihood by the three probabilities and by the
// logarithm of `weight`. The last is the expected number of examinees at each node.
struct Tables {
  Index ability_count = 0;
  Index outcome_count = 2;
  std::vector<SectionTables> sections;
};

// First derivatives of one section's tables. Population parameters act on the weights, and through each speed
// node's traits on the attempt probabilities. Parameters are ordered by section, then as [item][K], then [D].
struct TableJacobian {
  Index item_parameter_count = 0;             // K
  Index trait_count = 0;                      // R
  Index population_parameter_count = 0;       // D
  std::vector<double> unspeeded_probability;  // [item][outcome][K][t]
  std::vector<double> speeded_probability;    // [item][outcome][K][t]
  std::vector<double> attempt_by_item;        // [s][item][K]; empty if all 0
  std::vector<double> attempt_by_trait;       // [s][item][R]
  std::vector<double> trait;                  // [s][R][D]
  std::vector<double> log_weight;             // [s][D][t]
};

// Functions of the nodes whose posterior means are requested. A pattern's columns are the means of `ability`,
// those of `speed` for each section, the expected number of items lost, and the probability of losing any.
struct NodeFunctions {
  Index ability_function_count = 0;
  Index speed_function_count = 0;
  std::vector<double> ability;             // [function][t]
  std::vector<std::vector<double>> speed;  // [section][s][function]
  bool with_loglik = false;                // adds a last column: the log-likelihood given the node

  [[nodiscard]] Index get_loss_column() const {
    return ability_function_count + (speed_function_count * std::ssize(speed));
  }
  [[nodiscard]] Index count_columns() const { return get_loss_column() + (with_loglik ? 3 : 2); }
};

// The ability nodes on which a pattern batch is integrated. `count` is a multiple of kNodeAlignment.
struct NodeRange {
  Index first = 0;
  Index count = 0;
};

}  // namespace speedirt
