#pragma once

// The Gaussian copula of theta, eta and lambda (Appendix 2 of Goegebeur and others, 2008).

#include "quadrature/normal_rule.hpp"
#include "speed/gradual_rule.hpp"

namespace speedirt::gradual {

// The regression of the normal variate of eta on those of theta and lambda.
template <class Real>
struct EtaRegression {
  EtaRegression(const Real& theta_eta, const Real& theta_rate, const Real& eta_rate)
      : on_theta((theta_eta - eta_rate * theta_rate) / (1 - theta_rate * theta_rate)),
        on_rate(eta_rate - on_theta * theta_rate),
        variance(1 - on_theta * theta_eta - on_rate * eta_rate) {}

  Real on_theta, on_rate, variance;
};

// How much curvature the copula adds to the log density of each trait's normal variate.
struct CopulaInformation {
  explicit CopulaInformation(Values speed);
  double theta, eta, rate;
};

// Replaces the independent weights of `nodes` by joint ones. The nodes are ordered by rate and then by
// subinterval, from eta = 1 down, and node_counts[rate][subinterval] is 1 or 2.
void add_copula(const SectionParameters& parameters, Values theta, const NormalRule& rates,
                const std::vector<std::vector<Index>>& node_counts, SpeedNodes& nodes);

}  // namespace speedirt::gradual
