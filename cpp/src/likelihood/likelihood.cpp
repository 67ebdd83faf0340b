#include "likelihood/likelihood.hpp"

#include <algorithm>
#include <cmath>
#include <span>

namespace speedirt {
namespace {

// A batch's examinees have similar scores, so all ability nodes outside one range are negligible for them.
NodeRange find_nodes_in(const Eigen::ArrayXd& theta, Interval abilities) {
  const Index first = std::lower_bound(theta.begin(), theta.end(), abilities.low) - theta.begin();
  return {first, std::upper_bound(theta.begin(), theta.end(), abilities.high) - theta.begin() - first};
}

// The abilities at which a batch has more than `negligible_mass` examinees per node. `mass` is [t], and
// is known inside `node_range` only.
Interval find_occupied_interval(const Eigen::ArrayXd& theta, std::span<const double> mass,
                                NodeRange node_range, double negligible_mass) {
  // Extrapolates the log mass along the line through two nodes, beyond the range if necessary.
  const auto end = [&](Index edge, Index inward) {
    Index outer = edge;
    for (Index k = 2; k < node_range.count && mass[outer + inward] <= negligible_mass; ++k) outer += inward;
    const Index inner = outer + inward;
    const double log_decrease = std::log((mass[inner] + 1e-300) / (mass[outer] + 1e-300));
    if (log_decrease <= 0)
      return mass[outer] > negligible_mass ? -static_cast<double>(inward) * kInfinity : theta[outer];
    return theta[inner] + ((theta[outer] - theta[inner]) *
                           std::log((mass[inner] + 1e-300) / negligible_mass) / log_decrease);
  };
  return {end(node_range.first, 1), end(node_range.first + node_range.count - 1, -1)};
}

// The narrowest range that holds every node in `abilities`.
NodeRange make_node_range(const Eigen::ArrayXd& theta, Interval abilities, Index min_count = kNodeAlignment) {
  const NodeRange required = find_nodes_in(theta, abilities);
  const Index count =
      std::max(min_count, (required.count + kNodeAlignment - 1) / kNodeAlignment * kNodeAlignment);
  return {std::clamp<Index>(required.first - ((count - required.count) / 2), 0, theta.size() - count), count};
}

bool covers_interval(const Eigen::ArrayXd& theta, NodeRange node_range, Interval abilities) {
  const NodeRange required = find_nodes_in(theta, abilities);
  return required.first >= node_range.first &&
         required.first + required.count <= node_range.first + node_range.count;
}

}  // namespace

Likelihood::Likelihood(const Specification& spec, const StratifiedData& sample, TaskExecutor& executor)
    : spec_(&spec), sample_(&sample), executor_(&executor) {
  for (const Stratum& stratum : sample.strata)
    states_.emplace_back().occupied_intervals.resize(stratum.batches.size());
}

void Likelihood::adapt_quadrature(const Vector& values, QuadratureOptions quadrature) {
  const double tolerance = quadrature.tolerance;
  executor_->for_each(static_cast<int>(states_.size()), [&](int k) {
    const Stratum& stratum = sample_->strata[k];
    states_[k].table_builder =
        std::make_shared<TableBuilder>(*spec_, stratum.sections, stratum.group, values, quadrature);
  });
  Index batch_count = 0;
  for (StratumState& state : states_) {
    state.node_ranges.clear();
    for (const Interval& abilities : state.occupied_intervals) {
      // A finer rule neglects less than the one on which these were found.
      const double margin = tolerance < tolerance_ ? 0.012 * std::log(tolerance_ / tolerance) : 0;
      const double padding =
          std::isfinite(abilities.high - abilities.low) ? margin * (abilities.high - abilities.low) : 0;
      state.node_ranges.push_back(
          make_node_range(state.table_builder->theta(), {abilities.low - padding, abilities.high + padding}));
    }
    state.is_validated = false;
    batch_count += std::ssize(state.node_ranges);
  }
  tolerance_ = tolerance;
  // All node ranges together lose less than the rule's own error, which adds up as the root of the examinees.
  // A sampler corrects the error afterwards.
  negligible_mass_ = (quadrature.for_mcmc ? 1 : 0.1) * tolerance * std::sqrt(sample_->get_total_weight()) /
                     static_cast<double>(batch_count);
}

Kernel Likelihood::make_kernel(Index stratum, const Tables& tables) const {
  // A float likelihood is good to about 1e-7, and its errors are shared between examinees.
  constexpr double kFinestInFloat = 2e-6;
  return {sample_->strata[stratum],    tables,     states_[stratum].node_ranges,
          tolerance_ < kFinestInFloat, *executor_, states_[stratum].loglik};
}

Integral Likelihood::integrate(Index stratum, const Tables& tables, bool with_adjoint) {
  StratumState& state = states_[stratum];
  const Eigen::ArrayXd& theta = state.table_builder->theta();
  Integral integral = make_kernel(stratum, tables).integrate(with_adjoint);
  for (;;) {
    const std::vector<NodeRange> previous_ranges = state.node_ranges;
    bool is_covered = true;
    for (Index b = 0; b < std::ssize(state.node_ranges); ++b) {
      NodeRange& node_range = state.node_ranges[b];
      state.occupied_intervals[b] =
          find_occupied_interval(theta, integral.mass[b], node_range, negligible_mass_);
      if (state.is_validated ||
          covers_interval(theta, node_range,
                          find_occupied_interval(theta, integral.mass[b], node_range, 4 * negligible_mass_)))
        continue;
      is_covered = false;
      node_range = make_node_range(theta, state.occupied_intervals[b], node_range.count + kNodeAlignment);
    }
    if (!is_covered) {
      make_kernel(stratum, tables).update_integral(integral, previous_ranges);
      continue;
    }
    for (Index b = 0; !state.is_validated && b < std::ssize(state.node_ranges); ++b) {
      const NodeRange narrower = make_node_range(theta, state.occupied_intervals[b]);
      if (narrower.count < state.node_ranges[b].count) state.node_ranges[b] = narrower;
    }
    state.loglik = integral.pattern_loglik;
    state.is_validated = true;
    return integral;
  }
}

Likelihood::Value Likelihood::evaluate(const Vector& values, bool with_gradient) {
  std::vector<Value> by_stratum(states_.size());
  executor_->for_each(static_cast<int>(states_.size()), [&](int k) {
    const TableBuilder& table_builder = *states_[k].table_builder;
    const TableEvaluation evaluation = table_builder.build_tables(values, with_gradient);
    const Integral integral = integrate(k, evaluation.tables, with_gradient);
    by_stratum[k] = {
        integral.loglik,
        with_gradient ? table_builder.compute_parameter_gradient(evaluation, integral.adjoint) : Vector(),
        Eigen::Map<const Vector>(integral.pattern_loglik.data(), std::ssize(integral.pattern_loglik))};
  });
  Value total{0, Vector::Zero(with_gradient ? values.size() : 0), {}};
  for (Index k = 0; k < std::ssize(by_stratum); ++k) {
    total.loglik += by_stratum[k].loglik;
    for (Index j = 0; j < by_stratum[k].gradient.size(); ++j)
      total.gradient[states_[k].table_builder->get_parameter_indices()[j]] += by_stratum[k].gradient[j];
    total.by_pattern.conservativeResize(total.by_pattern.size() + by_stratum[k].by_pattern.size());
    total.by_pattern.tail(by_stratum[k].by_pattern.size()) = by_stratum[k].by_pattern;
  }
  return total;
}

// Subtracts adjoint . (second derivatives of the tables). That involves no responses, so central
// differences of the analytic first derivatives are cheap and good to about 1e-7. No table parameter depends
// on two items, so one difference serves a parameter of all items at once.
void Likelihood::add_table_curvature(const TableBuilder& table_builder, const Vector& values,
                                     const Tables& tables, const Tables& adjoint, Matrix& total) const {
  const std::vector<Index>& parameter_indices = table_builder.get_parameter_indices();
  std::vector<Index> perturbed;  // the first parameter of an item block, or a population parameter
  for (const Index k : spec_->find_free_item_parameters())
    perturbed.push_back(spec_->get_index(spec_->item_blocks[k]));
  for (const Index index : parameter_indices) {
    const bool free = !spec_->find_block_of(index).is_item_parameter() && std::isnan(spec_->fixed[index]);
    if (free && std::ranges::count(perturbed, index) == 0) perturbed.push_back(index);
  }
  Matrix jacobian(std::ssize(parameter_indices), std::ssize(perturbed));
  executor_->for_each(static_cast<int>(perturbed.size()), [&](int k) {
    const Block& block = spec_->find_block_of(perturbed[k]);
    const double boundary_distance =
        std::min(values[perturbed[k]] - block.support.low, block.support.high - values[perturbed[k]]);
    // The tables are linear in the items' probabilities, so their step may cross a bound.
    const bool is_unbounded = block.is_item_parameter() || std::isinf(boundary_distance);
    const double step = 2e-5 * (is_unbounded ? 1 : std::max(boundary_distance, 1e-12));
    const auto compute_gradient = [&](double change) {
      Vector perturbed_values = values;
      perturbed_values.segment(perturbed[k], block.is_item_parameter() ? block.size() : 1).array() += change;
      return table_builder.compute_parameter_gradient(
          table_builder.build_tables(perturbed_values, true, &tables), adjoint);
    };
    jacobian.col(k) = (compute_gradient(step) - compute_gradient(-step)) / (2 * step);
  });

  for (Index j = 0; j < std::ssize(parameter_indices); ++j) {
    const Block& row = spec_->find_block_of(parameter_indices[j]);
    for (Index k = 0; k < std::ssize(perturbed); ++k) {
      const bool of_item = spec_->find_block_of(perturbed[k]).is_item_parameter();
      if (of_item && !row.is_item_parameter()) continue;
      const Index column = of_item ? perturbed[k] + (parameter_indices[j] - row.first) : perturbed[k];
      // A pair of the same kind is visited twice.
      const double weight = of_item == row.is_item_parameter() ? jacobian(j, k) / 2 : jacobian(j, k);
      total(parameter_indices[j], column) -= weight;
      total(column, parameter_indices[j]) -= weight;
    }
  }
}

Matrix Likelihood::compute_information(const Vector& values, bool observed) {
  Matrix total = Matrix::Zero(values.size(), values.size());
  // Many strata are one task each, a few at a time. One or two spread their batches over the threads.
  const Index strata_per_pass = states_.size() > 2 ? 16 : 1;
  for (Index first = 0; first < std::ssize(states_); first += strata_per_pass) {
    std::vector<TableEvaluation> evaluation(std::min(strata_per_pass, std::ssize(states_) - first));
    std::vector<Tables> adjoint(evaluation.size());
    std::vector<Matrix> sums(evaluation.size());
    executor_->for_each(static_cast<int>(evaluation.size()), [&](int k) {
      evaluation[k] = states_[first + k].table_builder->build_tables(values, true);
      if (observed || !states_[first + k].is_validated)
        adjoint[k] = integrate(first + k, evaluation[k].tables, observed).adjoint;
      const auto [outer, second] =
          make_kernel(first + k, evaluation[k].tables).compute_information(evaluation[k].jacobian, observed);
      sums[k] = observed ? outer - second : outer;
    });
    for (Index k = 0; k < std::ssize(evaluation); ++k) {
      const TableBuilder& table_builder = *states_[first + k].table_builder;
      if (observed) add_table_curvature(table_builder, values, evaluation[k].tables, adjoint[k], total);
      const std::vector<Index>& parameter_indices = table_builder.get_parameter_indices();
      for (Index j = 0; j < std::ssize(parameter_indices); ++j) {
        for (Index i = 0; i < std::ssize(parameter_indices); ++i)
          total(parameter_indices[i], parameter_indices[j]) += sums[k](i, j);
      }
    }
  }
  return total;
}

}  // namespace speedirt
