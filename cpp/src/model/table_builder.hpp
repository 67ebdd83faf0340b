#pragma once

// A model on the quadrature nodes of one stratum: it builds the kernel's tables from parameter values, and
// applies the chain rule from the tables back to the parameters.

#include "kernel/tables.hpp"
#include "model/ability_rule.hpp"

namespace speedirt {

struct TableEvaluation {
  Tables tables;
  std::vector<TableJacobian> jacobian;  // [section], if requested
  NodeFunctions moments;                // mean and mean square of theta and of each reported trait
};

class TableBuilder {
 public:
  // The nodes are accurate for parameters within one `step_scale` of `center`.
  TableBuilder(const Specification& spec, std::vector<Section> sections, Index group, const Vector& center,
               QuadratureOptions quadrature);

  // Copying `first_speeded` from `reference` keeps a finite difference from crossing a kink.
  [[nodiscard]] TableEvaluation build_tables(const Vector& values, bool with_jacobian,
                                             const Tables* reference = nullptr) const;

  // The gradient by the kernel's parameters, which `get_parameter_indices` maps to the specification's.
  [[nodiscard]] Vector compute_parameter_gradient(const TableEvaluation& evaluation,
                                                  const Tables& adjoint) const;
  [[nodiscard]] const std::vector<Index>& get_parameter_indices() const { return parameter_indices_; }

  [[nodiscard]] const Eigen::ArrayXd& theta() const { return ability_.theta; }

 private:
  // Each skips the derivatives if `jacobian` is null.
  void fill_items(const Vector& values, const Section& section, SectionTables& tables,
                  TableJacobian* jacobian) const;
  void fill_attempts(const SectionParameters& parameters, const SpeedNodes& nodes,
                     const SectionTables* reference, SectionTables& tables, TableJacobian* jacobian) const;
  // Only the first section has a `shape`, and includes the weight of ability.
  void fill_weights(const SectionParameters& parameters, const SpeedNodes& nodes, const AbilityShape* shape,
                    SectionTables& tables, TableJacobian* jacobian) const;

  const Specification* spec_;
  std::vector<Section> sections_;
  Index group_;
  AbilityRule ability_;
  std::vector<std::unique_ptr<SpeedRule>> rules_;  // [section]
  Index trait_count_, reported_count_;
  std::vector<Index> free_item_parameters_, parameter_indices_;
};

// [t] x [section]: each section's weights summed over its speed nodes. A row's product is the weight of t.
Matrix sum_weights_by_ability(const Tables& tables);

}  // namespace speedirt
