#include "data/stratum.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <stdexcept>
#include <utility>

namespace speedirt {
namespace {

constexpr Index kCodeCount = cell::absent + 1;
using CodeWeights = std::array<double, kCodeCount>;

// A block's table for two nodes, and its counts, must stay in the first-level cache.
constexpr Index kMaxBlockRows = 32;
// An item with one category adds no rows, but a block's product must not underflow before it is rescaled.
constexpr Index kMaxBlockItems = 32;

Index count_blocks(const ResponseEncoding& encoding) { return std::ssize(encoding.item_blocks) - 1; }

std::span<const std::uint8_t> get_item_codes(const ResponseEncoding& encoding, Index item) {
  const Index first = encoding.first_category[item];
  return std::span(encoding.code).subspan(first, encoding.first_category[item + 1] - first);
}

// `weights` is [item]: the total weight of each response code.
ResponseEncoding make_encoding(std::span<const CodeWeights> weights) {
  ResponseEncoding encoding;
  std::vector<ItemBlock>& blocks = encoding.item_blocks;
  Index first_row = 0, row_count = 0;  // of the current block
  for (Index i = 0; i < std::ssize(weights); ++i) {
    std::array<std::uint8_t, kCodeCount> codes{cell::wrong, cell::right, cell::blank, cell::absent};
    std::ranges::stable_sort(codes, [&](int a, int b) { return weights[i][a] > weights[i][b]; });
    const Index radix = std::max<Index>(1, kCodeCount - std::ranges::count(weights[i], 0.0));
    encoding.first_category.push_back(std::ssize(encoding.code));
    encoding.code.insert(encoding.code.end(), codes.begin(), codes.begin() + radix);
    if (i == 0 || row_count * radix > kMaxBlockRows || i - blocks.back().first_item == kMaxBlockItems) {
      first_row += row_count;
      blocks.push_back({i, first_row});
      row_count = 1;
    }
    row_count *= radix;
    encoding.block_of_item.push_back(std::ssize(blocks) - 1);
  }
  encoding.first_category.push_back(std::ssize(encoding.code));
  encoding.block_of_item.push_back(std::ssize(blocks));
  blocks.push_back({std::ssize(weights), first_row + row_count});
  if (first_row + row_count > UINT16_MAX) throw std::length_error("The section has too many items.");
  return encoding;
}

// Converts an examinee's responses to table rows. A block's row is a mixed-radix number, one digit per item.
class Encoder {
 public:
  explicit Encoder(const Stratum& stratum) {
    for (Index s = 0; s < std::ssize(stratum.sections); ++s) {
      const ResponseEncoding& encoding = stratum.encodings[s];
      for (Index b = 0, i = 0; b < count_blocks(encoding); ++b) {
        for (Index stride = 1; i < encoding.item_blocks[b + 1].first_item; ++i) {
          Item item{stratum.sections[s].items[i], {}};
          Index digit = 0;
          for (const std::uint8_t code : get_item_codes(encoding, i)) {
            item.increment[code] = (digit++ * stride) + (code == cell::right ? kCorrect : 0) +
                                   (code != cell::absent ? kObserved : 0);
          }
          items_.push_back(item);
          stride *= digit;
        }
        blocks_.emplace_back(std::ssize(items_), encoding.item_blocks[b].first_row);
      }
    }
  }

  // Writes rows[block] and returns a sort key: 16 bits of the proportion correct; 15 of the last rows,
  // which are read most and so stay in the cache; and 33 of a hash that makes equal responses adjacent.
  std::uint64_t encode(const std::uint8_t* codes, std::uint16_t* rows) const {
    constexpr std::uint64_t kFibonacciMultiplier = 0x9E3779B97F4A7C15U;
    std::uint64_t total = 0, hash = 0, last_rows = 0;
    Index i = 0;
    for (const auto& [end, first_row] : blocks_) {
      std::uint64_t sum = 0;
      for (; i < end; ++i) sum += items_[i].increment[codes[items_[i].column]];
      *rows = static_cast<std::uint16_t>(first_row + (sum % kCorrect));
      hash = (hash + *rows++) * kFibonacciMultiplier;
      last_rows = (last_rows / kMaxBlockRows) + (sum % kCorrect * kMaxBlockRows * kMaxBlockRows);
      total += sum;
    }
    static_assert(kMaxBlockRows * kMaxBlockRows * kMaxBlockRows <= 1U << 15U);
    const std::uint64_t correct = (total % kObserved) / kCorrect;
    return (((2 * correct + 1) << 15U) / (total / kObserved + 1) << 48U) | (last_rows << 33U) | (hash >> 31U);
  }

 private:
  // A sum of increments has three bit fields: the row, the correct responses and the observed responses.
  static constexpr std::uint64_t kCorrect = 1ULL << 20U, kObserved = 1ULL << 40U;
  struct Item {
    Index column;
    std::array<std::uint64_t, kCodeCount> increment;
  };
  std::vector<Item> items_;
  std::vector<std::pair<Index, Index>> blocks_;  // the end of its items, and its first row
};

// get_rows(pattern, section) points to that pattern's table rows.
void split_into_batches(Stratum& stratum, auto get_rows) {
  // Tabulation costs about as much as 100 patterns, so a batch holds several times that: fewer while threads
  // could be idle. The batch count is a power of two, to divide evenly among threads.
  constexpr Index kSmallBatchSize = 640, kLargeBatchSize = 1280, kMinLargeBatches = 8;
  const Index size = std::ssize(stratum.weight);
  Index count = 1;
  while (size > count * (count < kMinLargeBatches ? kSmallBatchSize : kLargeBatchSize)) count *= 2;
  for (Index k = 0; k < count; ++k) {
    PatternBatch& batch = stratum.batches.emplace_back();
    batch.first = k * size / count;
    batch.count = ((k + 1) * size / count) - batch.first;
    for (Index s = 0; s < std::ssize(stratum.sections); ++s) {
      const Index block_count = count_blocks(stratum.encodings[s]);
      std::vector<std::uint16_t>& rows = batch.rows.emplace_back(batch.count * block_count);
      for (Index p = 0; p < batch.count; ++p)
        std::copy_n(get_rows(batch.first + p, s), block_count, rows.data() + (p * block_count));
    }
  }
}

}  // namespace

Stratum make_stratum(std::span<const std::uint8_t> codes, Index column_count, std::vector<Section> sections,
                     std::span<const Index> members, std::span<const double> weights) {
  Stratum stratum{std::move(sections)};
  std::vector<Index> first_block{0};  // [section], then the end
  for (const Section& section : stratum.sections) {
    std::vector<CodeWeights> totals(section.items.size());
    for (Index m = 0; m < std::ssize(members); ++m) {
      const std::uint8_t* row = &codes[members[m] * column_count];
      const double weight = weights.empty() ? 1 : weights[m];
      for (Index i = 0; i < std::ssize(totals); ++i) totals[i][row[section.items[i]]] += weight;
    }
    stratum.encodings.push_back(make_encoding(totals));
    first_block.push_back(first_block.back() + count_blocks(stratum.encodings.back()));
  }

  const Index width = first_block.back();
  const Encoder encoder(stratum);
  std::vector<std::uint16_t> rows(members.size() * width);
  std::vector<std::pair<std::uint64_t, Index>> order(members.size());  // sort key, member
  for (Index m = 0; m < std::ssize(members); ++m)
    order[m] = {encoder.encode(&codes[members[m] * column_count], rows.data() + (m * width)), m};
  std::ranges::sort(order, {}, &std::pair<std::uint64_t, Index>::first);

  const auto get_rows = [&](Index m) { return std::span(rows).subspan(m * width, width); };
  std::vector<Index> distinct;  // [pattern]: one member that has it
  stratum.pattern_index.resize(members.size());
  for (Index k = 0; k < std::ssize(order); ++k) {
    const auto [key, m] = order[k];
    if (k == 0 || key != order[k - 1].first || !std::ranges::equal(get_rows(m), get_rows(distinct.back()))) {
      distinct.push_back(m);
      stratum.weight.push_back(0);
    }
    stratum.weight.back() += weights.empty() ? 1 : weights[m];
    stratum.pattern_index[m] = std::ssize(distinct) - 1;
  }
  split_into_batches(stratum,
                     [&](Index p, Index s) { return get_rows(distinct[p]).data() + first_block[s]; });
  return stratum;
}

Stratum subsample_stratum(const Stratum& stratum, Index size) {
  Stratum subsample{stratum.sections, stratum.group, stratum.encodings};
  const double step = std::reduce(stratum.weight.begin(), stratum.weight.end()) / static_cast<double>(size);
  std::vector<std::pair<const PatternBatch*, Index>> selected;
  double remainder = step / 2;
  for (const PatternBatch& batch : stratum.batches) {
    for (Index p = 0; p < batch.count; ++p) {
      remainder += stratum.weight[batch.first + p];
      if (remainder < step) continue;
      selected.emplace_back(&batch, p);
      subsample.weight.push_back(step * std::floor(remainder / step));
      remainder -= subsample.weight.back();
    }
  }
  split_into_batches(subsample, [&](Index pattern, Index s) {
    const auto [batch, p] = selected[pattern];
    return batch->rows[s].data() + (p * count_blocks(stratum.encodings[s]));
  });
  return subsample;
}

Stratum extract_batch(const Stratum& stratum, const PatternBatch& batch) {
  const std::vector<double> weights(batch.count, 1);
  return {stratum.sections, stratum.group, stratum.encodings, {{0, batch.count, batch.rows}}, weights};
}

void for_each_response(const Stratum& stratum, const std::function<void(Index, Index, std::uint8_t)>& visit) {
  for (const PatternBatch& batch : stratum.batches) {
    for (Index s = 0; s < std::ssize(stratum.sections); ++s) {
      const ResponseEncoding& encoding = stratum.encodings[s];
      const std::uint16_t* row = batch.rows[s].data();
      for (Index p = 0; p < batch.count; ++p) {
        for (Index b = 0, i = 0; b < count_blocks(encoding); ++b) {
          auto digits = static_cast<unsigned>(*row++ - encoding.item_blocks[b].first_row);
          for (; i < encoding.item_blocks[b + 1].first_item; ++i) {
            const std::span codes = get_item_codes(encoding, i);
            const auto radix = static_cast<unsigned>(codes.size());
            visit(batch.first + p, stratum.sections[s].items[i], codes[digits % radix]);
            digits /= radix;
          }
        }
      }
    }
  }
}

}  // namespace speedirt
