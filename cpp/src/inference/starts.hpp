#pragma once

#include "inference/problem.hpp"

namespace speedirt {

// Item parameters from proportions correct and biserial correlations, for a model with no speededness.
Vector make_classical_start(const Specification& spec, const StratifiedData& sample);

// From the estimate of the model without the family's extension.
Vector make_extended_start(const Specification& spec, const Specification& simpler, const Vector& estimate);

// The plain model's `estimate` with each speed population at `start(its section's length)`, which is on the
// standard ability scale. Items are made easier, so that their proportions correct stay.
Vector make_speeded_start(const Problem& problem, const Specification& plain, const Vector& estimate,
                          const std::function<Start(Index)>& start);

// `start` with random noise on every coordinate. One `stream` always gives the same noise.
Vector perturb_start(const Problem& problem, const Vector& start, int stream);

}  // namespace speedirt
