#pragma once

// A model applied to a design, with all its parameter values laid out in one vector. An "index" is a
// position in that vector, and a "block" is the run of indices that one named parameter has.

#include <Eigen/Core>

#include "ability/ability_shape.hpp"
#include "data/stratified_data.hpp"
#include "items/item_model.hpp"

namespace speedirt {

using Vector = Eigen::VectorXd;
using Matrix = Eigen::MatrixXd;

// The first blocks are the three that every item model has, and then these.
inline constexpr Index kThetaMean = 3, kThetaVar = 4;

struct Block : Parameter {
  enum class Scope : std::uint8_t {
    kItem,     // a value for each item, even if they are all equal
    kAbility,  // `width` values for each group
    kSpeed,    // `width` values for each speed population: group by section
    kPrior,    // one value: a parameter of a hierarchical prior
  };

  Scope scope = Scope::kItem;
  Index first = 0;
  std::vector<std::string> labels;       // [offset in the block]
  std::vector<Index> population_starts;  // [speed population]: its first index; then the block's end

  [[nodiscard]] Index size() const { return std::ssize(labels); }
  [[nodiscard]] Index end() const { return first + size(); }
  [[nodiscard]] bool is_item_parameter() const { return scope == Scope::kItem; }
};

class ParameterLayout {
 public:
  // `design` is complete. `excluded` is [item], or empty to exclude none.
  ParameterLayout(const Model& model, std::vector<std::string> item_names, Design design,
                  const std::vector<bool>& excluded);

  // Returns the block's number.
  Index add_block(const Parameter& parameter, Block::Scope scope);

  [[nodiscard]] Index size() const { return blocks.empty() ? 0 : blocks.back().end(); }
  [[nodiscard]] Index get_index(Index block, Index offset = 0) const { return blocks[block].first + offset; }
  [[nodiscard]] const Block& find_block_of(Index index) const;
  // For an unknown name, the first returns null and the second throws `std::invalid_argument`.
  [[nodiscard]] const Block* find_block(const std::string& name) const;
  [[nodiscard]] const Block& get_block(const std::string& name) const;
  [[nodiscard]] std::string get_label(Index index) const;  // "theta_var" or "difficulty[q7]"
  [[nodiscard]] Index category_count() const { return std::ssize(item_model->get_category_scores()); }
  [[nodiscard]] bool is_speeded() const { return family->get_trait_count() > 0; }
  // In the shortest form that has the section. If none has it, the number of items.
  [[nodiscard]] Index get_section_length(Index section) const {
    return min_section_lengths[section] == 0 ? std::ssize(items) : min_section_lengths[section];
  }

  // The indices of theta_mean, theta_var and the family's parameters, for one group in one section.
  [[nodiscard]] std::vector<Index> get_population_indices(Index group, Index section) const;
  void set_speed(Index group, Index section, const std::vector<double>& speed, Vector& values) const;
  // The indices of one group's theta_shape; none if ability is normal.
  [[nodiscard]] std::vector<Index> get_shape_indices(Index group) const;
  [[nodiscard]] AbilityShape make_ability_shape(Index group, const Vector& values) const;
  // The result points into `section` and `values`.
  [[nodiscard]] SectionParameters get_section_parameters(const Section& section, Index group,
                                                         const Vector& values) const;
  // Drops the excluded items, and applies `Family::arrange_items` to each section.
  [[nodiscard]] Forms arrange_forms(const Forms& forms, Values approximate_difficulty) const;

  std::shared_ptr<const Family> family;
  Core core;
  std::shared_ptr<const ItemModel> item_model;
  std::string description;  // for messages
  std::vector<std::string> items;
  Design design;
  std::vector<Index> min_section_lengths;  // [section]: over the forms, or 0
  std::vector<bool> is_excluded;           // [item]: by the caller, or because no form has it

  std::vector<Block> blocks;
  std::vector<Index> item_blocks;                                    // [parameter of the item model]
  Index omit_block = -1, omit_speeded_block = -1, shape_block = -1;  // -1 if the model lacks it
  Index speeded_block = kGuessing;  // sets the probability of a correct answer under time pressure

 private:
  void add_speed_blocks();

  bool shared_speed_ = false;
};

}  // namespace speedirt
