#pragma once

// The speed traits on a quasi-random lattice. A family's quadrature rule integrates smooth functions with
// few nodes, but resolves a distribution function poorly. On a lattice no two nodes share a value, and each
// draw of the parameters uses another segment of the sequence, so their nodes interleave.

#include "kernel/tables.hpp"
#include "model/specification.hpp"

namespace speedirt {

// The SD of the nodes relative to the population's, so that they also cover an extreme examinee's posterior.
inline constexpr double kLatticeSpread = 1.6;

// Trait x node: normal quantiles of the Kronecker sequence whose increments are the inverse powers of the
// generalised golden ratio, from index `first` on.
Matrix generate_lattice_points(Index trait_count, Index node_count, Index first);

// Trait x node, from an ability and the reported traits' normal variates.
Matrix compute_speed_traits(const Family& family, const Population& population, double theta,
                            const Matrix& variates);

struct Lattice {
  Tables tables;
  std::vector<Matrix> traits;  // [section]: reported trait x node
};

// The tables on one segment of the sequence. `form` comes from `Specification::arrange_forms`.
Lattice make_lattice(const Specification& spec, const Vector& values, const std::vector<Section>& form,
                     Index group, Index segment);

}  // namespace speedirt
