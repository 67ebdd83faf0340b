#include "quadrature/normal_rule.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <stdexcept>

namespace speedirt {
namespace {

// u(z), in which a posterior has a standard deviation of at least 1. u'(z) is 1 plus a scaled Cauchy kernel.
struct Transform {
  double center = 0, width = 1, height = 0;

  [[nodiscard]] double cauchy(double z) const { return 1 / (1 + std::pow((z - center) / width, 2)); }
  [[nodiscard]] double derivative(double z) const { return 1 + (height * cauchy(z)); }
  [[nodiscard]] double apply(double z) const {
    return z + (height * width * std::atan((z - center) / width));
  }

  // Newton's method from the inflection point cannot overshoot.
  [[nodiscard]] double invert(double u) const {
    double z = center, step = 1;
    while (std::abs(step) > 1e-9) z += step = (u - apply(z)) / derivative(z);
    return z;
  }
};

// The transform with the fewest nodes, over a few widths, subject to u'(z) >= sqrt(1 + information).
Transform fit_transform(std::span<const double> points, std::span<const double> information) {
  std::vector<double> excess;
  double sum = 1e-300, moment = 0;  // the center is 0 if there is no information
  for (Index k = 0; k < std::ssize(points); ++k) {
    excess.push_back(std::sqrt(1 + information[k]) - 1);
    sum += excess[k] * excess[k];
    moment += excess[k] * excess[k] * points[k];
  }
  Transform best;
  double min_length = std::numeric_limits<double>::infinity();
  for (const double width : {1.2, 1.7, 2.4, 3.4, 5.0, 10.0}) {
    Transform transform{moment / sum, width, 0};
    for (Index k = 0; k < std::ssize(points); ++k)
      transform.height = std::max(transform.height, excess[k] / transform.cauchy(points[k]));
    const double length = transform.apply(points.back()) - transform.apply(points.front());
    if (length < min_length) {
      min_length = length;
      best = transform;
    }
  }
  return best;
}

}  // namespace

double compute_normal_radius(double tolerance) { return std::sqrt(-2 * std::log(tolerance)) + 0.5; }

std::vector<double> make_uniform_grid(double low, double high, Index count) {
  std::vector<double> points(count);
  for (Index k = 0; k < count; ++k)
    points[k] = low + ((high - low) * static_cast<double>(k) / static_cast<double>(count - 1));
  return points;
}

NormalRule make_normal_rule(std::span<const double> points, std::span<const double> information,
                            double tolerance, Index multiple) {
  const Transform transform = fit_transform(points, information);
  const double low = transform.apply(points.front()), high = transform.apply(points.back());
  // On a normal density with standard deviation 1, steps of h err by 2 exp(-2 pi^2 / h^2).
  double step = std::numbers::pi * std::sqrt(2 / std::log(2 / tolerance));
  // Padding nodes shorten the step of a rule that has only one vector of nodes. In a longer rule they extend
  // the tails instead, because each pattern batch takes a range of nodes, which shorter steps would enlarge.
  step = std::min(step, (high - low) / static_cast<double>(multiple));
  constexpr double kMaxNodes = 1e6;
  if (!(high - low < kMaxNodes * step))
    throw std::invalid_argument("The parameters are too extreme to integrate over. Use moderate values.");
  const auto min_count = static_cast<Index>(std::ceil(((high - low) / step) - 1e-9));
  const Index count = (min_count + multiple - 1) / multiple * multiple;

  NormalRule rule;
  double sum = 0;
  for (Index k = 0; k < count; ++k) {
    const double z = transform.invert((low + high + (step * static_cast<double>((2 * k) + 1 - count))) / 2);
    rule.nodes.push_back(z);
    rule.widths.push_back(step / transform.derivative(z));
    rule.weights.push_back(std::exp(-z * z / 2) * rule.widths.back());
    sum += rule.weights.back();
  }
  for (double& weight : rule.weights) weight /= sum;
  return rule;
}

}  // namespace speedirt
