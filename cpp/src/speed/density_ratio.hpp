#pragma once

// For the families whose speed depends on ability: writes `SpeedNodes::log_density_ratio` from dual numbers,
// which carry its derivatives by the first N population parameters.

#include "speed/family.hpp"
#include "support/jet.hpp"

namespace speedirt {

template <int N>
class LogDensityRatio {
 public:
  using Dual = Jet<N>;

  // `nodes.weight` must be complete.
  LogDensityRatio(const SectionParameters& parameters, Values theta, SpeedNodes& nodes)
      : parameters_(&parameters),
        nodes_(&nodes),
        ability_count_(std::ssize(theta)),
        parameter_count_(std::ssize(parameters.population)) {
    nodes.log_density_ratio.resize(nodes.weight.size() * ability_count_);
    nodes.log_density_ratio_derivative.resize(nodes.log_density_ratio.size() * parameter_count_);
    const Dual sd = sqrt(theta_var());
    for (const double value : theta) z_.emplace_back((value - get_parameter(0)) / sd);
  }

  [[nodiscard]] Dual get_parameter(int k) const { return {parameters_->population[k], N, k}; }
  [[nodiscard]] Dual theta_var() const { return get_parameter(1); }
  [[nodiscard]] Dual speed(int k) const { return get_parameter(kAbilityParameterCount + k); }
  [[nodiscard]] Index ability_count() const { return ability_count_; }
  [[nodiscard]] const Dual& z(Index t) const { return z_[t]; }  // standardised ability

  void set_value(Index s, Index t, const Dual& ratio) {
    nodes_->log_density_ratio[(s * ability_count_) + t] = ratio.value();
    for (Index d = 0; d < std::min<Index>(N, parameter_count_); ++d) {
      nodes_->log_density_ratio_derivative[(((s * parameter_count_) + d) * ability_count_) + t] =
          ratio.derivatives()[d];
    }
  }

 private:
  const SectionParameters* parameters_;
  SpeedNodes* nodes_;
  Index ability_count_, parameter_count_;
  std::vector<Dual> z_;
};

// The normalised log weights of nodes with these widths under N(mean, variance).
template <class Dual>
void compute_normal_log_weights(const std::vector<double>& nodes, const std::vector<double>& log_widths,
                                const Dual& mean, const Dual& variance, std::vector<Dual>& out) {
  const Dual scale = -0.5 / variance;
  out.resize(nodes.size());
  double maximum = -kInfinity;
  for (std::size_t k = 0; k < nodes.size(); ++k) {
    const Dual offset = nodes[k] - mean;
    out[k] = offset * offset * scale + log_widths[k];
    maximum = std::max(maximum, out[k].value());
  }
  Dual sum(0.0);
  for (const Dual& log_weight : out) sum += exp(log_weight - maximum);
  const Dual log_sum = log(sum) + maximum;
  for (Dual& log_weight : out) log_weight -= log_sum;
}

}  // namespace speedirt
