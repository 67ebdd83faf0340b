#include <doctest/doctest.h>

#include <cmath>
#include <numeric>

#include "exam.hpp"

using namespace speedirt;

TEST_CASE("a fit recovers the true parameters, and makes a calibration with its likelihood") {
  const Responses responses = exam::simulate_responses();
  const Fit result = fit(exam::make_model(), responses);
  REQUIRE(result.converged);
  CHECK(result.examinees == responses.examinees());
  CHECK(result.free.size() == exam::kItems + 6);
  CHECK(result.covariance.size() == result.free.size() * result.free.size());
  for (const auto& parameter : exam::make_parameters()) {
    CAPTURE(parameter.first);
    const std::vector<double>& estimate = result.estimate.at(parameter.first);
    for (std::size_t k = 0; k < estimate.size(); ++k) {
      CHECK(std::abs(estimate[k] - parameter.second[0]) < 4 * result.se.at(parameter.first)[k]);
    }
  }
  const auto compute_loglik = [&](const Calibration& calibration) {
    const std::vector<double> terms = calibration.person_loglik(responses);
    return std::reduce(terms.begin(), terms.end());
  };
  const double recomputed = compute_loglik({exam::make_model(), responses.items, result.estimate});
  CHECK(2 * std::abs(recomputed - result.loglik) < FitOptions().accuracy);
  CHECK(result.loglik > compute_loglik(exam::make_calibration()));
  CHECK(result.loglik > fit(exam::make_model("logistic"), responses).loglik);
}

TEST_CASE("a fixed parameter keeps its value and has no standard error") {
  Model model = exam::make_model("logistic");
  model.fixed["guessing"] = {0.25};
  const Fit result = fit(model, exam::simulate_responses());
  CHECK(result.estimate.at("guessing") == std::vector(exam::kItems, 0.25));
  CHECK(std::isnan(result.se.at("guessing")[0]));
  CHECK(std::ranges::count(result.free, "guessing") == 0);
}

TEST_CASE("a fit that reaches max_iterations reports no convergence") {
  FitOptions options;
  options.max_iterations = 1;
  const Fit result = fit(exam::make_model(), exam::simulate_responses(), options);
  CHECK_FALSE(result.converged);
  CHECK_FALSE(result.problems.empty());
}
