#include <doctest/doctest.h>

#include <climits>
#include <cmath>
#include <cstdint>
#include <tuple>

#include "exam.hpp"

using namespace speedirt;
using doctest::Contains;

TEST_CASE("invalid responses throw a DataError") {
  Responses responses = exam::simulate_responses();
  SUBCASE("a short row") { responses.cells.pop_back(); }
  SUBCASE("an unknown code") { responses.cells[5] = 9; }
  SUBCASE("no items") { responses.items.clear(); }
  SUBCASE("no examinees") { responses.cells.clear(); }
  SUBCASE("no wrong answer") { std::ranges::fill(responses.cells, cell::right); }
  CHECK_THROWS_AS(fit(exam::make_model(), responses), DataError);
}

TEST_CASE("the error message names an invalid model field or option") {
  Model model = exam::make_model();
  FitOptions options;
  Control control;
  const char* expected = "";
  SUBCASE("family") { model.family = expected = "sudden"; }
  SUBCASE("core") { model.core = expected = "4pl"; }
  SUBCASE("parameter") { model.fixed[expected = "slope"] = {1}; }
  SUBCASE("range") { model.fixed[expected = "guessing"] = {1.5}; }
  SUBCASE("length") { model.fixed[expected = "difficulty"] = {0, 1}; }
  SUBCASE("prior") { model.priors["guessing"].emplace_back().distribution = expected = "cauchy"; }
  SUBCASE("accuracy") {
    options.accuracy = 0;
    expected = "accuracy";
  }
  SUBCASE("threads") {
    control.threads = -1;
    expected = "threads";
  }
  CHECK_THROWS_WITH_AS(fit(model, exam::simulate_responses(), options, control), Contains(expected),
                       std::invalid_argument);
}

TEST_CASE("a calibration needs every parameter, its own items and some examinees") {
  Parameters values = exam::make_parameters();
  values.erase("eta_beta");
  CHECK_THROWS_WITH_AS(Calibration(exam::make_model(), exam::make_item_names(), values), Contains("eta_beta"),
                       std::invalid_argument);
  Responses responses = exam::simulate_responses();
  responses.items[0] = "other";
  CHECK_THROWS_AS(std::ignore = exam::make_calibration().score(responses), DataError);
  CHECK_THROWS_AS(std::ignore = exam::make_calibration().simulate(0, 1), std::invalid_argument);
}

TEST_CASE("an inconsistent design throws a DataError") {
  Responses responses = exam::make_calibration().simulate(20, 1).responses;
  Design& design = responses.design;
  Section& section = design.forms[0][0];
  SUBCASE("an item past the last") { section.items[0] = exam::kItems; }
  SUBCASE("a negative item") { section.items[0] = -1; }
  SUBCASE("an item twice") { section.items[0] = 1; }
  SUBCASE("too few positions") { section.positions.pop_back(); }
  SUBCASE("positions out of order") { section.positions[3] = 1; }
  SUBCASE("a position past the end") { section.length = 5; }
  SUBCASE("a negative length") { section = {{}, {}, -1, 0}; }
  SUBCASE("a huge length") { section.length = PTRDIFF_MAX; }
  SUBCASE("an unknown section") { section.part = 1; }
  SUBCASE("no sections") { design.sections.clear(); }
  SUBCASE("no groups") { design.groups.clear(); }
  SUBCASE("an unknown constructed item") { design.constructed = {99}; }
  SUBCASE("too many shares") { design.shares = {1, 1}; }
  SUBCASE("a share of NaN") { design.shares = {NAN}; }
  SUBCASE("too few forms") { responses.form.pop_back(); }
  SUBCASE("an unknown form") { responses.form[0] = 1; }
  SUBCASE("a negative group") { responses.group[0] = -1; }
  SUBCASE("too few weights") { responses.weights = {1}; }
  SUBCASE("a negative weight") { responses.weights.assign(20, -1); }
  SUBCASE("weights that underflow in float") { responses.weights.assign(20, 1e-300); }
  SUBCASE("weights whose total overflows a count") { responses.weights.assign(20, 9e14); }
  CHECK_THROWS_AS(fit(exam::make_model(), responses), DataError);
  CHECK_THROWS_AS(sample(exam::make_model(), responses), DataError);
  CHECK_THROWS_AS(std::ignore = exam::make_calibration().score(responses), DataError);
  CHECK_THROWS_AS(std::ignore = exam::make_calibration().replicate(responses, 1), DataError);
}

TEST_CASE("draws are checked like any other values") {
  Parameters draws{{"difficulty", std::vector<double>(2 * exam::kItems)}};
  const char* expected = "theta_var";
  SUBCASE("count") { draws[expected] = {1, 1, 1}; }
  SUBCASE("below the range") { draws[expected] = {1, -1}; }
  SUBCASE("overflow") { draws[expected = "log_rate_var"] = {1, 1e300}; }
  SUBCASE("none") { draws.erase(expected = "difficulty"); }
  CHECK_THROWS_WITH_AS(std::ignore = exam::make_calibration().with_draws(draws), Contains(expected),
                       std::invalid_argument);
}

namespace {

void check_rejected(const char* expected, auto call) {
  CHECK_THROWS_WITH_AS(std::ignore = call(), Contains(expected), DataError);
}

// Two examinees on each of `form_count` disjoint forms of 100 items.
Responses make_item_bank(std::ptrdiff_t form_count) {
  Responses responses;
  responses.items.resize(100 * form_count);
  responses.cells.assign(2 * form_count * responses.items.size(), cell::absent);
  for (std::ptrdiff_t f = 0; f < form_count; ++f) {
    Section section{{}, {}, 100, 0};
    for (std::ptrdiff_t i = 0; i < 100; ++i) {
      section.items.push_back((100 * f) + i);
      section.positions.push_back(i + 1);
      for (const std::uint8_t code : {cell::wrong, cell::right})
        responses.cells[(((2 * f) + code) * 100 * form_count) + section.items[i]] = code;
    }
    responses.design.forms.push_back({section});
    responses.form.insert(responses.form.end(), 2, static_cast<std::int32_t>(f));
  }
  return responses;
}

}  // namespace

TEST_CASE("a design that exceeds the limits is rejected") {
  using Names = std::vector<std::string>;
  Design design;
  Model model = exam::make_model("hybrid");
  Names items = exam::make_item_names();
  const char* expected = "";
  SUBCASE("items") {
    items.resize(limits::items + 1);
    expected = "20,001 items, and the limit is 20,000";
  }
  SUBCASE("items on a form") {
    items.resize(limits::items_on_form + 1);
    expected = "items on one form";
  }
  SUBCASE("groups") {
    design.groups.resize(limits::groups + 1);
    expected = "1,001 groups";
  }
  SUBCASE("sections") {
    design.sections.resize(limits::sections + 1);
    expected = "timed sections";
  }
  SUBCASE("forms by groups") {
    design.forms.resize(101);
    design.groups.resize(limits::groups);
    expected = "pairs of a form and a group";
  }
  SUBCASE("classes by groups") {
    design.forms = {{{{0}, {1}, limits::positions, 0}}};
    design.groups.resize(limits::groups);
    expected = "or more parameters";
  }
  check_rejected(expected, [&] { return parameters(model, items, design); });
}

TEST_CASE("a call that exceeds the limits is rejected before it computes") {
  const Calibration calibration = exam::make_calibration();
  Responses responses = calibration.simulate(20000, 1).responses;
  check_rejected("examinees", [&] { return calibration.simulate(SIZE_MAX, 1); });
  check_rejected("cells", [&] {
    return Calibration(exam::make_model(), std::vector<std::string>(100), exam::make_parameters())
        .simulate(limits::examinees, 1);
  });
  check_rejected("plausible values of each",
                 [&] { return calibration.plausible_values(responses, SIZE_MAX, 1); });
  check_rejected("These plausible values",
                 [&] { return calibration.plausible_values(responses, 100000, 1); });
  check_rejected("information matrices", [&] { return fit(Model{}, make_item_bank(150)); });
  check_rejected("information matrices", [&] { return sample(Model{}, make_item_bank(150)); });
  check_rejected("These draws", [&] { return sample(exam::make_model(), responses, {.draws = INT_MAX}); });
  check_rejected("These draws", [&] { return sample(exam::make_model(), responses, {.warmup = INT_MAX}); });
  responses.weights.assign(20000, 100);
  check_rejected("chains' scores",
                 [&] { return sample(exam::make_model(), responses, {.sampler = "gibbs", .chains = 256}); });
  check_rejected("tables of the classes", [&] {
    const Design design{.forms = {{{{0, 1}, {1, limits::positions}, limits::positions, 0}}}};
    const Parameters values{
        {"difficulty", {0}}, {"chance", {0.2}}, {"share", {1.0 / 15000}}, {"discrimination", {1}}};
    return Calibration({"hybrid"}, {"a", "b"}, values, design).speed_loss();
  });
}
