#include "mcmc/diagnostics.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "support/index.hpp"
#include "support/normal.hpp"

namespace speedirt {
namespace {

using SortedDraws = std::vector<std::pair<double, Index>>;  // value, and index in the draw x chain matrix

// Replaces each draw by the normal quantile of its rank (Blom's formula). Ties get their mean rank.
Eigen::MatrixXd normalize_ranks(const SortedDraws& sorted, Index chain_length) {
  const Index size = std::ssize(sorted);
  Eigen::MatrixXd normalized(chain_length, size / chain_length);
  for (Index first = 0, end = 0; first < size; first = end) {
    while (end < size && sorted[end].first == sorted[first].first) ++end;
    const double rank = static_cast<double>(first + end + 1) / 2;
    const double quantile = normal_quantile((rank - 0.375) / (static_cast<double>(size) + 0.25));
    for (Index k = first; k < end; ++k) normalized(sorted[k].second) = quantile;
  }
  return normalized;
}

struct ChainVariances {
  explicit ChainVariances(const Eigen::MatrixXd& draws) : centered(draws.rowwise() - draws.colwise().mean()) {
    const auto length = static_cast<double>(draws.rows());
    const auto count = static_cast<double>(draws.cols());
    within = centered.squaredNorm() / (count * (length - 1));
    const Eigen::ArrayXd means = draws.colwise().mean();
    total = (within * (length - 1) / length) + ((means - means.mean()).square().sum() / (count - 1));
  }
  [[nodiscard]] double compute_r_hat() const { return std::sqrt(total / within); }

  // Geyer's initial monotone sequence estimator. It ends within a few lags unless the chains are stuck.
  [[nodiscard]] double compute_ess() const {
    const Index length = centered.rows();
    const auto size = static_cast<double>(centered.size());
    const auto compute_autocorrelation = [&](Index lag) {
      const double sum = centered.topRows(length - lag).cwiseProduct(centered.bottomRows(length - lag)).sum();
      return lag == 0 ? 1 : 1 - ((within - (sum / size)) / total);
    };
    double autocorrelation_time = -1;
    double min_pair_sum = HUGE_VAL;
    for (Index lag = 0; lag + 1 < length; lag += 2) {
      const double even = compute_autocorrelation(lag);
      const double pair_sum = even + compute_autocorrelation(lag + 1);
      if (pair_sum <= 0 || lag + 4 >= length) {
        autocorrelation_time += std::max(even, 0.0);
        break;
      }
      autocorrelation_time += 2 * (min_pair_sum = std::min(min_pair_sum, pair_sum));
    }
    return size / std::max(autocorrelation_time, 1 / std::log10(size));
  }

  Eigen::MatrixXd centered;
  double within, total;
};

}  // namespace

ConvergenceDiagnostics compute_convergence_diagnostics(const Eigen::MatrixXd& draws) {
  const Index half = draws.rows() / 2;
  if (half < 2 || !draws.allFinite() || draws.minCoeff() == draws.maxCoeff()) return {NAN, NAN};
  Eigen::MatrixXd split(half, 2 * draws.cols());
  split << draws.topRows(half), draws.bottomRows(half);
  SortedDraws sorted(split.size());
  for (Index k = 0; k < split.size(); ++k) sorted[k] = {split(k), k};
  std::ranges::sort(sorted);
  const ChainVariances bulk(normalize_ranks(sorted, half));

  // The folded R-hat, of the distances from the median, detects chains that differ only in scale.
  const auto middle = sorted.begin() + (split.size() / 2);
  const double median = (middle->first + std::prev(middle)->first) / 2;
  for (auto& draw : sorted) draw.first = std::abs(draw.first - median);
  std::reverse(sorted.begin(), middle);
  std::ranges::inplace_merge(sorted, middle, {}, &SortedDraws::value_type::first);
  const ChainVariances folded(normalize_ranks(sorted, half));
  return {std::fmax(bulk.compute_r_hat(), folded.compute_r_hat()), bulk.compute_ess()};
}

}  // namespace speedirt
