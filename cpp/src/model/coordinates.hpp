#pragma once

// The free parameters, on the scale where an optimiser or a sampler works. A link function maps a coordinate
// to an "inner" quantity, and the parameter's `Constraint` maps that to its value. For an optimiser, the
// inner quantity of a difficulty may be the intercept, which stays finite as the discrimination crosses 0.

#include <Eigen/SparseCore>

#include "model/specification.hpp"
#include "optimize/objective.hpp"

namespace speedirt {

class Coordinates {
 public:
  using Sparse = Eigen::SparseMatrix<double>;

  enum class Scale : std::uint8_t {
    kBounded,    // the bounds are the sides of a box, and can be attained
    kUnbounded,  // the log or logit of each support; the density then includes the Jacobian
  };

  struct FreeParameter {
    const Block* block;
    Index parameter_index;
    Interval support;    // of the inner quantity
    Index partner = -1;  // index: an intercept's discrimination, an excess's difficulty or `Simplex::first`
    [[nodiscard]] bool is_speededness_parameter() const { return block->is_speededness_parameter; }
  };

  Coordinates(const Specification& spec, Scale scale);

  [[nodiscard]] Index size() const { return std::ssize(free_); }
  [[nodiscard]] const std::vector<FreeParameter>& free_parameters() const { return free_; }
  [[nodiscard]] const Box& box() const { return box_; }
  // [index]: its coordinate, or -1.
  [[nodiscard]] const std::vector<Index>& get_coordinate_indices() const { return coordinate_; }

  [[nodiscard]] bool contains(const Vector& point) const {
    return (point.array() > box_.low.array() && point.array() < box_.high.array()).all();
  }
  [[nodiscard]] Vector to_point(const Vector& values) const;  // the nearest in the box
  [[nodiscard]] Vector to_values(const Vector& point) const;
  [[nodiscard]] Sparse compute_jacobian(const Vector& point, const Vector& values) const;  // values by point

  // Returns the log prior at `point`. Sets `gradient` to its gradient plus `by_value`, by the coordinates.
  double add_prior(const Vector& point, const Vector& values, Vector by_value, Vector& gradient) const;
  // Adds the prior's information, and transforms the sum from values to coordinates. If `convex`, the
  // prior's part is positive semidefinite.
  [[nodiscard]] Matrix add_prior_information(const Vector& point, Matrix information, bool convex) const;

  struct Link {
    double inner, derivative;
    double log_jacobian_gradient;  // d log(derivative) / dx
  };
  [[nodiscard]] Link apply_link(Index j, double x) const;
  // On the unbounded scale, it is infinite outside the support.
  [[nodiscard]] double invert_link(Index j, double inner) const;

 private:
  struct Simplex {
    Index first;                // the first free index, which has no coordinate
    std::vector<Index> others;  // indices
    double total;               // 1 minus the fixed proportions
  };

  void add_simplex(const Block& block, Index begin, Index end);
  void add_free(const Block& block, Index index, Index partner);
  // Calls visit(index, coordinate, d value / d coordinate).
  template <class Visitor>
  void visit_jacobian(const Vector& point, const Vector& values, Visitor visit) const;

  const Specification* spec_;
  Scale scale_;
  std::vector<FreeParameter> free_;
  std::vector<Index> coordinate_;
  std::vector<Simplex> simplices_;
  Box box_;
};

}  // namespace speedirt
