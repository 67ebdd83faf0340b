#pragma once

// Each examinee's joint posterior over ability nodes t and speed nodes s. The kernel gives only the means of
// functions of t or of s, and the checks need functions of both.

#include "scoring/node_tables.hpp"

namespace speedirt {

// (t, s) x (item, outcome). The second index of each pair varies fastest.
template <class Real = float>
Eigen::ArrayXX<Real> compute_outcome_probabilities(const SectionNodes& section, Index ability_count);

template <class Real>
class NodePosterior {
 public:
  explicit NodePosterior(const Nodes& nodes);

  // Each section's posterior as (t, s) x examinee, and each examinee's posterior mean of the log-likelihood
  // given the nodes. Memory grows with their product, so pass about a hundred examinees at a time.
  [[nodiscard]] std::pair<std::vector<Eigen::ArrayXX<Real>>, Eigen::ArrayXd> compute(
      const Eigen::Ref<const CodeMatrix>& codes) const;

 private:
  struct LogTables {
    std::vector<Index> items;
    Eigen::ArrayX<Real> prior;     // [(t, s)]
    Eigen::ArrayX<Real> baseline;  // the log-likelihood of all-wrong responses
    // Node x (item, code % 3): the change from a wrong response to an absent, a right or a blank one.
    Eigen::ArrayXX<Real> increments;

    [[nodiscard]] Eigen::ArrayXX<Real> compute_logliks(const Eigen::Ref<const CodeMatrix>& codes) const;
  };

  Index ability_count_;
  std::vector<LogTables> sections_;
};

// The posterior probability that each examinee lost at least `minimum_points[examinee]` points.
Eigen::ArrayXd compute_loss_probabilities(const Nodes& nodes, const Eigen::Ref<const CodeMatrix>& codes,
                                          std::span<const Index> minimum_points, TaskExecutor& executor);

}  // namespace speedirt
