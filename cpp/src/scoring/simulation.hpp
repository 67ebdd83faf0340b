#pragma once

// New examinees from the population.

#include "scoring/node_tables.hpp"

namespace speedirt {

// Rows with their forms and groups, in the proportions of `design.shares`, and no cells yet.
Responses assign_strata(const std::vector<std::string>& items, const Design& design, std::size_t examinees);

// `responses` comes with its design, forms and groups, and gets its cells. Returns the true traits.
Columns simulate_responses(const Specification& spec, const Vector& values, Responses& responses,
                           std::uint64_t seed, TaskExecutor& executor);

// Replaces every code but `absent` with the responses of new examinees whose traits are drawn on the nodes.
// Each pattern then has its probability within the rule's tolerance, and a response costs no exponential.
void draw_responses(const Nodes& nodes, std::uint64_t seed, Eigen::Ref<CodeMatrix> codes);

}  // namespace speedirt
