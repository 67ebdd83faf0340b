#pragma once

#include <Eigen/Core>
#include <vector>

#include "support/task_executor.hpp"

namespace speedirt {

struct Inversion {
  Eigen::MatrixXd inverse;  // of the rows that were kept, and 0 in the others
  Eigen::VectorXd pivot;    // each row's diagonal, given the earlier rows that were kept
};

// A Cholesky inverse that skips each row whose pivot is not above `min_pivot`. With an information
// matrix, those are the parameters that the earlier ones leave undetermined.
Inversion invert_with_pivot_check(const Eigen::MatrixXd& matrix, const Eigen::VectorXd& min_pivot,
                                  TaskExecutor& executor);

}  // namespace speedirt
