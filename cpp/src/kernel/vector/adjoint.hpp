#pragma once

// The second pass: expected counts, and from them the log-likelihood's derivative by every table entry.
// The derivative by a category's probability is its expected count divided by that probability.

#include "kernel/vector/marginal_likelihood.hpp"

namespace speedirt::SPEEDIRT_LEVEL {

template <class Real>
class AdjointAccumulator {
 public:
  using V = Vector<Real>;
  using P = Pack<Real, kNodeBatchSize>;
  using P1 = Pack<Real, 1>;
  using Nodes = SpeedNodeBatch<Real, kNodeBatchSize>;

  AdjointAccumulator(const SectionEvaluator<Real>& section, SectionTables& adjoint)
      : section_(section),
        adjoint_(adjoint),
        by_unspeeded_(section.category_count),
        by_speeded_(section.category_count),
        pattern_sums_(section.pattern_count),
        unspeeded_rows_(section.encoding.item_blocks.back().first_row),
        end_block_(section.block_count) {}

  void add_speeded(const V* coefficient, TaskExecutor& executor) {
    // A count is divided by its probability, so the smallest probability decides which counts are negligible.
    constexpr Real kNegligible = 1e-7;
    for (Index c = 0; c < section_.category_count; ++c)
      negligible_count_ =
          xsimd::min(negligible_count_, xsimd::min(section_.speeded[c].at[0], section_.unspeeded[c].at[0]));
    negligible_count_ *= kNegligible;
    Nodes nodes(section_.encoding);
    Buffer<P> by_row(nodes.table.size()), by_category(section_.category_count);
    section_.for_each_node_batch(coefficient, nodes, executor, [&](const V* prefix) {
      count_unspeeded_rows(nodes.first_block);
      P total;
      section_.unroll_blocks(section_.block_count - nodes.first_block, [&](auto block_count) {
        total = count_rows(nodes, block_count, prefix, by_row.data());
      });
      section_.marginalize(by_row.data(), nodes.first_block, section_.block_count, by_category.data());
      differentiate(nodes, total, by_category.data());
    });
    flush();
  }

  // For a section with one node and no speeded item. `conditional` is its likelihood from the first pass.
  void add_unspeeded(const V* coefficient, const V* conditional) {
    V* sums = pattern_sums_.data();
    V total(0);
    for (Index p = 0, end = section_.pattern_count; p < end; ++p)
      total += sums[p] = coefficient[p] * conditional[p];
    add_to(&adjoint_.weight[section_.first_ability], total);
    flush();
  }

 private:
  void flush() {
    count_unspeeded_rows(0);
    Buffer<P1> counts(section_.category_count);
    section_.marginalize(unspeeded_rows_.data(), 0, section_.block_count, counts.data());
    section_.for_each_category(0, section_.item_count, [&](Index, Index c, Index row) {
      const Index j = section_.get_offset(row);
      add_to(&adjoint_.unspeeded_probability[j],
             by_unspeeded_[c] + (counts[c] / section_.unspeeded[c]).at[0]);
      add_to(&adjoint_.speeded_probability[j], by_speeded_[c]);
    });
  }

  // Adds each pattern's expected count at `nodes` to its rows of `by_row`, and returns the total.
  P count_rows(const Nodes& nodes, auto block_count, const V* prefix, P* by_row) {
    const auto reader = section_.make_reader();
    const Index first = nodes.first_block;
    const P* table = nodes.table.data();
    const P weight = nodes.weight;
    V* sums = pattern_sums_.data();
    P total = P::zero();
    for (Index p = 0, end = section_.pattern_count; p < end; ++p) {
      const P posterior = reader.multiply_rows(p, table, first, block_count, weight) * prefix[p];
      // On a long test most nodes are negligible for any one pattern, and the test costs less than the sums.
      if (!kIsFloat<Real> || !std::is_integral_v<decltype(block_count)> ||
          !xsimd::all(posterior.sum() < negligible_count_))
        reader.add_to_rows(p, by_row, first, block_count, posterior);
      sums[p] += posterior.sum();
      total += posterior;
    }
    return total;
  }

  // Blocks [first, end_block_) are unspeeded at all the nodes so far, which count there as one node.
  void count_unspeeded_rows(Index first) {
    if (first < end_block_) {
      const auto reader = section_.make_reader();
      const V* sums = pattern_sums_.data();
      P1* by_row = unspeeded_rows_.data();
      unroll<Real>(end_block_ - first, [=, end = section_.pattern_count](auto count) {
        for (Index p = 0; p < end; ++p) reader.add_to_rows(p, by_row, first, count, P1::broadcast(sums[p]));
      });
    }
    end_block_ = first;
  }

  void differentiate(const Nodes& nodes, const P& total, const P* by_category) {
    for (Index n = 0; n < nodes.size; ++n)
      add_to(&adjoint_.weight[section_.get_offset(nodes.node[n])], total.at[n]);
    for (Index i = section_.get_first_item(nodes.first_block); i < section_.item_count; ++i) {
      P by_attempt = P::zero();
      section_.for_each_category(i, i + 1, [&](Index, Index c, Index) {
        const P by_probability = by_category[c] / nodes.probability[c];
        by_unspeeded_[c] += (by_probability * nodes.attempted[i]).sum();
        by_speeded_[c] += (by_probability * nodes.unattempted[i]).sum();
        by_attempt += by_probability * (section_.unspeeded[c] - section_.speeded[c]).at[0];
      });
      for (Index n = 0; n < nodes.size; ++n) {
        if (i < section_.tables.first_speeded[nodes.node[n]]) continue;
        const Index j = (nodes.node[n] * section_.item_count) + i;
        adjoint_.attempt_probability[j] += xsimd::reduce_add(by_attempt.at[n]);
      }
    }
  }

  const SectionEvaluator<Real>& section_;
  SectionTables& adjoint_;
  Buffer<V> by_unspeeded_, by_speeded_;  // [category]: derivatives
  Buffer<V> pattern_sums_;               // [pattern]: the expected count at the nodes so far
  Buffer<P1> unspeeded_rows_;            // [row]: expected counts
  Index end_block_;
  V negligible_count_{1};
};

template <class Real>
void add_adjoint(MarginalLikelihood<Real>& marginal, Tables& adjoint) {
  for (Index v = 0; v < marginal.vector_count; ++v) {
    marginal.select_abilities(v);
    for (Index s = 0; s < marginal.section_count; ++s) {
      AdjointAccumulator<Real> accumulator(marginal.sections[s], adjoint.sections[s]);
      const Vector<Real>* coefficient = marginal.compute_coefficients(v, s, true);
      if (marginal.sections[s].is_unspeeded()) {
        accumulator.add_unspeeded(coefficient, marginal.get_conditional(v, s));
      } else {
        accumulator.add_speeded(coefficient, *marginal.job.executor);
      }
    }
  }
}

}  // namespace speedirt::SPEEDIRT_LEVEL
