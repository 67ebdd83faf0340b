#include <pybind11/eigen.h>

#include <numeric>
#include <span>
#include <utility>

#include "convert.hpp"
#include "data/design.hpp"
#include "likelihood/likelihood.hpp"
#include "model/coordinates.hpp"
#include "model/log_prior.hpp"
#include "model/validation.hpp"
#include "support/memory_limits.hpp"
#include "support/text.hpp"

namespace speedirt::bindings {
namespace {

using namespace py::literals;

constexpr Index kAny = -1;

void require(bool condition, std::string_view name) {
  if (!condition) throw std::invalid_argument(format_text(name, " is out of shape or range."));
}

// Converts `object` to an array, which must have this shape and every value in [low, high].
template <class T = double>
Array<T> read_array(const py::handle& object, const char* name, std::initializer_list<Index> shape,
                    double low = -1e6, double high = 1e6) {
  const auto array = Array<T>::ensure(object);
  const auto matches = [](Index expected, Index actual) {
    return expected == kAny ? std::cmp_less_equal(actual, limits::examinees) : expected == actual;
  };
  require(array && std::ranges::equal(shape, std::span(array.shape(), array.ndim()), matches), name);
  const auto is_in_range = [&](double value) { return value >= low && value <= high; };
  require(std::ranges::all_of(std::span(array.data(), array.size()), is_in_range), name);
  return array;
}

// Runs the kernel on arbitrary tables. Each section is a dict of the arrays of kernel/tables.hpp, with I
// items, S speed nodes and T ability nodes.
py::dict run_kernel(const py::object& codes_object, const py::object& weights_object,
                    const std::vector<py::dict>& arrays, const py::object& ability_object, bool use_double,
                    int threads) {
  const auto codes = read_array<std::uint8_t>(codes_object, "cells", {kAny, kAny});
  const auto weights = read_array(weights_object, "weights", {codes.shape(0)}, 1e-6);
  const auto ability_functions = read_array(ability_object, "of_ability", {kAny, kAny});
  const Index T = ability_functions.shape(1);
  require(T > 0 && T % kNodeAlignment == 0, "of_ability");
  require(codes.size() > 0, "cells");
  require(!arrays.empty(), "sections");
  const Index outcome_count = read_array(arrays[0]["worked"], "worked", {kAny, kAny, kAny}).shape(1);
  require(outcome_count == 2 || outcome_count == 3, "worked");

  std::vector<Section> sections;
  Tables tables{T, outcome_count, {}};
  std::vector<TableJacobian> jacobian;
  NodeFunctions functions{ability_functions.shape(0),
                          read_array(arrays[0]["functions"], "functions", {kAny, kAny}).shape(1),
                          to_vector(ability_functions),
                          {}};
  double size = 0;
  for (const py::dict& input : arrays) {
    const auto read_field = [&](const char* name, std::initializer_list<Index> shape, auto... range) {
      return to_vector(read_array(input[name], name, shape, range...));
    };
    Section& section = sections.emplace_back();
    section.items = to_vector(read_array<Index>(input["items"], "items", {kAny}));
    const Index I = section.length = std::ssize(section.items);
    section.part = std::ssize(sections) - 1;
    for (Index i = 1; i <= I; ++i) section.positions.push_back(i);
    const auto first = read_array<Index>(input["first_rushed"], "first_rushed", {kAny}, 0, multiply_sizes(I));
    const Index S = first.size();
    require(I > 0, "items");
    require(S > 0, "first_rushed");
    tables.sections.push_back({read_field("worked", {I, outcome_count, T}, 0.0, 1.0),
                               read_field("rushed", {I, outcome_count, T}, 0.0, 1.0),
                               read_field("reach", {S, I}, 0.0, 1.0), to_vector(first),
                               read_field("weight", {S, T}, 0.0, 1.0)});
    const auto d_unspeeded = read_array(input["worked_slope"], "worked_slope", {I, outcome_count, kAny, T});
    const auto d_trait = read_array(input["trait_slope"], "trait_slope", {S, kAny, kAny});
    const Index K = d_unspeeded.shape(2), R = d_trait.shape(1), D = d_trait.shape(2);
    require(D > 0, "trait_slope");
    jacobian.push_back({K, R, D, to_vector(d_unspeeded), read_field("rushed_slope", {I, outcome_count, K, T}),
                        read_field("reach_own", {S, I, K}), read_field("reach_trait", {S, I, R}),
                        to_vector(d_trait), read_field("log_weight_slope", {S, D, T})});
    functions.speed.push_back(read_field("functions", {S, functions.speed_function_count}));
    size += multiply_sizes((I * K) + D + R);
  }
  Responses responses{std::vector<std::string>(codes.shape(1)), to_vector(codes)};
  responses.design = {.forms = {sections},
                      .sections = std::vector<std::string>(sections.size()),
                      .models_blanks = outcome_count == 3};
  validate_responses(responses);
  check_memory_limit((6 * size * size) + multiply_sizes(codes.shape(0), functions.count_columns()),
                     "The sums", "Use fewer parameters or functions.");

  std::vector<Index> members(codes.shape(0));
  std::iota(members.begin(), members.end(), 0);
  const Stratum stratum =
      make_stratum(responses.cells, codes.shape(1), sections, members, to_vector(weights));
  TaskExecutor executor({threads, {}, {}});
  const Kernel kernel(stratum, tables, {}, use_double, executor);
  const Integral integral = kernel.integrate(true);
  const InformationSums sums = kernel.compute_information(jacobian, true);
  py::list adjoint;
  for (const SectionTables& table : integral.adjoint.sections) {
    adjoint.append(py::dict(
        "worked"_a = to_array(table.unspeeded_probability), "rushed"_a = to_array(table.speeded_probability),
        "reach"_a = to_array(table.attempt_probability), "weight"_a = to_array(table.weight)));
  }
  return py::dict("pattern"_a = to_array(stratum.pattern_index),
                  "loglik"_a = to_array(integral.pattern_loglik), "adjoint"_a = adjoint,
                  "outer"_a = sums.outer_product, "second"_a = sums.second_derivative,
                  "means"_a = to_array(kernel.compute_posterior_means(functions)));
}

// The log-likelihood, gradient and observed information by every parameter, on a rule adapted to `center`.
py::tuple compute_derivatives(const Model& model, const Responses& responses, const Vector& values,
                              const Vector& center, double tolerance) {
  Specification spec(model, responses.items, validate_responses(responses), ModelUse::kKnown);
  require(values.size() == spec.size(), "values");
  require(center.size() == spec.size(), "center");
  require(tolerance >= 1e-12 && tolerance <= 0.1, "tolerance");
  check_bounds(spec, values);
  check_bounds(spec, center);
  spec.fixed.fill(kNaN);
  const StratifiedData data(
      responses, spec.arrange_forms(spec.design.forms, Values(center.data(), spec.items.size())), true);
  check_information_memory(spec, data, spec.size());
  TaskExecutor executor({1, {}, {}});
  Likelihood likelihood(spec, data, executor);
  likelihood.adapt_quadrature(center, {.tolerance = tolerance, .with_hessian = true});
  const Likelihood::Value value = likelihood.evaluate(values, true);
  return py::make_tuple(value.loglik, value.gradient, likelihood.compute_information(values, true));
}

// The sampler's log prior and its gradient at a point of its coordinates, and the values there.
py::tuple compute_sampling_prior(const Model& model, const Responses& responses, const Vector& point) {
  const Specification spec(model, responses.items, validate_responses(responses), ModelUse::kSample);
  const Coordinates coordinates(spec, Coordinates::Scale::kUnbounded);
  require(point.size() >= coordinates.size(), "point");
  const Vector head = point.head(coordinates.size());
  require(head.allFinite(), "point");
  const Vector values = coordinates.to_values(head);
  Vector gradient;
  const double density = coordinates.add_prior(head, values, Vector::Zero(spec.size()), gradient);
  return py::make_tuple(density, gradient, to_dict(spec.get_named_values(values)));
}

// A fit's log prior, with its gradient and negative Hessian by every parameter.
py::tuple compute_fit_prior(const Model& model, const Responses& responses, const Vector& values) {
  const Specification spec(model, responses.items, validate_responses(responses), ModelUse::kFit);
  require(values.size() == spec.size(), "values");
  check_memory_limit(multiply_sizes(spec.size(), spec.size()), "The Hessian", "Use fewer items.");
  Vector gradient = Vector::Zero(spec.size());
  Matrix information = Matrix::Zero(spec.size(), spec.size());
  const double density = compute_log_prior(spec.joint_prior, values, gradient, &information);
  return py::make_tuple(density, gradient, information);
}

}  // namespace

void bind_internals(py::module_& module) {
  module.attr("LIMITS") = py::dict(
      "examinees"_a = limits::examinees, "cells"_a = limits::cells, "items_on_form"_a = limits::items_on_form,
      "positions"_a = limits::positions, "bytes"_a = static_cast<std::size_t>(limits::bytes));
  module.def("_kernel", &run_kernel);
  module.def("_derivatives", &compute_derivatives);
  module.def("_fit_prior", &compute_fit_prior);
  module.def("_sampling_prior", &compute_sampling_prior);
}

}  // namespace speedirt::bindings
