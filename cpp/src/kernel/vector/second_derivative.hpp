#pragma once

// The posterior mean of likelihood'' / likelihood at the nodes, summed over one section's examinees
// (Louis, 1982). A node's likelihood is a product over items, so this is the sum over pairs of different
// items of their scores' product, which needs only the expected count of each pair of categories.
// K, R and D are the dimensions of `TableJacobian`.

#include "kernel/vector/category_index.hpp"
#include "kernel/vector/category_scores.hpp"

namespace speedirt::SPEEDIRT_LEVEL {

template <class Real, int N>
class SecondDerivativeSum {
 public:
  using P = Pack<Real, N>;

  // `output` is this section's diagonal block of a matrix with `stride` columns.
  SecondDerivativeSum(const SectionEvaluator<Real>& section, const TableJacobian& jacobian,
                      const CategoryIndex& index, double* output, Index stride)
      : section_(section),
        index_(index),
        first_category_(section.encoding.first_category.data()),
        K(jacobian.item_parameter_count),
        R(jacobian.trait_count),
        D(jacobian.population_parameter_count),
        output_(output),
        stride_(stride),
        count_(section.category_count),
        pair_count_(section.category_count),
        by_row_(N == 1 ? section.encoding.item_blocks.back().first_row : 0),
        item_sum_(section.item_count * K),
        conditional_sum_(item_sum_.size()),
        item_trait_(item_sum_.size() * R),
        trait_sum_(R),
        trait_trait_(R * R),
        contrast_(K + R) {}

  // Adds the pairs whose later item is in [first, end), at nodes where no item before `end` is speeded.
  void add_unspeeded(const P* posterior, const P* item_scores, Index first, Index end) {
    count_categories(posterior, item_scores);
    for (Index i = first; i < end; ++i) add_pairs(posterior, item_scores, nullptr, i, 0);
  }

  // Adds the pairs whose later item is speeded at `nodes`, and every term of the population parameters.
  // posterior[p] is 0 unless is_active[p].
  void add_nodes(const P* posterior, const bool* is_active, const SpeedNodeBatch<Real, N>& nodes,
                 const CategoryScores<Real, N>& scores, const CategoryDerivatives<Real>& derivatives) {
    is_active_ = is_active;
    count_categories(posterior, scores.item.data());
    item_trait_.clear();
    trait_sum_.clear();
    trait_trait_.clear();
    for (Index i = nodes.first_speeded; i < section_.item_count; ++i) {
      add_pairs(posterior, scores.item.data(), scores.trait.data(), i, nodes.first_speeded);
      section_.for_each_category(i, i + 1, [&](Index, Index c, Index) {
        // The attempt probability multiplies unspeeded - speeded, which gives a mixed second derivative.
        const P by_probability = count_[c] / nodes.probability[c];
        for (Index k = 0, j = c * K; k < K; ++k, ++j) {
          const P mixed = by_probability * (derivatives.unspeeded[j] - derivatives.speeded[j]);
          for (Index r = 0; r < R; ++r)
            item_trait_[(((i * K) + k) * R) + r] += mixed * scores.d_attempt_trait[(i * R) + r];
          for (Index l = 0; l < K; ++l) {
            at((i * K) + std::max(k, l), (i * K) + std::min(k, l)) +=
                (k == l ? 2 : 1) * (mixed * scores.d_attempt_item[(i * K) + l]).sum_all();
          }
        }
        for (Index r = 0; r < R; ++r) trait_sum_[r] += count_[c] * scores.trait[(c * R) + r];
      });
    }
    add_population_terms(scores);
  }

 private:
  double& at(Index row, Index column) { return output_[(row * stride_) + column]; }

  // For each item before `end`, sets its modal category's count to `total` minus those of its others.
  void fill_modal_counts(P* counts, Index end, const P& total) const {
    for (Index i = 0; i < end; ++i) {
      P remainder = total;
      for (Index c = first_category_[i] + 1; c < first_category_[i + 1]; ++c)
        remainder = remainder - counts[c];
      counts[first_category_[i]] = remainder;
    }
  }

  // The sum over item i's categories c of counts[c] * scores[c][column], where `scores` has `width` columns.
  P sum_scores(const P* counts, const P* scores, Index width, Index i, Index column) const {
    Index c = first_category_[i];
    P sum = counts[c] * scores[(c * width) + column];
    for (++c; c < first_category_[i + 1]; ++c) sum += counts[c] * scores[(c * width) + column];
    return sum;
  }

  void sum_item_scores(const P* counts, const P* item_scores, Index end, Buffer<P>& sums) const {
    for (Index i = 0; i < end; ++i) {
      for (Index k = 0; k < K; ++k) sums[(i * K) + k] = sum_scores(counts, item_scores, K, i, k);
    }
  }

  void count_categories(const P* posterior, const P* item_scores) {
    total_ = P::zero();
    for (Index p = 0; p < section_.pattern_count; ++p) total_ += posterior[p];
    for (Index i = 0; i < section_.item_count; ++i) {
      for (Index c = first_category_[i] + 1; c < first_category_[i + 1]; ++c) {
        P sum = P::zero();
        for (Index h = index_.offset[c]; h < index_.offset[c + 1]; ++h) sum += posterior[index_.patterns[h]];
        count_[c] = sum;
      }
    }
    fill_modal_counts(count_.data(), section_.item_count, total_);
    sum_item_scores(count_.data(), item_scores, section_.item_count, item_sum_);
  }

  // pair_count_[category of an earlier item] = its expected count together with item i's nonmodal category c.
  void count_pairs(const P* posterior, Index i, Index c) {
    P* counts = pair_count_.data();
    const std::uint16_t* patterns = index_.patterns.data();
    const Index first = index_.offset[c], end = index_.offset[c + 1];
    if constexpr (N == 1) {
      // Additions are cheap at N = 1, so a fixed-length loop over the blocks beats a shorter, variable one.
      const Index block_count = i == 0 ? 0 : section_.encoding.block_of_item[i - 1] + 1;
      unroll<Real>(block_count, [=, reader = section_.make_reader(), rows = by_row_.data()](auto count) {
        for (Index h = first; h < end; ++h)
          reader.add_to_rows(patterns[h], rows, 0, count, posterior[patterns[h]]);
      });
      section_.marginalize(by_row_.data(), 0, block_count, counts);
    } else {
      std::fill_n(counts, first_category_[i], P::zero());
      const std::uint16_t* rank = index_.rank.data();
      const std::uint16_t* nonmodal = index_.nonmodal.data();
      for (Index h = first, item_count = section_.item_count; h < end; ++h) {
        if (!is_active_[patterns[h]]) continue;
        const P value = posterior[patterns[h]];
        const std::uint16_t* categories = nonmodal + (patterns[h] * item_count);
        for (Index g = 0, count = rank[h]; g < count; ++g) counts[categories[g]] += value;
      }
      fill_modal_counts(counts, i, count_[c]);
    }
  }

  // Pairs item i with each earlier item. Its score is that of its modal category in every pattern, plus a
  // contrast in the patterns with another category. `trait_scores` is null if item i is not speeded.
  void add_pairs(const P* posterior, const P* item_scores, const P* trait_scores, Index i,
                 Index first_speeded) {
    const Index modal = first_category_[i];
    const Index trait_count = trait_scores == nullptr ? 0 : R;
    for (Index c = modal; c < first_category_[i + 1]; ++c) {
      const auto compute_contrast = [&](const P* scores, Index width, Index k) {
        return c == modal ? scores[(c * width) + k] : scores[(c * width) + k] - scores[(modal * width) + k];
      };
      for (Index k = 0; k < K; ++k) contrast_[k] = compute_contrast(item_scores, K, k);
      for (Index r = 0; r < trait_count; ++r) contrast_[K + r] = compute_contrast(trait_scores, R, r);
      if (c != modal) {
        count_pairs(posterior, i, c);
        sum_item_scores(pair_count_.data(), item_scores, i, conditional_sum_);
      }
      add_item_pairs(i, c == modal ? item_sum_.data() : conditional_sum_.data(), trait_count);
      for (Index q = 0; q < trait_count; ++q) {
        P sum = P::zero();  // of the earlier items' scores for trait q
        if (c == modal) {
          sum = trait_sum_[q];
        } else {
          for (Index j = first_speeded; j < i; ++j)
            sum += sum_scores(pair_count_.data(), trait_scores, R, j, q);
        }
        for (Index k = 0; k < K; ++k) item_trait_[(((i * K) + k) * R) + q] += contrast_[k] * sum;
        for (Index r = 0; r < trait_count; ++r) trait_trait_[(r * R) + q] += contrast_[K + r] * sum;
      }
    }
  }

  // Adds the products of item i's `contrast_` with `sums`, the earlier items' scores: [item][K].
  void add_item_pairs(Index i, const P* sums, Index trait_count) {
    constexpr Index kLanes = Vector<Real>::size;
    const Index end = i * K;
    for (Index k = 0; k < K; ++k) {
      const P contrast = contrast_[k];
      double* row = &at(end + k, 0);
      Index j = 0;
      for (; j + kLanes <= end; j += kLanes) {
        std::array<Vector<Real>, kLanes> products;
        for (Index l = 0; l < kLanes; ++l) products[l] = (contrast * sums[j + l]).sum();
        add_to(row + j, sum_lanes(products.data()));
      }
      for (; j < end; ++j) row[j] += (contrast * sums[j]).sum_all();
    }
    for (Index r = 0; r < trait_count; ++r) {
      const P contrast = contrast_[K + r];
      for (Index j = 0; j < end; ++j) item_trait_[(j * trait_count) + r] += contrast * sums[j];
    }
  }

  // The score of population parameter d is w[d] + the sum over traits r of J(r, d) * the score of r.
  void add_population_terms(const CategoryScores<Real, N>& scores) {
    const Index offset = section_.item_count * K;
    const Buffer<P>& w = scores.d_log_weight;
    const auto J = [&](Index r, Index d) -> const P& { return scores.d_trait[(r * D) + d]; };
    for (Index d = 0; d < D; ++d) {
      for (Index j = 0; j < offset; ++j) {
        P sum = w[d] * item_sum_[j];
        for (Index r = 0; r < R; ++r) sum += J(r, d) * item_trait_[(j * R) + r];
        at(offset + d, j) += sum.sum_all();
      }
      for (Index e = 0; e <= d; ++e) {
        P sum = total_ * w[d] * w[e];
        for (Index r = 0; r < R; ++r) {
          sum += trait_sum_[r] * (J(r, d) * w[e] + J(r, e) * w[d]);
          for (Index q = 0; q < R; ++q)
            sum += trait_trait_[(r * R) + q] * (J(r, d) * J(q, e) + J(r, e) * J(q, d));
        }
        at(offset + d, offset + e) += sum.sum_all();
      }
    }
  }

  const SectionEvaluator<Real>& section_;
  const CategoryIndex& index_;
  const Index* first_category_;
  const Index K, R, D;
  double* output_;
  Index stride_;
  const bool* is_active_ = nullptr;  // [pattern], at the current nodes
  P total_{};
  Buffer<P> count_, pair_count_, by_row_;  // expected counts: [category], [category], [row]
  Buffer<P> item_sum_, conditional_sum_;   // [item][K]: scores over all patterns, and those with one category
  Buffer<P> item_trait_;                   // [item][K][R]
  Buffer<P> trait_sum_;                    // [R], over the items so far
  Buffer<P> trait_trait_;                  // [R of the later item][R of the earlier]
  Buffer<P> contrast_;                     // [K], then [R]
};

}  // namespace speedirt::SPEEDIRT_LEVEL
