#include <doctest/doctest.h>

#include <cmath>

#include "exam.hpp"

using namespace speedirt;

namespace {

constexpr std::size_t kExamineeCount = 10000;

// `term(p)` has expectation 0, so its sum lies within four standard errors of 0.
template <class Term>
void check_zero_mean(const Term& term) {
  double sum = 0;
  double squares = 0;
  for (std::size_t p = 0; p < kExamineeCount; ++p) {
    sum += term(p);
    squares += term(p) * term(p);
  }
  CHECK(std::abs(sum) < 4 * std::sqrt(squares));
}

}  // namespace

TEST_CASE("a simulation depends on its seed alone") {
  const Calibration truth = exam::make_calibration();
  const Simulation first = truth.simulate(kExamineeCount, 1, exam::make_control(1));
  const Simulation second = truth.simulate(kExamineeCount, 1, exam::make_control(3));
  CHECK(first.responses.examinees() == kExamineeCount);
  CHECK(first.responses.items == exam::make_item_names());
  CHECK(first.responses.cells == second.responses.cells);
  CHECK(first.traits == second.traits);
  CHECK(first.responses.cells != truth.simulate(kExamineeCount, 2).responses.cells);
}

TEST_CASE("scores are unbiased for the simulated traits, with calibrated standard errors") {
  const Simulation simulation = exam::make_calibration().simulate(kExamineeCount, 1);
  const Columns scores = exam::make_calibration().score(simulation.responses);
  for (const std::string name : {"theta", "eta", "log_rate"}) {
    CAPTURE(name);
    const std::vector<double> trait = exam::get_column(simulation.traits, name);
    const std::vector<double> mean = exam::get_column(scores, name);
    const std::vector<double> sd = exam::get_column(scores, name + "_se");
    check_zero_mean([&](std::size_t p) { return trait[p] - mean[p]; });
    check_zero_mean([&](std::size_t p) { return std::pow(trait[p] - mean[p], 2) - (sd[p] * sd[p]); });
  }
}

TEST_CASE("the likelihoods of all patterns on the last items sum to one") {
  constexpr std::size_t kObservedCount = 6;
  Responses all;
  all.items = exam::make_item_names();
  for (std::size_t pattern = 0; pattern < (1U << kObservedCount); ++pattern) {
    all.cells.insert(all.cells.end(), exam::kItems - kObservedCount, cell::absent);
    for (std::size_t i = 0; i < kObservedCount; ++i) all.cells.push_back((pattern >> i) & 1U);
  }
  double total = 0;
  for (const double loglik : exam::make_calibration().person_loglik(all)) total += std::exp(loglik);
  CHECK(total == doctest::Approx(1));
}

TEST_CASE("the speed loss increases with position") {
  const std::vector<double> loss = exam::make_calibration().speed_loss();
  CHECK(std::ranges::is_sorted(loss));
  CHECK(loss.front() >= 0);
  CHECK(loss.back() > loss.front());
}

TEST_CASE("on a very long test, an examinee scores the same alone as among others") {
  const Calibration long_test(Model{.core = "1pl"}, std::vector<std::string>(2000),
                              {{"difficulty", {0}}, {"theta_var", {1}}});
  const Responses all = long_test.simulate(20, 1).responses;
  const Responses first{all.items, {all.cells.begin(), all.cells.begin() + 2000}};
  CHECK(exam::get_column(long_test.score(first), "theta")[0] ==
        doctest::Approx(exam::get_column(long_test.score(all), "theta")[0]));
}
