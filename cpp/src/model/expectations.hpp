#pragma once

#include "model/specification.hpp"

namespace speedirt {

// Mean scores in the population, by item. NaN where no form has the item.
struct Expectations {
  Vector unspeeded_score;  // with no time pressure
  Vector correct;          // with it
  double mean_loss = 0;    // in points, of the average examinee
};

// `forms` come from `arrange_forms`, and `proportions` is [form][group].
Expectations compute_expectations(const Specification& spec, const Forms& forms,
                                  const std::vector<double>& proportions, const Vector& values,
                                  double tolerance);

// `Expectations::mean_loss` on the design's own forms, to within a few percent.
double compute_mean_loss(const Specification& spec, const std::vector<double>& proportions,
                         const Vector& values);

}  // namespace speedirt
