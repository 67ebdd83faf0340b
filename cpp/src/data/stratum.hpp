#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "speedirt/responses.hpp"
#include "support/index.hpp"

namespace speedirt {

// Consecutive items whose joint outcome is looked up in a table, with one row per combination of categories.
struct ItemBlock {
  Index first_item, first_row;
};

// How a section's responses are stored. A category is an item with one of the outcomes observed on it, so an
// outcome that never occurs costs nothing. An item's first category is its modal one.
struct ResponseEncoding {
  std::vector<Index> first_category;   // [item], then the end
  std::vector<std::uint8_t> code;      // [category]: the response code
  std::vector<ItemBlock> item_blocks;  // [block], then the end
  std::vector<Index> block_of_item;    // [item], then the number of blocks
};

// A few hundred response patterns with similar scores: one task, integrated on the ability nodes near them.
struct PatternBatch {
  Index first = 0;  // index among the stratum's patterns
  Index count = 0;
  std::vector<std::vector<std::uint16_t>> rows;  // [section][pattern][block]: table rows
};

// The examinees who have one form and one group, and so the same nodes and tables.
// Equal responses are merged into one weighted pattern, and the examinees' order has no effect.
struct Stratum {
  std::vector<Section> sections;
  Index group = 0;
  std::vector<ResponseEncoding> encodings;  // [section]
  std::vector<PatternBatch> batches;
  std::vector<double> weight;        // [pattern]
  std::vector<Index> pattern_index;  // [member]
};

// `codes` is [examinee][column], of which `members` lists rows. `weights` is [member], or empty for all 1.
Stratum make_stratum(std::span<const std::uint8_t> codes, Index column_count, std::vector<Section> sections,
                     std::span<const Index> members, std::span<const double> weights = {});

// A systematic sample of about `size` examinees in score order, with the same total weight and no members.
Stratum subsample_stratum(const Stratum& stratum, Index size);

// One batch as a stratum with unit weights, so that per-pattern storage does not grow with the sample size.
Stratum extract_batch(const Stratum& stratum, const PatternBatch& batch);

// Calls visit(pattern, column, code) for every response.
void for_each_response(const Stratum& stratum, const std::function<void(Index, Index, std::uint8_t)>& visit);

}  // namespace speedirt
