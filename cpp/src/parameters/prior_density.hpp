#pragma once

#include "parameters/parameter.hpp"

namespace speedirt {

// A function of one variable at a point.
struct Derivatives {
  double value = 0;
  double derivative = 0;
  double second_derivative = 0;
};

inline Derivatives operator+(const Derivatives& a, const Derivatives& b) {
  return {a.value + b.value, a.derivative + b.derivative, a.second_derivative + b.second_derivative};
}
inline Derivatives operator-(const Derivatives& a) { return {-a.value, -a.derivative, -a.second_derivative}; }

// A validated `Prior`.
class PriorDensity {
 public:
  PriorDensity() = default;  // flat
  explicit PriorDensity(const Prior& prior);

  // The log density, up to a constant.
  [[nodiscard]] Derivatives evaluate(double x) const {
    return is_flat() ? Derivatives{} : log_density_(x, first_, second_);
  }
  [[nodiscard]] bool is_flat() const { return log_density_ == nullptr; }
  [[nodiscard]] Interval support() const { return support_; }
  [[nodiscard]] const std::string& description() const { return description_; }  // "Beta(2, 5)"

 private:
  Derivatives (*log_density_)(double, double, double) = nullptr;
  double first_ = 0, second_ = 0;
  Interval support_;
  std::string description_;
};

}  // namespace speedirt
