#include "inference/assessment.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>

#include "model/log_prior.hpp"
#include "scoring/scores.hpp"
#include "support/random.hpp"
#include "support/text.hpp"

namespace speedirt {
namespace {

// A Wald interval on the log or logit scale where the range has ends, so that it stays inside.
Interval compute_wald_interval(const Interval& range, double value, double se) {
  const double above = value - range.low;
  const double below = range.high - value;
  const double half_width = kZ95 * se;
  if (std::isinf(above)) return {value - half_width, value + half_width};
  if (std::isinf(below))
    return {range.low + (above / std::exp(half_width / above)),
            range.low + (above * std::exp(half_width / above))};
  const double factor = std::exp(half_width * ((1 / above) + (1 / below)));
  const auto at = [&](double odds_against) { return range.low + ((above + below) / (1 + odds_against)); };
  return {at(below / above * factor), at(below / above / factor)};
}

Interval compute_interval(const Specification& spec, const Block& block, double value, double se) {
  // A discrimination's error grows with its value, which can be 0 or negative. So the scale is asinh.
  if (&block == &spec.blocks[kDiscrimination]) {
    const double half_width = std::min(kZ95 * se / std::hypot(1, value), 20.0);
    return {std::sinh(std::asinh(value) - half_width), std::sinh(std::asinh(value) + half_width)};
  }
  // The likelihood of guessing is flat down to 0. A logit scale would put nearly every miss on that side.
  if (&block == &spec.blocks[kGuessing])
    return {std::max(0.0, value - (kZ95 * se)), std::min(1.0, value + (kZ95 * se))};
  return compute_wald_interval(block.constraint == Constraint::kExcess ? Interval{} : block.support, value,
                               se);
}

enum class Status : std::uint8_t { kIdentified, kOnBound, kFlat, kSaddle, kUnspeeded };

class Assessment {
 public:
  Assessment(const Optimum& optimum, bool is_established)
      : problem_(optimum.search.objective.get_problem()),
        spec_(*problem_.spec),
        coordinates_(*problem_.coordinates),
        optimum_(optimum),
        point_(optimum.search.get_point()),
        values_(optimum.search.get_values()),
        status_(coordinates_.size(), Status::kIdentified) {
    for (Index j = 0; j < point_.size(); ++j) {
      if (!is_established && coordinates_.free_parameters()[j].is_speededness_parameter()) {
        status_[j] = Status::kUnspeeded;
      } else if (coordinates_.box().is_on_bound(point_, j)) {
        status_[j] = Status::kOnBound;
      } else if (optimum.covariance(j, j) == 0) {
        status_[j] = std::ranges::count(optimum.saddles, j) > 0 ? Status::kSaddle : Status::kFlat;
      }
    }
  }

  void add_estimates(Fit& fit) const {
    fit.estimate = spec_.get_named_values(values_);
    fit.se = fit.lower = fit.upper = spec_.get_named_values(Vector::Constant(spec_.size(), kNaN));
    fit.loglik = optimum_.loglik;
    fit.quadrature_error = optimum_.quadrature_error;
    fit.evaluations = optimum_.search.objective.evaluation_count;
    fit.priors = describe_priors(spec_);
    fit.shares = problem_.sample->stratum_weights;
    for (Index j = 0; j < coordinates_.size(); ++j) {
      fit.free.push_back(get_label(j));
      if (status_[j] == Status::kFlat || status_[j] == Status::kUnspeeded)
        fit.unidentified.push_back(get_label(j));
    }
  }

  void check_convergence(Fit& fit) const {
    if (!optimum_.is_stationary) {
      const bool is_capped = optimum_.search.termination == Termination::kIterationLimit;
      fit.problems.push_back(
          format_text("The search stopped short of an optimum: the deviance could still fall by about ",
                      optimum_.predicted_decrease, is_capped ? ". Raise max_iterations, or try" : ". Try",
                      " a simpler model or stronger priors."));
    }
    if (!optimum_.is_accurate) {
      fit.problems.push_back(format_text("The finest quadrature rules still differ by ",
                                         optimum_.quadrature_error,
                                         " in the deviance. Ask for less accuracy."));
    }
    add_warning(fit, Status::kSaddle, "This is not a maximum: the likelihood curves upward along ",
                ". Try a simpler model or stronger priors.");
    fit.converged = fit.problems.empty();
  }

  void add_warnings(Fit& fit, double max_optimum_gap, const std::string& withholding_reason) const {
    add_warning(
        fit, Status::kUnspeeded,
        withholding_reason +
            " This fit's points_lost, p_speeded and speed_loss are withheld, and these are not identified: ",
        ".");
    add_warning(fit, Status::kFlat, "The likelihood is flat in ",
                ": not identified. The other standard errors treat these values as known.");
    add_warning(fit, Status::kOnBound, "At a limit of the range, and so without a standard error: ", ".");
    if (optimum_.uses_score_information) {
      fit.problems.emplace_back(
          "The likelihood is too rough here for its curvature to be measured. The standard errors come from "
          "the examinees' score vectors, and hold only if the model does.");
    }
    // A mixture's optima can fit almost equally well and yet have different classes.
    if (spec_.family->has_classes() && max_optimum_gap > 1) {
      fit.problems.push_back(
          format_text("The starts disagree: another ended at an optimum whose deviance is higher by ",
                      std::round(max_optimum_gap), ". The best is shown."));
    }
    std::vector<std::string> negative;
    for (Index i = 0; i < std::ssize(spec_.items); ++i) {
      if (values_[spec_.get_index(kDiscrimination, i)] < 0) negative.push_back(spec_.items[i]);
    }
    if (!negative.empty()) {
      fit.problems.push_back(format_text("Abler examinees do worse on ", format_list(negative),
                                         ": the discrimination is negative. Check the key."));
    }
  }

  void add_standard_errors(Fit& fit) const {
    const Coordinates::Sparse jacobian = coordinates_.compute_jacobian(point_, values_);
    Matrix covariance = optimum_.covariance;
    if (!problem_.sample->squared_weights.empty()) {
      covariance = optimum_.covariance *
                   (jacobian.transpose() * (compute_score_variance() * jacobian).eval()) *
                   optimum_.covariance;
    }
    if (std::ranges::count(status_, Status::kUnspeeded) == 0) add_perturbed_parameters(covariance, fit);
    const Matrix parameter_covariance = jacobian * (jacobian * covariance).transpose();
    for (Index i = 0; i < coordinates_.size(); ++i) {
      for (Index j = 0; j < coordinates_.size(); ++j) {
        const bool has_standard_error =
            status_[i] == Status::kIdentified && status_[j] == Status::kIdentified;
        const auto [row, column] = std::minmax({coordinates_.free_parameters()[i].parameter_index,
                                                coordinates_.free_parameters()[j].parameter_index});
        fit.covariance.push_back(has_standard_error ? parameter_covariance(row, column) : kNaN);
      }
    }
    for (const Block& block : spec_.blocks) {
      for (Index k = 0, index = block.first; k < block.size(); ++k, ++index) {
        // The first share has no coordinate, and goes with the others.
        const Index j = coordinates_.get_coordinate_indices()[index];
        const bool has_standard_error =
            j >= 0 ? status_[j] == Status::kIdentified : std::ranges::count(status_, Status::kUnspeeded) == 0;
        if (!has_standard_error || !(parameter_covariance(index, index) > 0)) continue;
        const double se = fit.se[block.name][k] = std::sqrt(parameter_covariance(index, index));
        const bool is_excess = block.constraint == Constraint::kExcess;
        const Interval support = is_excess ? Interval{} : spec_.joint_prior.densities[index].support();
        const Interval interval = compute_interval(spec_, block, values_[index], se);
        fit.lower[block.name][k] = std::max(interval.low, support.low);
        fit.upper[block.name][k] = std::min(interval.high, support.high);
      }
    }
  }

 private:
  [[nodiscard]] std::string get_label(Index j) const {
    return spec_.get_label(coordinates_.free_parameters()[j].parameter_index);
  }

  void add_perturbed_parameters(const Matrix& covariance, Fit& fit) const {
    const Eigen::LDLT<Matrix> factors(covariance);
    const Matrix axes = factors.transpositionsP().transpose() * Matrix(factors.matrixL()) *
                        factors.vectorD().cwiseMax(0).cwiseSqrt().asDiagonal();
    for (const auto axis : axes.colwise()) {
      if (axis.isZero()) continue;
      const Vector point = coordinates_.box().clamp_point(point_ + kNearbyStep * axis);
      spec_.append_named_values(coordinates_.to_values(point), fit.nearby);
    }
  }

  // Under sampling weights: the middle of the sandwich, by parameter.
  [[nodiscard]] Matrix compute_score_variance() const {
    StratifiedData squared = *problem_.sample;
    for (std::size_t k = 0; k < squared.strata.size(); ++k)
      squared.strata[k].weight = squared.squared_weights[k];
    Likelihood likelihood(spec_, squared, *problem_.executor);
    likelihood.adapt_quadrature(values_, {1e-3});
    return likelihood.compute_information(values_, false);
  }

  void add_warning(Fit& fit, Status status, const std::string& prefix, const char* suffix) const {
    std::vector<std::string> labels;
    for (Index j = 0; j < coordinates_.size(); ++j) {
      if (status_[j] == status) labels.push_back(get_label(j));
    }
    if (!labels.empty()) fit.problems.push_back(prefix + format_list(labels) + suffix);
  }

  const Problem& problem_;
  const Specification& spec_;
  const Coordinates& coordinates_;
  const Optimum& optimum_;
  const Vector& point_;
  Vector values_;
  std::vector<Status> status_;  // [coordinate]
};

constexpr Index kPairCount = kIntervalDrawCount / 2;
// To second order, error in a population's location should count once in a trait's interval, and error in its
// spread twice, because a likelihood understates a spread. A draw has both kinds.
constexpr double kVarianceFactor = 1.5;
// In the box's scale. Further out, a normal approximation gives values that no response could have come from.
constexpr double kMaxStep = 6;

// Axis x pair: normal variates. Each run of `kPairCount` axes has exactly the identity as its covariance.
Matrix draw_balanced_normals(Index axis_count) {
  Random random(0, 0);
  Matrix normals(axis_count, kPairCount);
  for (Index j = 0; j < axis_count; ++j) {
    for (double& value : normals.row(j)) value = random.normal();
    const auto before = normals.middleRows(j - (j % kPairCount), j % kPairCount);
    normals.row(j) -= normals.row(j) * before.transpose() * before;
    normals.row(j).normalize();
  }
  return std::sqrt(kPairCount) * normals;
}

}  // namespace

Fit assess_optimum(const Optimum& optimum, double max_optimum_gap,
                   const std::optional<std::string>& withholding_reason, bool standard_errors) {
  const Assessment assessment(optimum, !withholding_reason);
  Fit fit;
  fit.loss_withheld = withholding_reason.has_value();
  assessment.add_estimates(fit);
  assessment.check_convergence(fit);
  assessment.add_warnings(fit, max_optimum_gap, withholding_reason.value_or(""));
  if (standard_errors) assessment.add_standard_errors(fit);
  if (!withholding_reason && optimum.search.objective.get_problem().spec->is_speeded())
    fit.error_draws = draw_parameters(optimum.search, optimum.covariance);
  return fit;
}

Parameters draw_parameters(const LocalSearch& mode, const Matrix& inverse_hessian) {
  const Problem& problem = mode.objective.get_problem();
  const Coordinates& coordinates = *problem.coordinates;
  const Vector& point = mode.get_point();
  const Matrix covariance = problem.sample->compute_design_effect() * inverse_hessian;
  // The speed parameters come last, so after the reversal they take the first axes, which are balanced.
  Matrix reversed = kVarianceFactor * covariance.reverse();
  reversed.diagonal() = (1 + 1e-9) * reversed.diagonal().cwiseMax(1e-30);
  Matrix steps = (Matrix(reversed.llt().matrixL()) * draw_balanced_normals(point.size())).colwise().reverse();
  steps = steps.array().isFinite().select(steps, 0);
  Parameters draws;
  for (const auto step : steps.colwise()) {
    for (const double sign : {-1, 1}) {
      const double factor = sign * std::min(1.0, kMaxStep / coordinates.box().measure_step(step));
      const Vector values = coordinates.to_values(coordinates.box().clamp_point(point + factor * step));
      problem.spec->append_named_values(values, draws);
    }
  }
  return draws;
}

}  // namespace speedirt
