#include "optimize/inversion.hpp"

#include <algorithm>
#include <cmath>

namespace speedirt {

Inversion invert_with_pivot_check(const Eigen::MatrixXd& matrix, const Eigen::VectorXd& min_pivot,
                                  TaskExecutor& executor) {
  using Eigen::Index;
  const Index size = matrix.rows();
  Inversion out{Eigen::MatrixXd::Zero(size, size), Eigen::VectorXd(size)};
  Eigen::MatrixXd factor = Eigen::MatrixXd::Zero(size, size);
  for (Index j = 0; j < size; ++j) {
    if (executor.is_stopping()) throw Cancelled();
    auto column = factor.col(j).tail(size - j);
    column = matrix.col(j).tail(size - j);
    column.noalias() -= factor.bottomLeftCorner(size - j, j) * factor.row(j).head(j).transpose();
    out.pivot[j] = column[0];
    if (out.pivot[j] > min_pivot[j]) {
      column /= std::sqrt(out.pivot[j]);
      out.inverse(j, j) = 1;
    } else {
      column.setZero();
      factor.row(j).setZero();
      factor(j, j) = 1;
    }
  }
  // The lower triangle, a few columns at a time.
  constexpr Index kBlockWidth = 32;
  executor.for_each(static_cast<int>((size + kBlockWidth - 1) / kBlockWidth), [&](int task) {
    const Index remaining = size - (task * kBlockWidth);
    auto columns =
        out.inverse.bottomRightCorner(remaining, remaining).leftCols(std::min(kBlockWidth, remaining));
    const auto corner = factor.bottomRightCorner(remaining, remaining);
    corner.triangularView<Eigen::Lower>().solveInPlace(columns);
    corner.transpose().triangularView<Eigen::Upper>().solveInPlace(columns);
  });
  out.inverse.triangularView<Eigen::StrictlyUpper>() = out.inverse.transpose();
  return out;
}

}  // namespace speedirt
