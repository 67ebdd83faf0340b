#include "parameters/prior_density.hpp"

#include <array>
#include <stdexcept>

#include "support/text.hpp"

namespace speedirt {
namespace {

// a log(x) + b log(1 - x)
Derivatives sum_logs(double x, double a, double b = 0) {
  const Derivatives first{a * std::log(x), a / x, -a / (x * x)};
  return b == 0 ? first : first + Derivatives{b * std::log1p(-x), -b / (1 - x), -b / ((1 - x) * (1 - x))};
}

// The log of the normal density of y(x), up to a constant.
Derivatives compute_normal(const Derivatives& y, double mean, double sd) {
  const double z = (y.value - mean) / sd;
  return {-z * z / 2, -z * y.derivative / sd,
          -((y.derivative * y.derivative / sd) + (z * y.second_derivative)) / sd};
}

// Flat from `low` to `high`, with normal tails whose standard deviation is a sixth of that width.
Derivatives compute_soft_uniform(double x, double low, double high) {
  const double nearest = std::clamp(x, low, high);
  return x == nearest ? Derivatives{} : compute_normal({x, 1, 0}, nearest, (high - low) / 6);
}

// The Beta density of (x + 1) / 2.
Derivatives compute_correlation_beta(double x, double alpha, double beta) {
  const Derivatives rescaled = sum_logs((x + 1) / 2, alpha - 1, beta - 1);
  return {rescaled.value, rescaled.derivative / 2, rescaled.second_derivative / 4};
}

struct Distribution {
  const char* key;
  const char* display_name;
  Interval support;
  bool needs_positive_first;
  Derivatives (*log_density)(double, double, double);
};

constexpr Interval kRealLine, kUnitSupport{0, 1};
constexpr std::array<Distribution, 9> kDistributions{{
    {"normal", "Normal", kRealLine, false,
     [](double x, double m, double s) { return compute_normal({x, 1, 0}, m, s); }},
    {"lognormal", "LogNormal", kPositiveSupport, false,
     [](double x, double m, double s) { return compute_normal(sum_logs(x, 1), m, s) + sum_logs(x, -1); }},
    {"logitnormal", "LogitNormal", kUnitSupport, false,
     [](double x, double m, double s) {
       return compute_normal(sum_logs(x, 1, -1), m, s) + sum_logs(x, -1, -1);
     }},
    {"beta", "Beta", kUnitSupport, true,
     [](double x, double a, double b) { return sum_logs(x, a - 1, b - 1); }},
    {"gamma", "Gamma", kPositiveSupport, true,
     [](double x, double shape, double rate) {
       return sum_logs(x, shape - 1) + Derivatives{-rate * x, -rate, 0};
     }},
    {"inversegamma", "InverseGamma", kPositiveSupport, true,
     [](double x, double shape, double s) {
       return sum_logs(x, -shape - 1) + Derivatives{-s / x, s / (x * x), -2 * s / (x * x * x)};
     }},
    {"uniform", "Uniform", kRealLine, false, [](double, double, double) { return Derivatives{}; }},
    {"softuniform", "SoftUniform", kRealLine, false, compute_soft_uniform},
    {"correlationbeta", "CorrelationBeta", {-1, 1}, true, compute_correlation_beta},
}};

}  // namespace

PriorDensity::PriorDensity(const Prior& prior) : first_(prior.first), second_(prior.second) {
  if (prior.distribution == "flat") return;
  for (const Distribution& distribution : kDistributions) {
    if (prior.distribution != distribution.key) continue;
    const bool is_uniform = prior.distribution.ends_with("uniform");
    log_density_ = distribution.log_density;
    support_ = prior.distribution == "uniform" ? Interval{first_, second_} : distribution.support;
    description_ = format_text(distribution.display_name, "(", first_, ", ", second_, ")");
    if (!std::isfinite(first_ + second_) || second_ <= (is_uniform ? first_ : 0) ||
        (distribution.needs_positive_first && first_ <= 0)) {
      const char* remedy =
          is_uniform ? "Give the lower end first." : "Its shapes and its scale must be positive and finite.";
      throw std::invalid_argument(
          format_text("The prior ", description_, " is not a distribution. ", remedy));
    }
    return;
  }
  throw std::invalid_argument(format_text("There is no prior called '", prior.distribution, "'."));
}

}  // namespace speedirt
