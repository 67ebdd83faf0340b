#pragma once

// Each pattern's posterior means of `NodeFunctions`, and of the number of items lost to time pressure.

#include "kernel/points_lost.hpp"
#include "kernel/vector/marginal_likelihood.hpp"

namespace speedirt::SPEEDIRT_LEVEL {

// [category]: the probability that an unattempted item has this outcome and would be correct if attempted.
template <class Real>
Buffer<Vector<Real>> compute_loss_probabilities(const SectionEvaluator<Real>& section) {
  using V = Vector<Real>;
  Buffer<V> loss(section.category_count);
  section.for_each_category(0, section.item_count, [&](Index i, Index c, Index) {
    if (section.encoding.code[c] == cell::right) return;
    const Index correct = section.get_offset((i * section.item_stride) + cell::right);
    const V unspeeded = load<Real>(&section.tables.unspeeded_probability[correct]);
    const V speeded = load<Real>(&section.tables.speeded_probability[correct]);
    loss[c] = section.speeded[c].at[0] * compute_conditional_loss(unspeeded, speeded);
  });
  return loss;
}

// Returns [pattern][1, the `count` functions, items lost, any lost], each times the likelihood and summed
// over the speed nodes. It skips terms below `tolerance` * bound[p], a running lower bound on the likelihood.
template <int N, class Real>
Buffer<Vector<Real>> sum_over_speed(const SectionEvaluator<Real>& section, Real tolerance, Real* bound,
                                    const double* functions, Index count, TaskExecutor& executor) {
  using V = Vector<Real>;
  using P = Pack<Real, N>;
  constexpr Index kMinBatches = 16;  // with fewer, updating the bounds on the way costs more than it saves
  const Index width = count + 3;
  const Buffer<V> loss = compute_loss_probabilities(section);
  SpeedNodeBatch<Real, N> nodes(section.encoding);
  Buffer<P> lost(section.category_count),
      not_lost(section.category_count);  // probabilities given the category
  Buffer<P> lost_table(nodes.table.size()), not_lost_table(nodes.table.size()), values(count);
  Buffer<Index> nonzero(count);  // the functions that are not 0 at `nodes`: few, if they are indicators
  Buffer<V> sums(section.pattern_count * width), ones(section.pattern_count);
  std::fill_n(ones.data(), section.pattern_count, V(1));
  std::fill_n(not_lost.data(), section.category_count, P::one());
  const auto update_bounds = [&] {
    for (Index p = 0; tolerance > 0 && p < section.pattern_count; ++p) {
      if (const Real sum = xsimd::reduce_add(sums[p * width]); sum > bound[p]) bound[p] = sum;
    }
  };
  Index previous = section.block_count;
  section.for_each_node_batch(ones.data(), nodes, executor, [&](const V* prefix) {
    const Index first = nodes.first_block;
    if (first < previous && section.node_count > kMinBatches * N) update_bounds();
    previous = first;
    const Index first_item = section.get_first_item(first);
    section.for_each_category(first_item, section.item_count, [&](Index i, Index c, Index) {
      lost[c] = nodes.unattempted[i] * loss[c] / nodes.probability[c];
      not_lost[c] = P::one() - lost[c];
    });
    section.tabulate(lost.data(), first, lost_table.data(), std::plus<>());
    section.tabulate(not_lost.data(), first, not_lost_table.data(), std::multiplies<>());
    Index nonzero_count = 0;
    for (Index f = 0; f < count; ++f) {
      bool is_nonzero = false;
      for (int n = 0; n < N; ++n) {
        const double value = functions[(nodes.node[n] * count) + f];
        values[nonzero_count].at[n] = V(static_cast<Real>(value));
        is_nonzero = is_nonzero || value != 0;
      }
      if (is_nonzero) nonzero[nonzero_count++] = f;
    }
    // Local copies, which the stores to `output` cannot alias.
    const Index* column = nonzero.data();
    const auto reader = section.make_reader();
    const P *table = nodes.table.data(), *lost_rows = lost_table.data();
    const P *not_lost_rows = not_lost_table.data(), *value = values.data();
    const P weight = nodes.weight;
    V* output = sums.data();
    for (Index p = 0, end = section.pattern_count; p < end; ++p, output += width) {
      const P joint = reader.multiply_rows(p, table, first, reader.block_count - first, weight) * prefix[p];
      const V total = joint.sum();
      if (xsimd::all(total < tolerance * bound[p])) continue;
      P items_lost = P::zero(), none_lost = joint;
      const std::uint16_t* row = reader.get_rows(p);
      for (Index b = first; b < reader.block_count; ++b) {
        items_lost += lost_rows[row[b]];
        none_lost = none_lost * not_lost_rows[row[b]];
      }
      output[0] += total;
      for (Index f = 0; f < nonzero_count; ++f) output[1 + column[f]] += (joint * value[f]).sum();
      output[width - 2] += (joint * items_lost).sum();
      output[width - 1] += (joint - none_lost).sum();
    }
  });
  update_bounds();
  return sums;
}

// Adds the posterior mean of this section's log-likelihood given the node to output[pattern * stride].
template <class Real>
void add_conditional_loglik(const SectionEvaluator<Real>& section, const Vector<Real>* coefficient,
                            TaskExecutor& executor, double* output, Index stride) {
  using V = Vector<Real>;
  using P = Pack<Real, kNodeBatchSize>;
  constexpr double kMinProbability = 1e-30;
  SpeedNodeBatch<Real, kNodeBatchSize> nodes(section.encoding);
  Buffer<P> logs(section.category_count), table(nodes.table.size());
  Buffer<V> sums(section.pattern_count);
  for (Index c = 0; c < logs.size(); ++c) logs[c] = P::broadcast(xsimd::log(section.unspeeded[c].at[0]));
  section.for_each_node_batch(coefficient, nodes, executor, [&](const V* prefix) {
    const Index first_item = section.get_first_item(nodes.first_block);
    section.for_each_category(first_item, section.item_count, [&](Index, Index c, Index) {
      for (int n = 0; n < kNodeBatchSize; ++n)
        logs[c].at[n] = xsimd::log(xsimd::max(nodes.probability[c].at[n], V(kMinProbability)));
    });
    section.tabulate(logs.data(), 0, table.data(), std::plus<>());
    const auto reader = section.make_reader();
    for (Index p = 0; p < section.pattern_count; ++p) {
      P loglik = P::zero();
      for (Index b = 0; b < reader.block_count; ++b) loglik += table[reader.get_rows(p)[b]];
      sums[p] += (reader.compute_suffix(p, nodes) * prefix[p] * loglik).sum();
    }
  });
  for (Index p = 0; p < section.pattern_count; ++p) output[p * stride] += xsimd::reduce_add(sums[p]);
}

// Adds ability vector v's terms of the means times the likelihood to sums[pattern][column].
template <class Real>
void add_ability_terms(MarginalLikelihood<Real>& marginal, Index v, const NodeFunctions& functions,
                       Buffer<Real>& bound, double* sums) {
  using V = Vector<Real>;
  // With several sections no term is skipped, since another section's likelihood could make it significant.
  constexpr Real kTolerance = kIsFloat<Real> ? 1e-9 : 1e-13;
  const Real tolerance = marginal.section_count == 1 && marginal.sections[0].node_count > 1 ? kTolerance : 0;
  const Index count = functions.speed_function_count, width = count + 3;
  const Index t = marginal.select_abilities(v);
  std::vector<Buffer<V>> by_section;
  for (Index s = 0; s < marginal.section_count; ++s) {
    const SectionEvaluator<Real>& section = marginal.sections[s];
    const auto sum = section.node_count == 1 ? sum_over_speed<1, Real> : sum_over_speed<kNodeBatchSize, Real>;
    by_section.push_back(
        sum(section, tolerance, bound.data(), functions.speed[s].data(), count, *marginal.job.executor));
    for (Index p = 0; p < marginal.pattern_count; ++p)
      marginal.get_conditional(v, s)[p] = by_section[s][p * width];
  }
  Buffer<V> values(functions.ability_function_count);
  Index first = values.size(), end = 0;  // the functions outside [first, end) are 0 at these nodes
  for (Index f = 0; f < values.size(); ++f) {
    values[f] = load<Real>(&functions.ability[(f * marginal.job.tables->ability_count) + t]);
    if (xsimd::all(values[f] == V(0))) continue;
    if (end == 0) first = f;
    end = f + 1;
  }
  const Index column_count = functions.count_columns(), loss_column = functions.get_loss_column();
  for (Index p = 0; p < marginal.pattern_count; ++p, sums += column_count) {
    const V joint = marginal.multiply_sections(v, p);
    for (Index f = first; f < end; ++f) sums[f] += xsimd::reduce_add(joint * values[f]);
    V any_lost(0);
    for (Index s = 0; s < marginal.section_count; ++s) {
      const V* terms = &by_section[s][p * width];
      const V others = marginal.multiply_sections(v, p, s);
      for (Index f = 0; f < count; ++f)
        sums[values.size() + (s * count) + f] += xsimd::reduce_add(others * terms[1 + f]);
      sums[loss_column] += xsimd::reduce_add(others * terms[count + 1]);
      // Given ability the sections are independent: P(A or B) = P(A) + P(B) (1 - P(A)).
      any_lost += xsimd::select(terms[0] > 0, terms[count + 2] / terms[0], V(0)) * (1 - any_lost);
    }
    sums[loss_column + 1] += xsimd::reduce_add(joint * any_lost);
  }
}

// One pass gives the likelihoods and the means. Returns whether every likelihood is in the range of Real.
template <class Real>
bool write_means(MarginalLikelihood<Real>& marginal, const NodeFunctions& functions, double* means) {
  const Index width = functions.count_columns();
  const bool in_range = marginal.integrate([&] {
    for (Index j = 0; j < marginal.pattern_count * width; ++j) means[j] = 0;
    Buffer<Real> bound(marginal.pattern_count);
    // Outward from the middle, where most of the likelihood is, so that the bounds rise early.
    for (Index k = 0; k < marginal.vector_count; ++k) {
      const Index v = (marginal.vector_count / 2) + (k % 2 == 0 ? k / 2 : -(k + 1) / 2);
      add_ability_terms(marginal, v, functions, bound, means);
    }
  });
  for (Index p = 0; p < marginal.pattern_count; ++p) {
    for (Index j = 0; j < width; ++j) means[(p * width) + j] /= marginal.get_likelihood(p);
  }
  for (Index v = 0; functions.with_loglik && v < marginal.vector_count; ++v) {
    marginal.select_abilities(v);
    for (Index s = 0; s < marginal.section_count; ++s) {
      add_conditional_loglik(marginal.sections[s], marginal.compute_coefficients(v, s, false),
                             *marginal.job.executor, means + width - 1, width);
    }
  }
  return in_range;
}

}  // namespace speedirt::SPEEDIRT_LEVEL
