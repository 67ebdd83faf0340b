// The moves that preserve every response probability. One affine map of the variates compensates for the
// change in the parameters, so the acceptance ratio depends only on the variates' first two moments.

#include <Eigen/LU>

#include "mcmc/gibbs/moves.hpp"

namespace speedirt::gibbs {
namespace {

// x becomes exp(log_scale) * x + shift.
struct AffineMap {
  [[nodiscard]] AffineMap operator*(double step) const { return {step * log_scale, step * shift}; }
  [[nodiscard]] double operator()(double x) const { return (std::exp(log_scale) * x) + shift; }

  double log_scale = 0, shift = 0;
};

// The map of a quantity with this unit, given the map of theta.
AffineMap get_induced_map(Unit unit, const AffineMap& theta) {
  if (unit == Unit::kVariance) return {2 * theta.log_scale, 0};
  if (unit == Unit::kInverse) return {-theta.log_scale, 0};
  if (unit == Unit::kLogInverse) return {0, -theta.log_scale};
  return unit == Unit::kLocation ? theta : AffineMap{};
}

struct ReparameterizationMove : Move {
  ReparameterizationMove(const JointPosterior& posterior, Indices moved, Index dimension)
      : coordinates(std::move(moved)) {
    proposals.emplace_back(Matrix::Identity(dimension, dimension) /
                           static_cast<double>(posterior.responses.examinee_count));
  }

  // Tests `chain.proposed`, with the traits transformed as `theta_map` induces. `ratio` has the parameters'
  // terms.
  void test_proposal(Chain& chain, const AffineMap& theta_map, LogRatio ratio) {
    TraitTransform current = chain.posterior.compute_trait_transform(chain.current);
    const TraitTransform proposed = chain.posterior.compute_trait_transform(chain.proposed);
    Variates& z = chain.variates;
    for (Index d = 0; d < z.cols(); ++d) {
      const AffineMap map = get_induced_map(chain.posterior.family.trait_units[d], theta_map);
      current.mean[d] = map(current.mean[d]);
      current.factor.row(d) *= std::exp(map.log_scale);
    }
    // z becomes a z + c, and |z|^2 increases by z' (a'a - 1) z + 2 c'a z + c'c.
    const TraitMatrix inverse = proposed.factor.inverse();
    const TraitMatrix a = inverse * current.factor;
    const TraitVector c = inverse * (current.mean - proposed.mean);
    const TraitMatrix quadratic = (a.transpose() * a) - TraitMatrix::Identity();
    const TraitVector linear = 2 * a.transpose() * c;
    const auto count = static_cast<double>(z.rows());
    double increase = count * c.squaredNorm();
    for (Index d = 0; d < z.cols(); ++d) {
      increase += linear[d] * z.col(d).sum();
      for (Index k = 0; k <= d; ++k) increase += (k == d ? 1 : 2) * quadratic(d, k) * z.col(d).dot(z.col(k));
    }
    ratio.density -= increase / 2;
    ratio.variate_jacobian = count * std::log(a.diagonal().prod());
    if (!proposals[0].test_step(chain, ratio)) return;
    std::swap(chain.current, chain.proposed);
    for (Index d = z.cols() - 1; d >= 0; --d) {
      z.col(d) = (static_cast<float>(a(d, d)) * z.col(d).array()) + static_cast<float>(c[d]);
      for (Index k = 0; k < d; ++k) z.col(d) += static_cast<float>(a(d, k)) * z.col(k);
    }
    chain.cached_logliks.reset();  // they have changed by rounding
  }

  Indices coordinates;
};

// A random walk on the parameters of the trait distribution, with the traits held constant.
struct CenteredMove final : ReparameterizationMove {
  using ReparameterizationMove::ReparameterizationMove;

  void apply(Chain& chain) override {
    chain.proposed = chain.current;
    chain.proposed.point(std::span(coordinates)) += proposals[0].draw_step(chain.random);
    test_proposal(chain, {}, chain.update_proposed(coordinates));
  }
};

// A random walk on the group of shifts or of scalings of theta (Liu and Sabatti's generalized Gibbs step).
struct GroupMove final : ReparameterizationMove {
  using ReparameterizationMove::ReparameterizationMove;

  void apply(Chain& chain) override {
    const double step = proposals[0].draw_step(chain.random)[0];
    chain.proposed = chain.current;
    double log_jacobian = 0;
    for (std::size_t k = 0; k < coordinates.size(); ++k) {
      const Index j = coordinates[k];
      const AffineMap map = maps[k] * step;
      const double value =
          chain.current.values[chain.posterior.coordinates.free_parameters()[j].parameter_index];
      chain.proposed.point[j] = chain.posterior.coordinates.invert_link(j, map(value));
      log_jacobian += map.log_scale;
    }
    test_proposal(chain, theta_map * step, {chain.update_proposed(coordinates).density, log_jacobian});
  }

  AffineMap theta_map;          // for a unit step
  std::vector<AffineMap> maps;  // likewise, for each of `coordinates`
};

// A fixed parameter makes the move invalid if the response probabilities depend on it directly. A fixed
// parameter of the trait distribution is left unchanged.
std::unique_ptr<Move> make_group_move(const JointPosterior& posterior, const AffineMap& theta_map) {
  auto move = std::make_unique<GroupMove>(posterior, Indices{}, 1);
  move->theta_map = theta_map;
  bool is_valid = true;
  const auto add_parameter = [&](Index index, Unit unit, bool affects_probabilities) {
    const AffineMap map = get_induced_map(unit, theta_map);
    if (map.log_scale == 0 && map.shift == 0) return;
    if (posterior.get_coordinate(index) >= 0) {
      move->coordinates.push_back(posterior.get_coordinate(index));
      move->maps.push_back(map);
    } else if (affects_probabilities) {
      is_valid = false;
    }
  };
  for (const Index column : posterior.section.items) {
    add_parameter(posterior.spec.get_index(kDifficulty, column), Unit::kLocation, true);
    add_parameter(posterior.spec.get_index(kDiscrimination, column), Unit::kInverse, true);
  }
  for (Index k = kAbilityParameterCount; const SpeedParameter& parameter : posterior.family.parameters)
    add_parameter(posterior.population_indices[k++], parameter.unit, parameter.affects_constants);
  return is_valid ? std::move(move) : nullptr;
}

}  // namespace

std::unique_ptr<Move> make_centered_move(const JointPosterior& posterior) {
  Indices coordinates;
  for (const Index index : posterior.population_indices) {
    const Index j = posterior.get_coordinate(index);
    if (j >= 0 && !posterior.coordinate_info[j].affects_constants) coordinates.push_back(j);
  }
  if (coordinates.empty()) return nullptr;
  return std::make_unique<CenteredMove>(posterior, coordinates, std::ssize(coordinates));
}

std::unique_ptr<Move> make_shift_move(const JointPosterior& posterior) {
  return make_group_move(posterior, {.shift = 1});
}

std::unique_ptr<Move> make_scale_move(const JointPosterior& posterior) {
  return make_group_move(posterior, {.log_scale = 1});
}

}  // namespace speedirt::gibbs
