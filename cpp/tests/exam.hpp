#pragma once

// The simulated exam that the tests share.

#include <algorithm>
#include <cstdlib>
#include <speedirt/speedirt.hpp>
#include <stdexcept>
#include <string>
#include <vector>

namespace exam {

inline constexpr std::size_t kItems = 24;

inline speedirt::Model make_model(const std::string& family = "gradual") {
  return {.family = family, .core = "1pl-g"};
}

inline std::vector<std::string> make_item_names() {
  std::vector<std::string> names(kItems, "q");
  for (std::size_t i = 0; i < kItems; ++i) names[i] += std::to_string(i + 1);
  return names;
}

inline speedirt::Parameters make_parameters() {
  return {{"difficulty", {-1}}, {"guessing", {0.2}},    {"theta_var", {1}},   {"eta_alpha", {2}},
          {"eta_beta", {2}},    {"log_rate_mean", {1}}, {"log_rate_var", {1}}};
}

inline speedirt::Calibration make_calibration() {
  return {make_model(), make_item_names(), make_parameters()};
}

inline speedirt::Responses simulate_responses() { return make_calibration().simulate(2000, 1).responses; }

inline speedirt::Control make_control(int threads) { return {.threads = threads}; }

class ScopedSimdLevel {
 public:
  explicit ScopedSimdLevel(const std::string& level) { set_level(level.c_str()); }
  ~ScopedSimdLevel() { set_level(""); }

 private:
  static void set_level(const char* level) {
#ifdef _WIN32
    _putenv_s("SPEEDIRT_SIMD", level);
#else
    setenv("SPEEDIRT_SIMD", level, 1);
#endif
  }
};

inline std::vector<double> get_column(const speedirt::Columns& columns, const std::string& name) {
  const auto match = std::ranges::find(columns, name, &speedirt::Columns::value_type::first);
  if (match == columns.end()) throw std::out_of_range(name);
  return match->second;
}

}  // namespace exam
