#pragma once

#include <vector>

namespace speedirt {

// The logit of a Beta variable as a function of its normal score z, tabulated once and accurate to about
// 1e-5. It is smooth and close to a parabola even where the variable itself underflows.
class BetaQuantiles {
 public:
  BetaQuantiles(double alpha, double beta);
  [[nodiscard]] double compute_logit(double z) const;

 private:
  std::vector<double> z_, logit_, derivative_;
};

}  // namespace speedirt
