#pragma once

// Each pattern's score vector, and the two sums whose difference is the observed information.
// K, R and D are the dimensions of `TableJacobian`.

#include "kernel/vector/marginal_likelihood.hpp"
#include "kernel/vector/second_derivative.hpp"
#include "kernel/vector/unspeeded_scores.hpp"

namespace speedirt::SPEEDIRT_LEVEL {

// The score vectors of one section at one vector of ability nodes.
template <class Real>
class SectionScores {
 public:
  using V = Vector<Real>;

  // The item blocks before `first_block` are left to `UnspeededScores`.
  SectionScores(const SectionEvaluator<Real>& section, const TableJacobian& jacobian,
                const CategoryIndex& index, Index first_block)
      : section_(section),
        jacobian_(jacobian),
        index_(index),
        first_block_(first_block),
        K(jacobian.item_parameter_count),
        derivatives_(section, jacobian),
        pattern_sums_(section.pattern_count),
        first_stored_(*std::ranges::min_element(section.tables.first_speeded) * K),
        stored_count_((section.item_count * K) + jacobian.population_parameter_count - first_stored_),
        sums_(section.pattern_count * stored_count_),
        end_item_(section.item_count) {}

  // Sums the scores over the speed nodes. Unless `second` is null, it also adds `SecondDerivativeSum` to it.
  template <int N>
  void integrate_speed(const V* coefficient, const double* weight, double* second, Index stride,
                       TaskExecutor& executor) {
    using P = Pack<Real, N>;
    SpeedNodeBatch<Real, N> nodes(section_.encoding);
    CategoryScores<Real, N> scores(section_, jacobian_);
    SecondDerivativeSum<Real, N> speeded_sum(section_, jacobian_, index_, second, stride);
    SecondDerivativeSum<Real, 1> unspeeded_sum(section_, jacobian_, index_, second, stride);
    Buffer<P> posterior(section_.pattern_count), trait_scores(jacobian_.trait_count);
    // On a long test most nodes are negligible for any one pattern, and its sums skip them.
    constexpr Real kMinPosterior = kIsFloat<Real> && N > 1 ? 1e-6 : 0;
    Buffer<bool> is_active(section_.pattern_count);
    // Items [first, end_item_) are unspeeded at all the nodes so far, which count there as one node.
    const auto add_unspeeded_pairs = [&](Index first) {
      if (second != nullptr && first < end_item_)
        unspeeded_sum.add_unspeeded(pattern_sums_.data(), derivatives_.score.data(), first, end_item_);
    };
    section_.for_each_node_batch(coefficient, nodes, executor, [&](const V* prefix) {
      if (executor.is_stopping()) return;
      const auto reader = section_.make_reader();
      Index active_count = 0;
      for (Index p = 0; p < section_.pattern_count; ++p) {
        posterior[p] = reader.compute_suffix(p, nodes) * prefix[p];
        is_active[p] = !xsimd::all(posterior[p].sum() < V(kMinPosterior * static_cast<Real>(weight[p])));
        if (!is_active[p]) posterior[p] = P::zero();
        active_count += is_active[p] ? 1 : 0;
      }
      if (active_count == 0) return;
      const Index first = nodes.first_speeded;
      add_unspeeded_pairs(first);
      scores.compute(section_, jacobian_, derivatives_, nodes);
      for (Index p = 0; p < section_.pattern_count; ++p) {
        const P count = posterior[p];
        V* sums = sums_.data() + (p * stored_count_);
        V* item_sums = sums + ((first * K) - first_stored_);
        add_item_scores(p, pattern_sums_[p], derivatives_.score.data(), first, end_item_, item_sums);
        if (!is_active[p]) continue;
        add_item_scores(p, count, scores.item.data(), first, section_.item_count, item_sums);
        add_population_scores(p, count, scores, first, trait_scores.data(), sums + stored_count_);
        pattern_sums_[p].at[0] += count.sum();
      }
      end_item_ = first;
      if (second != nullptr)
        speeded_sum.add_nodes(posterior.data(), is_active.data(), nodes, scores, derivatives_);
    });
    add_unspeeded_pairs(0);
  }

  // row[parameter] = the pattern's weight * posterior * score, summed over the speed nodes.
  void write_row(Index p, V* row) const {
    const Index first = section_.get_first_item(first_block_);
    std::fill(row + (first * K), row + first_stored_, V(0));
    std::copy_n(sums_.data() + (p * stored_count_), stored_count_, row + first_stored_);
    add_item_scores(p, pattern_sums_[p], derivatives_.score.data(), first, end_item_, row + (first * K));
  }

  void store_unspeeded(Index v, const Real* scale, UnspeededScores<Real>& destination) const {
    destination.store(v, pattern_sums_.data(), scale, derivatives_.score.data());
  }

 private:
  template <class P>
  void add_item_scores(Index p, const P& weight, const P* scores, Index first, Index end, V* output) const {
    if (first == end) return;
    const P posterior = weight;  // a copy cannot alias `output`
    const std::uint16_t* category = &index_.category[p * section_.item_count];
    const auto add = [&](auto count) {
      for (Index i = first; i < end; ++i) {
        const P* score = scores + (category[i] * count);
        for (Index k = 0; k < count; ++k) *output++ += (posterior * score[k]).sum();
      }
    };
    if (K == 2) return add(std::integral_constant<Index, 2>());  // the 2PL and 3PL are unrolled
    if (K == 3) return add(std::integral_constant<Index, 3>());
    add(K);
  }

  // Adds to the D sums before `end`. `trait_scores` is scratch space.
  template <class P>
  void add_population_scores(Index p, const P& posterior, const auto& scores, Index first, P* trait_scores,
                             V* end) const {
    const Index R = jacobian_.trait_count, D = jacobian_.population_parameter_count;
    for (Index r = 0; r < R; ++r) {
      P sum = P::zero();
      for (Index i = first; i < section_.item_count; ++i)
        sum += scores.trait[(index_.category[(p * section_.item_count) + i] * R) + r];
      trait_scores[r] = sum;
    }
    for (Index d = 0; d < D; ++d) {
      P score = scores.d_log_weight[d];
      for (Index r = 0; r < R; ++r) score += scores.d_trait[(r * D) + d] * trait_scores[r];
      end[d - D] += (posterior * score).sum();
    }
  }

  const SectionEvaluator<Real>& section_;
  const TableJacobian& jacobian_;
  const CategoryIndex& index_;
  const Index first_block_, K;
  CategoryDerivatives<Real> derivatives_;
  Buffer<Pack<Real, 1>> pattern_sums_;  // [pattern]: the expected count at the nodes so far
  Index first_stored_, stored_count_;   // parameters: an item that is never speeded needs no running sum
  Buffer<V> sums_;                      // [pattern][stored parameter]
  Index end_item_;
};

// Given ability the sections are independent, so across sections the mean of a product of scores is
// the product of their means. `sums` is from SectionScores::write_row, and `count` is weight * posterior.
template <class V>
void add_cross_section_terms(const Buffer<V>& sums, const V& count, const Buffer<Index>& section_start,
                             double* second) {
  const Index size = section_start.size();
  constexpr typename V::value_type kMinCount = 1e-30;
  const V inverse = xsimd::select(count > kMinCount, 1 / count, V(0));
  for (Index i = 0; i < size; ++i) {
    const V mean = sums[i] * inverse;
    for (Index j = 0; j < section_start[i]; ++j) second[(i * size) + j] += xsimd::reduce_add(mean * sums[j]);
  }
}

template <class Real>
void add_information(MarginalLikelihood<Real>& marginal, const TableJacobian* jacobian, double* outer,
                     double* second) {
  using V = Vector<Real>;
  constexpr int N = sizeof(V) == kAvx512Bytes ? 8 : 4;  // speed nodes per batch: a quarter of the registers
  const Index section_count = marginal.section_count, pattern_count = marginal.pattern_count;
  const Index K = jacobian[0].item_parameter_count;
  TaskExecutor& executor = *marginal.job.executor;
  // The blocks before `first_block` go to `UnspeededScores`: none, if there are cross-section terms to add.
  const SectionEvaluator<Real>& front = marginal.sections[0];
  const Index first_block =
      section_count > 1 ? 0 : front.encoding.block_of_item[std::ranges::min(front.tables.first_speeded)];
  const Index first_column = front.get_first_item(first_block) * K / V::size * V::size;
  std::vector<CategoryIndex> indices;
  Buffer<Index> offset(section_count + 1);
  for (Index s = 0; s < section_count; ++s) {
    indices.emplace_back(marginal.sections[s], first_block, second != nullptr);
    offset[s + 1] = offset[s] + (marginal.sections[s].item_count * jacobian[s].item_parameter_count) +
                    jacobian[s].population_parameter_count;
  }
  const Index size = offset[section_count];
  Buffer<Index> section_start(size);  // [parameter]: the first parameter of its section
  for (Index s = 0; s < section_count; ++s)
    std::fill(section_start.data() + offset[s], section_start.data() + offset[s + 1], offset[s]);
  RowMatrix<Real> score_vectors(pattern_count, size);  // times the square root of the pattern's weight
  Buffer<V> sums(size + V::size);
  UnspeededScores<Real> unspeeded(front, first_block, K, marginal.vector_count);
  Buffer<Real> scale(pattern_count);
  for (Index p = 0; p < pattern_count; ++p) scale[p] = static_cast<Real>(1 / std::sqrt(marginal.weight[p]));

  for (Index v = 0; v < marginal.vector_count && !executor.is_stopping(); ++v) {
    marginal.select_abilities(v);
    std::vector<SectionScores<Real>> sections;
    for (Index s = 0; s < section_count; ++s) {
      auto& section = sections.emplace_back(marginal.sections[s], jacobian[s], indices[s], first_block);
      double* diagonal_block = second == nullptr ? nullptr : second + (offset[s] * (size + 1));
      const V* coefficient = marginal.compute_coefficients(v, s, true);
      if (marginal.sections[s].node_count == 1) {
        section.template integrate_speed<1>(coefficient, marginal.weight, diagonal_block, size, executor);
      } else {
        section.template integrate_speed<N>(coefficient, marginal.weight, diagonal_block, size, executor);
      }
    }
    sections[0].store_unspeeded(v, scale.data(), unspeeded);
    for (Index p = 0; p < pattern_count; ++p) {
      for (Index s = 0; s < section_count; ++s) sections[s].write_row(p, sums.data() + offset[s]);
      const Real weight = static_cast<Real>(marginal.weight[p]);
      Real* score = score_vectors[p];
      for (Index j = first_column; j < size; j += V::size)
        (V::load_aligned(score + j) + scale[p] * sum_lanes(&sums[j])).store_aligned(score + j);
      if (second != nullptr && section_count > 1)
        add_cross_section_terms(sums, marginal.compute_posterior(v, p) * weight, section_start, second);
    }
  }
  for (Index b = 0; b < first_block; ++b) unspeeded.add_block(b, score_vectors);
  score_vectors.compute_gram_matrix([&](Index i, Index j, Real sum) { outer[(i * size) + j] += sum; });
}

}  // namespace speedirt::SPEEDIRT_LEVEL
