#include "model/joint_prior.hpp"

#include <array>
#include <stdexcept>

#include "model/validation.hpp"

namespace speedirt {
namespace {

// The prior that the caller has given to one value of a block, or null.
const Prior* find_given_prior(const Model& model, const Block& block, Index offset) {
  const auto found = model.priors.find(block.name);
  if (found == model.priors.end()) return nullptr;
  check_value_count(block, found->second.size());
  const Prior& prior = found->second[found->second.size() == 1 ? 0 : offset];
  return prior.distribution == "default" ? nullptr : &prior;
}

std::vector<HierarchicalPrior> add_hierarchical_priors(ParameterLayout& layout, const Vector& fixed,
                                                       const Model& model) {
  std::vector<HierarchicalPrior> priors;
  for (const Index b : layout.item_blocks) {
    const Block& block = layout.blocks[b];
    if (!block.hierarchical_scale || block.common) continue;
    HierarchicalPrior prior{b, *block.hierarchical_scale, {}, 0, 0};
    for (Index k = 0; k < block.size(); ++k) {
      if (std::isnan(fixed[block.first + k]) && find_given_prior(model, block, k) == nullptr)
        prior.members.push_back(block.first + k);
    }
    if (prior.members.empty()) continue;
    const std::string name = std::array{"", "log_", "logit_"}[static_cast<int>(prior.scale)] + block.name;
    const auto add = [&](const Parameter& added) {
      return layout.get_index(layout.add_block(added, Block::Scope::kPrior));
    };
    prior.mean = add(make_location(name + "_mean", kLocationBound, 1, 1));
    prior.variance = add(make_variance(name + "_var", kVarianceBounds, 0.01, 1));
    priors.push_back(std::move(prior));
  }
  return priors;
}

// A given prior is on the parameter's own scale. A fit's default follows the ability scale.
void add_terms(const ParameterLayout& layout, const Block& block, Index index, bool is_fit_default,
               JointPrior& joint) {
  const Index item = index - block.first;
  const PriorDensity& density = joint.densities[index];
  PriorTerm term = is_fit_default ? standardize_prior(layout, density, index) : PriorTerm{density, index};
  if (block.constraint == Constraint::kExcess) term.origin = layout.get_index(kDifficulty, item);
  if (is_fit_default && block.fit_shift_sd > 0) {
    joint.shared_shifts[block.name].sd = block.fit_shift_sd;
    joint.shared_shifts[block.name].terms.push_back(std::move(term));
    return;
  }
  joint.terms.push_back(std::move(term));
  if (!is_fit_default || &block != &layout.blocks[kDifficulty]) return;
  if (const std::optional<Prior> intercept = layout.item_model->get_intercept_prior()) {
    joint.terms.push_back({PriorDensity(*intercept), index, layout.get_index(kThetaMean),
                           layout.get_index(kDiscrimination, item), 1});
  }
}

}  // namespace

JointPrior make_joint_prior(ParameterLayout& layout, const Vector& fixed, const Model& model, ModelUse use) {
  JointPrior joint;
  if (use == ModelUse::kSample) {
    if (!model.default_priors)
      throw std::invalid_argument(
          "Sampling needs priors. Remove priors=None, and replace single priors by name.");
    joint.hierarchical = add_hierarchical_priors(layout, fixed, model);
  }
  joint.densities.resize(layout.size());
  if (use == ModelUse::kKnown) return joint;
  check_prior_names(layout, model);
  for (const Block& block : layout.blocks) {
    const Prior& default_prior = use == ModelUse::kFit && block.fit_prior ? *block.fit_prior : block.prior;
    const PriorDensity default_density = model.default_priors ? PriorDensity(default_prior) : PriorDensity();
    const std::size_t earlier_term_count = joint.terms.size();
    for (Index index = block.first; index < block.end(); ++index) {
      if (std::ranges::any_of(joint.hierarchical, [&](const auto& prior) { return prior.contains(index); }))
        continue;
      const Prior* given = find_given_prior(model, block, index - block.first);
      const PriorDensity& density = joint.densities[index] =
          given == nullptr ? default_density : PriorDensity(*given);
      check_prior_support(block, density);
      const bool is_free = block.scope == Block::Scope::kPrior || std::isnan(fixed[index]);
      const bool is_repeated = block.common && joint.terms.size() > earlier_term_count;
      if (is_free && !is_repeated && !density.is_flat())
        add_terms(layout, block, index, use == ModelUse::kFit && given == nullptr, joint);
    }
  }
  return joint;
}

PriorTerm standardize_prior(const ParameterLayout& layout, const PriorDensity& density, Index index) {
  const Block& block = layout.find_block_of(index);
  const Index origin = block.is_ability_location ? layout.get_index(kThetaMean) : -1;
  const Index variance =
      block.unit_power != 0 && layout.core.has_discrimination ? layout.get_index(kThetaVar) : -1;
  return {density, index, origin, variance, -block.unit_power / 2.0, block.is_logarithm};
}

}  // namespace speedirt
