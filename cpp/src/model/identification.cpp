#include "model/identification.hpp"

#include <set>

namespace speedirt {

void fix_constructed_items(const ParameterLayout& layout, Vector& fixed) {
  for (const Block& block : layout.blocks) {
    if (!block.is_guess_probability) continue;
    for (const Index item : layout.design.constructed) fixed[block.first + item] = 0;
  }
}

std::vector<bool> fix_unused_parameters(const ParameterLayout& layout, Vector& fixed) {
  std::vector<bool> can_be_speeded(layout.items.size());
  for (const std::vector<Section>& form : layout.design.forms) {
    for (const Section& section : form) {
      const Index first =
          layout.family->get_first_speeded_position(section, layout.min_section_lengths[section.part]);
      for (std::size_t i = 0; i < section.items.size(); ++i) {
        if (section.positions[i] >= first) can_be_speeded[section.items[i]] = true;
      }
    }
  }
  std::vector<bool> is_inactive(layout.size());
  for (const Index b : layout.item_blocks) {
    const Block& block = layout.blocks[b];
    const bool is_only_speeded = b == layout.speeded_block && block.is_speededness_parameter;
    for (Index item = 0, index = block.first; item < block.size(); ++item, ++index) {
      if (!std::isnan(fixed[index])) continue;
      is_inactive[index] = layout.is_excluded[item] || (is_only_speeded && !can_be_speeded[item]);
      if (!block.estimated || is_inactive[index]) fixed[index] = block.default_value;
    }
  }
  return is_inactive;
}

void fix_ability_scale(ParameterLayout& layout, const std::vector<bool>& is_inactive, Vector& fixed) {
  const auto count_fixed_values = [&](Index b) {
    const Block& block = layout.blocks[b];
    std::set<double> distinct;
    for (Index k = block.first; k < block.end(); ++k) {
      const bool is_ignored =
          is_inactive[k] || (block.is_item_parameter() && layout.is_excluded[k - block.first]);
      if (!std::isnan(fixed[k]) && !is_ignored) distinct.insert(fixed[k]);
    }
    return distinct.size();
  };
  const auto fix_unless = [&](bool is_determined, Index b) {
    is_determined = is_determined || count_fixed_values(b) > 0;
    if (!is_determined) fixed[layout.get_index(b)] = layout.blocks[b].default_value;
    layout.blocks[b].estimated = is_determined || layout.design.groups.size() > 1;
  };
  const std::size_t anchor_count = count_fixed_values(kDifficulty);
  fix_unless(anchor_count > 0, kThetaMean);
  fix_unless(!layout.core.has_discrimination || anchor_count > 1 || count_fixed_values(kDiscrimination) > 0,
             kThetaVar);
}

}  // namespace speedirt
