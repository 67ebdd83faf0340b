#include <doctest/doctest.h>

#include <cmath>
#include <future>
#include <tuple>

#include "exam.hpp"
#include "families.hpp"

using namespace speedirt;
using doctest::Contains;

namespace {

std::span<const std::uint8_t> get_row(const Responses& responses, std::size_t p) {
  return std::span(responses.cells).subspan(p * responses.items.size(), responses.items.size());
}

void check_agreement(const Calibration& calibration, const Scorer& scorer, const Responses& responses,
                     double tolerance = 1e-9) {
  const Columns columns = calibration.score(responses);
  for (std::size_t p = 0; p < responses.examinees(); ++p) {
    const Scores scores = scorer.score(get_row(responses, p), responses.form[p], responses.group[p]);
    REQUIRE(scores.size() == columns.size());
    for (const auto& column : columns) {
      CAPTURE(column.first);
      const double expected = column.second[p];
      const double actual = scores.at(column.first);
      CHECK((std::isnan(expected) ? std::isnan(actual) : std::abs(actual - expected) < tolerance));
    }
  }
}

// Simulated rows, of which the first four are all correct, all wrong, partly absent and all absent.
Responses simulate_with_extremes(const Calibration& calibration) {
  Responses responses = calibration.simulate(12, 1).responses;
  const std::size_t items = responses.items.size();
  for (std::size_t i = 0; i < items; ++i) {
    const auto set_code = [&](std::size_t p, std::uint8_t code) {
      if (std::uint8_t& current = responses.cells[(p * items) + i]; current != cell::absent) current = code;
    };
    set_code(0, cell::right);
    set_code(1, cell::wrong);
    if (i % 3 == 0) set_code(2, cell::absent);
    set_code(3, cell::absent);
  }
  return responses;
}

// Twelve items in two groups. The second form has one of the two sections, reversed and with a gap.
Design make_two_form_design(bool models_blanks) {
  Design design;
  design.models_blanks = models_blanks;
  design.sections = {"first", "second"};
  design.groups = {"a", "b"};
  design.forms = {
      {{{0, 1, 2, 3, 4, 5}, {1, 2, 3, 4, 5, 6}, 6, 0}, {{6, 7, 8, 9, 10, 11}, {1, 2, 3, 4, 5, 6}, 6, 1}},
      {{{11, 10, 8, 7, 6}, {1, 2, 4, 5, 6}, 6, 1}}};
  return design;
}

}  // namespace

TEST_CASE("a scorer gives the calibration's scores, in every family and on every instruction set") {
  for (const std::string& level : simd_levels()) {
    const exam::ScopedSimdLevel forced(level);
    for (exam::Variant variant : exam::make_variants()) {
      CAPTURE(level);
      CAPTURE(variant.name);
      const Calibration single_form = variant.make_calibration(15);
      check_agreement(single_form, Scorer(single_form), simulate_with_extremes(single_form));
      variant.speed["theta_mean"] = {0, 0.5};
      variant.speed["theta_var"] = {1, 1.4};
      const Calibration multi_form =
          variant.make_calibration(12, make_two_form_design(variant.family != "mixture-rasch"));
      check_agreement(multi_form, Scorer(multi_form), simulate_with_extremes(multi_form));
    }
  }
}

TEST_CASE("a scorer averages over draws, skips an item without a difficulty, and takes a new form") {
  Parameters values = exam::make_parameters();
  values["difficulty"].resize(exam::kItems, 0.5);
  values["difficulty"][3] = std::nan("");
  std::vector<double> draws(3 * exam::kItems);
  for (std::size_t k = 0; k < draws.size(); ++k) draws[k] = std::sin(static_cast<double>(k));
  const Calibration posterior = Calibration(exam::make_model(), exam::make_item_names(), values)
                                    .with_draws({{"difficulty", draws}, {"eta_beta", {1, 2, 3}}});
  Responses responses = simulate_with_extremes(posterior);
  responses.cells[3] = cell::right;
  constexpr double kFloatTolerance = 1e-4;  // the calibration scores draws in single precision
  check_agreement(posterior, Scorer(posterior), responses, kFloatTolerance);
  std::ranges::reverse(responses.design.forms[0][0].items);
  check_agreement(posterior, Scorer(posterior, responses.design), responses, kFloatTolerance);
}

TEST_CASE("a scorer rescales a likelihood below the range of a double") {
  const Calibration calibration = exam::make_variants().back().make_calibration(2000);
  const Responses responses = calibration.simulate(2, 1).responses;
  REQUIRE(std::ranges::min(calibration.person_loglik(responses)) < -750);
  check_agreement(calibration, Scorer(calibration), responses);
}

TEST_CASE("a scorer outlives its calibration, and is thread-safe") {
  const Scorer scorer(exam::make_calibration());
  const Responses responses = exam::simulate_responses();
  const auto score_rows = [&] {
    std::vector<Scores> scores(20);
    for (std::size_t p = 0; p < scores.size(); ++p) scores[p] = scorer.score(get_row(responses, p));
    return scores;
  };
  std::vector<std::future<std::vector<Scores>>> futures(3);
  for (auto& future : futures) future = std::async(std::launch::async, score_rows);
  const std::vector<Scores> expected = score_rows();
  for (auto& future : futures) CHECK(future.get() == expected);
}

TEST_CASE("a scorer's error messages name the invalid argument") {
  exam::Variant variant = exam::make_variants().front();
  variant.speed["theta_mean"] = {0, 0.5};
  variant.speed["theta_var"] = {1};
  const Scorer scorer(variant.make_calibration(12, make_two_form_design(false)));
  std::vector<std::uint8_t> cells(12, cell::right);
  std::size_t form = 0;
  std::size_t group = 0;
  const char* expected_message = "";
  SUBCASE("a short row") { cells.pop_back(), expected_message = "12 items, not 11"; }
  SUBCASE("an unknown code") { cells[4] = 9, expected_message = "Item 5 has the code 9"; }
  SUBCASE("a blank that is not modelled") {
    cells[4] = cell::blank, expected_message = "Item 5 has the code 2";
  }
  SUBCASE("responses to another form") { form = 1, expected_message = "Item 1 is not on form 1"; }
  SUBCASE("an unknown form") { form = 2, expected_message = "no form 2"; }
  SUBCASE("an unknown group") { group = 2, expected_message = "group 2"; }
  CHECK_THROWS_WITH_AS(std::ignore = scorer.score(cells, form, group), Contains(expected_message), DataError);
}

TEST_CASE("a scorer reports a fit's loss as the calibration does") {
  const Responses responses = exam::make_calibration().simulate(400, 1).responses;
  const Fit result = fit(exam::make_model(), responses);
  REQUIRE_FALSE(result.loss_withheld);
  const Calibration at_mode(exam::make_model(), responses.items, result.estimate);
  const Responses extremes = simulate_with_extremes(at_mode);
  const Calibration averaged = at_mode.with_fit_error(result.error_draws, false);
  CHECK(averaged.score(extremes).back().second[1] != at_mode.score(extremes).back().second[1]);
  check_agreement(averaged, Scorer(averaged), extremes, 1e-4);
  const Calibration withheld = at_mode.with_fit_error({}, true);
  check_agreement(withheld, Scorer(withheld), extremes);
  CHECK(std::isnan(Scorer(withheld).score(get_row(extremes, 1)).at("points_lost")));
  CHECK(std::isnan(withheld.speed_loss()[0]));
}
