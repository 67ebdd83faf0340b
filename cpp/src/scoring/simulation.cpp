#include "scoring/simulation.hpp"

#include <algorithm>
#include <numeric>

#include "scoring/trait_model.hpp"
#include "support/memory_limits.hpp"
#include "support/random.hpp"

namespace speedirt {
namespace {

// The outcome for a uniform variate. `get_probability` takes an outcome.
std::uint8_t select_outcome(double uniform, bool has_blanks, const auto& get_probability) {
  if (has_blanks && uniform > 1 - get_probability(cell::blank)) return cell::blank;
  return static_cast<std::uint8_t>(uniform < get_probability(cell::right));
}

// Calls work(stratum, batch of its rows) in parallel.
void for_each_batch(const std::vector<std::vector<Index>>& members, TaskExecutor& executor,
                    const std::function<void(Index, std::span<const Index>)>& work) {
  constexpr Index kBatchSize = 256;  // examinees per task and random stream
  std::vector<std::pair<Index, Index>> batches;
  for (Index k = 0; k < std::ssize(members); ++k) {
    for (Index first = 0; first < std::ssize(members[k]); first += kBatchSize) batches.emplace_back(k, first);
  }
  executor.for_each(static_cast<int>(batches.size()), [&](int b) {
    executor.report_progress("simulating", b / static_cast<double>(batches.size()));
    const auto [k, first] = batches[b];
    work(k, std::span(members[k]).subspan(first, std::min(kBatchSize, std::ssize(members[k]) - first)));
  });
}

}  // namespace

Responses assign_strata(const std::vector<std::string>& items, const Design& design, std::size_t examinees) {
  Responses responses{items, {}, design, {}, {}, {}, false};
  // Each row goes to the stratum with the largest deficit against its proportion, as in spiralling.
  const std::vector<double>& proportions = design.shares;
  const double total = std::reduce(proportions.begin(), proportions.end());
  std::vector<double> deficit(proportions.size());
  for (std::size_t row = 0; row < examinees; ++row) {
    for (std::size_t k = 0; k < deficit.size(); ++k) deficit[k] += proportions[k];
    const auto k = std::ranges::max_element(deficit) - deficit.begin();
    deficit[k] -= total;
    responses.form.push_back(static_cast<std::int32_t>(k / std::ssize(design.groups)));
    responses.group.push_back(static_cast<std::int32_t>(k % std::ssize(design.groups)));
  }
  return responses;
}

Columns simulate_responses(const Specification& spec, const Vector& values, Responses& responses,
                           std::uint64_t seed, TaskExecutor& executor) {
  const Index row_count = std::ssize(responses.form);
  const Index item_count = std::ssize(spec.items);
  const Index group_count = std::ssize(spec.design.groups);
  check_memory_limit(multiply_sizes(row_count, get_trait_names(spec).size()), "The traits",
                     "Simulate the examinees in batches.");
  const Forms forms = spec.arrange_forms(responses.design.forms, Values(values.data(), item_count));
  std::vector<std::vector<Index>> members(forms.size() * group_count);
  for (Index row = 0; row < row_count; ++row)
    members[(responses.form[row] * group_count) + responses.group[row]].push_back(row);
  std::vector<TraitModel> strata;
  std::vector<std::function<double(double)>> quantiles;
  strata.reserve(members.size());
  quantiles.reserve(members.size());
  for (Index k = 0; k < std::ssize(members); ++k) {
    quantiles.push_back(
        strata.emplace_back(spec, values, forms[k / group_count], k % group_count).make_ability_transform());
  }

  responses.cells.assign(row_count * item_count, cell::absent);
  Columns traits = make_nan_columns(get_trait_names(spec), row_count);
  for_each_batch(members, executor, [&](Index k, std::span<const Index> batch) {
    Random random(seed, batch[0]);  // so the result does not depend on the thread count
    Matrix latent(strata[k].count_traits(), std::ssize(batch));
    for (double& variate : latent.reshaped()) variate = random.normal();
    for (double& theta : latent.row(0)) theta = quantiles[k](theta);
    latent = strata[k].compute_traits(latent);
    const Matrix reported = strata[k].report_traits(latent);
    for (Index r = 0; r < reported.rows(); ++r) {
      for (Index p = 0; p < reported.cols(); ++p) traits[r].second[batch[p]] = reported(r, p);
    }
    strata[k].for_each_item(latent, [&](Index item, const Eigen::ArrayXXd& probability) {
      for (Index p = 0; p < probability.cols(); ++p) {
        responses.cells[(batch[p] * item_count) + item] = select_outcome(
            random.uniform(), probability.rows() > 2, [&](Index outcome) { return probability(outcome, p); });
      }
    });
  });
  return traits;
}

void draw_responses(const Nodes& nodes, std::uint64_t seed, Eigen::Ref<CodeMatrix> codes) {
  // Knuth's MMIX generator, of which the high bits are used. `Random` would take most of the time.
  std::linear_congruential_engine<std::uint64_t, 6364136223846793005U, 1442695040888963407U, 0U> engine(seed);
  const auto draw_uniform = [&] {
    return static_cast<double>(static_cast<Index>(engine() >> 11U)) * 0x1p-53;
  };
  const auto draw_index = [&](const auto& cumulative) -> Index {
    const double target = draw_uniform() * cumulative[cumulative.size() - 1];
    return std::upper_bound(cumulative.begin(), cumulative.end() - 1, target) - cumulative.begin();
  };
  std::vector<double> ability_cumulative(nodes.weight.size());
  std::partial_sum(nodes.weight.begin(), nodes.weight.end(), ability_cumulative.begin());
  std::vector<Index> abilities(codes.rows());
  for (Index& t : abilities) t = draw_index(ability_cumulative);

  const Index ability_count = std::ssize(nodes.weight);
  for (const SectionNodes& section : nodes.sections) {
    Eigen::ArrayXXd cumulative = view_table(section.weight, ability_count).transpose();
    for (auto column : cumulative.colwise()) std::partial_sum(column.begin(), column.end(), column.begin());
    const std::span items(section.items);
    check_columns(items, codes);
    const Index stride = std::ssize(section.worked) / std::ssize(items);
    for (Index p = 0; p < codes.rows(); ++p) {
      const double* attempt = &section.reach[draw_index(cumulative.col(abilities[p])) * std::ssize(items)];
      const double* unspeeded = &section.worked[abilities[p]];
      const double* speeded = &section.rushed[abilities[p]];
      std::uint8_t* row = codes.row(p).data();
      for (Index i = 0; i < std::ssize(items); ++i) {
        if (row[items[i]] == cell::absent) continue;
        row[items[i]] = select_outcome(draw_uniform(), stride > 2 * ability_count, [&](Index outcome) {
          const Index k = (i * stride) + (outcome * ability_count);
          return speeded[k] + (attempt[i] * (unspeeded[k] - speeded[k]));
        });
      }
    }
  }
}

}  // namespace speedirt
