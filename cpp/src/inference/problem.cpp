#include "inference/problem.hpp"

#include <algorithm>
#include <cmath>

#include "data/design.hpp"
#include "model/validation.hpp"
#include "support/text.hpp"

namespace speedirt {
namespace {

// An item that nobody got right, or nobody wrong, has no finite difficulty, and would drag the common
// guessing to 0. It is left out, unless its difficulty is known.
std::vector<bool> find_uninformative_items(const Specification& spec, const OutcomeCounts& counts,
                                           std::vector<std::string>& notes) {
  std::vector<bool> skip(spec.items.size());
  std::map<std::string, std::vector<std::string>> by_reason;
  for (Index i = 0; i < std::ssize(skip); ++i) {
    const bool right = counts.correct[i] > 0;
    const bool other = counts.incorrect[i] > 0;
    skip[i] = !(right && other) && std::isnan(spec.fixed[spec.get_index(kDifficulty, i)]);
    if (!skip[i]) continue;
    const char* no_correct_prefix = other ? "Nobody was right on " : "Nobody answered ";
    by_reason[right ? "Everybody was right on " : no_correct_prefix].push_back(spec.items[i]);
  }
  for (const auto& [reason, items] : by_reason) {
    notes.push_back(reason + format_list(items) +
                    ". Such an item has no estimates, and only keeps its position.");
  }
  return skip;
}

// `model` with another family or other options, and without what it says of parameters that this lacks.
Model reduce_model(Model model, const Specification& spec, const std::string& family,
                   std::map<std::string, int> options) {
  const Model minimal{family, model.core, {}, {}, true, std::move(options)};
  const Specification smaller(minimal, spec.items, spec.design, ModelUse::kKnown);
  const auto is_missing = [&](const auto& entry) { return smaller.find_block(entry.first) == nullptr; };
  std::erase_if(model.fixed, is_missing);
  std::erase_if(model.priors, is_missing);
  model.family = family;
  model.options = minimal.options;
  return model;
}

void check_groups(const Design& design, const StratifiedData& sample) {
  for (Index g = 0; g < std::ssize(design.groups); ++g) {
    if (std::ranges::count(sample.strata, g, &Stratum::group) > 0) continue;
    throw DataError(format_text("Nobody in the group '", design.groups[g],
                                "' has an answer that counts. Leave its rows out."));
  }
}

}  // namespace

ProblemSet::ProblemSet(const Model& model, const Responses& responses, ModelUse use, int max_iterations,
                       TaskExecutor& executor)
    : items_(responses.items), design_(validate_responses(responses)) {
  const OutcomeCounts counts = count_item_outcomes(responses);
  skip_ = find_uninformative_items({model, items_, design_, ModelUse::kKnown}, counts, notes);
  problem = add_problem(model, use);
  const Specification& spec = *problem.spec;
  std::vector<double> rough_difficulty(skip_.size());
  for (std::size_t i = 0; i < skip_.size(); ++i)
    rough_difficulty[i] = counts.incorrect[i] / (counts.correct[i] + counts.incorrect[i] + 1e-9);
  const StratifiedData& sample =
      samples_.emplace_back(responses, spec.arrange_forms(design_.forms, rough_difficulty), true);
  if (sample.strata.empty()) {
    throw DataError(
        "Nothing can be estimated, because no item has both a right and a wrong answer. "
        "Check the key, or give more examinees.");
  }
  check_groups(design_, sample);
  examinees = std::round(sample.get_total_weight());
  const Index parameter_count = problem.coordinates->size();
  check_information_memory(spec, sample, parameter_count);

  const auto make_subsample = [&](Index size) {
    return sample.count_patterns() > 3 * size / 2 ? &samples_.emplace_back(sample.subsample(size)) : &sample;
  };
  problem.sample = &sample;
  problem.search_subsample = make_subsample(std::max<Index>(1500, 16 * parameter_count));
  problem.initial_subsample = make_subsample(
      std::clamp<Index>(12 * parameter_count, 500, std::max<Index>(1000, 3 * parameter_count / 2)));
  problem.executor = &executor;
  problem.max_iterations = max_iterations;
  if (const Index size = std::min<Index>(sample.count_patterns() / 6, 50'000);
      size > 2 * problem.search_subsample->count_patterns()) {
    problem.intermediate_subsample = make_subsample(size);
    problem.hessian_subsample = make_subsample(std::min<Index>(size, 100 * parameter_count));
  }
  unspeeded =
      add_problem(reduce_model(model, spec, "logistic", {{"flexible", spec.shape_block >= 0 ? 1 : 0}}));
  if (const std::optional<std::string> extension = spec.family->get_extension()) {
    std::map<std::string, int> options = model.options;
    options.erase(*extension);
    unextended_ = add_problem(reduce_model(model, spec, model.family, options), use);
    problem.unextended = &unextended_;
  }
}

Problem ProblemSet::add_problem(const Model& model, ModelUse use) {
  using Scale = Coordinates::Scale;
  Problem added = problem;
  added.spec = &specs_.emplace_back(model, items_, design_, use, skip_);
  added.coordinates =
      &coordinates_.emplace_back(*added.spec, use == ModelUse::kSample ? Scale::kUnbounded : Scale::kBounded);
  added.unextended = nullptr;
  return added;
}

}  // namespace speedirt
