#pragma once

#include "model/joint_prior.hpp"

namespace speedirt {

// What every estimator works on: a parameter layout with its fixed values and its prior.
struct Specification : ParameterLayout {
  Specification(const Model& model, std::vector<std::string> item_names, Design design, ModelUse use,
                const std::vector<bool>& excluded = {});

  // The parameters of the item model that are free on some item, as indices into `item_blocks`.
  [[nodiscard]] std::vector<Index> find_free_item_parameters() const;
  [[nodiscard]] bool has_speed_priors() const;
  [[nodiscard]] PriorTerm make_standardized_term(Index index) const {
    return standardize_prior(*this, joint_prior.densities[index], index);
  }
  // Inactive parameters are NaN.
  [[nodiscard]] Parameters get_named_values(const Vector& values) const;
  // The same, as one more draw of `draws`, whose parameters are [draw][offset].
  void append_named_values(const Vector& values, Parameters& draws) const;

  Vector fixed;                   // [index]; NaN where free
  std::vector<bool> is_inactive;  // [index]: it affects no response, and is not reported
  JointPrior joint_prior;
};

}  // namespace speedirt
