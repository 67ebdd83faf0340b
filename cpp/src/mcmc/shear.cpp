#include "mcmc/shear.hpp"

#include <Eigen/Cholesky>
#include <cmath>

namespace speedirt {
namespace {

using Eigen::MatrixXd, Eigen::VectorXd;

double get_squared_damping_radius(Index parent_count) { return 3 + static_cast<double>(parent_count); }

double compute_damping(const auto& z) {
  return 1 / std::sqrt(1 + (z.squaredNorm() / get_squared_damping_radius(z.size())));
}

}  // namespace

Shear::Shear(Index dimension, const ShearStructure& structure)
    : center_(VectorXd::Zero(dimension)), inverse_sd_(VectorXd::Ones(dimension)) {
  const auto add_term = [&](Index target, std::span<const Index> parents) {
    const Index count = std::ssize(parents);
    if (count == 0 || count > kMaxParents) return;
    terms_.push_back({target, {parents.begin(), parents.end()}, MatrixXd::Zero(count, count)});
  };
  const auto add_block = [&](std::span<const Index> block) {
    for (std::size_t k = 0; k < block.size(); ++k) add_term(block[k], block.first(k));
    order_.insert(order_.end(), block.begin(), block.end());
  };
  add_block(structure.global);
  for (const std::vector<Index>& block : structure.blocks) {
    add_block(block);
    if (!block.empty()) add_term(block.back(), structure.global);
  }
  order_.insert(order_.end(), structure.unsheared.begin(), structure.unsheared.end());
}

Shear::ParentVector Shear::standardize_parents(const Term& term, const VectorXd& point) const {
  const std::span parents(term.parents);
  return (point(parents) - center_(parents)).cwiseProduct(inverse_sd_(parents));
}

double Shear::evaluate_term(const Term& term, const VectorXd& point) const {
  const ParentVector z = standardize_parents(term, point);
  return z.dot(term.form.lazyProduct(z)) * compute_damping(z);
}

VectorXd Shear::transform(VectorXd input) const {
  for (const Term& term : terms_) input[term.target] += evaluate_term(term, input);
  return input;
}

VectorXd Shear::inverse_transform(const VectorXd& point) const {
  VectorXd input = point;
  for (const Term& term : terms_) input[term.target] -= evaluate_term(term, point);
  return input;
}

VectorXd Shear::backpropagate(const VectorXd& point, VectorXd gradient) const {
  for (auto term = terms_.rbegin(); term != terms_.rend(); ++term) {
    const ParentVector z = standardize_parents(*term, point);
    const ParentVector form_z = term->form.lazyProduct(z);
    const double damping = compute_damping(z);
    const ParentVector derivative =
        damping * (2 * form_z - z.dot(form_z) * damping * damping / get_squared_damping_radius(z.size()) * z);
    for (Index k = 0; k < z.size(); ++k)
      gradient[term->parents[k]] += gradient[term->target] * derivative[k] * inverse_sd_[term->parents[k]];
  }
  return gradient;
}

// Penalized least squares of one target on its parents, their damped products and a control variate.
void Shear::fit_terms(std::span<Term> terms, const MatrixXd& points, const VectorXd& control) const {
  constexpr double kQuadraticPenalty = 5;  // in draws
  constexpr Index kMinDrawsPerPredictor = 4;
  Index predictor_count = 2;
  for (const Term& term : terms) predictor_count += term.form.rows() * (term.form.rows() + 3) / 2;
  if (points.cols() < kMinDrawsPerPredictor * predictor_count) return;
  MatrixXd design(predictor_count, points.cols());
  VectorXd penalty = VectorXd::Constant(predictor_count, 1e-6);
  for (Index d = 0; d < points.cols(); ++d) {
    Index row = 0;
    for (const Term& term : terms) {
      const ParentVector z = standardize_parents(term, points.col(d));
      const double damping = compute_damping(z);
      for (Index a = 0; a < z.size(); ++a) {
        design(row++, d) = z[a];
        penalty.segment(row, a + 1).fill(kQuadraticPenalty);
        for (Index b = 0; b <= a; ++b) design(row++, d) = z[a] * z[b] * damping;
      }
    }
    design.col(d).tail<2>() << 1, control[d];
  }
  const MatrixXd gram = design * design.transpose() + MatrixXd(penalty.asDiagonal());
  const VectorXd coefficients = gram.ldlt().solve(design * points.row(terms[0].target).transpose());
  Index row = 0;
  for (Term& term : terms) {
    for (Index a = 0; a < term.form.rows(); ++a) {
      ++row;  // skips the linear coefficient
      for (Index b = 0; b <= a; ++b)
        term.form(a, b) = term.form(b, a) = coefficients[row++] / (a == b ? 1 : 2);
    }
  }
}

void Shear::adapt(const MatrixXd& points, const MatrixXd& gradients, const MatrixXd& covariance) {
  center_ = points.rowwise().mean();
  inverse_sd_ = ((points.colwise() - center_).array().square().rowwise().mean() + 1e-12).rsqrt();
  // The gradient with respect to later coordinates is uncorrelated with any function of earlier ones. For a
  // normal density this control variate equals the target's residual, so few draws give a precise fit.
  MatrixXd controls(points.rows(), points.cols());
  const MatrixXd ordered = covariance(order_, order_);
  controls(order_, Eigen::indexing::all) =
      MatrixXd(ordered.llt().matrixU() * gradients(order_, Eigen::indexing::all).eval());
  for (std::size_t first = 0, end = 0; first < terms_.size(); first = end) {
    while (end < terms_.size() && terms_[end].target == terms_[first].target) terms_[end++].form.setZero();
    fit_terms(std::span(terms_).subspan(first, end - first), points, controls.row(terms_[first].target));
  }
}

}  // namespace speedirt
