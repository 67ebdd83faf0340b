#include "scoring/lattice.hpp"

#include <Eigen/Cholesky>
#include <cmath>

#include "model/ability_rule.hpp"
#include "scoring/node_tables.hpp"
#include "support/normal.hpp"

namespace speedirt {
namespace {

using Eigen::ArrayXd;

constexpr Index kNodesPerTrait = 32;
constexpr double kAbilityTolerance = 1e-2;

// Ability is tied to the traits by a Gaussian copula. Returns the shift in the traits' normal
// variates that is equivalent to one SD of ability, by least squares on finite differences.
Vector compute_ability_shift(const Family& family, const SectionParameters& parameters,
                             const Population& population) {
  constexpr double kStep = 0.01;
  const Index trait_count = std::ssize(family.get_reported_traits());
  const auto difference = [&](double z, const Matrix& variates) {
    const double step = z * std::sqrt(parameters.theta_var());
    return Matrix(compute_speed_traits(family, population, parameters.theta_mean() + step, variates) -
                  compute_speed_traits(family, population, parameters.theta_mean() - step, -variates));
  };
  const Matrix jacobian = difference(0, kStep * Matrix::Identity(trait_count, trait_count));
  const Matrix by_ability = difference(kStep, Vector::Zero(trait_count));
  return Matrix(jacobian.transpose() * jacobian).ldlt().solve(jacobian.transpose() * by_ability);
}

}  // namespace

Matrix generate_lattice_points(Index trait_count, Index node_count, Index first) {
  double ratio = 1.5;
  for (int iteration = 0; iteration < 60; ++iteration)
    ratio = std::pow(1 + ratio, 1 / static_cast<double>(trait_count + 1));
  const Vector increments =
      Vector::NullaryExpr(trait_count, [&](Index r) { return 1 / std::pow(ratio, r + 1); });
  return Matrix::NullaryExpr(trait_count, node_count, [&](Index r, Index s) {
    const double position = 0.5 + (static_cast<double>(first + s) * increments[r]);
    return normal_quantile(std::max(position - std::floor(position), 1e-12));
  });
}

Matrix compute_speed_traits(const Family& family, const Population& population, double theta,
                            const Matrix& variates) {
  Matrix normals = Matrix::Zero(family.get_trait_count(), variates.cols());
  normals.topRows(variates.rows()) = variates;
  Matrix traits = normals;
  for (Index s = 0; s < traits.cols(); ++s) population.compute_traits(theta, &normals(0, s), &traits(0, s));
  return traits;
}

Lattice make_lattice(const Specification& spec, const Vector& values, const std::vector<Section>& form,
                     Index group, Index segment) {
  const Family& family = *spec.family;
  const AbilityRule ability = make_ability_rule(spec, form, group, values, {kAbilityTolerance});
  const ArrayXd z = (ability.theta - values[spec.get_index(kThetaMean, group)]) /
                    std::sqrt(values[spec.get_index(kThetaVar, group)]);
  const AbilityShape shape = spec.make_ability_shape(group, values);
  ArrayXd ability_weight = (ability.log_width - z.square() / 2 + z.unaryExpr([&](double x) {
                             return shape.evaluate(x).value;
                           })).exp();
  ability_weight /= ability_weight.sum();

  const Index trait_count = std::ssize(family.get_reported_traits());
  const Matrix points = generate_lattice_points(trait_count, kNodesPerTrait * trait_count,
                                                segment * kNodesPerTrait * trait_count);
  Lattice result{{z.size(), spec.design.models_blanks ? 3 : 2, {}}, {}};
  for (const Section& section : form) {
    const SectionParameters parameters = spec.get_section_parameters(section, group, values);
    const std::unique_ptr<Population> population = family.make_population(parameters);
    // Given ability the variates are N(z shift, I), and so over all abilities N(0, I + shift shift').
    const Vector shift = compute_ability_shift(family, parameters, *population);
    const double scale = std::sqrt(1 + shift.squaredNorm());
    const Matrix variates = kLatticeSpread * (points + shift * (shift.transpose() * points) / (1 + scale));
    const Matrix traits = compute_speed_traits(family, *population, parameters.theta_mean(), variates);

    SectionNodes nodes = make_section_nodes(family, parameters, traits);
    fill_item_curves(spec, values, Values(ability.theta.data(), z.size()), nodes);
    SectionTables& tables = result.tables.sections.emplace_back(
        SectionTables{std::move(nodes.worked), std::move(nodes.rushed), std::move(nodes.reach), {}, {}});
    const double volume =
        scale * std::pow(kLatticeSpread, points.rows()) / static_cast<double>(points.cols());
    for (Index s = 0; s < points.cols(); ++s) {
      tables.first_speeded.push_back(family.find_first_speeded(parameters, &traits(0, s)));
      for (Index t = 0; t < z.size(); ++t) {
        const double squared_distance = (variates.col(s) - z[t] * shift).squaredNorm();
        tables.weight.push_back(ability_weight[t] * volume *
                                std::exp((points.col(s).squaredNorm() - squared_distance) / 2));
      }
    }
    ability_weight.setOnes();  // only the first section's weights include it
    result.traits.emplace_back(Matrix::NullaryExpr(
        points.rows(), points.cols(), [&](Index r, Index s) { return nodes.traits[r].second[s]; }));
  }
  return result;
}

}  // namespace speedirt
