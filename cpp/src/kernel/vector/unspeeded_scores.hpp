#pragma once

// Each pattern's score vector for the leading item blocks that are unspeeded at every node: all blocks, under
// an unspeeded model. A block's scores are tabulated with a parameter in each lane, so no lanes are summed.

#include "kernel/vector/row_matrix.hpp"
#include "kernel/vector/section_evaluator.hpp"

namespace speedirt::SPEEDIRT_LEVEL {

template <class Real>
class UnspeededScores {
 public:
  using V = Vector<Real>;
  static constexpr Index kLanes = V::size;

  UnspeededScores(const SectionEvaluator<Real>& section, Index block_count, Index per_item,
                  Index vector_count)
      : section_(section),
        block_count_(block_count),
        K(per_item),
        ability_count_(vector_count * kLanes),
        score_count_(section.encoding.first_category[section.get_first_item(block_count)] * K),
        counts_(block_count == 0 ? 0 : section.pattern_count * ability_count_),
        scores_(score_count_ * ability_count_) {}

  // Stores ability vector v of counts[pattern] * scale[pattern] and of scores[category][K].
  void store(Index v, const Pack<Real, 1>* counts, const Real* scale, const Pack<Real, 1>* scores) {
    for (Index p = 0; block_count_ > 0 && p < section_.pattern_count; ++p)
      (counts[p].at[0] * scale[p]).store_aligned(&counts_[(p * ability_count_) + (v * kLanes)]);
    for (Index j = 0; j < score_count_; ++j)
      scores[j].at[0].store_aligned(&scores_[(j * ability_count_) + (v * kLanes)]);
  }

  // Adds block b's scores, summed over ability, to score_vectors[pattern][parameter].
  void add_block(Index b, RowMatrix<Real>& score_vectors) const {
    const ItemBlock begin = section_.encoding.item_blocks[b], end = section_.encoding.item_blocks[b + 1];
    const Index T = ability_count_;
    const Index width = (((end.first_item - begin.first_item) * K) + kLanes - 1) / kLanes * kLanes;
    Buffer<Real> table((end.first_row - begin.first_row) * width * T);  // [row][vector][ability][lane]
    section_.for_each_digit(b, [&](Index i, Index row, Index c) {
      for (Index k = 0, j = (i - begin.first_item) * K; k < K; ++k, ++j) {
        Real* output = &table[(((row * width) + j - (j % kLanes)) * T) + (j % kLanes)];
        const Real* score = &scores_[((c * K) + k) * T];
        for (Index t = 0; t < T; ++t) output[t * kLanes] = score[t];
      }
    });
    const auto reader = section_.make_reader();
    for (Index p = 0, pattern_count = section_.pattern_count; p < pattern_count; ++p) {
      const Real* score = &table[(reader.get_rows(p)[b] - begin.first_row) * width * T];
      const Real* count = &counts_[p * T];
      Real* output = score_vectors[p] + (begin.first_item * K);
      for (Index j = 0; j < width; j += kLanes) {
        auto sums = Pack<Real, 2>::zero();  // two accumulators hide the latency of an addition
        for (Index first = 0; first < T; first += kLanes) {
          for (Index t = 0; t < kLanes; ++t, score += kLanes)
            sums.at[t % 2] += V::load_aligned(score) * count[first + t];
        }
        (V::load_unaligned(output + j) + sums.sum()).store_unaligned(output + j);
      }
    }
  }

 private:
  const SectionEvaluator<Real>& section_;
  const Index block_count_, K, ability_count_, score_count_;  // an item has K parameters
  Buffer<Real> counts_, scores_;                              // [pattern][ability], [category][K][ability]
};

}  // namespace speedirt::SPEEDIRT_LEVEL
