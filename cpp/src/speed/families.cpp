#include "parameters/lookup.hpp"
#include "speed/family.hpp"

namespace speedirt {

std::unique_ptr<Family> make_logistic(Options& options);
std::unique_ptr<Family> make_gradual_change(Options& options);
std::unique_ptr<Family> make_harder_later(Options& options);
std::unique_ptr<Family> make_hybrid(Options& options);
std::unique_ptr<Family> make_mixture_rasch(Options& options);

std::unique_ptr<Family> make_family(const std::string& name, Options& options) {
  using Factory = std::unique_ptr<Family> (*)(Options&);
  const std::map<std::string, Factory> factories{{"logistic", make_logistic},
                                                 {"gradual", make_gradual_change},
                                                 {"harder-later", make_harder_later},
                                                 {"hybrid", make_hybrid},
                                                 {"mixture-rasch", make_mixture_rasch}};
  return look_up(factories, name, "family")(options);
}

}  // namespace speedirt
