#pragma once

#include <Eigen/Core>
#include <unsupported/Eigen/AutoDiff>

namespace speedirt {

// A dual number for forward-mode differentiation: a value and its derivatives by N inputs.
template <int N>
using Jet = Eigen::AutoDiffScalar<Eigen::Matrix<double, N, 1>>;

}  // namespace speedirt
