#include "inference/starts.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "model/expectations.hpp"
#include "support/random.hpp"

namespace speedirt {
namespace {

using Eigen::ArrayXd;

constexpr double kProbitScale = 1.702;  // logistic(1.702 x) is close to the normal distribution function
constexpr double kSignificantZ = 2.5;

double logit(double p) { return std::log(p / (1 - p)); }

// The factor by which a normal population attenuates an item's curve.
double compute_attenuation(double discrimination, double variance) {
  return std::sqrt(1 + (discrimination * discrimination * variance / (kProbitScale * kProbitScale)));
}

struct ItemStatistics {
  ArrayXd correct;  // [item]
  ArrayXd blank;
  ArrayXd correlation;  // with the proportion correct on the other items
  ArrayXd count;        // of examinees
};

ItemStatistics compute_item_statistics(const StratifiedData& sample) {
  enum : std::uint8_t { kCount, kRight, kRest, kRestSquare, kProduct, kBlank };
  Eigen::ArrayXXd sums = Eigen::ArrayXXd::Zero(6, sample.column_count);
  for (const Stratum& stratum : sample.strata) {
    std::vector<std::array<double, 2>> totals(stratum.weight.size());  // seen, right
    for_each_response(stratum, [&](Index pattern, Index, std::uint8_t code) {
      totals[pattern][0] += static_cast<double>(code != cell::absent);
      totals[pattern][1] += static_cast<double>(code == cell::right);
    });
    for_each_response(stratum, [&](Index pattern, Index item, std::uint8_t code) {
      if (code == cell::absent) return;
      const auto right = static_cast<double>(code == cell::right);
      const double rest = (totals[pattern][1] - right + 0.5) / totals[pattern][0];
      sums.col(item) +=
          stratum.weight[pattern] *
          Eigen::Array<double, 6, 1>(1, right, rest, rest * rest, rest * right, code == cell::blank ? 1 : 0);
    });
  }
  const ArrayXd count = sums.row(kCount) + 1e-9;
  const auto mean = [&](Index row) { return ArrayXd(sums.row(row).transpose() / count); };
  const ArrayXd right = mean(kRight);
  const ArrayXd rest = mean(kRest);
  const ArrayXd sd_product = (right * (1 - right) * (mean(kRestSquare) - rest.square())).max(1e-9).sqrt();
  return {(right * count + 0.5) / (count + 1), mean(kBlank), (mean(kProduct) - right * rest) / sd_product,
          count};
}

// A smaller model's estimate, with the parameters that it lacks at their default values.
Vector copy_shared_parameters(const Specification& spec, const Specification& from, const Vector& estimate) {
  Vector values(spec.size());
  for (const Block& block : spec.blocks) {
    const Block* same = from.find_block(block.name);
    auto segment = values.segment(block.first, block.size());
    segment.fill(block.default_value);
    if (same != nullptr) segment = estimate.segment(same->first, block.size());
  }
  return values;
}

}  // namespace

Vector make_classical_start(const Specification& spec, const StratifiedData& sample) {
  const ItemStatistics item = compute_item_statistics(sample);
  const Index items = sample.column_count;
  Vector values = spec.fixed;
  const auto set_if_free = [&](Index index, double value) {
    if (std::isnan(values[index])) values[index] = value;
    return values[index];
  };
  // On the scale where ability has mean 0 and variance 1.
  ArrayXd discrimination(items);
  ArrayXd solved(items);
  for (Index i = 0; i < items; ++i) {
    const double p = item.correct[i];
    const double guessing = set_if_free(spec.get_index(kGuessing, i),
                                        spec.blocks[kGuessing].common ? 0.1 : std::min(0.18, p / 2));
    solved[i] = std::max((p - guessing) / (1 - guessing), 0.02 * p);
    const double z = logit(solved[i]) / kProbitScale;
    const double density = (1 - guessing) * std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi);
    const double loading =
        std::clamp(1.08 * item.correlation[i] * std::sqrt(p * (1 - p)) / density, -0.5, 0.8);
    // With guessing, a hard item has no correlation either, and a negative discrimination is a false optimum
    // for it.
    const bool is_negative = item.correlation[i] * std::sqrt(item.count[i]) <
                             (spec.blocks[kGuessing].estimated ? -kSignificantZ : 0);
    discrimination[i] = kProbitScale * (is_negative ? std::min(loading, -0.1) : std::max(loading, 0.1)) /
                        std::sqrt(1 - (loading * loading));
  }
  // Fixed discriminations imply the variance, and fixed difficulties the mean.
  const auto get_fixed_values = [&](Index block) {
    ArrayXd given = values.segment(spec.get_index(block), items);
    for (Index i = 0; i < items; ++i) given[i] = spec.is_excluded[i] ? kNaN : given[i];
    return given;
  };
  const ArrayXd given = get_fixed_values(kDiscrimination);
  const double implied = given.isNaN().select(0, discrimination.abs()).sum() /
                         (given.isNaN().select(0, given.abs()).sum() + 1e-9);
  // Otherwise the spread of the fixed difficulties does, against that of their standardized estimates.
  const ArrayXd anchors = get_fixed_values(kDifficulty);
  const auto anchor_count = static_cast<double>(std::max<Index>(1, anchors.isFinite().count()));
  const auto average = [&](const ArrayXd& each) {
    return anchors.isFinite().select(each, 0).sum() / anchor_count;
  };
  const auto compute_spread = [&](const ArrayXd& each) { return average((each - average(each)).abs()); };
  const ArrayXd standardized = solved.binaryExpr(discrimination, [](double p, double a) {
    return std::clamp(-logit(p) * compute_attenuation(a, 1) / a, -4.0, 4.0);
  });
  const double sd = implied > 0 ? implied : compute_spread(anchors) / (compute_spread(standardized) + 1e-9);
  const double variance =
      set_if_free(spec.get_index(kThetaVar), sd > 0 ? std::clamp(sd * sd, 0.05, 20.0) : 1);
  ArrayXd offset(items);  // of the difficulty from the mean
  for (Index i = 0; i < items; ++i) {
    const double a = set_if_free(spec.get_index(kDiscrimination, i), discrimination[i] / std::sqrt(variance));
    offset[i] = a == 0 ? 0 : -logit(solved[i]) * compute_attenuation(a, variance) / a;
  }
  const double mean = set_if_free(spec.get_index(kThetaMean), average(anchors - offset));
  for (Index i = 0; i < items; ++i) {
    set_if_free(spec.get_index(kDifficulty, i), mean + offset[i]);
    if (spec.omit_block >= 0)
      set_if_free(spec.get_index(spec.omit_block, i),
                  std::min(0.9, 0.001 + (item.blank[i] / (1 - solved[i]))));
  }
  for (Index g = 1; g < spec.blocks[kThetaMean].size(); ++g) {
    set_if_free(spec.get_index(kThetaMean, g), mean);
    set_if_free(spec.get_index(kThetaVar, g), variance);
  }
  for (Index k = 0; spec.shape_block >= 0 && k < spec.blocks[spec.shape_block].size(); ++k)
    set_if_free(spec.get_index(spec.shape_block, k), 0);
  return values;
}

Vector make_extended_start(const Specification& spec, const Specification& simpler, const Vector& estimate) {
  Vector values = copy_shared_parameters(spec, simpler, estimate);
  for (Index part = 0; part < std::ssize(spec.min_section_lengths); ++part) {
    for (Index g = 0; g < std::ssize(spec.design.groups); ++g) {
      const Vector population = estimate(simpler.get_population_indices(g, part));
      const std::vector<double> speed(population.begin() + kAbilityParameterCount, population.end());
      spec.set_speed(g, part, spec.family->extend_parameters(speed), values);
    }
  }
  return spec.fixed.array().isNaN().select(values, spec.fixed);
}

Vector make_speeded_start(const Problem& problem, const Specification& plain, const Vector& estimate,
                          const std::function<Start(Index)>& start) {
  const Specification& spec = *problem.spec;
  Vector values = copy_shared_parameters(spec, plain, estimate);
  double speeded_item_value = 0;
  for (Index part = 0; part < std::ssize(spec.min_section_lengths); ++part) {
    const Start chosen = start(spec.get_section_length(part));
    speeded_item_value = chosen.speeded_item_value;
    for (Index g = 0; g < std::ssize(spec.design.groups); ++g) spec.set_speed(g, part, chosen.speed, values);
  }
  for (const Coordinates::FreeParameter& free : problem.coordinates->free_parameters()) {
    if (free.block->scope != Block::Scope::kSpeed) continue;
    double& value = values[free.parameter_index];
    value = spec.make_standardized_term(free.parameter_index).solve_for_value(value, values);
  }
  const Index items = std::ssize(spec.items);
  if (spec.omit_speeded_block >= 0) values.segment(spec.get_index(spec.omit_speeded_block), items).fill(0.5);
  // An item with hardly any discrimination has its difficulty far out, where nobody would reach it. Its
  // intercept stays.
  const double mean = values[spec.get_index(kThetaMean)];
  const double max_offset = 4 * std::sqrt(values[spec.get_index(kThetaVar)]);
  for (Index i = 0; spec.family->attempt_depends_on_difficulty() && i < items; ++i) {
    const Index a = spec.get_index(kDiscrimination, i), b = spec.get_index(kDifficulty, i);
    if (values[b] <= mean + max_offset || !std::isnan(spec.fixed[b]) || !std::isnan(spec.fixed[a])) continue;
    values[a] *= (values[b] - mean) / max_offset;
    values[b] = mean + max_offset;
  }
  // Through the coordinates, so that fixed values, limits and constraints hold.
  const auto project_values = [&] {
    if (spec.speeded_block != kGuessing) {
      const bool excess = spec.blocks[spec.speeded_block].constraint == Constraint::kExcess;
      values.segment(spec.get_index(spec.speeded_block), items) =
          speeded_item_value + (excess ? 1 : 0) * values.head(items).array();
    }
    return problem.coordinates->to_values(problem.coordinates->to_point(values));
  };
  values = project_values();
  const Expectations expected =
      compute_expectations(spec, spec.arrange_forms(spec.design.forms, Values(values.data(), items)),
                           problem.sample->stratum_weights, values, 0.05);
  for (Index i = 0; i < items; ++i) {
    const double discrimination = values[spec.get_index(kDiscrimination, i)];
    if (std::isnan(expected.correct[i]) || discrimination < 0.1) continue;
    const double guessing = values[spec.get_index(kGuessing, i)];
    const double solved =
        std::clamp((expected.unspeeded_score[i] - guessing) / (1 - guessing), 1e-6, 1 - 1e-6);
    const double retained = std::max((expected.correct[i] - guessing) / (1 - guessing), 1e-7) / solved;
    const double required = std::clamp(solved / retained, solved, 1 - ((1 - solved) / 4));
    values[spec.get_index(kDifficulty, i)] -=
        (logit(required) - logit(solved)) *
        compute_attenuation(discrimination, values[spec.get_index(kThetaVar)]) / discrimination;
  }
  return project_values();
}

Vector perturb_start(const Problem& problem, const Vector& start, int stream) {
  const Coordinates& coordinates = *problem.coordinates;
  Random random(0, stream);
  // In the box's scale. The starts range from near to far.
  const double speed_sd = 0.5 + (2 * random.uniform());
  const double item_sd = (problem.spec->is_speeded() ? 0.1 : 0.4) * random.uniform();
  Vector point = coordinates.to_point(start);
  for (Index j = 0; j < point.size(); ++j) {
    const double sd = coordinates.free_parameters()[j].is_speededness_parameter() ? speed_sd : item_sd;
    point[j] += sd * coordinates.box().scale[j] * random.normal();
  }
  return coordinates.to_values(coordinates.box().clamp_point(point));
}

}  // namespace speedirt
