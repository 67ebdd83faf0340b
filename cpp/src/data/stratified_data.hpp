#pragma once

#include <vector>

#include "data/stratum.hpp"

namespace speedirt {

using Forms = std::vector<std::vector<Section>>;

// Validated responses, partitioned into strata.
struct StratifiedData {
  StratifiedData() = default;
  // `forms` replace the design's: they may omit or reorder items.
  // Unless `weighted`, every row counts once. Sampling weights are scaled to a mean of 1.
  StratifiedData(const Responses& responses, const Forms& forms, bool weighted);

  [[nodiscard]] double get_total_weight() const;
  [[nodiscard]] Index count_patterns() const;
  // Kish's factor, by which unequal sampling weights raise a variance. It is 1 without them.
  [[nodiscard]] double compute_design_effect() const;
  // About `size` examinees with the same total weight, for approximate computations.
  [[nodiscard]] StratifiedData subsample(Index size) const;

  Index row_count = 0;
  Index column_count = 0;
  std::vector<Stratum> strata;
  std::vector<std::vector<Index>> member_rows;  // [stratum]: without the empty and zero-weight rows
  std::vector<double> stratum_weights;          // [form][group]
  // [stratum][pattern]: the sum of its members' squared weights. Only with sampling weights.
  std::vector<std::vector<double>> squared_weights;
};

}  // namespace speedirt
