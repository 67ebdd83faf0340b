#pragma once

// A calibration of each family, for the tests and for bench/core.cpp.

#include <map>
#include <speedirt/speedirt.hpp>
#include <string>
#include <vector>

namespace exam {

struct Variant {
  std::string name, family, core;
  std::map<std::string, int> options;
  speedirt::Parameters speed;

  [[nodiscard]] speedirt::Model make_model() const {
    return {.family = family, .core = core, .options = options};
  }

  // Difficulties run from -2 to 1 and discriminations from 0.8 to 1.6, in no order.
  [[nodiscard]] speedirt::Calibration make_calibration(std::size_t item_count,
                                                       const speedirt::Design& design = {}) const {
    std::vector<std::string> items;
    speedirt::Parameters values = speed;
    for (std::size_t i = 0; i < item_count; ++i) {
      items.push_back(std::to_string(i + 1));
      values["difficulty"].push_back(-2 + (static_cast<double>(i * 7 % 11) * 0.3));
      if (core != "1pl") values["discrimination"].push_back(0.8 + (static_cast<double>(i % 5) * 0.2));
    }
    if (design.models_blanks) values["omit"] = {0.2};
    if (design.models_blanks && family != "logistic") values["omit_speeded"] = {0.6};
    return {make_model(), items, values, design};
  }
};

inline std::vector<Variant> make_variants() {
  const speedirt::Parameters gradual{{"guessing", {0.2}},
                                     {"eta_alpha", {9}},
                                     {"eta_beta", {2}},
                                     {"log_rate_mean", {0}},
                                     {"log_rate_var", {1}}};
  speedirt::Parameters copula = gradual;
  copula.insert({{"theta_eta_corr", {0.3}}, {"theta_rate_corr", {-0.2}}, {"eta_rate_corr", {0.1}}});
  const speedirt::Parameters harder_later{
      {"guessing", {0.2}}, {"tau_mean", {0}}, {"tau_var", {1}}, {"theta_tau_corr", {0.5}}, {"rate", {1}}};
  speedirt::Parameters person_rate = harder_later;
  person_rate.erase("rate");
  person_rate.insert({{"log_rate_mean", {0}}, {"log_rate_var", {0.5}}});
  return {{"logistic", "logistic", "3pl", {}, {{"guessing", {0.2}}}},
          {"gradual", "gradual", "2pl-g", {}, gradual},
          {"gradual, correlated", "gradual", "2pl-g", {{"correlated", 1}}, copula},
          {"gradual, learning", "gradual", "2pl-g", {{"learning", 1}}, gradual},
          {"harder-later", "harder-later", "3pl", {}, harder_later},
          {"harder-later, person_rate", "harder-later", "3pl", {{"person_rate", 1}}, person_rate},
          {"hybrid", "hybrid", "2pl", {{"classes", 5}}, {{"chance", {0.25}}, {"share", {0.2}}}},
          {"mixture-rasch",
           "mixture-rasch",
           "1pl",
           {},
           {{"theta_var", {1}},
            {"speeded_difficulty", {2}},
            {"speeded_share", {0.2}},
            {"speeded_theta_mean", {-0.3}},
            {"speeded_theta_var", {1}}}}};
}

}  // namespace exam
