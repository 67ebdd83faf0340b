#pragma once

#include "speed/family.hpp"
#include "support/memory_limits.hpp"

namespace speedirt {

// Throws `DataError` if the nodes, or the caller's tables for them, would exceed the memory limit.
inline SpeedNodes compute_checked_nodes(const SpeedRule& rule, const SectionParameters& parameters,
                                        Values theta, Index doubles_per_node) {
  const char* remedy = "Shorten the test, count its positions from 1, or give fewer classes.";
  // Latent classes have a node for each parameter, and each has a derivative by each at every ability.
  check_memory_limit(
      multiply_sizes(2, parameters.population.size(), parameters.population.size(), theta.size()),
      "The tables of the classes", remedy);
  SpeedNodes nodes = rule.compute_nodes(parameters, theta);
  check_memory_limit(multiply_sizes(nodes.weight.size(), doubles_per_node), "The quadrature tables", remedy);
  return nodes;
}

}  // namespace speedirt
