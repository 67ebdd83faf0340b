#include "items/item_model.hpp"
#include "parameters/lookup.hpp"

namespace speedirt {

std::unique_ptr<ItemModel> make_3pl(const Core& core, const Family& family, bool models_blanks);

Core find_core(const std::string& name) {
  const Core rasch{make_3pl, false, false, false, {"1pl-g", "2pl", "2pl-g", "3pl"}};
  return look_up<Core>({{"1pl", rasch},
                        {"rasch", rasch},
                        {"1pl-g", {make_3pl, false, true, true, {"2pl-g", "3pl"}}},
                        {"2pl", {make_3pl, true, false, false, {"2pl-g", "3pl"}}},
                        {"2pl-g", {make_3pl, true, true, true, {"3pl"}}},
                        {"3pl", {make_3pl, true, true, false, {}}}},
                       name, "core");
}

}  // namespace speedirt
