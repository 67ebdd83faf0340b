#pragma once

// The response function of one type of item. A type's file defines its factory, and cores.cpp lists it.

#include "speed/family.hpp"

namespace speedirt {

// Every item model lists these parameters first. One that it lacks is not estimated and keeps its default.
inline constexpr Index kDifficulty = 0, kDiscrimination = 1, kGuessing = 2;

// Where to write a quantity for an item that is attempted without time pressure, and for one that is not.
struct ItemOutput {
  double* unspeeded;
  double* speeded;
};

// One item on the ability nodes t.
struct ItemRequest {
  Values parameters;  // in the order of `ItemModel::make_parameters`
  Values theta;
  ItemOutput probabilities;                    // [category][t]
  std::span<const Index> jacobian_parameters;  // [k]: indices into `parameters`; empty for no Jacobian
  ItemOutput jacobian;                         // [category][k][t]
};

class ItemModel {
 public:
  virtual ~ItemModel() = default;

  // With their bounds and default priors. They include the family's speeded item parameter, if it has one.
  [[nodiscard]] virtual std::vector<Parameter> make_parameters() const = 0;
  // The points for each response category. If the design models blanks, the blank is the last.
  [[nodiscard]] virtual Values get_category_scores() const = 0;
  // A fit's additional default prior on discrimination * (difficulty - theta_mean).
  [[nodiscard]] virtual std::optional<Prior> get_intercept_prior() const { return {}; }
  // The caller reuses `workspace` from item to item, which saves an allocation.
  virtual void evaluate_item(const ItemRequest& request, std::vector<double>& workspace) const = 0;
};

// What a name in `Model::core` stands for.
struct Core {
  // The item model keeps a reference to the family.
  using Factory = std::unique_ptr<ItemModel> (*)(const Core&, const Family&, bool models_blanks);

  Factory make_item_model = nullptr;
  bool has_discrimination = false;
  bool has_guessing = false;
  bool has_common_guessing = false;
  std::vector<std::string> richer_cores;  // those in which this one is nested, from the smallest
};

// Throws `std::invalid_argument` on an unknown name.
Core find_core(const std::string& name);

}  // namespace speedirt
