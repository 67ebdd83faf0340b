#pragma once

// The first pass over a pattern batch: each pattern's marginal likelihood. Every other pass starts from it.

#include <cmath>
#include <span>

#include "kernel/vector/section_evaluator.hpp"

namespace speedirt::SPEEDIRT_LEVEL {

// Speed nodes per batch, in the passes that keep a table and its counts in the first-level cache.
inline constexpr int kNodeBatchSize = 4;

template <class Real>
class MarginalLikelihood {
 public:
  using V = Vector<Real>;

  explicit MarginalLikelihood(const BatchJob& batch_job)
      : job(batch_job),
        pattern_count(job.batch->count),
        section_count(std::ssize(job.tables->sections)),
        vector_count(job.node_range.count / V::size),
        weight(job.stratum->weight.data() + job.batch->first),
        pattern_scale_(pattern_count),
        likelihood_(pattern_count),
        inverse_(pattern_count),
        conditional_(vector_count * section_count * pattern_count),
        coefficient_(pattern_count) {
    std::fill_n(pattern_scale_.data(), pattern_count, Real(1));
    for (const auto& encoding : job.stratum->encodings) block_count_ += std::ssize(encoding.item_blocks) - 1;
    // Products of probabilities only decrease, so a large initial value nearly doubles a float's range.
    // Beyond that range, each pattern is scaled so that its expected likelihood is 1.
    const double min_loglik = section_count == 1 ? -115 : -55;
    const std::span expected(job.expected_loglik, job.expected_loglik == nullptr ? 0 : pattern_count);
    const bool is_scaled = !kIsFloat<Real> || (!expected.empty() && std::ranges::min(expected) < min_loglik);
    for (Index p = 0; kIsFloat<Real> && is_scaled && p < pattern_count; ++p)
      pattern_scale_[p] = static_cast<Real>(std::exp(-expected[p] / static_cast<double>(block_count_)));
    weight_scale_ = !is_scaled && section_count == 1 ? 0x1p90 : 1;
    log_scale_ = std::log(weight_scale_);
    for (Index s = 0; s < section_count; ++s)
      sections.emplace_back(job, s, weight_scale_, is_scaled ? pattern_scale_.data() : nullptr);
  }

  const BatchJob& job;
  const Index pattern_count, section_count, vector_count;
  const double* const weight;  // [pattern]
  std::vector<SectionEvaluator<Real>> sections;

  // `fill_conditionals` must fill every `get_conditional`. Returns whether every likelihood is in the range
  // of Real. Very long tests underflow in double too: those patterns are scaled up, and the pass is repeated.
  bool integrate(auto fill_conditionals) {
    constexpr Real kMinLikelihood = kIsFloat<Real> ? 0x1p-90 : 0x1p-900;
    constexpr double kMaxFloatLikelihood = 0x1p95, kRetryExponent = 800;
    constexpr int kMaxAttempts = kIsFloat<Real> ? 1 : 4;
    for (int attempt = 1;; ++attempt) {
      fill_conditionals();
      bool in_range = true;
      for (Index p = 0; p < pattern_count; ++p) {
        V sum(0);
        for (Index v = 0; v < vector_count; ++v) sum += multiply_sections(v, p);
        likelihood_[p] = xsimd::reduce_add(sum);
        inverse_[p] = 1 / likelihood_[p];
        if (kIsFloat<Real> && !(likelihood_[p] <= kMaxFloatLikelihood)) in_range = false;
        if (likelihood_[p] < kMinLikelihood) {
          in_range = false;
          if (attempt < kMaxAttempts)
            pattern_scale_[p] *=
                static_cast<Real>(std::exp2(kRetryExponent / static_cast<double>(block_count_)));
        }
      }
      if (in_range || attempt == kMaxAttempts || job.executor->is_stopping()) return in_range;
    }
  }

  bool integrate() {
    return integrate([&] {
      for (Index v = 0; v < vector_count; ++v) {
        select_abilities(v);
        for (Index s = 0; s < section_count; ++s)
          sections[s].is_unspeeded() ? evaluate_unspeeded(v, s) : integrate_speed(v, s);
      }
    });
  }

  // [pattern]: the likelihood of section s given ability. It and the next two include the scale factors.
  V* get_conditional(Index v, Index s) { return &conditional_[((v * section_count) + s) * pattern_count]; }
  [[nodiscard]] Real get_likelihood(Index p) const { return likelihood_[p]; }
  [[nodiscard]] V multiply_sections(Index v, Index p, Index excluded_section = -1) const {
    if (section_count == 1) return excluded_section == 0 ? V(1) : conditional_[(v * pattern_count) + p];
    V product(1);
    for (Index s = 0; s < section_count; ++s) {
      if (s != excluded_section) product *= conditional_[(((v * section_count) + s) * pattern_count) + p];
    }
    return product;
  }

  [[nodiscard]] double compute_loglik(Index p) const {
    const Real scale = pattern_scale_[p];
    const double log_factor = scale == 1 ? 0 : static_cast<double>(block_count_) * std::log(double{scale});
    return std::log(double{likelihood_[p]}) - log_scale_ - log_factor;
  }

  [[nodiscard]] V compute_posterior(Index v, Index p) const { return multiply_sections(v, p) * inverse_[p]; }

  // Returns the first ability node of vector v.
  Index select_abilities(Index v) {
    const Index first = job.node_range.first + (v * static_cast<Index>(V::size));
    for (SectionEvaluator<Real>& section : sections) section.select_abilities(first);
    return first;
  }

  // [pattern]: the factor that turns section s's terms into posteriors or, if `weighted`, expected counts.
  const V* compute_coefficients(Index v, Index s, bool weighted) {
    for (Index p = 0; p < pattern_count; ++p) {
      const Real factor = static_cast<Real>(weighted ? weight[p] : 1) * inverse_[p];
      coefficient_[p] = multiply_sections(v, p, s) * factor;
    }
    return coefficient_.data();
  }

 private:
  static void add_nodes(const SectionEvaluator<Real>& section, const auto& nodes, auto block_count, V* sum) {
    const auto reader = section.make_reader();
    const Index first = nodes.first_block;
    const auto* table = nodes.table.data();
    const auto node_weight = nodes.weight;
    for (Index p = 0, count = section.pattern_count; p < count; ++p)
      sum[p] += reader.multiply_rows(p, table, first, block_count, node_weight).sum();
  }

  void evaluate_unspeeded(Index v, Index s) {
    const SectionEvaluator<Real>& section = sections[s];
    V* product = get_conditional(v, s);
    std::fill_n(product, pattern_count,
                load<Real>(&section.tables.weight[section.first_ability], weight_scale_));
    section.multiply_unspeeded(product, 0, section.block_count, product);
  }

  // Horner's scheme: a block that is unspeeded at all the nodes so far multiplies their sum once.
  void integrate_speed(Index v, Index s) {
    const SectionEvaluator<Real>& section = sections[s];
    V* sum = get_conditional(v, s);
    std::fill_n(sum, pattern_count, V(0));
    SpeedNodeBatch<Real, kNodeBatchSize> nodes(section.encoding);
    Index end = section.block_count;  // `sum` includes the blocks from here on
    for (Index start = 0; section.should_continue(start, *job.executor); start += kNodeBatchSize) {
      section.load_nodes(start, nodes);
      const Index first = nodes.first_block;
      if (first < end) section.multiply_unspeeded(sum, first, end, sum);
      end = first;
      section.unroll_blocks(section.block_count - first,
                            [&](auto count) { add_nodes(section, nodes, count, sum); });
    }
    section.multiply_unspeeded(sum, 0, end, sum);
  }

  double weight_scale_ = 1, log_scale_ = 0;
  Index block_count_ = 0;
  Buffer<Real> pattern_scale_, likelihood_, inverse_;  // [pattern]
  Buffer<V> conditional_, coefficient_;                // [vector][section][pattern], [pattern]
};

}  // namespace speedirt::SPEEDIRT_LEVEL
