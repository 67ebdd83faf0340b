#include "kernel/kernel.hpp"

#include <algorithm>
#include <numeric>

namespace speedirt {
namespace {

constexpr std::array kArrays{&SectionTables::unspeeded_probability, &SectionTables::speeded_probability,
                             &SectionTables::attempt_probability, &SectionTables::weight};

// The indices 0 .. count - 1, by decreasing key(index).
std::vector<Index> sort_decreasing(Index count, auto key) {
  std::vector<Index> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater<>(), key);
  return order;
}

Tables make_zero_tables(const Tables& tables) {
  Tables zeros{tables.ability_count, tables.outcome_count, {}};
  for (const SectionTables& section : tables.sections) {
    SectionTables& zero = zeros.sections.emplace_back();
    for (const auto array : kArrays) (zero.*array).resize((section.*array).size());
  }
  return zeros;
}

void add_tables(Tables& total, const Tables& term, double sign = 1) {
  for (Index s = 0; s < std::ssize(total.sections); ++s) {
    for (const auto array : kArrays) {
      std::vector<double>& sum = total.sections[s].*array;
      std::ranges::transform(sum, term.sections[s].*array, sum.begin(),
                             [&](double a, double b) { return a + (sign * b); });
    }
  }
}

// The kernel's row-major lower triangle is Eigen's upper one.
Eigen::MatrixXd sum_symmetric(std::vector<Eigen::MatrixXd>& terms) {
  for (Index t = 1; t < std::ssize(terms); ++t) terms[0] += terms[t];
  return terms[0].selfadjointView<Eigen::Upper>();
}

}  // namespace

Kernel::Kernel(const Stratum& stratum, const Tables& tables, std::span<const NodeRange> node_ranges,
               bool use_double, TaskExecutor& executor, std::span<const double> expected_loglik)
    : stratum_(&stratum),
      tables_(&tables),
      node_ranges_(node_ranges),
      expected_loglik_(expected_loglik),
      use_double_(use_double),
      executor_(&executor),
      backends_(get_active_backends()) {
  for (const SectionTables& section : tables.sections) {
    const std::vector<Index>& first = section.first_speeded;
    order_.push_back(sort_decreasing(std::ssize(first), [&](Index s) { return first[s]; }));
  }
}

NodeRange Kernel::get_node_range(Index batch) const {
  return node_ranges_.empty() ? NodeRange{0, tables_->ability_count} : node_ranges_[batch];
}

Index Kernel::count_tasks(Index doubles_per_task) const {
  constexpr Index kMaxTasks = 32, kMaxDoubles = 16'000'000;  // 128 MB of partial sums
  const Index max_tasks = std::clamp<Index>(kMaxDoubles / (doubles_per_task + 1), 2, kMaxTasks);
  return std::min(std::ssize(stratum_->batches), max_tasks);
}

void Kernel::for_each_batch(Index task_count, const BatchFunction& body) const {
  // The longest node ranges go first, so that the threads finish together.
  const std::vector<Index> batches =
      sort_decreasing(std::ssize(stratum_->batches), [&](Index b) { return get_node_range(b).count; });
  executor_->for_each(static_cast<int>(task_count), [&](int task) {
    for (Index k = task; k < std::ssize(batches) && !executor_->is_stopping(); k += task_count) {
      const Index b = batches[k];
      const PatternBatch& batch = stratum_->batches[b];
      body(task, b,
           {stratum_, &batch, tables_, order_.data(), get_node_range(b), use_double_, executor_,
            expected_loglik_.empty() ? nullptr : &expected_loglik_[batch.first]});
    }
  });
}

Integral Kernel::integrate(bool with_adjoint) const {
  Index size = 0;
  for (const SectionTables& section : tables_->sections) {
    for (const auto array : kArrays) size += with_adjoint ? std::ssize(section.*array) : 0;
  }
  const Index task_count = count_tasks(size);
  std::vector<Tables> adjoints(task_count);
  Integral integral;
  integral.pattern_loglik.resize(stratum_->weight.size());
  integral.mass.resize(stratum_->batches.size(), std::vector<double>(tables_->ability_count));
  for_each_batch(task_count, [&](Index task, Index b, const BatchJob& job) {
    if (with_adjoint && adjoints[task].sections.empty()) adjoints[task] = make_zero_tables(*tables_);
    if (job.node_range.count == 0) return;
    backends_.select(job).integrate(job, integral.pattern_loglik.data() + job.batch->first,
                                    integral.mass[b].data(), with_adjoint ? &adjoints[task] : nullptr);
  });
  integral.loglik = std::inner_product(integral.pattern_loglik.begin(), integral.pattern_loglik.end(),
                                       stratum_->weight.begin(), 0.0);
  for (Index task = 1; task < task_count; ++task) add_tables(adjoints[0], adjoints[task]);
  integral.adjoint = std::move(adjoints[0]);
  return integral;
}

void Kernel::update_integral(Integral& integral, std::span<const NodeRange> previous) const {
  const bool with_adjoint = !integral.adjoint.sections.empty();
  std::vector<Index> changed;
  for (Index b = 0; b < std::ssize(previous); ++b) {
    const NodeRange range = get_node_range(b);
    if (previous[b].first != range.first || previous[b].count != range.count) changed.push_back(b);
  }
  if (2 * changed.size() >= previous.size()) {
    integral = integrate(with_adjoint);
    return;
  }
  const auto integrate_changed = [&](std::span<const NodeRange> ranges) {
    std::vector<NodeRange> subset(ranges.size());
    for (const Index b : changed) subset[b] = ranges[b];
    return Kernel(*stratum_, *tables_, subset, use_double_, *executor_, expected_loglik_)
        .integrate(with_adjoint);
  };
  const Integral current = integrate_changed(node_ranges_);
  if (with_adjoint) {
    add_tables(integral.adjoint, integrate_changed(previous).adjoint, -1);
    add_tables(integral.adjoint, current.adjoint);
  }
  for (const Index b : changed) {
    integral.mass[b] = current.mass[b];
    const PatternBatch& batch = stratum_->batches[b];
    for (Index p = batch.first; p < batch.first + batch.count; ++p) {
      integral.loglik += stratum_->weight[p] * (current.pattern_loglik[p] - integral.pattern_loglik[p]);
      integral.pattern_loglik[p] = current.pattern_loglik[p];
    }
  }
}

InformationSums Kernel::compute_information(std::span<const TableJacobian> jacobian, bool with_second) const {
  Index size = 0;
  for (Index s = 0; s < std::ssize(jacobian); ++s) {
    size += (std::ssize(stratum_->sections[s].items) * jacobian[s].item_parameter_count) +
            jacobian[s].population_parameter_count;
  }
  const Index task_count = count_tasks(2 * size * size);
  std::vector<Eigen::MatrixXd> outer(task_count), second(task_count);
  for_each_batch(task_count, [&](Index task, Index, const BatchJob& job) {
    if (outer[task].size() == 0) {
      outer[task].setZero(size, size);
      if (with_second) second[task].setZero(size, size);
    }
    backends_.select(job).compute_information(job, jacobian.data(), outer[task].data(),
                                              with_second ? second[task].data() : nullptr);
  });
  return {sum_symmetric(outer), sum_symmetric(second)};
}

std::vector<double> Kernel::compute_posterior_means(const NodeFunctions& functions) const {
  const Index width = functions.count_columns();
  std::vector<double> means(stratum_->weight.size() * width);
  // Within an item block the nodes keep the quadrature rule's order, so that those in one batch are similar,
  // and can often be skipped together.
  std::vector<std::vector<Index>> order;
  for (Index k = 0; k < std::ssize(tables_->sections); ++k) {
    const std::vector<Index>& first = tables_->sections[k].first_speeded;
    const std::vector<Index>& block = stratum_->encodings[k].block_of_item;
    order.push_back(sort_decreasing(std::ssize(first), [&](Index s) { return block[first[s]]; }));
  }
  for_each_batch(std::ssize(stratum_->batches), [&](Index, Index, BatchJob job) {
    job.node_order = order.data();
    backends_.select(job).compute_posterior_means(job, functions, means.data() + (job.batch->first * width));
  });
  return means;
}

}  // namespace speedirt
