#include "model/specification.hpp"

#include "data/design.hpp"
#include "model/identification.hpp"
#include "model/validation.hpp"

namespace speedirt {

Specification::Specification(const Model& model, std::vector<std::string> item_names, Design given_design,
                             ModelUse use, const std::vector<bool>& excluded)
    : ParameterLayout(model, std::move(item_names), std::move(given_design), excluded),
      fixed(Vector::Constant(size(), kNaN)) {
  assign_values(*this, model.fixed, fixed);
  fix_constructed_items(*this, fixed);
  is_inactive = fix_unused_parameters(*this, fixed);
  fix_ability_scale(*this, is_inactive, fixed);
  if (use != ModelUse::kKnown) check_constraints(*this, fixed);
  joint_prior = make_joint_prior(*this, fixed, model, use);
  fixed.conservativeResizeLike(Vector::Constant(size(), kNaN));  // for the hierarchical priors' parameters
  is_inactive.resize(size());
}

std::vector<Index> Specification::find_free_item_parameters() const {
  std::vector<Index> found;
  for (Index k = 0; k < std::ssize(item_blocks); ++k) {
    if (fixed.segment(get_index(item_blocks[k]), std::ssize(items)).hasNaN()) found.push_back(k);
  }
  return found;
}

bool Specification::has_speed_priors() const {
  return std::ranges::any_of(joint_prior.terms, [&](const PriorTerm& term) {
    return find_block_of(term.parameter_index).is_speededness_parameter;
  });
}

Parameters Specification::get_named_values(const Vector& values) const {
  Parameters named;
  append_named_values(values, named);
  return named;
}

void Specification::append_named_values(const Vector& values, Parameters& draws) const {
  for (const Block& block : blocks) {
    std::vector<double>& list = draws[block.name];
    for (Index k = block.first; k < block.end(); ++k) list.push_back(is_inactive[k] ? kNaN : values[k]);
  }
}

std::vector<ParameterInfo> parameters(const Model& model, const std::vector<std::string>& items,
                                      const Design& design, bool sampled) {
  const Specification spec(model, items, complete_design(design, std::ssize(items)),
                           sampled ? ModelUse::kSample : ModelUse::kKnown);
  const Index section_count = std::ssize(spec.design.sections);
  Vector unspeeded = Vector::Constant(spec.size(), kNaN);
  for (Index s = 0; s < section_count; ++s) {
    for (Index g = 0; g < std::ssize(spec.design.groups); ++g)
      spec.set_speed(g, s, spec.family->get_unspeeded_values(spec.get_section_length(s)), unspeeded);
  }
  std::vector<ParameterInfo> result;
  for (const Block& block : spec.blocks) {
    ParameterInfo& info = result.emplace_back();
    info = {block.name, block.labels, block.is_item_parameter(), block.common, block.estimated, {}, {}};
    for (Index p = 0; p + 1 < std::ssize(block.population_starts); ++p) {
      for (Index k = block.population_starts[p]; k < block.population_starts[p + 1]; ++k) {
        info.section.push_back(p % section_count);
        info.unspeeded.push_back(unspeeded[k]);
      }
    }
  }
  return result;
}

}  // namespace speedirt
