// The guarantees of docs/embedding.md.

#include <doctest/doctest.h>

#include <future>
#include <set>
#include <tuple>

#include "exam.hpp"
#include "families.hpp"

using namespace speedirt;

TEST_CASE("every family is simulated, fitted, sampled and scored through the public headers") {
  for (const exam::Variant& variant : exam::make_variants()) {
    if (variant.name != variant.family) continue;
    CAPTURE(variant.name);
    const Responses responses = variant.make_calibration(10).simulate(200, 1).responses;
    std::set<std::string, std::less<>> stages;
    Control control = exam::make_control(1);
    control.progress = [&](std::string_view stage, double) { stages.emplace(stage); };

    const Fit result = fit(variant.make_model(), responses, {.standard_errors = false}, control);
    CHECK_FALSE(stages.empty());
    const Posterior posterior =
        sample(variant.make_model(), responses, {.chains = 1, .draws = 20, .warmup = 8, .seed = 1}, control);
    CHECK(stages.contains("chain 1"));
    CHECK(posterior.draws.at("difficulty").size() == 20 * 10);

    const Calibration calibration =
        Calibration(variant.make_model(), responses.items, result.estimate).with_draws(posterior.draws);
    const Columns bounds =
        calibration.loss_intervals(variant.make_calibration(10).simulate(1, 2).responses, {}, control);
    CHECK(bounds[0].second[0] <= bounds[1].second[0]);
    const Scorer scorer(calibration);
    const auto score_theta = [&](std::uint8_t code) {
      return scorer.score(std::vector(10, code)).at("theta");
    };
    CHECK(score_theta(cell::right) > score_theta(cell::wrong));
  }
}

TEST_CASE("each kind of call can be cancelled") {
  const Responses responses = exam::simulate_responses();
  Control control;
  control.cancelled = [] { return true; };
  CHECK_THROWS_AS(fit(exam::make_model(), responses, {}, control), Cancelled);
  CHECK_THROWS_AS(sample(exam::make_model(), responses, {.sampler = "nuts"}, control), Cancelled);
  CHECK_THROWS_AS(sample(exam::make_model(), responses, {.sampler = "gibbs"}, control), Cancelled);
  CHECK_THROWS_AS(std::ignore = exam::make_calibration().score(responses, control), Cancelled);
  CHECK_THROWS_AS(std::ignore = exam::make_calibration().simulate(100, 1, control), Cancelled);
  CHECK_THROWS_AS(Scorer(exam::make_calibration(), control), Cancelled);
}

TEST_CASE("fits on a host's own threads are independent") {
  const Responses responses = exam::make_calibration().simulate(300, 1).responses;
  const auto fit_difficulty = [&](const char* family) {
    return fit(exam::make_model(family), responses).estimate.at("difficulty");
  };
  auto gradual = std::async(std::launch::async, fit_difficulty, "gradual");
  auto hybrid = std::async(std::launch::async, fit_difficulty, "hybrid");
  gradual.wait();
  hybrid.wait();
  CHECK(gradual.get() == fit_difficulty("gradual"));
  CHECK(hybrid.get() == fit_difficulty("hybrid"));
}
