#pragma once

// The boundary between portable code and the code that is compiled once per instruction set.

#include "data/stratum.hpp"
#include "kernel/tables.hpp"
#include "support/task_executor.hpp"

namespace speedirt {

struct BatchJob {
  const Stratum* stratum;
  const PatternBatch* batch;
  const Tables* tables;
  const std::vector<Index>* node_order;  // [section]: speed nodes by decreasing `first_speeded`, or its block
  NodeRange node_range;
  bool use_double;  // otherwise float, unless the batch's likelihoods are out of its range
  TaskExecutor* executor;
  const double* expected_loglik;  // [pattern], or null
};

// Posterior means for one examinee, whom tables of response patterns would not speed up. `codes` is [column],
// and `with_loglik` is not supported. Returns false if the likelihood underflows, at about 1,000 items.
using ExamineeMeansFunction = bool(const Tables& tables, const NodeFunctions& functions,
                                   const Section* sections, const std::uint8_t* codes, double* means);

// The passes over one batch; kernel.hpp defines their outputs. Sums are added to the outputs' contents.
struct SimdBackend {
  Index lane_count;  // floats per vector; it must divide `node_range.count` unless `use_double`
  // loglik: [pattern]. mass: [t]. `adjoint` may be null.
  void (*integrate)(const BatchJob& job, double* loglik, double* mass, Tables* adjoint);
  // The matrices are [parameter][parameter], lower triangle. `second` may be null.
  void (*compute_information)(const BatchJob&, const TableJacobian* jacobian, double* outer, double* second);
  void (*compute_posterior_means)(const BatchJob& job, const NodeFunctions& functions, double* means);
  ExamineeMeansFunction* compute_examinee_means;
};

// The active backend, and the fallback for node ranges that its lane count does not divide.
struct SimdBackends {
  const SimdBackend *widest, *narrower;

  [[nodiscard]] const SimdBackend& select(const BatchJob& job) const {
    return job.use_double || job.node_range.count % widest->lane_count == 0 ? *widest : *narrower;
  }
};
SimdBackends get_active_backends();

}  // namespace speedirt
