#pragma once

// What can be said of an optimum: whether it converged, what is identified, and the estimation error.

#include "inference/refinement.hpp"
#include "speedirt/fit.hpp"

namespace speedirt {

inline constexpr double kZ95 = 1.959963984540054;

// `max_optimum_gap` is from the multistart, and `withholding_reason` from `check_speededness_evidence`.
Fit assess_optimum(const Optimum& optimum, double max_optimum_gap,
                   const std::optional<std::string>& withholding_reason, bool standard_errors);

// Antithetic draws from the Laplace approximation at `mode`, inflated by the design effect, as
// [draw][parameter]. A coordinate whose variance in `inverse_hessian` is 0 keeps its value.
Parameters draw_parameters(const LocalSearch& mode, const Matrix& inverse_hessian);

// Why the fit's loss to time is not established, as a sentence. Nothing if it is, or if every speed
// parameter is fixed. `speeded` and `unspeeded` have found the modes of the two problems of `problems`.
std::optional<std::string> check_speededness_evidence(const Model& model, ProblemSet& problems,
                                                      const LocalSearch& speeded,
                                                      const LocalSearch& unspeeded);

}  // namespace speedirt
