#pragma once

// A sample's marginal likelihood under a model, as a function of the specification's vector.

#include <memory>
#include <vector>

#include "data/stratified_data.hpp"
#include "kernel/kernel.hpp"
#include "model/table_builder.hpp"

namespace speedirt {

class Likelihood {
 public:
  Likelihood(const Specification& spec, const StratifiedData& sample, TaskExecutor& executor);

  // Chooses the nodes. Until the next call, the likelihood is a smooth function of the parameters.
  void adapt_quadrature(const Vector& values, QuadratureOptions quadrature);

  struct Value {
    double loglik = 0;
    Vector gradient;    // if asked for
    Vector by_pattern;  // the strata, end to end
  };
  Value evaluate(const Vector& values, bool with_gradient);

  // The observed information, or else the sum of the outer products of the examinees' score vectors, which
  // estimates it, costs less and is never indefinite.
  Matrix compute_information(const Vector& values, bool observed);

  [[nodiscard]] const StratifiedData& get_sample() const { return *sample_; }

 private:
  struct StratumState {
    std::shared_ptr<const TableBuilder> table_builder;
    std::vector<NodeRange> node_ranges;        // [batch]
    std::vector<Interval> occupied_intervals;  // [batch], from the latest evaluation
    std::vector<double> loglik;                // [pattern], likewise
    bool is_validated = false;                 // the node ranges have been checked on this rule
  };

  [[nodiscard]] Kernel make_kernel(Index stratum, const Tables& tables) const;
  Integral integrate(Index stratum, const Tables& tables, bool with_adjoint);
  void add_table_curvature(const TableBuilder& table_builder, const Vector& values, const Tables& tables,
                           const Tables& adjoint, Matrix& total) const;

  const Specification* spec_;
  const StratifiedData* sample_;
  TaskExecutor* executor_;
  double tolerance_ = 0;
  double negligible_mass_ = 0;
  std::vector<StratumState> states_;
};

}  // namespace speedirt
