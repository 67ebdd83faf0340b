#include <numeric>

#include "mcmc/gibbs/families.hpp"
#include "mcmc/sampler.hpp"
#include "support/text.hpp"

namespace speedirt {
namespace {

[[noreturn]] void throw_unsupported(const std::string& feature) {
  throw std::invalid_argument("The Gibbs sampler does not support " + feature + ". Use sampler=\"nuts\".");
}

}  // namespace

gibbs::FamilyDescriptor gibbs::find_family(const Model& model) {
  auto families = std::apply([](auto... each) { return std::array{each.get_descriptor()...}; }, Families{});
  std::string unsupported = format_text("the ", model.family, " model");
  for (Index index = 0; FamilyDescriptor& family : families) {
    family.family_index = index++;
    Options options(model.options);
    if (family.name != model.family) continue;
    if (!family.required_option.empty() && options.consume(family.required_option) == 0) continue;
    options.consume("shared_speed");  // there is one group
    for (const std::string& name : family.ignored_options) options.consume(name);
    const auto enabled =
        std::ranges::find_if(options.unconsumed(), [](const auto& pair) { return pair.second != 0; });
    if (enabled == options.unconsumed().end()) return family;
    unsupported = format_text("the option ", enabled->first);
  }
  throw_unsupported(unsupported);
}

void check_gibbs_support(const Model& model, const Responses& responses) {
  constexpr double kMaxExaminees = 2e6;  // in warm-up, each takes about 400 bytes per chain
  gibbs::find_family(model);
  const Design& design = responses.design;
  if (design.models_blanks) throw_unsupported("modelled blanks");
  if (design.forms.size() > 1) throw_unsupported("several forms");
  if (design.groups.size() > 1) throw_unsupported("several groups");
  if (design.sections.size() > 1 || (!design.forms.empty() && design.forms[0].size() > 1))
    throw_unsupported("several sections");
  const auto& weights = responses.weights;
  const double count = weights.empty() ? responses.examinees() : std::reduce(weights.begin(), weights.end());
  if (count > kMaxExaminees) throw_unsupported("more than 2,000,000 examinees, counted with their weights");
}

}  // namespace speedirt
