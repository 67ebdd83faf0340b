#pragma once

// The likelihood kernel that every model uses: responses and tables in, sums out. See tables.hpp.

#include <Eigen/Core>
#include <span>
#include <vector>

#include "kernel/simd_backend.hpp"

namespace speedirt {

struct Integral {
  double loglik = 0;
  std::vector<double> pattern_loglik;
  std::vector<std::vector<double>> mass;  // [batch][t]: the expected number of examinees
  Tables adjoint;                         // if requested
};

// The observed information is outer_product - second_derivative - (adjoint . the tables' second derivatives).
struct InformationSums {
  Eigen::MatrixXd outer_product;      // of the examinees' score vectors
  Eigen::MatrixXd second_derivative;  // likelihood'' / likelihood with the tables linearised, if requested
};

// Batches are assigned to a number of tasks that depends on the data alone, and the tasks' sums are added in
// order. So results are bit-identical at any thread count.
class Kernel {
 public:
  // `node_ranges` is [batch], or empty for all ability nodes. `integrate` skips a batch whose range is empty.
  // `expected_loglik` is [pattern], from a nearby evaluation, or empty. With it, a long test is scaled into
  // the range of a float. The arguments must outlive the kernel.
  Kernel(const Stratum& stratum, const Tables& tables, std::span<const NodeRange> node_ranges,
         bool use_double, TaskExecutor& executor, std::span<const double> expected_loglik = {});

  [[nodiscard]] Integral integrate(bool with_adjoint) const;
  // Updates an integral that was computed on the `previous` node ranges, in the batches whose range differs.
  void update_integral(Integral& integral, std::span<const NodeRange> previous) const;
  [[nodiscard]] InformationSums compute_information(std::span<const TableJacobian> jacobian,
                                                    bool with_second) const;
  // [pattern][functions.count_columns()]
  [[nodiscard]] std::vector<double> compute_posterior_means(const NodeFunctions& functions) const;

 private:
  using BatchFunction = std::function<void(Index task, Index batch, const BatchJob&)>;
  [[nodiscard]] NodeRange get_node_range(Index batch) const;
  [[nodiscard]] Index count_tasks(Index doubles_per_task) const;
  void for_each_batch(Index task_count, const BatchFunction& body) const;

  const Stratum* stratum_;
  const Tables* tables_;
  std::span<const NodeRange> node_ranges_;
  std::span<const double> expected_loglik_;
  bool use_double_;
  TaskExecutor* executor_;
  SimdBackends backends_;
  std::vector<std::vector<Index>> order_;  // BatchJob::node_order
};

}  // namespace speedirt
