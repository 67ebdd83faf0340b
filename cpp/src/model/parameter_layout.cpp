#include "model/parameter_layout.hpp"

#include <numeric>
#include <stdexcept>

#include "support/memory_limits.hpp"
#include "support/text.hpp"

namespace speedirt {
namespace {

// The name of a group or section, or "" if it is the only one.
std::string get_qualifier(const std::vector<std::string>& names, Index k) {
  if (names.size() == 1) return "";
  return names[k].empty() ? "(blank)" : names[k];
}

std::string join_labels(const std::string& a, const std::string& b) {
  return a.empty() || b.empty() ? a + b : a + ", " + b;
}

}  // namespace

ParameterLayout::ParameterLayout(const Model& model, std::vector<std::string> item_names, Design given_design,
                                 const std::vector<bool>& excluded)
    : description(format_text("The ", model.family, " model with the core ", model.core)),
      items(std::move(item_names)),
      design(std::move(given_design)),
      min_section_lengths(design.sections.size()),
      is_excluded(items.size(), true) {
  Options options(model.options);
  family = make_family(model.family, options);
  shared_speed_ = options.consume("shared_speed") != 0;
  const bool flexible = options.consume("flexible") != 0;
  if (!options.unconsumed().empty()) {
    throw std::invalid_argument(
        format_text("The ", model.family, " model has no option ", options.unconsumed().begin()->first, "."));
  }
  if (design.models_blanks && !family->can_model_blanks()) {
    throw std::invalid_argument(
        format_text("The ", model.family, " model cannot model blanks. Score them wrong, or skip them."));
  }
  core = find_core(model.core);
  item_model = core.make_item_model(core, *family, design.models_blanks);
  for (const std::vector<Section>& form : design.forms) {
    for (const Section& section : form) {
      Index& length = min_section_lengths[section.part];
      length = length == 0 ? section.length : std::min(length, section.length);
      for (const Index item : section.items) is_excluded[item] = !excluded.empty() && excluded[item];
    }
  }

  const std::vector<Parameter> item_parameters = item_model->make_parameters();
  for (const Parameter& parameter : std::span(item_parameters).first(kThetaMean))
    add_block(parameter, Block::Scope::kItem);
  for (const Parameter& parameter : make_ability_parameters(flexible))
    add_block(parameter, Block::Scope::kAbility);
  for (const Parameter& parameter : std::span(item_parameters).subspan(kThetaMean))
    add_block(parameter, Block::Scope::kItem);
  add_speed_blocks();

  const auto find_number = [&](const std::string& name) {
    const Block* block = find_block(name);
    return block == nullptr ? -1 : block - blocks.data();
  };
  omit_block = find_number("omit");
  omit_speeded_block = find_number("omit_speeded");
  shape_block = find_number("theta_shape");
  if (const auto parameter = family->get_speeded_item_parameter())
    speeded_block = find_number(parameter->name);
}

Index ParameterLayout::add_block(const Parameter& parameter, Block::Scope scope) {
  Block block{parameter, scope, size(), {}, {}};
  if (block.is_item_parameter()) {
    block.labels = items;
    item_blocks.push_back(std::ssize(blocks));
  }
  if (scope == Block::Scope::kPrior) block.labels = {""};
  for (Index g = 0; scope == Block::Scope::kAbility && g < std::ssize(design.groups); ++g) {
    for (Index w = 1; w <= block.width; ++w)
      block.labels.push_back(
          join_labels(get_qualifier(design.groups, g), block.width == 1 ? "" : std::to_string(w)));
  }
  blocks.push_back(std::move(block));
  return std::ssize(blocks) - 1;
}

void ParameterLayout::add_speed_blocks() {
  const Index section_count = std::ssize(design.sections);
  std::vector<std::vector<Parameter>> by_section(section_count);  // they differ only in `width`
  for (Index s = 0; s < section_count; ++s) by_section[s] = family->make_parameters(get_section_length(s));
  const std::vector<std::string> groups = shared_speed_ ? std::vector<std::string>{""} : design.groups;
  for (std::size_t k = 0; k < by_section[0].size(); ++k) {
    Block& block = blocks[add_block(by_section[0][k], Block::Scope::kSpeed)];
    block.is_speededness_parameter = true;
    for (Index p = 0; p < std::ssize(groups) * section_count; ++p) {
      const Index width = by_section[p % section_count][k].width;
      const std::string name = join_labels(get_qualifier(groups, p / section_count),
                                           get_qualifier(design.sections, p % section_count));
      block.population_starts.push_back(block.end());
      check_count_limit(multiply_sizes(block.end() + width), limits::parameters, "or more parameters",
                        "Give fewer classes, groups or sections, or let the groups share their speed.");
      for (Index w = 0; w < width; ++w)
        block.labels.push_back(
            join_labels(name, block.constraint == Constraint::kSimplex ? std::to_string(w) : ""));
    }
    block.population_starts.push_back(block.end());
  }
}

const Block& ParameterLayout::find_block_of(Index index) const {
  return *std::prev(std::ranges::upper_bound(blocks, index, {}, &Block::first));
}

const Block* ParameterLayout::find_block(const std::string& name) const {
  const auto found = std::ranges::find(blocks, name, &Block::name);
  return found == blocks.end() ? nullptr : &*found;
}

const Block& ParameterLayout::get_block(const std::string& name) const {
  if (const Block* found = find_block(name)) return *found;
  std::vector<std::string> names(blocks.size());
  std::ranges::transform(blocks, names.begin(), &Block::name);
  throw std::invalid_argument(
      format_text(description, " has no parameter '", name, "'. It has ", format_list(names), "."));
}

std::string ParameterLayout::get_label(Index index) const {
  const Block& block = find_block_of(index);
  const std::string& subscript = block.labels[index - block.first];
  return subscript.empty() || block.common ? block.name : block.name + "[" + subscript + "]";
}

std::vector<Index> ParameterLayout::get_population_indices(Index group, Index section) const {
  std::vector<Index> indices{get_index(kThetaMean, group), get_index(kThetaVar, group)};
  const Index p = (shared_speed_ ? 0 : group * std::ssize(design.sections)) + section;
  for (const Block& block : blocks) {
    if (block.scope != Block::Scope::kSpeed) continue;
    for (Index k = block.population_starts[p]; k < block.population_starts[p + 1]; ++k) indices.push_back(k);
  }
  return indices;
}

void ParameterLayout::set_speed(Index group, Index section, const std::vector<double>& speed,
                                Vector& values) const {
  const std::vector<Index> indices = get_population_indices(group, section);
  for (std::size_t k = 0; k < speed.size(); ++k) values[indices[kAbilityParameterCount + k]] = speed[k];
}

std::vector<Index> ParameterLayout::get_shape_indices(Index group) const {
  if (shape_block < 0) return {};
  std::vector<Index> indices(AbilityShape::kTermCount);
  std::iota(indices.begin(), indices.end(), get_index(shape_block, group * AbilityShape::kTermCount));
  return indices;
}

AbilityShape ParameterLayout::make_ability_shape(Index group, const Vector& values) const {
  const Vector coefficients = values(get_shape_indices(group));
  return AbilityShape(Values(coefficients.data(), coefficients.size()));
}

SectionParameters ParameterLayout::get_section_parameters(const Section& section, Index group,
                                                          const Vector& values) const {
  SectionParameters result{&section, {}, values.data() + get_index(kDifficulty)};
  for (const Index k : get_population_indices(group, section.part)) result.population.push_back(values[k]);
  return result;
}

Forms ParameterLayout::arrange_forms(const Forms& forms, Values approximate_difficulty) const {
  Forms arranged;
  for (const std::vector<Section>& form : forms) {
    std::vector<Section>& sections = arranged.emplace_back();
    for (const Section& section : form) {
      Section kept{{}, {}, section.length, section.part};
      for (std::size_t i = 0; i < section.items.size(); ++i) {
        if (is_excluded[section.items[i]]) continue;
        kept.items.push_back(section.items[i]);
        kept.positions.push_back(section.positions[i]);
      }
      if (!kept.items.empty())
        sections.push_back(family->arrange_items(std::move(kept), approximate_difficulty));
    }
  }
  return arranged;
}

}  // namespace speedirt
