#pragma once

#include "model/parameter_layout.hpp"

namespace speedirt {

// Evaluates the item model on one item at a time. It keeps references to `layout` and `values`.
class ItemEvaluator {
 public:
  ItemEvaluator(const ParameterLayout& layout, const Vector& values) : layout_(&layout), values_(&values) {}

  [[nodiscard]] Index category_count() const { return layout_->category_count(); }

  // See `ItemRequest`.
  void compute_probabilities(Index item, Values theta, ItemOutput probabilities,
                             std::span<const Index> jacobian_parameters = {}, ItemOutput jacobian = {}) {
    parameters_.clear();
    for (const Index block : layout_->item_blocks)
      parameters_.push_back((*values_)[layout_->get_index(block, item)]);
    layout_->item_model->evaluate_item({parameters_, theta, probabilities, jacobian_parameters, jacobian},
                                       workspace_);
  }

 private:
  const ParameterLayout* layout_;
  const Vector* values_;
  std::vector<double> parameters_, workspace_;
};

}  // namespace speedirt
