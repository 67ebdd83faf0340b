#pragma once

// Evaluates one section of a pattern batch at one vector of ability nodes. The probability of each row of an
// item block is tabulated, so a pattern's likelihood at a node costs one multiplication per block and no exp.
// Indices in this directory: p pattern, i item, c category, b item block, s section, v vector of abilities.

#include "kernel/simd_backend.hpp"
#include "kernel/vector/simd.hpp"

namespace speedirt::SPEEDIRT_LEVEL {

inline constexpr Index kMaxUnrollCount = 12;
inline constexpr Index kCancellationInterval = 64;  // speed nodes between checks

// Calls loop(count), with a small count as a compile-time constant, so that the innermost loops are unrolled
// and keep their rows in registers.
template <class Real, Index kCount = 1>
void unroll(Index count, auto loop) {
  if constexpr (!kIsFloat<Real> || kCount > kMaxUnrollCount) {
    loop(count);
  } else if (count == kCount) {
    loop(std::integral_constant<Index, kCount>());
  } else {
    unroll<Real, kCount + 1>(count, loop);
  }
}

// N speed nodes that are evaluated together, and their tables.
template <class Real, int N>
struct SpeedNodeBatch {
  using P = Pack<Real, N>;
  explicit SpeedNodeBatch(const ResponseEncoding& encoding)
      : attempted(std::ssize(encoding.first_category)),
        unattempted(attempted.size()),
        probability(std::ssize(encoding.code)),
        table(encoding.item_blocks.back().first_row) {}

  Index size = 0;  // the remaining entries of `node` repeat the last node, with weight 0
  std::array<Index, N> node{};
  Index first_speeded = 0;
  Index first_block = 0;  // the buffers are filled from this item block on
  P weight{};
  Buffer<P> attempted, unattempted;  // [item]: the attempt probability and its complement
  Buffer<P> probability, table;      // [category], [row]
};

template <class Real>
class SectionEvaluator {
 public:
  using V = Vector<Real>;
  using P1 = Pack<Real, 1>;

  // Against underflow, `weight_scale` multiplies the weights, and `pattern_scale[p]`, unless it is null, the
  // probability of each block.
  SectionEvaluator(const BatchJob& job, Index s, double weight_scale, const Real* pattern_scale)
      : encoding(job.stratum->encodings[s]),
        tables(job.tables->sections[s]),
        item_count(std::ssize(encoding.first_category) - 1),
        category_count(std::ssize(encoding.code)),
        block_count(std::ssize(encoding.item_blocks) - 1),
        pattern_count(job.batch->count),
        node_count(std::ssize(tables.first_speeded)),
        ability_stride(job.tables->ability_count),
        item_stride(job.tables->outcome_count),
        unspeeded(category_count),
        speeded(category_count),
        node_order_(job.node_order[s].data()),
        rows_(job.batch->rows[s].data()),
        weight_scale_(weight_scale),
        pattern_scale_(pattern_scale),
        unspeeded_table_(encoding.item_blocks.back().first_row) {}

  const ResponseEncoding& encoding;
  const SectionTables& tables;
  const Index item_count, category_count, block_count, pattern_count, node_count, ability_stride, item_stride;
  Index first_ability = -1;       // of the selected nodes
  Buffer<P1> unspeeded, speeded;  // [category]: probabilities at those nodes

  [[nodiscard]] bool is_unspeeded() const { return node_count == 1 && tables.first_speeded[0] == item_count; }
  // The offset of the selected ability nodes in row `row` of an array [row][t].
  [[nodiscard]] Index get_offset(Index row) const { return (row * ability_stride) + first_ability; }
  [[nodiscard]] Index get_first_item(Index b) const { return encoding.item_blocks[b].first_item; }
  [[nodiscard]] Index get_radix(Index i) const {
    return encoding.first_category[i + 1] - encoding.first_category[i];
  }

  // For a loop that calls `Reader::multiply_rows`, which applies `pattern_scale` only to a run-time count.
  void unroll_blocks(Index count, auto loop) const {
    pattern_scale_ == nullptr ? unroll<Real>(count, loop) : loop(count);
  }

  void select_abilities(Index first) {
    if (first_ability == first) return;
    first_ability = first;
    // Derivatives are count / probability, so a probability must stay positive where guessing is 0.
    const V minimum(kIsFloat<Real> ? 1e-12 : 1e-100);
    std::fill_n(unspeeded.data(), category_count, P1::one());
    std::fill_n(speeded.data(), category_count, P1::one());
    for_each_category(0, item_count, [&](Index, Index c, Index row) {
      unspeeded[c].at[0] = xsimd::max(load<Real>(&tables.unspeeded_probability[get_offset(row)]), minimum);
      speeded[c].at[0] = xsimd::max(load<Real>(&tables.speeded_probability[get_offset(row)]), minimum);
    });
    tabulate(unspeeded.data(), 0, unspeeded_table_.data(), std::multiplies<>());
  }

  // Calls visit(i, c, row of the probability tables) for the categories that are in the likelihood.
  void for_each_category(Index first_item, Index end_item, auto visit) const {
    for (Index i = first_item; i < end_item; ++i) {
      for (Index c = encoding.first_category[i]; c < encoding.first_category[i + 1]; ++c) {
        if (encoding.code[c] != cell::absent) visit(i, c, (i * item_stride) + encoding.code[c]);
      }
    }
  }

  // Fills `nodes` with N speed nodes from index `start` of the node order, in which `first_block` decreases.
  template <int N>
  void load_nodes(Index start, SpeedNodeBatch<Real, N>& nodes) const {
    nodes.size = std::min<Index>(N, node_count - start);
    for (int n = 0; n < N; ++n) {
      nodes.node[n] = node_order_[std::min(start + n, node_count - 1)];
      nodes.weight.at[n] =
          load<Real>(&tables.weight[get_offset(nodes.node[n])], n < nodes.size ? weight_scale_ : 0);
    }
    nodes.first_speeded = tables.first_speeded[nodes.node[N - 1]];
    nodes.first_block = encoding.block_of_item[nodes.first_speeded];
    for (Index i = get_first_item(nodes.first_block); i < item_count; ++i) {
      Pack<Real, N> attempted, unattempted;
      for (int n = 0; n < N; ++n) {
        const double probability = tables.attempt_probability[(nodes.node[n] * item_count) + i];
        attempted.at[n] = V(static_cast<Real>(probability));
        unattempted.at[n] = V(static_cast<Real>(1 - probability));
      }
      nodes.attempted[i] = attempted;
      nodes.unattempted[i] = unattempted;
      for (Index c = encoding.first_category[i]; c < encoding.first_category[i + 1]; ++c)
        nodes.probability[c] = attempted * unspeeded[c].at[0] + unattempted * speeded[c].at[0];
    }
    tabulate(nodes.probability.data(), nodes.first_block, nodes.table.data(), std::multiplies<>());
  }

  // table[row] = the values of the row's categories, reduced by `combine`.
  template <class P>
  void tabulate(const P* by_category, Index first_block, P* table, auto combine) const {
    for (Index b = first_block; b < block_count; ++b) {
      P* rows = table + encoding.item_blocks[b].first_row;
      Index i = get_first_item(b);
      Index size = get_radix(i);
      for (Index d = 0; d < size; ++d) rows[d] = by_category[encoding.first_category[i] + d];
      for (++i; i < get_first_item(b + 1); size *= get_radix(i++)) {
        for (Index d = get_radix(i) - 1; d >= 0; --d) {
          const P value = by_category[encoding.first_category[i] + d];
          for (Index j = 0; j < size; ++j) rows[(d * size) + j] = combine(rows[j], value);
        }
      }
    }
  }

  // The transpose of `tabulate`: sums counts by row into counts by category, and resets `table` to 0.
  template <class P>
  void marginalize(P* table, Index first_block, Index end_block, P* by_category) const {
    for (Index b = first_block; b < end_block; ++b) {
      P* rows = table + encoding.item_blocks[b].first_row;
      Index size = encoding.item_blocks[b + 1].first_row - encoding.item_blocks[b].first_row;
      for (Index i = get_first_item(b + 1) - 1; i >= get_first_item(b); --i) {
        size = get_radix(i) == 2 ? size / 2 : size / get_radix(i);  // the common case needs no division
        P first_sum = P::zero();
        for (Index j = 0; j < size; ++j) first_sum += rows[j];
        by_category[encoding.first_category[i]] = first_sum;
        for (Index d = 1; d < get_radix(i); ++d) {
          P sum = P::zero();
          for (Index j = 0; j < size; ++j) {
            sum += rows[(d * size) + j];
            rows[j] += rows[(d * size) + j];
            rows[(d * size) + j] = P::zero();
          }
          by_category[encoding.first_category[i] + d] = sum;
        }
      }
      rows[0] = P::zero();
    }
  }

  // The innermost loops' view of the patterns. It is copied, so that it stays in registers across stores.
  struct Reader {
    const std::uint16_t* rows;
    Index block_count;
    const Real* pattern_scale;

    [[nodiscard]] const std::uint16_t* get_rows(Index p) const { return rows + (p * block_count); }

    // `value` times the pattern's rows of `table`, in `count` item blocks from block `first`.
    template <class P>
    P multiply_rows(Index p, const P* table, Index first, auto count, P value) const {
      const std::uint16_t* row = get_rows(p) + first;
      if (std::is_integral_v<decltype(count)> && pattern_scale != nullptr) {
        const V scale(pattern_scale[p]);
        for (Index b = 0; b < count; ++b) value = value * (table[row[b]] * scale);
      } else {
        for (Index b = 0; b < count; ++b) value = value * table[row[b]];
      }
      return value;
    }

    // The weights of `nodes` times the probability of the pattern's responses from `nodes.first_block` on.
    auto compute_suffix(Index p, const auto& nodes) const {
      return multiply_rows(p, nodes.table.data(), nodes.first_block, block_count - nodes.first_block,
                           nodes.weight);
    }

    // Adds `value` to the pattern's rows of `table` in `count` item blocks from block `first`.
    template <class P>
    void add_to_rows(Index p, P* table, Index first, auto count, const P value) const {
      const std::uint16_t* row = get_rows(p) + first;
      for (Index b = 0; b < count; ++b) table[row[b]] += value;
    }
  };
  [[nodiscard]] Reader make_reader() const { return {rows_, block_count, pattern_scale_}; }

  // output[p] = input[p] * the unspeeded probability of the responses in item blocks [first, end).
  void multiply_unspeeded(const V* input, Index first, Index end, V* output) const {
    const Reader reader = make_reader();
    const P1* table = unspeeded_table_.data();
    unroll_blocks(end - first, [&, count = pattern_count](auto length) {
      for (Index p = 0; p < count; ++p)
        output[p] = reader.multiply_rows(p, table, first, length, P1::broadcast(input[p])).at[0];
    });
  }

  // Loads each batch of speed nodes into `nodes` and calls visit(prefix). prefix[p] is coefficient[p] times
  // the probability of the blocks before `nodes.first_block`: times `compute_suffix`, it gives the posterior.
  template <int N>
  void for_each_node_batch(const V* coefficient, SpeedNodeBatch<Real, N>& nodes, TaskExecutor& executor,
                           auto visit) const {
    Buffer<V> prefix(pattern_count);
    for (Index start = 0, end = -1; should_continue(start, executor); start += N) {
      load_nodes(start, nodes);
      if (nodes.first_block != end)
        multiply_unspeeded(coefficient, 0, end = nodes.first_block, prefix.data());
      visit(prefix.data());
    }
  }

  bool should_continue(Index node, TaskExecutor& executor) const {
    return node < node_count && (node % kCancellationInterval != 0 || !executor.is_stopping());
  }

  // Calls visit(i, row, the category of item i in that row) for block b. `row` counts from the block's first.
  void for_each_digit(Index b, auto visit) const {
    const auto [first_item, first_row] = encoding.item_blocks[b];
    const auto [end_item, end_row] = encoding.item_blocks[b + 1];
    for (Index i = first_item, stride = 1; i < end_item; stride *= get_radix(i++)) {
      for (Index row = 0; row < end_row - first_row;) {
        for (Index c = encoding.first_category[i]; c < encoding.first_category[i + 1]; ++c) {
          for (const Index end = row + stride; row < end; ++row) visit(i, row, c);
        }
      }
    }
  }

 private:
  const Index* node_order_;
  const std::uint16_t* rows_;
  double weight_scale_;
  const Real* pattern_scale_;
  Buffer<P1> unspeeded_table_;  // [row]
};

}  // namespace speedirt::SPEEDIRT_LEVEL
