#include "model/coordinates.hpp"

#include "model/log_prior.hpp"

namespace speedirt {
namespace {

constexpr double kMinDiscrimination = 1e-6;  // in magnitude, as the divisor of an intercept
constexpr double kSupportMargin = 1e-6;      // a density can be 0 or infinite at the end of its support
constexpr double kMaxProportionRatio = 1e3;
constexpr double kMinFirstProportion = 1e-9;
constexpr double kMaxLogCoordinate = 25;  // of a log or a logit
constexpr double kMaxLogStart = 7;        // beyond it, the gradient is too small for a sampler to return

// As a function of the intercept, a prior on difficulty is singular at discrimination 0. That outweighs the
// more nearly quadratic likelihood under guessing, and where attempts have kinks in the difficulty.
bool prefers_intercept(const Specification& spec, Index index) {
  const PriorDensity& prior = spec.joint_prior.densities[index];
  return prior.is_flat() || (std::isinf(prior.support().low) && !spec.core.has_guessing &&
                             !spec.family->attempt_depends_on_difficulty());
}

// The two correlations on which a partial correlation is conditioned.
struct GivenCorrelations {
  GivenCorrelations(const Coordinates::FreeParameter& free, const Vector& values)
      : first(free.parameter_index - (2 * free.block->size())),
        second(free.parameter_index - free.block->size()),
        a(values[first]),
        b(values[second]),
        residual_scale(std::sqrt((1 - (a * a)) * (1 - (b * b)))) {}

  Index first, second;  // their indices
  double a, b, residual_scale;
};

double compute_inner(const Coordinates::FreeParameter& free, const Vector& values) {
  const double value = values[free.parameter_index];
  if (free.block->constraint == Constraint::kExcess) return value - values[free.partner];
  if (free.block->constraint == Constraint::kSimplex)
    return value / std::max(values[free.partner], kMinFirstProportion);
  if (free.block->constraint == Constraint::kNone)
    return free.partner < 0 ? value : value * values[free.partner];
  const GivenCorrelations given(free, values);
  return (value - (given.a * given.b)) / given.residual_scale;
}

}  // namespace

Coordinates::Coordinates(const Specification& spec, Scale scale)
    : spec_(&spec), scale_(scale), coordinate_(spec.size(), -1) {
  const auto is_free = [&](Index index) { return std::isnan(spec.fixed[index]); };
  for (const Block& block : spec.blocks) {
    if (block.constraint == Constraint::kSimplex) {
      for (Index p = 1; p < std::ssize(block.population_starts); ++p)
        add_simplex(block, block.population_starts[p - 1], block.population_starts[p]);
      continue;
    }
    const Index block_start = size();
    for (Index k = 0, index = block.first; k < block.size(); ++k, ++index) {
      if (!is_free(index)) continue;
      Index partner = block.constraint == Constraint::kExcess ? spec.get_index(kDifficulty, k) : -1;
      if (&block == &spec.blocks[kDifficulty] && scale == Scale::kBounded && prefers_intercept(spec, index) &&
          is_free(spec.get_index(kDiscrimination, k))) {
        partner = spec.get_index(kDiscrimination, k);
      }
      if (block.common && size() > block_start) {
        coordinate_[index] = block_start;
      } else {
        add_free(block, index, partner);
      }
    }
  }

  box_ = {Vector(size()), Vector(size()), Vector(size())};
  for (Index j = 0; j < size(); ++j) {
    const FreeParameter& free = free_[j];
    const bool is_logit = std::isfinite(free.support.high - free.support.low);
    const bool is_ratio = free.block->constraint == Constraint::kSimplex;
    const Interval range =
        scale == Scale::kBounded || is_ratio ? free.support : free.block->get_input_bounds();
    const double limit =
        scale == Scale::kBounded || std::isinf(free.support.low) ? kInfinity : kMaxLogCoordinate;
    box_.low[j] = std::max(invert_link(j, range.low), -limit);
    box_.high[j] = std::min(invert_link(j, range.high), limit);
    box_.scale[j] = scale == Scale::kUnbounded && is_logit ? 1 : free.block->step_scale;
  }
}

void Coordinates::add_simplex(const Block& block, Index begin, Index end) {
  Simplex simplex{-1, {}, 1};
  for (Index index = begin; index < end; ++index) {
    if (!std::isnan(spec_->fixed[index])) {
      simplex.total -= spec_->fixed[index];
    } else if (simplex.first < 0) {
      simplex.first = index;
    } else {
      simplex.others.push_back(index);
      add_free(block, index, simplex.first);
    }
  }
  if (simplex.first >= 0) simplices_.push_back(std::move(simplex));
}

void Coordinates::add_free(const Block& block, Index index, Index partner) {
  const bool is_bounded = scale_ == Scale::kBounded;
  const double margin = is_bounded ? kSupportMargin : 0;
  Interval support = is_bounded ? block.optimizer_bounds : block.support;
  if (block.constraint == Constraint::kSimplex) {
    support = {spec_->joint_prior.densities[index].is_flat() ? 0 : margin,
               is_bounded ? kMaxProportionRatio : kInfinity};
  } else {
    const Interval allowed = get_prior_support(spec_->joint_prior, index);
    support = {std::max(support.low, allowed.low + margin), std::min(support.high, allowed.high - margin)};
  }
  // A fixed speeded difficulty is an upper bound on the item's difficulty.
  const Block& speeded = spec_->blocks[spec_->speeded_block];
  if (&block == &spec_->blocks[kDifficulty] && speeded.constraint == Constraint::kExcess) {
    const Index upper = speeded.first + index - block.first;
    if (!spec_->is_inactive[upper] && !std::isnan(spec_->fixed[upper]))
      support = {std::max(support.low, -kLocationBound), spec_->fixed[upper]};
  }
  coordinate_[index] = size();
  free_.push_back({&block, index, support, partner});
}

Coordinates::Link Coordinates::apply_link(Index j, double x) const {
  const auto [low, high] = free_[j].support;
  if (scale_ == Scale::kBounded) {
    const std::optional<double>& log_shift = free_[j].block->log_shift;
    if (!log_shift) return {x, 1, 0};
    const double shifted = std::exp(x);
    return {x == box_.low[j] ? low : std::clamp(shifted - *log_shift, low, high), shifted, 1};
  }
  if (std::isinf(low)) return {x, 1, 0};
  if (std::isinf(high)) return {low + std::exp(x), std::exp(x), 1};
  const double p = 1 / (1 + std::exp(-x));
  return {low + ((high - low) * p), (high - low) * p * (1 - p), 1 - (2 * p)};
}

double Coordinates::invert_link(Index j, double inner) const {
  const auto [low, high] = free_[j].support;
  const double x = std::clamp(inner, low, high);
  const std::optional<double>& log_shift = free_[j].block->log_shift;
  if (scale_ == Scale::kBounded) return log_shift ? std::log(x + *log_shift) : x;
  return std::isinf(low) ? x : std::log(std::isinf(high) ? x - low : (x - low) / (high - x));
}

Vector Coordinates::to_point(const Vector& values) const {
  Vector point(size());
  for (Index j = 0; j < size(); ++j) {
    double x = invert_link(j, compute_inner(free_[j], values));
    if (scale_ == Scale::kUnbounded && std::isfinite(free_[j].support.low))
      x = std::clamp(x, -kMaxLogStart, kMaxLogStart);
    point[j] = std::clamp(x, box_.low[j], box_.high[j]);
  }
  return point;
}

Vector Coordinates::to_values(const Vector& point) const {
  Vector values = spec_->fixed;
  for (Index index = 0; index < values.size(); ++index) {
    if (const Index j = coordinate_[index]; j >= 0) values[index] = apply_link(j, point[j]).inner;
  }
  for (const FreeParameter& free : free_) {
    double& value = values[free.parameter_index];
    if (free.block->constraint == Constraint::kExcess) {
      value += values[free.partner];
    } else if (free.block->constraint == Constraint::kPartialCorrelation) {
      const GivenCorrelations given(free, values);
      value = (given.a * given.b) + (value * given.residual_scale);
    } else if (free.block->constraint == Constraint::kNone && free.partner >= 0) {
      double& discrimination = values[free.partner];
      discrimination = std::copysign(std::max(std::abs(discrimination), kMinDiscrimination), discrimination);
      value /= discrimination;
    }
  }
  for (const Simplex& simplex : simplices_) {
    values[simplex.first] = simplex.total / (1 + values(simplex.others).sum());
    values(simplex.others) *= values[simplex.first];
  }
  return values;
}

template <class Visitor>
void Coordinates::visit_jacobian(const Vector& point, const Vector& values, Visitor visit) const {
  const auto visit_link = [&](Index index, Index other, double derivative) {
    if (const Index j = coordinate_[other]; j >= 0)
      visit(index, j, derivative * apply_link(j, point[j]).derivative);
  };
  for (Index index = 0; index < values.size(); ++index) {
    if (coordinate_[index] < 0) continue;
    const FreeParameter& free = free_[coordinate_[index]];
    if (free.block->constraint == Constraint::kExcess) {
      visit_link(index, index, 1);
      visit_link(index, free.partner, 1);
    } else if (free.block->constraint == Constraint::kPartialCorrelation) {
      const GivenCorrelations given(free, values);
      const double excess = values[index] - (given.a * given.b);
      visit_link(index, index, given.residual_scale);
      visit_link(index, given.first, given.b - (excess * given.a / (1 - (given.a * given.a))));
      visit_link(index, given.second, given.a - (excess * given.b / (1 - (given.b * given.b))));
    } else if (free.block->constraint == Constraint::kNone) {
      visit_link(index, index, free.partner < 0 ? 1 : 1 / values[free.partner]);
      if (free.partner >= 0) visit_link(index, free.partner, -values[index] / values[free.partner]);
    }
  }
  for (const Simplex& simplex : simplices_) {
    for (const Index varied : simplex.others) {
      const Index j = coordinate_[varied];
      const double derivative = values[simplex.first] * apply_link(j, point[j]).derivative;
      visit(varied, j, derivative);
      visit(simplex.first, j, -derivative * values[simplex.first] / simplex.total);
      for (const Index index : simplex.others) visit(index, j, -derivative * values[index] / simplex.total);
    }
  }
}

Coordinates::Sparse Coordinates::compute_jacobian(const Vector& point, const Vector& values) const {
  std::vector<Eigen::Triplet<double, Index>> terms;
  visit_jacobian(point, values,
                 [&](Index index, Index j, double derivative) { terms.emplace_back(index, j, derivative); });
  Sparse jacobian(values.size(), size());
  jacobian.setFromTriplets(terms.begin(), terms.end());
  return jacobian;
}

double Coordinates::add_prior(const Vector& point, const Vector& values, Vector by_value,
                              Vector& gradient) const {
  double density = compute_log_prior(spec_->joint_prior, values, by_value, nullptr);
  gradient.setZero(size());
  for (Index j = 0; scale_ == Scale::kUnbounded && j < size(); ++j) {
    if (std::isinf(free_[j].support.low)) continue;
    const Link mapped = apply_link(j, point[j]);
    density += std::log(mapped.derivative);
    gradient[j] = mapped.log_jacobian_gradient;
    if (free_[j].block->constraint != Constraint::kPartialCorrelation) continue;
    const GivenCorrelations given(free_[j], values);
    density += std::log(given.residual_scale);
    by_value[given.first] -= given.a / (1 - (given.a * given.a));
    by_value[given.second] -= given.b / (1 - (given.b * given.b));
  }
  for (Index k = 0; scale_ == Scale::kUnbounded && k < std::ssize(simplices_); ++k) {
    const auto count = static_cast<double>(simplices_[k].others.size() + 1);
    density += count * std::log(values[simplices_[k].first]);
    by_value[simplices_[k].first] += count / values[simplices_[k].first];
  }
  visit_jacobian(point, values, [&](Index index, Index j, double derivative) {
    gradient[j] += derivative * by_value[index];
  });
  return density;
}

Matrix Coordinates::add_prior_information(const Vector& point, Matrix information, bool convex) const {
  const JointPrior& joint = spec_->joint_prior;
  const Vector values = to_values(point);
  Vector gradient = Vector::Zero(values.size());
  Matrix prior = Matrix::Zero(values.size(), values.size());
  compute_log_prior(joint, values, gradient, &prior, convex && joint.hierarchical.empty());
  if (convex && !joint.hierarchical.empty()) prior = Matrix(prior.diagonal().cwiseMax(0).asDiagonal());
  for (const PriorTerm& term : joint.terms) {
    // On a log scale the Hessian has a term in the gradient, which improves the step far from the mode.
    const Index index = term.parameter_index;
    if (!convex || scale_ != Scale::kBounded || spec_->find_block_of(index).log_shift != 0.0) continue;
    const Derivatives density = term.density.evaluate(values[index]);
    prior(index, index) = std::max(0.0, -density.second_derivative - (density.derivative / values[index]));
  }
  information += prior;
  const Sparse jacobian = compute_jacobian(point, values);
  information = jacobian.transpose() * (information * jacobian).eval();
  for (Index j = 0; scale_ == Scale::kUnbounded && j < size(); ++j) {
    // What the link and its Jacobian add at a mode: 1 for a log, and from 1/2 to 1 for a logit.
    const double term = apply_link(j, point[j]).log_jacobian_gradient;
    if (std::isfinite(free_[j].support.low)) information(j, j) += (1 + (term * term)) / 2;
  }
  return information;
}

}  // namespace speedirt
