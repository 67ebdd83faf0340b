#include "model/table_builder.hpp"

#include "model/item_evaluator.hpp"
#include "speed/checked_nodes.hpp"

namespace speedirt {
namespace {

using Eigen::ArrayXd;
using ConstMatrix = Eigen::Map<const Matrix>;
using ConstVector = Eigen::Map<const Vector>;

// A later section's weights lack the weight of ability, and must fit in a float.
constexpr double kMaxLogWeight = 40;

// Makes the weights sum to 1. An error in their sum would affect every examinee, and add up in the deviance.
void normalize_weights(TableEvaluation& evaluation) {
  const Matrix by_section = sum_weights_by_ability(evaluation.tables);
  const Vector ability = by_section.rowwise().prod();
  const double total = ability.sum();
  const Index count = ability.size();
  for (Index k = 0; k < std::ssize(evaluation.jacobian); ++k) {
    const std::vector<double>& weight = evaluation.tables.sections[k].weight;
    TableJacobian& jacobian = evaluation.jacobian[k];
    const ArrayXd other_sections = ability.array() / by_section.col(k).array().max(kPositiveFloor) / total;
    const Index node_count = std::ssize(weight) / count;
    const Index width = jacobian.population_parameter_count;
    const auto get_node = [&](Index s) {
      return Eigen::Map<Matrix>(&jacobian.log_weight[s * width * count], count, width);
    };
    Eigen::RowVectorXd mean = Eigen::RowVectorXd::Zero(width);
    Vector node_weight(count);
    for (Index s = 0; s < node_count; ++s) {
      node_weight = other_sections * ConstVector(&weight[s * count], count).array();
      mean.noalias() += node_weight.transpose().lazyProduct(get_node(s));
    }
    for (Index s = 0; s < node_count; ++s) get_node(s).rowwise() -= mean;
  }
  for (double& weight : evaluation.tables.sections[0].weight) weight /= total;
}

}  // namespace

Matrix sum_weights_by_ability(const Tables& tables) {
  Matrix sums(tables.ability_count, std::ssize(tables.sections));
  for (Index k = 0; k < sums.cols(); ++k) {
    const SectionTables& section = tables.sections[k];
    sums.col(k) =
        ConstMatrix(section.weight.data(), sums.rows(), std::ssize(section.first_speeded)).rowwise().sum();
  }
  return sums;
}

TableBuilder::TableBuilder(const Specification& spec, std::vector<Section> sections, Index group,
                           const Vector& center, QuadratureOptions quadrature)
    : spec_(&spec),
      sections_(std::move(sections)),
      group_(group),
      ability_(make_ability_rule(spec, sections_, group, center, quadrature)),
      trait_count_(spec.family->get_trait_count()),
      reported_count_(std::ssize(spec.family->get_reported_traits())),
      free_item_parameters_(spec.find_free_item_parameters()) {
  for (const Section& section : sections_) {
    rules_.push_back(
        spec.family->make_quadrature_rule(spec.get_section_parameters(section, group, center), quadrature));
    for (const Index item : section.items) {
      for (const Index k : free_item_parameters_)
        parameter_indices_.push_back(spec.get_index(spec.item_blocks[k], item));
    }
    for (const Index index : spec.get_population_indices(group, section.part))
      parameter_indices_.push_back(index);
    if (&section != sections_.data()) continue;
    for (const Index index : spec.get_shape_indices(group)) parameter_indices_.push_back(index);
  }
}

void TableBuilder::fill_items(const Vector& values, const Section& section, SectionTables& tables,
                              TableJacobian* jacobian) const {
  const Index count = theta().size();
  const Index free_count = jacobian == nullptr ? 0 : std::ssize(free_item_parameters_);
  ItemEvaluator evaluator(*spec_, values);
  const Index size = spec_->category_count() * count;
  tables.unspeeded_probability.resize(section.items.size() * size);
  tables.speeded_probability.resize(tables.unspeeded_probability.size());
  if (jacobian != nullptr) {
    jacobian->unspeeded_probability.resize(tables.unspeeded_probability.size() * free_count);
    jacobian->speeded_probability.resize(jacobian->unspeeded_probability.size());
  }
  const auto jacobian_parameters = std::span(free_item_parameters_).first(free_count);
  for (Index i = 0; i < std::ssize(section.items); ++i) {
    const Index row = i * size;
    const ItemOutput derivatives = free_count == 0
                                       ? ItemOutput{}
                                       : ItemOutput{&jacobian->unspeeded_probability[row * free_count],
                                                    &jacobian->speeded_probability[row * free_count]};
    evaluator.compute_probabilities(section.items[i], Values(theta().data(), count),
                                    {&tables.unspeeded_probability[row], &tables.speeded_probability[row]},
                                    jacobian_parameters, derivatives);
  }
}

void TableBuilder::fill_attempts(const SectionParameters& parameters, const SpeedNodes& nodes,
                                 const SectionTables* reference, SectionTables& tables,
                                 TableJacobian* jacobian) const {
  const Family& family = *spec_->family;
  const Index item_count = parameters.item_count();
  const Index free_count = std::ssize(free_item_parameters_);
  tables.attempt_probability.assign(nodes.weight.size() * item_count, 1);
  const bool with_difficulty = jacobian != nullptr && family.attempt_depends_on_difficulty() &&
                               free_count > 0 && free_item_parameters_[0] == kDifficulty;
  std::vector<double> by_difficulty(item_count);
  if (jacobian != nullptr)
    jacobian->attempt_by_trait.resize(tables.attempt_probability.size() * trait_count_);
  if (with_difficulty) jacobian->attempt_by_item.resize(tables.attempt_probability.size() * free_count);
  for (Index s = 0; s < std::ssize(nodes.weight); ++s) {
    const double* traits = nodes.traits.data() + (s * trait_count_);
    const Index first =
        reference != nullptr ? reference->first_speeded[s] : family.find_first_speeded(parameters, traits);
    tables.first_speeded.push_back(first);
    double* by_trait =
        jacobian == nullptr ? nullptr : jacobian->attempt_by_trait.data() + (s * item_count * trait_count_);
    family.compute_attempt_probabilities(
        parameters, traits, first,
        {&tables.attempt_probability[s * item_count], by_trait, by_difficulty.data()});
    for (Index i = first; with_difficulty && i < item_count; ++i)
      jacobian->attempt_by_item[((s * item_count) + i) * free_count] = by_difficulty[i];
  }
}

void TableBuilder::fill_weights(const SectionParameters& parameters, const SpeedNodes& nodes,
                                const AbilityShape* shape, SectionTables& tables,
                                TableJacobian* jacobian) const {
  const Index count = theta().size();
  const Index size = std::ssize(nodes.weight);
  const Index shape_count = shape == nullptr || shape->is_normal() ? 0 : AbilityShape::kTermCount;
  ArrayXd log_ability = ArrayXd::Zero(count);
  Eigen::ArrayXXd by_ability = Eigen::ArrayXXd::Zero(count, kAbilityParameterCount + shape_count);
  const double sd = std::sqrt(parameters.theta_var());
  for (Index t = 0; shape != nullptr && t < count; ++t) {
    const double z = parameters.standardize(theta()[t]);
    const AbilityShape::LogDensityRatio ratio = shape->evaluate(z);
    log_ability[t] = ability_.log_width[t] + ratio.value - (z * z / 2);
    by_ability(t, 0) = (z - ratio.by_z) / sd;
    by_ability(t, 1) = by_ability(t, 0) * z / (2 * sd);
    by_ability.row(t).tail(shape_count) = ratio.by_shape.head(shape_count);
  }
  tables.weight.resize(size * count);
  Eigen::Map<Matrix> weight(tables.weight.data(), count, size);
  if (nodes.log_density_ratio.empty()) {
    weight.noalias() = log_ability.exp().matrix() * ConstVector(nodes.weight.data(), size).transpose();
  } else {
    for (Index j = 0; j < size * count; ++j) {
      const double log_weight = nodes.log_density_ratio[j] + log_ability[j % count];
      tables.weight[j] = nodes.weight[j / count] * std::exp(std::min(log_weight, kMaxLogWeight));
    }
  }
  if (jacobian == nullptr) return;

  // The shape's coefficients follow the parameters in `SectionParameters::population`.
  const Index speed_count = std::ssize(parameters.speed());
  const Index population_count = jacobian->population_parameter_count =
      kAbilityParameterCount + speed_count + shape_count;
  jacobian->log_weight.resize(size * population_count * count);
  jacobian->trait.resize(size * trait_count_ * population_count);
  for (Index s = 0; s < size; ++s) {
    Eigen::Map<Eigen::ArrayXXd> node(&jacobian->log_weight[s * population_count * count], count,
                                     population_count);
    const Index length = std::ssize(parameters.population) * count;
    if (!nodes.log_density_ratio_derivative.empty())
      std::copy_n(&nodes.log_density_ratio_derivative[s * length], length, node.data());
    node.leftCols<kAbilityParameterCount>() += by_ability.leftCols<kAbilityParameterCount>();
    node.rightCols(shape_count) = by_ability.rightCols(shape_count);
    for (Index d = 0; d < speed_count; ++d)
      node.col(kAbilityParameterCount + d) += nodes.log_weight_derivative[(s * speed_count) + d];
  }
  Eigen::Map<Matrix>(jacobian->trait.data(), population_count, size * trait_count_)
      .middleRows(kAbilityParameterCount, speed_count) =
      ConstMatrix(nodes.trait_derivative.data(), speed_count, size * trait_count_);
}

TableEvaluation TableBuilder::build_tables(const Vector& values, bool with_jacobian,
                                           const Tables* reference) const {
  TableEvaluation evaluation{{theta().size(), spec_->category_count(), {}},
                             {},
                             {2, 2 * reported_count_, {theta().begin(), theta().end()}, {}}};
  for (const double node : theta()) evaluation.moments.ability.push_back(node * node);
  const AbilityShape shape = spec_->make_ability_shape(group_, values);
  for (Index k = 0; k < std::ssize(sections_); ++k) {
    SectionTables& tables = evaluation.tables.sections.emplace_back();
    TableJacobian* jacobian = nullptr;
    if (with_jacobian) {
      jacobian = &evaluation.jacobian.emplace_back();
      jacobian->item_parameter_count = std::ssize(free_item_parameters_);
      jacobian->trait_count = trait_count_;
    }
    const SectionParameters parameters = spec_->get_section_parameters(sections_[k], group_, values);
    const Index doubles_per_node =
        (parameters.item_count() *
         (with_jacobian ? 2 + trait_count_ + std::ssize(free_item_parameters_) : 1)) +
        (theta().size() * (with_jacobian ? 2 + std::ssize(parameters.population) : 1));
    SpeedNodes nodes = compute_checked_nodes(*rules_[k], parameters, Values(theta().data(), theta().size()),
                                             doubles_per_node * std::ssize(sections_));
    fill_items(values, sections_[k], tables, jacobian);
    fill_attempts(parameters, nodes, reference == nullptr ? nullptr : &reference->sections[k], tables,
                  jacobian);
    fill_weights(parameters, nodes, k == 0 ? &shape : nullptr, tables, jacobian);
    evaluation.moments.speed.push_back(std::move(nodes.reported));
  }
  normalize_weights(evaluation);
  return evaluation;
}

Vector TableBuilder::compute_parameter_gradient(const TableEvaluation& evaluation,
                                                const Tables& adjoint) const {
  const Index count = evaluation.tables.ability_count;
  Vector gradient = Vector::Zero(std::ssize(parameter_indices_));
  Index offset = 0;
  for (Index k = 0; k < std::ssize(sections_); ++k) {
    const TableJacobian& jacobian = evaluation.jacobian[k];
    const SectionTables& section_adjoint = adjoint.sections[k];
    const Index item_count = std::ssize(sections_[k].items);
    const Index free_count = jacobian.item_parameter_count;
    const Index population_count = jacobian.population_parameter_count;
    // out += J' x, where J and x are submatrix number n of `matrices` and of `vectors`.
    const auto add = [count](auto out, const std::vector<double>& matrices,
                             const std::vector<double>& vectors, Index n) {
      out.noalias() += ConstMatrix(matrices.data() + (n * count * out.size()), count, out.size())
                           .transpose()
                           .lazyProduct(ConstVector(vectors.data() + (n * count), count));
    };
    for (Index row = 0; row < item_count * evaluation.tables.outcome_count; ++row) {
      const auto by_item =
          gradient.segment(offset + (row / evaluation.tables.outcome_count * free_count), free_count);
      add(by_item, jacobian.unspeeded_probability, section_adjoint.unspeeded_probability, row);
      add(by_item, jacobian.speeded_probability, section_adjoint.speeded_probability, row);
    }
    auto by_population = gradient.segment(offset + (item_count * free_count), population_count);
    for (Index j = 0; j < std::ssize(jacobian.attempt_by_item); j += item_count * free_count) {
      // The attempt probability depends on no item parameter but the difficulty, which comes first.
      for (Index i = 0; i < item_count; ++i) {
        gradient[offset + (i * free_count)] += section_adjoint.attempt_probability[(j / free_count) + i] *
                                               jacobian.attempt_by_item[j + (i * free_count)];
      }
    }
    const std::vector<Index>& first_speeded = evaluation.tables.sections[k].first_speeded;
    for (Index s = 0; s < std::ssize(first_speeded); ++s) {
      add(by_population, jacobian.log_weight, section_adjoint.weight, s);
      for (Index r = 0; r < trait_count_; ++r) {
        double by_trait = 0;
        for (Index j = (s * item_count) + first_speeded[s]; j < (s + 1) * item_count; ++j) {
          const double derivative = jacobian.attempt_by_trait[(j * trait_count_) + r];
          by_trait += section_adjoint.attempt_probability[j] * derivative;
        }
        by_population += by_trait * ConstVector(&jacobian.trait[((s * trait_count_) + r) * population_count],
                                                population_count);
      }
    }
    offset += (item_count * free_count) + population_count;
  }
  return gradient;
}

}  // namespace speedirt
