#include "data/stratified_data.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace speedirt {

StratifiedData::StratifiedData(const Responses& responses, const Forms& forms, bool weighted)
    : row_count(static_cast<Index>(responses.examinees())), column_count(std::ssize(responses.items)) {
  const Index group_count = std::ssize(responses.design.groups);
  const auto get_weight = [&](Index row) {
    return weighted && !responses.weights.empty() ? responses.weights[row] : 1;
  };
  std::vector<std::vector<Index>> by_stratum(forms.size() * group_count);
  stratum_weights.resize(by_stratum.size());
  double count = 0;
  for (Index row = 0; row < row_count; ++row) {
    const Index form = responses.form.empty() ? 0 : responses.form[row];
    const std::uint8_t* codes = &responses.cells[row * column_count];
    const auto is_observed = [&](Index i) { return codes[i] != cell::absent; };
    const auto has_response = [&](const Section& s) { return std::ranges::any_of(s.items, is_observed); };
    if (get_weight(row) == 0 || std::ranges::none_of(forms[form], has_response)) continue;
    const Index k = (form * group_count) + (responses.group.empty() ? 0 : responses.group[row]);
    by_stratum[k].push_back(row);
    stratum_weights[k] += get_weight(row);
    ++count;
  }
  const bool rescale = weighted && responses.sampling_weights;
  const double scale = rescale ? count / std::reduce(stratum_weights.begin(), stratum_weights.end()) : 1;
  for (Index k = 0; k < std::ssize(by_stratum); ++k) {
    if (by_stratum[k].empty()) continue;
    std::vector<double> weights;
    weights.reserve(by_stratum[k].size());
    for (const Index row : by_stratum[k]) weights.push_back(scale * get_weight(row));
    Stratum& stratum = strata.emplace_back(
        make_stratum(responses.cells, column_count, forms[k / group_count], by_stratum[k], weights));
    stratum.group = k % group_count;
    member_rows.push_back(std::move(by_stratum[k]));
    if (!rescale) continue;
    std::vector<double>& sums = squared_weights.emplace_back(stratum.weight.size());
    for (Index m = 0; m < std::ssize(weights); ++m) sums[stratum.pattern_index[m]] += weights[m] * weights[m];
  }
}

double StratifiedData::get_total_weight() const {
  double total = 0;
  for (const Stratum& stratum : strata)
    total = std::accumulate(stratum.weight.begin(), stratum.weight.end(), total);
  return total;
}

Index StratifiedData::count_patterns() const {
  Index total = 0;
  for (const Stratum& stratum : strata) total += std::ssize(stratum.weight);
  return total;
}

double StratifiedData::compute_design_effect() const {
  double squares = 0;
  for (const auto& weights : squared_weights) squares += std::reduce(weights.begin(), weights.end());
  return std::max(1.0, squares / get_total_weight());
}

StratifiedData StratifiedData::subsample(Index size) const {
  constexpr double kMinStratumSize = 150;  // even a small group has parameters to estimate
  StratifiedData result;
  result.column_count = column_count;
  const double fraction = static_cast<double>(size) / get_total_weight();
  for (const Stratum& stratum : strata) {
    const double weight = std::reduce(stratum.weight.begin(), stratum.weight.end());
    const auto n = static_cast<Index>(std::ceil(std::max(weight * fraction, kMinStratumSize)));
    result.strata.push_back(n < std::ssize(stratum.weight) ? subsample_stratum(stratum, n) : stratum);
  }
  return result;
}

}  // namespace speedirt
