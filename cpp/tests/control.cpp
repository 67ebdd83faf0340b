#include <doctest/doctest.h>

#include <atomic>
#include <chrono>
#include <cmath>
#include <thread>

#include "exam.hpp"

using namespace speedirt;

TEST_CASE("results are bit-identical at any thread count") {
  const Responses responses = exam::simulate_responses();
  const Fit serial = fit(exam::make_model(), responses, {}, exam::make_control(1));
  const Columns scores = exam::make_calibration().score(responses, exam::make_control(1));
  for (const int threads : {2, 5}) {
    const Fit parallel = fit(exam::make_model(), responses, {}, exam::make_control(threads));
    CHECK(parallel.loglik == serial.loglik);
    CHECK(parallel.estimate == serial.estimate);
    CHECK(parallel.covariance == serial.covariance);
    CHECK(exam::make_calibration().score(responses, exam::make_control(threads)) == scores);
  }
}

TEST_CASE("every instruction set finds the same optimum") {
  const Responses responses = exam::simulate_responses();
  const Fit expected = fit(exam::make_model(), responses);
  for (const std::string& level : simd_levels()) {
    const exam::ScopedSimdLevel simd(level);
    REQUIRE(simd_level() == level);
    CHECK(2 * std::abs(fit(exam::make_model(), responses).loglik - expected.loglik) < FitOptions().accuracy);
  }
}

TEST_CASE("an unknown instruction set is rejected") {
  const exam::ScopedSimdLevel simd("mmx");
  CHECK_THROWS_AS(fit(exam::make_model(), exam::simulate_responses()), std::invalid_argument);
}

TEST_CASE("callbacks run on the calling thread, and can cancel") {
  const std::thread::id caller = std::this_thread::get_id();
  for (const int threads : {1, 3}) {
    std::atomic<int> report_count = 0;
    std::atomic<bool> called_off_thread = false;
    const auto record_thread = [&] {
      if (std::this_thread::get_id() != caller) called_off_thread = true;
    };
    Control control = exam::make_control(threads);
    control.progress = [&](std::string_view, double) {
      record_thread();
      ++report_count;
      // `cancelled` is polled at intervals, within which a fast machine could finish.
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    };
    control.cancelled = [&] {
      record_thread();
      return report_count > 1;
    };
    CHECK_THROWS_AS(fit(exam::make_model(), exam::simulate_responses(), {}, control), Cancelled);
    CHECK_FALSE(called_off_thread);
  }
}
