#pragma once

#include "kernel/vector/simd.hpp"

namespace speedirt::SPEEDIRT_LEVEL {

// A row-major matrix X that computes X'X. Eigen's product cannot be used in this directory: see simd.hpp.
template <class Real>
class RowMatrix {
 public:
  RowMatrix(Index row_count, Index column_count)
      : row_count_(row_count),
        column_count_(column_count),
        stride_((column_count + kTileColumns - 1) / kTileColumns * kTileColumns),
        values_((row_count * stride_) + kTileRows + kLanes) {}

  // A vector store may extend past the row's end, if it adds zeros there.
  Real* operator[](Index row) { return values_.data() + (row * stride_); }

  // Calls add(i, j, partial sum of (X'X)[i][j]) for j <= i, once for each block of rows.
  void compute_gram_matrix(auto add) const {
    const Index count = (row_count_ + kBlockRows - 1) / kBlockRows;
    for (Index b = 0; b < count; ++b) add_rows(b * row_count_ / count, (b + 1) * row_count_ / count, add);
  }

 private:
  using V = Vector<Real>;
  static constexpr int kTileRows = sizeof(V) == kAvx512Bytes ? 12 : 6;  // a tile fills 3/4 of the registers
  static constexpr int kTileVectors = 2;
  static constexpr Index kLanes = V::size, kTileColumns = kTileVectors * kLanes;
  static constexpr Index kBlockRows = 400;  // so that they stay in the cache from one tile to the next
  using TileRow = Pack<Real, kTileVectors>;
  using Tile = std::array<TileRow, kTileRows>;

  void add_rows(Index first, Index end, auto add) const {
    for (Index j = 0; j < column_count_; j += kTileColumns) {
      for (Index i = j; i < column_count_; i += kTileRows) {
        const Tile sums = compute_tile(first, end, i, j);
        for (Index a = 0; a < std::min<Index>(kTileRows, column_count_ - i); ++a) {
          alignas(kAvx512Bytes) std::array<Real, kTileColumns> lanes;
          for (int b = 0; b < kTileVectors; ++b) sums[a].at[b].store_aligned(&lanes[b * kLanes]);
          for (Index b = 0; b < std::min(kTileColumns, i + a + 1 - j); ++b) add(i + a, j + b, lanes[b]);
        }
      }
    }
  }

  // The sums are separate arguments so that they stay in registers, which an array of them does not.
  [[nodiscard]] Tile compute_tile(Index first, Index end, Index i, Index j, auto... sums) const {
    if constexpr (sizeof...(sums) < kTileRows) {
      return compute_tile(first, end, i, j, TileRow::zero(), sums...);
    } else {
      const Real* row = values_.data() + (first * stride_);
      for (Index p = first; p < end; ++p, row += stride_) {
        TileRow right;
        for (int b = 0; b < kTileVectors; ++b) right.at[b] = V::load_aligned(row + j + (b * kLanes));
        const Real* left = row + i;
        ((sums += right * V(*left++)), ...);
      }
      return {sums...};
    }
  }

  Index row_count_, column_count_, stride_;
  Buffer<Real> values_;
};

}  // namespace speedirt::SPEEDIRT_LEVEL
