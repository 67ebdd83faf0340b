#include "mcmc/gibbs/joint_posterior.hpp"

#include <numbers>
#include <numeric>

#include "model/log_prior.hpp"

namespace speedirt::gibbs {
namespace {

Index round_up(Index count, Index multiple) { return (count + multiple - 1) / multiple * multiple; }

}  // namespace

PackedResponses::PackedResponses(Index examinees, Index items)
    : examinee_count(round_up(examinees, kExamineeBlock)),
      item_count(round_up(items, kItemBlock)),
      correct(examinee_count * (round_up(items, kWordBits) / kWordBits)),
      observed(correct.size()) {}

PackedResponses::PackedResponses(const Stratum& stratum)
    : PackedResponses(std::llround(std::reduce(stratum.weight.begin(), stratum.weight.end())),
                      std::ssize(stratum.sections[0].items)) {
  const Indices& columns = stratum.sections[0].items;
  Indices item_indices(std::ranges::max(columns) + 1);  // [column]
  for (Index i = 0; i < std::ssize(columns); ++i) item_indices[columns[i]] = i;
  Indices offsets{0};  // [pattern]: its first examinee
  for (const double weight : stratum.weight) offsets.push_back(offsets.back() + std::llround(weight));
  for_each_response(stratum, [&](Index pattern, Index column, std::uint8_t code) {
    for (Index p = offsets[pattern]; p < offsets[pattern + 1]; ++p)
      set_response(p, item_indices[column], code);
  });
}

void PackedResponses::set_response(Index examinee, Index item, std::uint8_t code) {
  const Index word = (item / kWordBits * examinee_count) + examinee;
  const auto bit = static_cast<unsigned>(item % kWordBits);
  correct[word] |= static_cast<std::uint32_t>(code == cell::right) << bit;
  observed[word] |= static_cast<std::uint32_t>(code != cell::absent) << bit;
}

JointPosterior::JointPosterior(const Model& model, const Specification& spec, const Coordinates& coordinates,
                               const Section& section, const PackedResponses& responses)
    : spec(spec),
      coordinates(coordinates),
      section(section),
      responses(responses),
      family(find_family(model)) {
  coordinate_info.resize(coordinates.size());
  for (Index index = 0; index < spec.size(); ++index) {
    if (get_coordinate(index) >= 0) coordinate_info[get_coordinate(index)].parameter_indices.push_back(index);
  }
  for (const HierarchicalPrior& prior : spec.joint_prior.hierarchical) {
    for (const Index member : prior.members)
      coordinate_info[get_coordinate(member)].hierarchical_prior = &prior;
  }
  for (Index k = 0; k < std::ssize(family.parameters); ++k) {
    const Index j = get_coordinate(population_indices[kAbilityParameterCount + k]);
    if (j >= 0) coordinate_info[j].affects_constants = family.parameters[k].affects_constants;
  }
  for (const Index column : section.items) {
    item_coordinates.emplace_back();
    for (const Index block : {kDifficulty, kDiscrimination, kGuessing}) {
      const Index j = get_coordinate(spec.get_index(block, column));
      if (j >= 0 && !spec.blocks[block].common) item_coordinates.back().push_back(j);
    }
  }
  for (Index j = 0; j < coordinates.size(); ++j) {
    all_coordinates.push_back(j);
    const Block& block = *coordinates.free_parameters()[j].block;
    if (block.is_item_parameter() ? block.common : block.scope != Block::Scope::kPrior)
      global_coordinates.push_back(j);
  }
}

ParameterState JointPosterior::make_state(const Vector& point) const {
  ParameterState state{point, point, point, spec.fixed};
  update_state(state, all_coordinates);
  return state;
}

void JointPosterior::update_state(ParameterState& state, std::span<const Index> changed) const {
  const Box& box = coordinates.box();
  bool constants_are_stale = state.constants.empty();
  for (const Index j : changed) {
    // `compute_constants` needs finite values, even in a proposal that will be rejected.
    const double clamped = std::max(box.low[j], std::min(state.point[j], box.high[j]));
    const Coordinates::Link link = coordinates.apply_link(j, clamped);
    for (const Index index : coordinate_info[j].parameter_indices) state.values[index] = link.inner;
    state.log_jacobian[j] = link.derivative == 1 ? 0 : std::log(link.derivative);
    state.log_prior[j] = clamped == state.point[j] ? 0 : -kInfinity;
    constants_are_stale = constants_are_stale || coordinate_info[j].affects_constants;
  }
  for (const Index j : changed) {
    const Index index = coordinate_info[j].parameter_indices[0];
    const HierarchicalPrior* prior = coordinate_info[j].hierarchical_prior;
    state.log_prior[j] += prior != nullptr
                              ? compute_member_log_prior(*prior, state.values, index)
                              : spec.joint_prior.densities[index].evaluate(state.values[index]).value;
  }
  if (!constants_are_stale || family.compute_constants == nullptr) return;
  const Vector speed = state.values(std::span(population_indices).subspan(kAbilityParameterCount));
  state.constants = family.compute_constants(Values(speed.data(), speed.size()));
}

TraitTransform JointPosterior::compute_trait_transform(const ParameterState& state) const {
  const Vector values = state.values(std::span(population_indices));
  TraitDistribution traits{{values[0]}, {{{std::sqrt(values[1])}}}};
  if (family.set_trait_distribution != nullptr)
    family.set_trait_distribution(Values(values.data(), values.size()).subspan(kAbilityParameterCount),
                                  traits);
  TraitTransform transform{TraitVector(traits.mean.data()), TraitMatrix::Identity()};
  for (Index k = 0; k < trait_count; ++k) transform.factor.col(k) = TraitVector(traits.factor[k].data());
  return transform;
}

std::vector<ItemParameters> JointPosterior::make_item_parameters(const Vector& values) const {
  std::vector<ItemParameters> items(responses.item_count);
  for (std::size_t i = 0; i < section.items.size(); ++i) {
    const auto get_value = [&](Index block) {
      return static_cast<float>(values[spec.get_index(block, section.items[i])]);
    };
    items[i] = {
        get_value(kDiscrimination) * std::numbers::log2e_v<float>, get_value(kDifficulty),
        get_value(kGuessing), 1 - get_value(kGuessing),
        static_cast<float>(section.length - section.positions[i]) / static_cast<float>(section.length)};
  }
  return items;
}

Vector JointPosterior::compute_item_logliks(const ParameterState& state, const Variates& variates) const {
  Vector logliks(responses.item_count);
  run_kernel(&Kernels::compute_item_logliks, state, variates.data(), logliks.data());
  return logliks;
}

Eigen::VectorXf JointPosterior::compute_examinee_logliks(const ParameterState& state,
                                                         const Variates& variates) const {
  Eigen::VectorXf logliks(responses.examinee_count);
  run_kernel(&Kernels::compute_examinee_logliks, state, variates.data(), logliks.data());
  return logliks;
}

}  // namespace speedirt::gibbs
