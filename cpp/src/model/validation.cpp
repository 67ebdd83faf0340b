#include "model/validation.hpp"

#include <cmath>
#include <stdexcept>
#include <utility>

#include "model/identification.hpp"
#include "support/memory_limits.hpp"
#include "support/text.hpp"

namespace speedirt {
namespace {

template <class... Parts>
[[noreturn]] void throw_invalid_model(const Parts&... parts) {
  throw std::invalid_argument(format_text(parts...));
}

// An item with a discrimination near 0 has an extreme difficulty, which a calibration must still accept.
Interval get_valid_range(const ParameterLayout& layout, const Block& block) {
  constexpr double kMaxDifficulty = 1e15;
  const bool is_difficulty = &block == &layout.blocks[kDifficulty] || block.constraint == Constraint::kExcess;
  return is_difficulty ? Interval{-kMaxDifficulty, kMaxDifficulty} : block.get_input_bounds();
}

// An item that is speeded on no form has no estimate of its speeded parameter, but a new form may need one.
// It gets the mean of the other items' values, or its difficulty under the constraint `kExcess`.
void impute_speeded_parameters(const Specification& spec, Vector& values) {
  if (spec.speeded_block == kGuessing) return;
  const Block& block = spec.blocks[spec.speeded_block];
  double sum = 0;
  double count = 1e-300;
  for (Index k = block.first; k < block.end(); ++k) {
    sum += spec.is_inactive[k] ? 0 : values[k];
    count += spec.is_inactive[k] ? 0 : 1;
  }
  for (Index i = 0; i < block.size(); ++i) {
    const bool is_excess = block.constraint == Constraint::kExcess;
    if (spec.is_inactive[block.first + i])
      values[block.first + i] = is_excess ? values[spec.get_index(kDifficulty, i)] : sum / count;
  }
}

void check_complete(const Specification& spec, const Vector& values) {
  std::vector<std::string> missing;
  if (std::ranges::count(spec.is_excluded, false) == 0) missing.emplace_back("difficulty");
  for (const Block& block : spec.blocks) {
    std::vector<std::string> labels;
    for (Index k = block.first; k < block.end(); ++k) {
      if (std::isnan(values[k])) labels.push_back(spec.get_label(k));
    }
    if (!labels.empty() && (block.common || std::ssize(labels) == block.size())) labels = {block.name};
    missing.insert(missing.end(), labels.begin(), labels.end());
  }
  if (!missing.empty())
    throw_invalid_model(spec.description, " needs a value for ", format_list(missing), ".");
  check_constraints(spec, values);
}

}  // namespace

void assign_values(const ParameterLayout& layout, const Parameters& given, Vector& values) {
  for (const auto& [name, list] : given) {
    const Block& block = layout.get_block(name);
    check_value_count(block, list.size());
    const auto [low, high] = get_valid_range(layout, block);
    for (Index k = 0; k < block.size(); ++k) {
      const double value = list[list.size() == 1 ? 0 : k];
      if (std::isnan(value)) continue;
      if (block.is_item_parameter() && !block.estimated && value != block.default_value) {
        throw_invalid_model(layout.description, " has ", name, " ", block.default_value,
                            " on every item. Choose a core that has this parameter, such as 3pl.");
      }
      if (value < low || value > high) {
        throw_invalid_model(list.size() == 1 ? name : layout.get_label(block.first + k), " is ", value,
                            ". Give a value from ", low, " to ", high, ".");
      }
      values[block.first + k] = value;
    }
  }
}

void check_bounds(const ParameterLayout& layout, const Vector& values) {
  constexpr double kTolerance = 1e-6;  // relative
  for (const Block& block : layout.blocks) {
    // The bounds of such a correlation apply to the partial correlation, not to its value.
    const auto [low, high] =
        block.constraint == Constraint::kPartialCorrelation ? block.support : get_valid_range(layout, block);
    for (Index k = block.first; k < block.end(); ++k) {
      if (!(values[k] >= low - (kTolerance * std::abs(low)) &&
            values[k] <= high + (kTolerance * std::abs(high))))
        throw_invalid_model(layout.get_label(k), " is ", values[k], ", outside ", low, " to ", high, ".");
    }
  }
}

void check_constraints(const Specification& spec, const Vector& values) {
  constexpr double kMaxSquaredCorrelation = 0.99999;
  constexpr double kSumTolerance = 1e-6;
  for (const Block& block : spec.blocks) {
    for (Index k = block.first; k < block.end(); ++k) {
      if (block.constraint == Constraint::kExcess && !spec.is_inactive[k] &&
          values[k] < values[spec.get_index(kDifficulty, k - block.first)])
        throw_invalid_model(spec.get_label(k), " is below the item's difficulty. Give at least that.");
      if (block.constraint != Constraint::kPartialCorrelation) continue;
      const double a = values[k - (2 * block.size())];
      const double b = values[k - block.size()];
      if (std::pow(values[k] - (a * b), 2) > kMaxSquaredCorrelation * (1 - (a * a)) * (1 - (b * b))) {
        throw_invalid_model(spec.get_label(k),
                            " is inconsistent with the other two correlations. Give a value nearer ", a * b,
                            ".");
      }
    }
    const std::vector<Index>& edges = block.population_starts;
    for (Index p = 1; block.constraint == Constraint::kSimplex && p < std::ssize(edges); ++p) {
      const Eigen::ArrayXd proportions = values.segment(edges[p - 1], edges[p] - edges[p - 1]);
      const double sum = proportions.isNaN().select(0, proportions).sum();
      if (proportions.hasNaN() ? sum >= 1 : std::abs(sum - 1) > kSumTolerance)
        throw_invalid_model("The values of ", block.name, " sum to ", sum, ". All together must sum to 1.");
    }
  }
}

void check_value_count(const Block& block, std::size_t count) {
  if (count == 1 || std::cmp_equal(count, block.size())) return;
  throw_invalid_model(block.name, " has ", count, " values. Give one",
                      block.size() > 1 ? ", or one for each of " + format_list(block.labels) : "", ".");
}

void check_prior_names(const ParameterLayout& layout, const Model& model) {
  for (const auto& [name, priors] : model.priors) {
    const Block& block = layout.get_block(name);
    if (!block.estimated)
      throw_invalid_model(layout.description, " does not estimate ", name, ". Remove its prior.");
    if (block.common && priors.size() > 1)
      throw_invalid_model("All items share one value of ", name, ". Give it one prior.");
  }
}

void check_prior_support(const Block& block, const PriorDensity& density) {
  const auto [low, high] = block.optimizer_bounds;
  if (density.support().high > low && density.support().low < high) return;
  throw_invalid_model("The prior ", density.description(), " allows no value of ", block.name,
                      ", which lies from ", low, " to ", high, ". Choose another.");
}

void check_information_memory(const Specification& spec, const StratifiedData& data, Index free_count) {
  const Index item_parameter_count = std::ssize(spec.find_free_item_parameters());
  Index stratum_size = 0;  // the most parameters in one stratum
  for (const Stratum& stratum : data.strata) {
    Index size = 0;
    for (const Section& section : stratum.sections) {
      size += (item_parameter_count * std::ssize(section.items)) +
              std::ssize(spec.get_population_indices(stratum.group, section.part));
    }
    stratum_size = std::max(stratum_size, size);
  }
  // Matrices over all parameters, those of the starts and their inverses, and the sums of concurrent strata.
  constexpr Index kMaxConcurrentStrata = 16;
  const Index concurrent_count = std::min(std::ssize(data.strata), kMaxConcurrentStrata);
  check_memory_limit(multiply_sizes(2, spec.size(), spec.size()) +
                         multiply_sizes(10, free_count, free_count) +
                         multiply_sizes(3 + concurrent_count, stratum_size, stratum_size),
                     format_text("The information matrices of ", spec.items.size(), " items and ", free_count,
                                 " free parameters"),
                     "Fit part of the items at a time, or choose a core with fewer parameters.");
}

Vector complete_values(const Specification& spec, const Parameters& given) {
  Vector values = spec.fixed;
  // The ability scale defaults to mean 0, and to variance 1 if discriminations are estimated.
  if (std::isnan(values[spec.get_index(kThetaMean)])) values[spec.get_index(kThetaMean)] = 0;
  if (std::isnan(values[spec.get_index(kThetaVar)]) && spec.blocks[kDiscrimination].estimated)
    values[spec.get_index(kThetaVar)] = 1;
  assign_values(spec, given, values);
  fix_constructed_items(spec, values);
  check_complete(spec, values);
  impute_speeded_parameters(spec, values);
  return values;
}

std::vector<Vector> complete_draws(const Specification& spec, const Vector& values, const Parameters& draws) {
  const auto found = draws.find("difficulty");
  const std::size_t count = found == draws.end() ? 0 : found->second.size() / spec.items.size();
  if (count == 0) throw std::invalid_argument("The draws must include difficulty.");
  check_memory_limit(multiply_sizes(count, spec.size()), "These draws", "Thin them.");
  std::vector<Vector> completed;
  for (std::size_t d = 0; d < count; ++d) {
    Vector& draw = completed.emplace_back(values);
    for (const auto& [name, flat] : draws) {
      const Block* block = spec.find_block(name);
      if (block == nullptr) continue;  // a hyperparameter
      if (flat.size() != count * block->size())
        throw_invalid_model("There must be ", count, " draws of ", name, ".");
      const Eigen::Map<const Vector> given(&flat[d * block->size()], block->size());
      auto segment = draw.segment(block->first, block->size());
      segment = given.array().isFinite().select(given, segment);
    }
    impute_speeded_parameters(spec, draw);
    check_bounds(spec, draw);
  }
  return completed;
}

}  // namespace speedirt
