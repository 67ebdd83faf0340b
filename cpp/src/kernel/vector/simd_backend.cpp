#include "kernel/simd_backend.hpp"

#include "kernel/vector/adjoint.hpp"
#include "kernel/vector/information.hpp"
#include "kernel/vector/posterior_means.hpp"

namespace speedirt::SPEEDIRT_LEVEL {
namespace {

// Calls attempt(marginal) in float if the job allows it, and then in double unless that call returned true.
void run_with_fallback(const BatchJob& job, auto attempt) {
  [[maybe_unused]] const FlushDenormals flush;
  if (!job.use_double) {
    MarginalLikelihood<float> marginal(job);
    if (attempt(marginal)) return;
  }
  MarginalLikelihood<double> marginal(job);
  attempt(marginal);
}

void run_after_first_pass(const BatchJob& job, auto second_pass) {
  run_with_fallback(job, [&]<class Real>(MarginalLikelihood<Real>& marginal) {
    if (!marginal.integrate() && kIsFloat<Real>) return false;
    second_pass(marginal);
    return true;
  });
}

void integrate(const BatchJob& job, double* loglik, double* mass, Tables* adjoint) {
  run_after_first_pass(job, [&]<class Real>(MarginalLikelihood<Real>& marginal) {
    for (Index p = 0; p < marginal.pattern_count; ++p) loglik[p] = marginal.compute_loglik(p);
    for (Index v = 0; v < marginal.vector_count; ++v) {
      Vector<Real> sum(0);
      for (Index p = 0; p < marginal.pattern_count; ++p)
        sum += marginal.compute_posterior(v, p) * static_cast<Real>(marginal.weight[p]);
      add_to(mass + job.node_range.first + (v * Vector<Real>::size), sum);
    }
    if (adjoint != nullptr) add_adjoint(marginal, *adjoint);
  });
}

void compute_information(const BatchJob& job, const TableJacobian* jacobian, double* outer, double* second) {
  run_after_first_pass(job, [&](auto& marginal) { add_information(marginal, jacobian, outer, second); });
}

void compute_posterior_means(const BatchJob& job, const NodeFunctions& functions, double* means) {
  run_with_fallback(job, [&](auto& marginal) { return write_means(marginal, functions, means); });
}

}  // namespace

ExamineeMeansFunction compute_examinee_means;  // in one_examinee.cpp

extern const SimdBackend backend{Vector<float>::size, integrate, compute_information, compute_posterior_means,
                                 compute_examinee_means};

}  // namespace speedirt::SPEEDIRT_LEVEL
