#pragma once

// A model and responses, prepared for a search or a sampler.

#include <deque>
#include <optional>

#include "data/stratified_data.hpp"
#include "model/coordinates.hpp"
#include "support/task_executor.hpp"

namespace speedirt {

// A subsample is weighted up to the whole sample's size. It is the whole sample itself if that is small.
struct Problem {
  const Specification* spec;
  const Coordinates* coordinates;
  const StratifiedData* sample;
  const StratifiedData* search_subsample;   // on which local optima are located
  const StratifiedData* initial_subsample;  // smaller: for starts, first steps and Hessian approximations
  TaskExecutor* executor;
  int max_iterations;
  const StratifiedData* intermediate_subsample = nullptr;  // only if `sample` far exceeds `search_subsample`
  const StratifiedData* hessian_subsample = nullptr;       // for Hessian approximations from that stage on
  const Problem* unextended = nullptr;                     // without the family's extension, if it has one

  // The factor by which the weights of `subsample` inflate the sampling error of its deviance.
  [[nodiscard]] double get_subsample_scale(const StratifiedData& subsample) const {
    if (&subsample == sample) return 1;
    return subsample.get_total_weight() / static_cast<double>(subsample.count_patterns());
  }
};

// Owns what a `Problem` points to.
class ProblemSet {
 public:
  // Throws `DataError` if there is nothing to estimate from.
  ProblemSet(const Model& model, const Responses& responses, ModelUse use, int max_iterations,
             TaskExecutor& executor);
  ProblemSet(const ProblemSet&) = delete;
  ProblemSet& operator=(const ProblemSet&) = delete;

  // The same samples under another model, which is plain or has this family's order of items.
  Problem add_problem(const Model& model, ModelUse use = ModelUse::kFit);

  Problem problem{};
  Problem unspeeded{};             // the same with no speededness, as a fit
  std::vector<std::string> notes;  // on items that were left out
  double examinees = 0;

 private:
  std::vector<std::string> items_;
  Design design_;
  std::vector<bool> skip_;
  std::deque<Specification> specs_;
  std::deque<Coordinates> coordinates_;
  std::deque<StratifiedData> samples_;
  Problem unextended_{};
};

}  // namespace speedirt
