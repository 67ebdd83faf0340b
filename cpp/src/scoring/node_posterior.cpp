#include "scoring/node_posterior.hpp"

#include "kernel/points_lost.hpp"
#include "support/memory_limits.hpp"

namespace speedirt {
namespace {

using Eigen::ArrayXd;

constexpr int kMinLogRatio = -35;  // to a posterior's mode; smaller values lead to slow denormal products
constexpr double kNegligibleMass = 1e-6;
constexpr Index kBlockSize = 32;  // nodes whose sums fit in registers; tables are padded to a multiple

// Examinee p's values at ability node t, in a table of (t, s) x examinee.
template <class Real>
Eigen::Map<Eigen::ArrayX<Real>> view_speed_nodes(Eigen::ArrayXX<Real>& table, Index p, Index t,
                                                 Index ability_count) {
  return {&table(t * table.rows() / ability_count, p), table.rows() / ability_count};
}

// The Lord-Wingersky recursion for points lost, at ability node t. `mass` has the posterior probability of t
// and of 0, 1, 2 ... points lost in earlier sections. The result includes this section, and omits the mass
// that passes the end of the array. `posterior` is over the speed nodes at t.
ArrayXd convolve_losses(const ArrayXd& mass, const SectionNodes& section, const std::uint8_t* codes,
                        const ArrayXd& posterior, Index t) {
  const Index item_count = std::ssize(section.items);
  const Index ability_count = std::ssize(section.weight) / posterior.size();
  const Index size = mass.size();
  std::vector<std::tuple<Index, double, double, double>> incorrect;
  for (Index i = 0; i < item_count; ++i) {
    const std::uint8_t code = codes[section.items[i]];
    if (code == cell::absent || code == cell::right) continue;
    const Index first = (i * std::ssize(section.worked) / item_count) + t;
    const Index observed = first + (code * ability_count);
    const Index correct = first + (cell::right * ability_count);
    incorrect.emplace_back(i, section.worked[observed], section.rushed[observed],
                           compute_conditional_loss(section.worked[correct], section.rushed[correct]));
  }
  const double total_mass = mass.sum();
  const ArrayXd weight = posterior / posterior.sum();
  ArrayXd result = mass;
  ArrayXd current = ArrayXd::Zero(size + 1);  // after a leading 0
  ArrayXd next = current;
  for (Index s = 0; s < weight.size(); ++s) {
    if (weight[s] * total_mass < kNegligibleMass) continue;
    current.tail(size) = mass;
    for (const auto& [i, unspeeded, speeded, conditional_loss] : incorrect) {
      const double attempt = section.reach[(s * item_count) + i];
      if (attempt == 1) continue;
      const double joint = (1 - attempt) * speeded;
      const double loss = joint * conditional_loss / ((attempt * unspeeded) + joint + 1e-300);
      for (Index j = 0; j < size; ++j) next[j + 1] = current[j + 1] + (loss * (current[j] - current[j + 1]));
      current.swap(next);
    }
    result += weight[s] * (current.tail(size) - mass);
  }
  return result;
}

}  // namespace

template <class Real>
Eigen::ArrayXX<Real> compute_outcome_probabilities(const SectionNodes& section, Index ability_count) {
  const Eigen::ArrayXX<Real> attempt =
      view_table(section.reach, std::ssize(section.items)).transpose().template cast<Real>();
  const auto unspeeded = view_table(section.worked, ability_count);
  const auto speeded = view_table(section.rushed, ability_count);
  check_memory_limit(multiply_sizes(attempt.rows(), unspeeded.size()), "The tables of outcome probabilities",
                     "Use a larger tolerance.");
  Eigen::ArrayXX<Real> table(attempt.rows() * ability_count, unspeeded.cols());
  for (Index c = 0; c < table.cols(); ++c) {
    const auto item_attempt = attempt.col(c * attempt.cols() / table.cols());
    for (Index t = 0; t < ability_count; ++t) {
      table.col(c).segment(t * attempt.rows(), attempt.rows()) =
          (item_attempt * Real(unspeeded(t, c)) + (1 - item_attempt) * Real(speeded(t, c))).max(Real(1e-9));
    }
  }
  return table;
}

template <class Real>
NodePosterior<Real>::NodePosterior(const Nodes& nodes) : ability_count_(std::ssize(nodes.weight)) {
  for (const SectionNodes& section : nodes.sections) {
    Eigen::ArrayXXd prior = view_table(section.weight, ability_count_);
    if (sections_.empty()) prior.colwise() *= view_table(nodes.weight, ability_count_).col(0);
    Eigen::ArrayXX<Real> logs = compute_outcome_probabilities<Real>(section, ability_count_).log();
    logs.conservativeResizeLike(
        Eigen::ArrayXX<Real>::Zero((logs.rows() + kBlockSize - 1) / kBlockSize * kBlockSize, logs.cols()));
    const Index outcome_count = logs.cols() / std::ssize(section.items);
    Eigen::ArrayX<Real> baseline = Eigen::ArrayX<Real>::Zero(logs.rows());
    for (Index c = 0; c < logs.cols(); c += outcome_count) {
      baseline += logs.col(c);
      logs.col(c) *= -1;
      logs.middleCols(c + 1, outcome_count - 1).colwise() += logs.col(c);
    }
    sections_.push_back({section.items, (prior.transpose() + 1e-300).log().reshaped().template cast<Real>(),
                         baseline, std::move(logs)});
  }
}

template <class Real>
Eigen::ArrayXX<Real> NodePosterior<Real>::LogTables::compute_logliks(
    const Eigen::Ref<const CodeMatrix>& codes) const {
  check_columns(items, codes);
  const Index outcome_count = increments.cols() / std::ssize(items);
  // Examinee p adds the `columns` of increments from offsets[p] to offsets[p + 1].
  Eigen::ArrayXi columns(codes.rows() * std::ssize(items));
  std::vector<Index> offsets{0};
  for (Index p = 0, end = 0; p < codes.rows(); ++p) {
    for (Index i = 0; i < std::ssize(items); ++i) {
      const Index code = codes(p, items[i]);
      columns[end] = static_cast<int>((i * outcome_count) + (code < outcome_count ? code : 0));
      end += code != cell::wrong ? 1 : 0;
    }
    offsets.push_back(end);
  }
  Eigen::ArrayXX<Real> logliks(baseline.size(), codes.rows());
  for (Index first = 0; first < baseline.size(); first += kBlockSize) {
    // A contiguous copy, which stays in cache for all examinees.
    const Eigen::Array<Real, kBlockSize, Eigen::Dynamic> block =
        increments.template middleRows<kBlockSize>(first);
    for (Index p = 0; p < codes.rows(); ++p) {
      Eigen::Array<Real, kBlockSize, 1> sum = baseline.template segment<kBlockSize>(first);
      for (Index k = offsets[p]; k < offsets[p + 1]; ++k) sum += block.col(columns[k]);
      logliks.col(p).template segment<kBlockSize>(first) = sum;
    }
  }
  return logliks;
}

template <class Real>
std::pair<std::vector<Eigen::ArrayXX<Real>>, ArrayXd> NodePosterior<Real>::compute(
    const Eigen::Ref<const CodeMatrix>& codes) const {
  std::vector<Eigen::ArrayXX<Real>> logliks;
  std::vector<Eigen::ArrayXX<Real>> posteriors;  // logarithms, until the last step
  for (const LogTables& tables : sections_) {
    const auto loglik = logliks.emplace_back(tables.compute_logliks(codes)).topRows(tables.prior.size());
    posteriors.emplace_back(loglik.colwise() + tables.prior);
  }
  const Index section_count = std::ssize(sections_);
  ArrayXd mean_loglik = ArrayXd::Zero(codes.rows());
  Eigen::ArrayX<Real> marginals(section_count);
  for (Index p = 0; p < codes.rows(); ++p) {
    // Sections are independent given ability, so each takes only the others' marginal likelihoods at t.
    for (Index t = 0; section_count > 1 && t < ability_count_; ++t) {
      const auto at_ability = [&](Index k) { return view_speed_nodes(posteriors[k], p, t, ability_count_); };
      for (Index k = 0; k < section_count; ++k) {
        const Real mode = at_ability(k).maxCoeff();
        marginals[k] = mode + std::log((at_ability(k) - mode).max(Real{kMinLogRatio}).exp().sum());
      }
      for (Index k = 0; k < section_count; ++k) at_ability(k) += marginals.sum() - marginals[k];
    }
    for (Index k = 0; k < section_count; ++k) {
      auto posterior = posteriors[k].col(p);
      posterior = (posterior - posterior.maxCoeff()).max(Real{kMinLogRatio}).exp();
      posterior *= 1 / posterior.sum();
      mean_loglik[p] += (posterior * logliks[k].col(p).head(posterior.size())).sum();
    }
  }
  return {std::move(posteriors), std::move(mean_loglik)};
}

template Eigen::ArrayXXf compute_outcome_probabilities<float>(const SectionNodes&, Index);
template class NodePosterior<float>;

ArrayXd compute_loss_probabilities(const Nodes& nodes, const Eigen::Ref<const CodeMatrix>& codes,
                                   std::span<const Index> minimum_points, TaskExecutor& executor) {
  constexpr Index kBatchSize = 16;
  // In double, because intervals difference these probabilities and sum them over all examinees.
  const NodePosterior<double> evaluator(nodes);
  const Index ability_count = std::ssize(nodes.weight);
  ArrayXd probabilities = ArrayXd::Zero(codes.rows());
  if (nodes.sections.empty()) return probabilities;  // a form with no item
  executor.for_each(static_cast<int>((codes.rows() + kBatchSize - 1) / kBatchSize), [&](int batch) {
    const Index first = batch * kBatchSize;
    auto posteriors =
        evaluator.compute(codes.middleRows(first, std::min(kBatchSize, codes.rows() - first))).first;
    for (Index p = first; p < first + posteriors[0].cols(); ++p) {
      for (Index t = 0; t < ability_count; ++t) {
        const auto at_ability = [&](Index k) -> ArrayXd {
          return view_speed_nodes(posteriors[k], p - first, t, ability_count);
        };
        const double ability_mass = at_ability(0).sum();
        if (ability_mass < kNegligibleMass) continue;
        ArrayXd mass = ability_mass * Eigen::VectorXd::Unit(minimum_points[p], 0);
        for (Index k = 0; k < std::ssize(posteriors); ++k)
          mass = convolve_losses(mass, nodes.sections[k], codes.row(p).data(), at_ability(k), t);
        probabilities[p] += ability_mass - mass.sum();
      }
    }
  });
  return (probabilities < 1e-12).select(0, probabilities.min(1.0));
}

}  // namespace speedirt
