#pragma once

// A batch's responses in one section, decoded, with an inverted index from category to patterns. The index
// omits each item's modal category, whose counts follow by subtraction. That leaves a ninth of the pairs.

#include "kernel/vector/section_evaluator.hpp"

namespace speedirt::SPEEDIRT_LEVEL {

struct CategoryIndex {
  // `category` is filled from `first_block` on. The rest needs `with_pairs`; the last two, several nodes.
  CategoryIndex(const auto& section, Index first_block, bool with_pairs)
      : category(first_block < section.block_count ? section.pattern_count * section.item_count : 0),
        patterns(with_pairs ? (section.pattern_count * section.item_count) + 1 : 0),
        offset(section.category_count + 1) {
    for (Index b = with_pairs ? 0 : first_block; b < section.block_count; ++b)
      decode(section, b, b >= first_block);
    if (with_pairs && section.node_count > 1) list_nonmodal(section);
  }

  Buffer<std::uint16_t> category;  // [pattern][item]
  Buffer<std::uint16_t> patterns;  // those that contain category c are at [offset[c], offset[c + 1])
  Buffer<Index> offset;
  Buffer<std::uint16_t> nonmodal;  // [pattern][item]: a pattern's nonmodal categories, packed to the left
  Buffer<std::uint16_t> rank;      // parallel to `patterns`: the category's index in that row of `nonmodal`

 private:
  void decode(const auto& section, Index b, bool with_categories) {
    const ResponseEncoding& encoding = section.encoding;
    const auto [first_item, first_row] = encoding.item_blocks[b];
    const auto [end_item, end_row] = encoding.item_blocks[b + 1];
    const Index row_count = end_row - first_row, pattern_count = section.pattern_count;
    Buffer<std::uint16_t> table((end_item - first_item) * row_count);  // [item][row]: categories
    section.for_each_digit(b, [&, first = first_item](Index i, Index row, Index c) {
      table[((i - first) * row_count) + row] = static_cast<std::uint16_t>(c);
    });
    Buffer<std::uint16_t> row(pattern_count);
    for (Index p = 0; p < pattern_count; ++p)
      row[p] = static_cast<std::uint16_t>(section.make_reader().get_rows(p)[b] - first_row);

    for (Index i = first_item; i < end_item; ++i) {
      const std::uint16_t* by_row = &table[(i - first_item) * row_count];
      for (Index p = 0; with_categories && p < pattern_count; ++p)
        category[(p * section.item_count) + i] = by_row[row[p]];
      for (Index c = encoding.first_category[i]; patterns.size() > 0 && c < encoding.first_category[i + 1];
           ++c) {
        Index end = offset[c];
        // Branch-free, since the comparison is unpredictable.
        for (Index p = 0, count = c == encoding.first_category[i] ? 0 : pattern_count; p < count; ++p) {
          patterns[end] = static_cast<std::uint16_t>(p);
          end += static_cast<Index>(by_row[row[p]] == c);
        }
        offset[c + 1] = end;
      }
    }
  }

  void list_nonmodal(const auto& section) {
    nonmodal = Buffer<std::uint16_t>(section.pattern_count * section.item_count);
    rank = Buffer<std::uint16_t>(offset[section.category_count]);
    Buffer<std::uint16_t> count(section.pattern_count);
    for (Index c = 0; c < section.category_count; ++c) {
      for (Index h = offset[c]; h < offset[c + 1]; ++h) {
        rank[h] = count[patterns[h]]++;
        nonmodal[(patterns[h] * section.item_count) + rank[h]] = static_cast<std::uint16_t>(c);
      }
    }
  }
};

}  // namespace speedirt::SPEEDIRT_LEVEL
