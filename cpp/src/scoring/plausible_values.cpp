// Ability is drawn from its marginal posterior. Given ability the sections are independent, and each one's
// speed traits are drawn by importance resampling from a pool of candidates.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "model/item_evaluator.hpp"
#include "scoring/ability_posterior.hpp"
#include "scoring/lattice.hpp"
#include "scoring/scores.hpp"
#include "scoring/trait_model.hpp"
#include "support/random.hpp"

namespace speedirt {
namespace {

using Eigen::ArrayXd;
using Eigen::ArrayXXd;

// Weighted speed traits of the population at one ability: the classes, or a random segment of the lattice.
class CandidatePool {
 public:
  CandidatePool(const Family& family, const SectionParameters& parameters, const Population& population,
                double theta, Random& random) {
    Matrix traits;
    if (family.has_classes()) {
      const SpeedNodes nodes =
          family.make_quadrature_rule(parameters, {})->compute_nodes(parameters, {&theta, 1});
      weight_ = ArrayXd::Map(nodes.weight.data(), std::ssize(nodes.weight));
      if (!nodes.log_density_ratio.empty())
        weight_ *= ArrayXd::Map(nodes.log_density_ratio.data(), weight_.size()).min(600.0).exp();
      traits = Matrix::Map(nodes.traits.data(), family.get_trait_count(), weight_.size());
    } else {
      // Each trait's posterior SD falls with the square root of the item count.
      const Index count = std::ssize(family.get_reported_traits());
      const double size =
          std::pow(8 * (static_cast<double>(parameters.item_count()) + 10), static_cast<double>(count) / 2);
      const Matrix points = generate_lattice_points(count, static_cast<Index>(std::max(size, 100.0)),
                                                    static_cast<Index>(random.uniform() * 0x1p24));
      weight_ = (points.colwise().squaredNorm() * (1 - (kLatticeSpread * kLatticeSpread)) / 2).array().exp();
      traits = compute_speed_traits(family, population, theta, kLatticeSpread * points);
    }
    // Sorted by first speeded item, so that each item updates only a prefix of the candidates.
    std::vector<Index> first(weight_.size());
    std::vector<Index> order(first.size());
    for (Index s = 0; s < weight_.size(); ++s)
      first[order[s] = s] = family.find_first_speeded(parameters, &traits(0, s));
    std::ranges::stable_sort(order, {}, [&](Index s) { return first[s]; });
    for (Index i = 0, speeded = 0; i < parameters.item_count(); ++i) {
      while (speeded < std::ssize(order) && first[order[speeded]] <= i) ++speeded;
      speeded_counts_.push_back(speeded);
    }
    weight_ = weight_(order).eval();
    traits_ = traits(Eigen::indexing::all, order);
    attempt_ = compute_attempt_matrix(family, parameters, traits_).transpose();
  }

  // `ratio[item]` is the probability of the examinee's response if speeded, over that if unspeeded.
  const double* draw_traits(const double* ratio, Random& random) {
    posterior_ = weight_;
    double growth = 1;  // a bound on the factor by which the maximum has changed
    for (Index i = 0; i < attempt_.cols(); ++i) {
      const auto attempt = attempt_.col(i).head(speeded_counts_[i]);
      posterior_.head(speeded_counts_[i]) *= attempt + (ratio[i] * (1 - attempt));
      growth *= std::max(ratio[i], 1 / ratio[i]);
      if (growth < 1e150) continue;
      posterior_ /= posterior_.maxCoeff();
      growth = 1;
    }
    double remainder = random.uniform() * posterior_.sum();
    Index s = 0;
    for (; s + 1 < posterior_.size() && remainder >= posterior_[s]; ++s) remainder -= posterior_[s];
    return &traits_(0, s);
  }

 private:
  Matrix traits_;                      // trait x candidate
  ArrayXXd attempt_;                   // candidate x item
  std::vector<Index> speeded_counts_;  // [item]: the number of candidates at which it is speeded
  ArrayXd weight_, posterior_;
};

struct AbilityDraw {
  double theta;
  Index row;           // of the responses
  Index output_index;  // in the columns
};

class SpeedSampler {
 public:
  SpeedSampler(const ScoringContext& context, const Vector& values, const Section& section, Index group)
      : context_(context),
        values_(values),
        parameters_(context.spec.get_section_parameters(section, group, values)),
        population_(context.spec.family->make_population(parameters_)) {}

  // `draws` are sorted by ability. Those within `width` of each other share a pool.
  void draw_speed(std::span<const AbilityDraw> draws, Random& random, Columns& columns) const {
    constexpr std::size_t kMaxDrawsPerPool = 512;
    const double width = 0.1 * std::sqrt(parameters_.theta_var());
    while (!draws.empty() && !context_.executor.is_stopping()) {
      const auto nearest = draws.first(std::min(draws.size(), kMaxDrawsPerPool));
      const auto count =
          std::ranges::upper_bound(nearest, nearest[0].theta + width, {}, &AbilityDraw::theta) -
          nearest.begin();
      draw_from_pool(draws.first(count), random, columns);
      draws = draws.subspan(count);
    }
  }

 private:
  void draw_from_pool(std::span<const AbilityDraw> draws, Random& random, Columns& columns) const {
    const Family& family = *context_.spec.family;
    const ArrayXd theta = ArrayXd::NullaryExpr(std::ssize(draws), [&](Index k) { return draws[k].theta; });
    const ArrayXXd ratios = compute_ratios(draws, theta);
    CandidatePool pool(family, parameters_, *population_, theta.mean(), random);
    Vector reported(std::ssize(family.get_reported_traits()));
    for (Index k = 0; k < theta.size(); ++k) {
      family.report_traits(parameters_, pool.draw_traits(&ratios(0, k), random), reported.data());
      for (Index r = 0; r < reported.size(); ++r)
        columns[1 + (parameters_.section->part * reported.size()) + r].second[draws[k].output_index] =
            reported[r];
    }
  }

  // Item x draw: the `ratio` of `CandidatePool::draw_traits`.
  [[nodiscard]] ArrayXXd compute_ratios(std::span<const AbilityDraw> draws, const ArrayXd& theta) const {
    constexpr double kMinProbability = 1e-100;
    ItemEvaluator evaluator(context_.spec, values_);
    ArrayXXd unspeeded(theta.size(), evaluator.category_count());
    ArrayXXd speeded(theta.size(), evaluator.category_count());
    ArrayXXd ratios(parameters_.item_count(), theta.size());
    for (Index i = 0; i < parameters_.item_count(); ++i) {
      const Index item = parameters_.section->items[i];
      evaluator.compute_probabilities(item, Values(theta.data(), theta.size()),
                                      {unspeeded.data(), speeded.data()});
      for (Index k = 0; k < theta.size(); ++k) {
        const std::uint8_t code =
            context_.responses.cells[(draws[k].row * context_.data.column_count) + item];
        ratios(i, k) = code == cell::absent
                           ? 1
                           : (speeded(k, code) + kMinProbability) / (unspeeded(k, code) + kMinProbability);
      }
    }
    return ratios;
  }

  const ScoringContext& context_;
  const Vector& values_;
  SectionParameters parameters_;
  std::unique_ptr<Population> population_;
};

// The draws with indices in [first, end), which share their parameters, for stratum k.
void draw_stratum(const ScoringContext& context, const Vector& values, Index k, Index first, Index end,
                  std::uint64_t seed, Columns& columns) {
  const Stratum& stratum = context.data.strata[k];
  const AbilityMasses masses(context.spec, stratum, values);
  std::vector<SpeedSampler> sections;
  for (Index s = 0; context.spec.is_speeded() && s < std::ssize(stratum.sections); ++s)
    sections.emplace_back(context, values, stratum.sections[s], stratum.group);
  std::vector<Index> members(stratum.pattern_index.size());
  std::iota(members.begin(), members.end(), 0);
  const auto get_pattern = [&](Index member) { return stratum.pattern_index[member]; };
  std::ranges::stable_sort(members, {}, get_pattern);

  context.executor.for_each(static_cast<int>(stratum.batches.size()), [&](int b) {
    context.executor.report_progress("drawing traits", b / static_cast<double>(stratum.batches.size()));
    const PatternBatch& batch = stratum.batches[b];
    const Matrix mass = masses.compute(extract_batch(stratum, batch), context.executor);
    auto member = std::ranges::lower_bound(members, batch.first, {}, get_pattern);
    const auto get_output_index = [&](Index d) {
      return (d * context.data.row_count) + context.data.member_rows[k][*member];
    };
    Random random(seed, get_output_index(first));
    std::vector<AbilityDraw> draws;
    for (Index p = 0; p < batch.count; ++p) {
      const AbilityPosterior ability(masses.theta(), mass.col(p));
      for (; member != members.end() && get_pattern(*member) == batch.first + p; ++member) {
        for (Index d = first; d < end; ++d) {
          const double theta = columns[0].second[get_output_index(d)] =
              ability.compute_quantile(random.uniform());
          if (!sections.empty() && std::isfinite(theta))
            draws.push_back({theta, get_output_index(0), get_output_index(d)});
        }
      }
    }
    std::ranges::sort(draws, {}, &AbilityDraw::theta);
    for (const SpeedSampler& section : sections) section.draw_speed(draws, random, columns);
  });
}

}  // namespace

Columns draw_plausible_values(const ScoringContext& context, std::span<const Vector> draws,
                              std::uint64_t seed) {
  Columns columns =
      make_nan_columns(get_trait_names(context.spec), std::ssize(draws) * context.data.row_count);
  for (Index first = 0, end = 0; first < std::ssize(draws); first = end) {
    while (end < std::ssize(draws) && draws[end] == draws[first]) ++end;
    for (Index k = 0; k < std::ssize(context.data.strata); ++k)
      draw_stratum(context, draws[first], k, first, end, seed, columns);
  }
  return columns;
}

}  // namespace speedirt
