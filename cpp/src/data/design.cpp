#include "data/design.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "speedirt/control.hpp"
#include "support/memory_limits.hpp"

namespace speedirt {
namespace {

constexpr double kMinWeight = 1e-30, kMaxTotalWeight = 1e15;
constexpr const char* kTransposeAdvice = "If the rows are the items, transpose the table.";

void require(bool condition, const char* message) {
  if (!condition) throw DataError(message);
}

void check_form(const std::vector<Section>& form, Index item_count, Index section_count) {
  std::vector<bool> is_item_used(item_count), is_section_used(section_count);
  Index count = 0;
  for (const Section& section : form) {
    require(section.part >= 0 && section.part < section_count && !is_section_used[section.part],
            "Each section of a form needs a distinct `part`: an index into the design's `sections`.");
    is_section_used[section.part] = true;
    require(section.items.size() == section.positions.size(), "A section needs one position for each item.");
    require(section.length >= 0, "A section's length cannot be negative.");
    check_count_limit(multiply_sizes(section.length), limits::positions, "positions in a section",
                      "Number them from 1.");
    count += std::ssize(section.items);
    for (Index i = 0; i < std::ssize(section.items); ++i) {
      const Index item = section.items[i];
      require(item >= 0 && item < item_count && !is_item_used[item],
              "A form must list columns of the responses, each once.");
      is_item_used[item] = true;
      require(section.positions[i] > (i == 0 ? 0 : section.positions[i - 1]) &&
                  section.positions[i] <= section.length,
              "A section's positions must increase from 1 to at most its length.");
    }
  }
  check_count_limit(multiply_sizes(count), limits::items_on_form, "items on one form", kTransposeAdvice);
}

// The kernel stores weights as floats, and their total is converted to an integer.
bool are_valid_weights(const std::vector<double>& weights, double max_total = kMaxTotalWeight) {
  return std::ranges::all_of(weights, [](double w) { return w == 0 || w >= kMinWeight; }) &&
         std::reduce(weights.begin(), weights.end()) < max_total;
}

}  // namespace

Design complete_design(Design design, Index item_count) {
  require(item_count > 0, "There are no items.");
  require(!design.sections.empty() && !design.groups.empty(),
          "A design needs at least one section and one group.");
  check_count_limit(multiply_sizes(item_count), limits::items, "items", kTransposeAdvice);
  check_count_limit(multiply_sizes(design.sections.size()), limits::sections, "timed sections", "Use fewer.");
  check_count_limit(multiply_sizes(design.groups.size()), limits::groups, "groups",
                    "Check that the group column is not an ID, or merge some.");
  check_count_limit(multiply_sizes(design.forms.size(), design.groups.size()), limits::strata,
                    "pairs of a form and a group", "Split the data by form, or merge some groups.");
  if (design.forms.empty()) {
    Section section{std::vector<Index>(item_count), std::vector<Index>(item_count), item_count, 0};
    std::iota(section.items.begin(), section.items.end(), 0);
    std::iota(section.positions.begin(), section.positions.end(), 1);
    design.forms = {{section}};
  }
  for (const auto& form : design.forms) check_form(form, item_count, std::ssize(design.sections));
  require(std::ranges::all_of(design.constructed, [&](Index i) { return i >= 0 && i < item_count; }),
          "`constructed` must list columns of the responses.");
  const std::size_t stratum_count = design.forms.size() * design.groups.size();
  if (design.shares.empty()) design.shares.assign(stratum_count, 1);
  require(design.shares.size() == stratum_count && are_valid_weights(design.shares, 10 * kMaxTotalWeight) &&
              std::ranges::max(design.shares) > 0,
          "`shares` needs a weight for each form and group, not all 0.");
  return design;
}

void check_size(std::size_t examinee_count, std::size_t item_count) {
  check_count_limit(multiply_sizes(examinee_count), limits::examinees, "examinees", "Split the data.");
  check_count_limit(multiply_sizes(examinee_count, item_count), limits::cells, "cells (examinees x items)",
                    "Split the data.");
}

Design validate_responses(const Responses& responses) {
  Design design = complete_design(responses.design, std::ssize(responses.items));
  require(responses.cells.size() % responses.items.size() == 0,
          "The size of `cells` must be a multiple of the number of items.");
  check_size(responses.examinees(), responses.items.size());
  std::uint8_t is_invalid = 0;  // no early exit, so that the loop vectorises
  const std::uint8_t invalid_code = design.models_blanks ? UINT8_MAX : cell::blank;
  for (const std::uint8_t code : responses.cells)
    is_invalid |= static_cast<std::uint8_t>(code > cell::absent || code == invalid_code);
  require(is_invalid == 0, "`cells` must be wrong, right or absent, or blank if `models_blanks` is set.");
  const auto are_valid_indices = [&](const std::vector<std::int32_t>& indices, std::size_t count) {
    return indices.empty() || (indices.size() == responses.examinees() && std::ranges::min(indices) >= 0 &&
                               std::cmp_less(std::ranges::max(indices), count));
  };
  require(are_valid_indices(responses.form, design.forms.size()),
          "`form` needs one of the design's forms for each examinee.");
  require(are_valid_indices(responses.group, design.groups.size()),
          "`group` needs one of the design's groups for each examinee.");
  const std::vector<double>& weights = responses.weights;
  require(weights.empty() || (weights.size() == responses.examinees() && are_valid_weights(weights)),
          "`weights` needs a weight for each examinee: 0 or at least 1e-30, with a total below 1e15.");
  return design;
}

OutcomeCounts count_item_outcomes(const Responses& responses) {
  const Index item_count = std::ssize(responses.items);
  Eigen::Array2Xd sums = Eigen::Array2Xd::Zero(2, item_count);
  for (Index row = 0, end = static_cast<Index>(responses.examinees()); row < end; ++row) {
    const double weight = responses.weights.empty() ? 1 : responses.weights[row];
    const std::uint8_t* cells = &responses.cells[row * item_count];
    // A lookup table, since comparisons would become unpredictable branches.
    std::array<Eigen::Array2d, 4> counts;
    counts[cell::right] = {weight, 0};
    counts[cell::wrong] = counts[cell::blank] = {0, weight};
    counts[cell::absent] = {0, 0};
    for (Index i = 0; i < item_count; ++i) sums.col(i) += counts[cells[i]];
  }
  return {{sums.row(0).begin(), sums.row(0).end()}, {sums.row(1).begin(), sums.row(1).end()}};
}

}  // namespace speedirt
