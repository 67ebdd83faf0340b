#pragma once

// The model of one stratum at given traits, without quadrature.

#include <functional>
#include <memory>
#include <span>

#include "model/specification.hpp"
#include "speedirt/calibration.hpp"

namespace speedirt {

class TraitModel {
 public:
  // The arguments must outlive the object. `sections` come from `Specification::arrange_forms`.
  TraitModel(const Specification& spec, const Vector& values, const std::vector<Section>& sections,
             Index group);

  // Columns are examinees. A column of traits has theta, then each section's traits.
  [[nodiscard]] Index count_traits() const { return 1 + (std::ssize(sections_) * trait_count_); }
  // The traits from theta and an independent normal variate for each other row.
  [[nodiscard]] Matrix compute_traits(const Matrix& latent) const;
  // Up to a constant.
  [[nodiscard]] double compute_log_ability_density(double theta) const;
  // The function from a standard normal variate to the same quantile of ability.
  [[nodiscard]] std::function<double(double)> make_ability_transform() const;

  // Calls visit(column of the responses, outcome x examinee probabilities) on each item.
  void for_each_item(const Matrix& traits,
                     const std::function<void(Index, const Eigen::ArrayXXd&)>& visit) const;
  // `cells[examinee]` points to that examinee's row of responses.
  [[nodiscard]] Vector compute_loglik(const Matrix& traits, std::span<const std::uint8_t* const> cells) const;

  // To and from the reported traits: theta, then those of each section of the design, NaN if not on the form.
  [[nodiscard]] Matrix report_traits(const Matrix& traits) const;
  [[nodiscard]] Matrix recover_traits(const Matrix& reported) const;

 private:
  const Specification* spec_;
  const Vector* values_;
  double mean_, variance_;
  AbilityShape shape_;
  Index trait_count_, reported_count_;
  std::vector<SectionParameters> sections_;
  std::vector<std::unique_ptr<Population>> populations_;
};

// Attempt probabilities as item x examinee, from trait x examinee.
Eigen::ArrayXXd compute_attempt_matrix(const Family& family, const SectionParameters& parameters,
                                       const Matrix& traits);

// The names of the rows of `TraitModel::report_traits`, with `suffix` before a section's name.
std::vector<std::string> get_trait_names(const Specification& spec, const std::string& suffix = "");
Columns make_nan_columns(const std::vector<std::string>& names, Index size);

}  // namespace speedirt
