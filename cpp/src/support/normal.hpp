#pragma once

#include <cmath>
#include <numbers>
#include <unsupported/Eigen/SpecialFunctions>

namespace speedirt {

inline double normal_density(double z) {
  return std::exp(-z * z / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
}
inline double normal_cdf(double z) { return std::erfc(-z / std::numbers::sqrt2) / 2; }
inline double normal_quantile(double p) { return Eigen::numext::ndtri(p); }

}  // namespace speedirt
