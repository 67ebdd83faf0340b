// Simulates an exam, calibrates it, and scores one new examinee. compare.py does the same in Python.

#include <iostream>
#include <speedirt/speedirt.hpp>

int main() {
  constexpr int kItems = 40;
  std::vector<std::string> items;
  std::vector<double> difficulty;
  for (int i = 0; i < kItems; ++i) {
    items.push_back("item" + std::to_string(i + 1));
    difficulty.push_back(-2 + (0.5 * (i % 5)));
  }
  speedirt::Model model;
  model.family = "gradual";
  model.core = "1pl-g";

  // A real program would fill `speedirt::Responses` with its own response codes.
  const speedirt::Calibration truth(model, items,
                                    {{"difficulty", difficulty},
                                     {"guessing", {0.2}},
                                     {"theta_var", {1}},
                                     {"eta_alpha", {4}},
                                     {"eta_beta", {2}},
                                     {"log_rate_mean", {1}},
                                     {"log_rate_var", {1}}});
  const speedirt::Responses responses = truth.simulate(2000, /*seed=*/1).responses;

  const speedirt::Fit fit = speedirt::fit(model, responses);
  for (const std::string& problem : fit.problems) std::cerr << problem << '\n';
  if (!fit.converged) return 1;

  // Construct the Scorer once, and reuse it for every submission.
  const speedirt::Scorer scorer(
      speedirt::Calibration(model, items, fit.estimate).with_fit_error(fit.error_draws, fit.loss_withheld));
  std::vector<std::uint8_t> submission;
  for (const char answer : std::string("1111011111111101111011110111010000100000"))
    submission.push_back(answer == '1' ? speedirt::cell::right : speedirt::cell::wrong);

  std::cout.precision(12);
  std::cout << "loglik " << fit.loglik << '\n';
  for (const auto& [name, value] : scorer.score(submission)) std::cout << name << ' ' << value << '\n';
}
