#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "model/table_builder.hpp"
#include "scoring/ability_posterior.hpp"
#include "scoring/lattice.hpp"
#include "scoring/scores.hpp"
#include "scoring/trait_model.hpp"
#include "speedirt/fit.hpp"
#include "support/memory_limits.hpp"
#include "support/normal.hpp"
#include "support/random.hpp"

namespace speedirt {
namespace {

using Eigen::ArrayXd;

constexpr std::array kTails{0.025, 0.975};

// Posterior quantiles at the estimate, inflated for the variance that estimation error adds to the posterior
// mean. That variance is from the delta method, along a few combinations of the error's axes. As in Prasad
// and Rao (1990) it counts twice, because the posterior variance at an estimate is biased low by the same
// amount. Only the error in the population's location counts once.
class AbilityIntervals {
 public:
  AbilityIntervals(const Specification& spec, const Stratum& stratum, const Vector& values,
                   const ParameterPerturbations& perturbations)
      : population_variance_(values[spec.get_index(kThetaVar, stratum.group)]),
        examinee_count_(perturbations.examinee_count),
        masses_(spec, stratum, values) {
    if (perturbations.axes.empty()) return;

    const TableBuilder builder(spec, stratum.sections, stratum.group, values, {kProbeTolerance});
    mean_ = {1,
             0,
             {builder.theta().begin(), builder.theta().end()},
             std::vector<std::vector<double>>(stratum.sections.size())};
    probes_.push_back(builder.build_tables(values, false).tables);
    const double length = 0.1 / std::sqrt(perturbations.axes.size());  // so that any combination is valid
    step_ = length * kNearbyStep;
    for (unsigned probe = 0; probe < kProbeCount; ++probe) {
      // Hadamard signs make neighbouring axes orthogonal exactly, and random signs the others on average.
      Random random(0, 0);
      Vector perturbed = values;
      for (unsigned j = 0; j < perturbations.axes.size(); ++j) {
        const bool is_positive = (std::popcount(j & probe) % 2 == 0) == (random.uniform() < 0.5);
        perturbed += (is_positive ? length : -length) * (perturbations.axes[j] - values);
      }
      probes_.push_back(builder.build_tables(perturbed, false).tables);
    }
  }

  // [lower, upper] x pattern.
  [[nodiscard]] Matrix compute(const Stratum& batch, TaskExecutor& executor) const {
    const Matrix mass = masses_.compute(batch, executor);
    const ArrayXd& theta = masses_.theta();
    const ArrayXd mean = mass.transpose() * theta.matrix();
    const ArrayXd variance = (mass.transpose() * theta.square().matrix()).array() - mean.square();
    const ArrayXd error_variance = compute_error_variance(batch, executor);
    const ArrayXd bias =
        (error_variance - (population_variance_ - variance).max(0.0) / examinee_count_).max(0.0);
    const ArrayXd inflation = (1 + (error_variance + bias) / variance.max(1e-12)).sqrt();
    Matrix bounds(2, mean.size());
    for (Index p = 0; p < mean.size(); ++p) {
      const AbilityPosterior posterior(theta, mass.col(p));
      for (const Index side : {0, 1})
        bounds(side, p) = mean[p] + (inflation[p] * (posterior.compute_quantile(kTails.at(side)) - mean[p]));
    }
    return bounds;
  }

 private:
  static constexpr double kProbeTolerance = 2e-2;
  static constexpr unsigned kProbeCount = 8;

  [[nodiscard]] ArrayXd compute_error_variance(const Stratum& batch, TaskExecutor& executor) const {
    ArrayXd sum = ArrayXd::Zero(std::ssize(batch.weight));
    ArrayXd baseline;
    for (const Tables& probe : probes_) {
      const ArrayXd mean = compute_mean_matrix({batch, probe, {}, false, executor}, mean_).row(0);
      if (baseline.size() == 0) baseline = mean;
      sum += ((mean - baseline) / step_).square();
    }
    return sum / kProbeCount;
  }

  double population_variance_;
  double examinee_count_;
  AbilityMasses masses_;
  std::vector<Tables> probes_;  // the first is at the estimate
  double step_ = 0;             // of a probe along each axis, in standard deviations
  NodeFunctions mean_;
};

// Quantiles of the joint posterior of an examinee's speed traits and a draw of the parameters.
class SpeedIntervals {
 public:
  SpeedIntervals(const ScoringContext& context, const Stratum& stratum, std::span<const Vector> draws)
      : lattices_(draws.size()), bins_(draws.size()) {
    context.executor.for_each(static_cast<int>(draws.size()), [&](int d) {
      lattices_[d] = make_lattice(context.spec, draws[d], stratum.sections, stratum.group, d);
    });
    const Index traits = lattices_[0].traits[0].rows();
    const Index node_count = lattices_[0].traits[0].cols();
    for (Index k = 0; k < std::ssize(stratum.sections); ++k) {
      for (NodeFunctions& indicators : bins_) {
        indicators.speed_function_count = traits * kBinCount;
        indicators.speed.emplace_back(node_count * indicators.speed_function_count);
      }
      for (Index r = 0; r < traits; ++r) add_bins(k, r);
    }
  }

  // [section][trait][lower, upper] x pattern.
  [[nodiscard]] Matrix compute(const Stratum& batch, TaskExecutor& executor) const {
    const Index patterns = std::ssize(batch.weight);
    Matrix mass = Matrix::Zero(bins_[0].get_loss_column(), patterns);
    std::vector<double> max_loglik(patterns, -kInfinity);  // the mass is relative to it
    for (std::size_t d = 0; d < lattices_.size(); ++d) {
      const Kernel kernel(batch, lattices_[d].tables, {}, false, executor);
      const std::vector<double> loglik = kernel.integrate(false).pattern_loglik;
      const Matrix bin_mass = compute_mean_matrix(kernel, bins_[d]);
      for (Index p = 0; p < patterns; ++p) {
        if (!std::isfinite(loglik[p])) continue;
        if (loglik[p] > max_loglik[p])
          mass.col(p) *= std::exp(std::exchange(max_loglik[p], loglik[p]) - loglik[p]);
        mass.col(p) += std::exp(loglik[p] - max_loglik[p]) * bin_mass.col(p).head(mass.rows());
      }
    }
    return Matrix::NullaryExpr(2 * std::ssize(edges_), patterns, [&](Index row, Index p) {
      return compute_quantile(edges_[row / 2], mass.col(p).segment<kBinCount>(row / 2 * kBinCount),
                              kTails.at(row % 2));
    });
  }

 private:
  static constexpr Index kBinCount = 24;
  using Edges = std::array<double, kBinCount + 1>;

  // The edges are evenly spaced in the population's normal scores, from -4.5 to 4.5.
  void add_bins(Index section, Index trait) {
    std::vector<double> sorted;
    for (const Lattice& segment : lattices_) {
      for (const double value : segment.traits[section].row(trait)) sorted.push_back(value);
    }
    std::ranges::sort(sorted);
    Edges& edges = edges_.emplace_back();
    for (Index b = 0; b <= kBinCount; ++b) {
      const double probability =
          normal_cdf(9 * ((static_cast<double>(b) / kBinCount) - 0.5) / kLatticeSpread);
      const auto rank =
          static_cast<std::size_t>(std::lround(probability * static_cast<double>(sorted.size())));
      edges.at(b) = (sorted[rank - 1] + sorted[rank]) / 2;
    }
    edges.front() = sorted.front();
    edges.back() = sorted.back();
    for (std::size_t d = 0; d < lattices_.size(); ++d) {
      const Matrix& traits = lattices_[d].traits[section];
      for (Index s = 0; s < traits.cols(); ++s) {
        const Index bin =
            std::upper_bound(edges.begin() + 1, edges.end() - 1, traits(trait, s)) - edges.begin() - 1;
        bins_[d].speed[section][(s * bins_[d].speed_function_count) + (trait * kBinCount) + bin] = 1;
      }
    }
  }

  // Within a bin, the normal score of the distribution function is taken as linear.
  static double compute_quantile(const Edges& edges, Eigen::Array<double, kBinCount, 1> mass, double tail) {
    mass /= mass.sum();
    double cumulative = 0;
    Index b = 0;
    while (b + 1 < kBinCount && cumulative + mass[b] < tail) cumulative += mass[b++];
    const auto probit = [](double probability) {
      return normal_quantile(std::clamp(probability, 1e-4, 1 - 1e-4));
    };
    return std::lerp(
        edges.at(b), edges.at(b + 1),
        (probit(tail) - probit(cumulative)) / (probit(cumulative + mass[b]) - probit(cumulative)));
  }

  std::vector<Lattice> lattices_;    // [draw]
  std::vector<NodeFunctions> bins_;  // [draw]: which bins each node is in
  std::vector<Edges> edges_;         // [section][trait]
};

// Shaped like the result of `SpeedIntervals::compute`.
Matrix get_full_ranges(const Specification& spec, const Stratum& batch, const Vector& values) {
  Matrix bounds(std::ssize(spec.family->get_reported_traits()), 2);
  for (const Index side : {0, 1}) {
    const Vector traits =
        Vector::Constant(spec.family->get_trait_count(), side == 0 ? -kInfinity : kInfinity);
    spec.family->report_traits(spec.get_section_parameters(batch.sections[0], batch.group, values),
                               traits.data(), &bounds(0, side));
  }
  return Vector(bounds.transpose().reshaped())
      .replicate(std::ssize(batch.sections), std::ssize(batch.weight));
}

}  // namespace

Columns compute_trait_intervals(const ScoringContext& context, const Vector& values,
                                const ParameterPerturbations& perturbations, std::span<const Vector> draws) {
  const Specification& spec = context.spec;
  const StratifiedData& data = context.data;
  const Index traits = spec.family->has_classes() ? 0 : std::ssize(spec.family->get_reported_traits());
  const Index bound_count = 2 * (1 + (std::ssize(spec.design.sections) * traits));
  check_memory_limit(multiply_sizes(data.row_count, bound_count, 3), "These intervals",
                     "Score the examinees in batches.");
  const std::array names{get_trait_names(spec, "_lower"), get_trait_names(spec, "_upper")};
  Columns columns;
  for (Index c = 0; c < bound_count; ++c)
    columns.emplace_back(names.at(c % 2)[c / 2], std::vector<double>(data.row_count, kNaN));

  for (Index k = 0; k < std::ssize(data.strata); ++k) {
    const Stratum& stratum = data.strata[k];
    const AbilityIntervals ability(spec, stratum, values, perturbations);
    const std::optional speed =
        traits > 0 && !draws.empty() ? std::optional(SpeedIntervals(context, stratum, draws)) : std::nullopt;
    Matrix bounds = Matrix::Constant(bound_count, std::ssize(stratum.weight), kNaN);
    context.executor.for_each(static_cast<int>(stratum.batches.size()), [&](int b) {
      context.executor.report_progress("scoring", b / static_cast<double>(stratum.batches.size()));
      const Stratum batch = extract_batch(stratum, stratum.batches[b]);
      auto batch_bounds = bounds.middleCols(stratum.batches[b].first, stratum.batches[b].count);
      batch_bounds.topRows(2) = ability.compute(batch, context.executor);
      if (traits == 0) return;
      const Matrix speed_bounds =
          speed ? speed->compute(batch, context.executor) : get_full_ranges(spec, batch, values);
      for (Index s = 0; s < std::ssize(batch.sections); ++s)
        batch_bounds.middleRows(2 + (2 * traits * batch.sections[s].part), 2 * traits) =
            speed_bounds.middleRows(2 * traits * s, 2 * traits);
    });
    for (Index c = 0; c < bound_count; ++c)
      scatter_to_rows(data, k, columns[c].second.data(), [&](Index p) { return bounds(c, p); });
  }
  return columns;
}

}  // namespace speedirt
