#pragma once

// A volume-preserving transform that straightens curved ridges of a density. It adds to each coordinate a
// fitted quadratic function of a few earlier coordinates, its parents.

#include <Eigen/Core>
#include <span>
#include <vector>

#include "support/index.hpp"

namespace speedirt {

// A partition of the coordinates. In `global` and in each block, a coordinate's parents are the earlier
// ones. The last coordinate of each block also depends on `global`.
struct ShearStructure {
  std::vector<Index> global, unsheared;
  std::vector<std::vector<Index>> blocks;
};

class Shear {
 public:
  // The identity, until `adapt` is called.
  Shear(Index dimension, const ShearStructure& structure);

  [[nodiscard]] Eigen::VectorXd transform(Eigen::VectorXd input) const;
  [[nodiscard]] Eigen::VectorXd inverse_transform(const Eigen::VectorXd& point) const;
  // Converts a gradient with respect to the output `point` to one with respect to the input.
  [[nodiscard]] Eigen::VectorXd backpropagate(const Eigen::VectorXd& point, Eigen::VectorXd gradient) const;
  // `points` and `gradients` are coordinate x draw. `covariance` approximates that of the points.
  void adapt(const Eigen::MatrixXd& points, const Eigen::MatrixXd& gradients,
             const Eigen::MatrixXd& covariance);

 private:
  static constexpr Index kMaxParents = 8;
  using ParentVector = Eigen::Matrix<double, Eigen::Dynamic, 1, 0, kMaxParents>;

  // z' form z in the standardized parents z, damped so that it grows only linearly in the tails.
  struct Term {
    Index target;
    std::vector<Index> parents;
    Eigen::MatrixXd form;
  };

  [[nodiscard]] ParentVector standardize_parents(const Term& term, const Eigen::VectorXd& point) const;
  [[nodiscard]] double evaluate_term(const Term& term, const Eigen::VectorXd& point) const;
  void fit_terms(std::span<Term> terms, const Eigen::MatrixXd& points, const Eigen::VectorXd& control) const;

  std::vector<Index> order_;  // topological: parents before their targets
  std::vector<Term> terms_;   // in that order
  Eigen::VectorXd center_, inverse_sd_;
};

}  // namespace speedirt
