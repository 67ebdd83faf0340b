#pragma once

#include <Eigen/Core>

namespace speedirt {

// Rank-normalized split R-hat and bulk effective sample size (Vehtari et al., 2021).
struct ConvergenceDiagnostics {
  double r_hat, ess;
};

// `draws` is draw x chain. Both results are NaN if there are fewer than 4 draws, or all are equal.
ConvergenceDiagnostics compute_convergence_diagnostics(const Eigen::MatrixXd& draws);

}  // namespace speedirt
