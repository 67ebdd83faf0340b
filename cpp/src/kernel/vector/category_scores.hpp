#pragma once

// A score here is a derivative of a log-probability. K, R and D are the dimensions of `TableJacobian`.

#include "kernel/vector/section_evaluator.hpp"

namespace speedirt::SPEEDIRT_LEVEL {

// The derivatives of each category's probabilities by its item's parameters, at the selected ability nodes.
template <class Real>
struct CategoryDerivatives {
  CategoryDerivatives(const SectionEvaluator<Real>& section, const TableJacobian& jacobian)
      : unspeeded(section.category_count * jacobian.item_parameter_count),
        speeded(unspeeded.size()),
        score(unspeeded.size()) {
    const Index K = jacobian.item_parameter_count;
    section.for_each_category(0, section.item_count, [&](Index, Index c, Index row) {
      for (Index k = 0, j = c * K; k < K; ++k, ++j) {
        unspeeded[j] = load<Real>(&jacobian.unspeeded_probability[section.get_offset((row * K) + k)]);
        speeded[j] = load<Real>(&jacobian.speeded_probability[section.get_offset((row * K) + k)]);
        score[j].at[0] = unspeeded[j] / section.unspeeded[c].at[0];
      }
    });
  }

  Buffer<Vector<Real>> unspeeded, speeded;  // [category][K]
  Buffer<Pack<Real, 1>> score;              // [category][K]: of the unspeeded probability
};

// Each category's scores at a batch of speed nodes, and the nodes' entries of the Jacobian.
template <class Real, int N>
struct CategoryScores {
  using P = Pack<Real, N>;

  CategoryScores(const SectionEvaluator<Real>& section, const TableJacobian& jacobian)
      : item(section.category_count * jacobian.item_parameter_count),
        trait(section.category_count * jacobian.trait_count),
        d_attempt_item(section.item_count * jacobian.item_parameter_count),
        d_attempt_trait(section.item_count * jacobian.trait_count),
        d_trait(jacobian.trait_count * jacobian.population_parameter_count),
        d_log_weight(jacobian.population_parameter_count) {}

  void compute(const SectionEvaluator<Real>& section, const TableJacobian& jacobian,
               const CategoryDerivatives<Real>& derivatives, const SpeedNodeBatch<Real, N>& nodes) {
    const Index K = jacobian.item_parameter_count, R = jacobian.trait_count, D = d_log_weight.size();
    const Index first = nodes.first_speeded;
    const auto gather = [&](const std::vector<double>& by_node, Buffer<P>& output, Index start) {
      for (Index j = start, size = output.size(); j < size; ++j) {
        for (int n = 0; n < N; ++n) output[j].at[n] = static_cast<Real>(by_node[(nodes.node[n] * size) + j]);
      }
    };
    if (!jacobian.attempt_by_item.empty()) gather(jacobian.attempt_by_item, d_attempt_item, first * K);
    gather(jacobian.attempt_by_trait, d_attempt_trait, first * R);
    gather(jacobian.trait, d_trait, 0);
    for (Index d = 0; d < D; ++d) {
      for (int n = 0; n < N; ++n)
        d_log_weight[d].at[n] = load<Real>(&jacobian.log_weight[section.get_offset((nodes.node[n] * D) + d)]);
    }
    for (Index j = 0; j < section.encoding.first_category[first] * K; ++j)
      item[j] = P::broadcast(derivatives.score[j].at[0]);
    section.for_each_category(first, section.item_count, [&](Index i, Index c, Index) {
      const P inverse = P::one() / nodes.probability[c];
      const P by_attempt = inverse * (section.unspeeded[c] - section.speeded[c]).at[0];
      for (Index k = 0, j = c * K; k < K; ++k, ++j) {
        const P& attempted = nodes.attempted[i];
        const P direct = attempted * derivatives.unspeeded[j] + nodes.unattempted[i] * derivatives.speeded[j];
        item[j] = direct * inverse + d_attempt_item[(i * K) + k] * by_attempt;
      }
      for (Index r = 0; r < R; ++r) trait[(c * R) + r] = d_attempt_trait[(i * R) + r] * by_attempt;
    });
  }

  Buffer<P> item, trait;  // scores, [category][K] and [category][R]; `trait` starts at the first speeded item
  Buffer<P> d_attempt_item, d_attempt_trait;  // [item][K], [item][R]
  Buffer<P> d_trait, d_log_weight;            // [R][D], [D]
};

}  // namespace speedirt::SPEEDIRT_LEVEL
