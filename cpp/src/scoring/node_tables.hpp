#pragma once

// A model as tables on quadrature nodes, for the checks.

#include "model/specification.hpp"
#include "speedirt/calibration.hpp"
#include "support/task_executor.hpp"

namespace speedirt {

// Examinee x item.
using CodeMatrix = Eigen::Array<std::uint8_t, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// A flat table as an array whose rows are its last index.
inline Eigen::Map<const Eigen::ArrayXXd> view_table(Values table, Index row_count) {
  return {table.data(), row_count, std::ssize(table) / row_count};
}

// Throws unless `items` are columns of `codes`.
void check_columns(std::span<const Index> items, const Eigen::Ref<const CodeMatrix>& codes);

// A section's items, with `reach` and the reported `traits` at these nodes, which are trait x node.
SectionNodes make_section_nodes(const Family& family, const SectionParameters& parameters,
                                const Matrix& traits);
// Fills `section.worked` and `section.rushed`.
void fill_item_curves(const Specification& spec, const Vector& values, Values theta, SectionNodes& section);

// See `Calibration::nodes`. The quadrature rules are adapted at `center`, and evaluated at `values`.
Nodes tabulate_nodes(const Specification& spec, const Vector& center, const Vector& values,
                     const std::vector<Section>& form, Index group, double tolerance,
                     std::vector<double> theta);

// See `Calibration::examinees_at`.
SectionNodes compute_examinee_traits(const Specification& spec, const Vector& values,
                                     const std::vector<Section>& form, Index group, Index section_index,
                                     Values variates);

}  // namespace speedirt
