#include <pybind11/eigen.h>

#include "convert.hpp"
#include "kernel/points_lost.hpp"
#include "scoring/node_posterior.hpp"
#include "scoring/simulation.hpp"

namespace speedirt::bindings {
namespace {

using namespace py::literals;
using Progress = std::optional<py::function>;
using Names = std::vector<std::string>;
using Indices = std::vector<std::ptrdiff_t>;
using Arrays = std::map<std::string, Array<double>>;

Parameters to_parameters(const Arrays& arrays) {
  Parameters parameters;
  for (const auto& [name, array] : arrays) parameters[name] = to_vector(array);
  return parameters;
}

// Without this, pybind11 uses uninitialised memory for an object that was created by `__new__` alone.
template <class T>
py::class_<T> bind_class(py::module_& module, const char* name) {
  py::class_<T> bound(module, name);
  py::detail::get_type_info(typeid(T))->operator_new = [](std::size_t) -> void* {
    throw py::type_error("This object was never initialised. Make it by calling its class.");
  };
  return bound;
}

void bind_inputs(py::module_& module) {
  bind_class<Section>(module, "Section").def(py::init<Indices, Indices, std::ptrdiff_t, std::ptrdiff_t>());
  bind_class<Design>(module, "Design")
      .def(py::init<std::vector<std::vector<Section>>, Names, Names, Indices, bool, std::vector<double>>());
  bind_class<Responses>(module, "Responses")
      .def(py::init([](Names items, const Array<std::uint8_t>& cells, Design design,
                       const Array<std::int32_t>& form, const Array<std::int32_t>& group,
                       const Array<double>& weights, bool sampling_weights) {
        return Responses{std::move(items), to_vector(cells),   std::move(design), to_vector(form),
                         to_vector(group), to_vector(weights), sampling_weights};
      }));
  bind_class<Prior>(module, "Prior").def(py::init<std::string, double, double>());
  bind_class<ParameterInfo>(module, "ParameterInfo")
      .def_readonly("name", &ParameterInfo::name)
      .def_readonly("labels", &ParameterInfo::labels)
      .def_readonly("of_item", &ParameterInfo::of_item)
      .def_readonly("common", &ParameterInfo::common)
      .def_readonly("estimated", &ParameterInfo::estimated)
      .def_readonly("section", &ParameterInfo::section)
      .def_readonly("unspeeded", &ParameterInfo::unspeeded);
  bind_class<Model>(module, "Model")
      .def(py::init<std::string, std::string, Parameters, std::map<std::string, std::vector<Prior>>, bool,
                    std::map<std::string, int>>())
      .def("parameters", &parameters);
}

py::dict fit_model(const Model& model, const Responses& responses, bool standard_errors, double accuracy,
                   int max_iterations, int restarts, const Parameters& start, int threads,
                   const Progress& progress) {
  Fit result = call_without_gil(threads, progress, [&](const Control& control) {
    return fit(model, responses, {standard_errors, accuracy, max_iterations, start, restarts}, control);
  });
  return py::dict(
      "estimate"_a = to_dict(result.estimate), "se"_a = to_dict(result.se), "lower"_a = to_dict(result.lower),
      "upper"_a = to_dict(result.upper), "free"_a = result.free,
      "covariance"_a = to_array(std::move(result.covariance)), "nearby"_a = to_dict(std::move(result.nearby)),
      "error_draws"_a = to_dict(std::move(result.error_draws)), "loss_withheld"_a = result.loss_withheld,
      "loglik"_a = result.loglik, "quadrature_error"_a = result.quadrature_error,
      "examinees"_a = result.examinees, "shares"_a = result.shares, "converged"_a = result.converged,
      "problems"_a = result.problems, "unidentified"_a = result.unidentified, "priors"_a = result.priors,
      "evaluations"_a = result.evaluations);
}

// `statistics` holds the estimates, their standard errors, and their lower and upper bounds.
py::dict profile_fit(const Model& model, const Responses& responses,
                     const std::array<Parameters, 4>& statistics, const Names& unidentified, int threads) {
  const Fit fit{.estimate = statistics[0],
                .se = statistics[1],
                .lower = statistics[2],
                .upper = statistics[3],
                .unidentified = unidentified};
  const Profile result = call_without_gil(
      threads, {}, [&](const Control& control) { return profile(model, responses, fit, control); });
  return py::dict("lower"_a = to_dict(result.lower), "upper"_a = to_dict(result.upper));
}

py::dict draw_parameters(const Model& model, const Responses& responses, const Parameters& estimate,
                         int threads) {
  return to_dict(call_without_gil(threads, {}, [&](const Control& control) {
    return laplace_draws(model, responses, estimate, control);
  }));
}

double compute_speed_gain(const Model& model, const Responses& responses, const Parameters& unspeeded,
                          int threads) {
  return call_without_gil(
      threads, {}, [&](const Control& control) { return speed_gain(model, responses, unspeeded, control); });
}

py::dict sample_model(const Model& model, const Responses& responses, const std::string& sampler, int chains,
                      int draws, int max_draws, int warmup, std::uint64_t seed, int threads,
                      const Progress& progress) {
  Posterior result = call_without_gil(threads, progress, [&](const Control& control) {
    return sample(model, responses, {sampler, chains, draws, max_draws, warmup, seed}, control);
  });
  return py::dict(
      "chains"_a = result.chains, "length"_a = result.length, "draws"_a = to_dict(std::move(result.draws)),
      "ess"_a = to_dict(result.ess), "r_hat"_a = to_dict(result.r_hat), "converged"_a = result.converged,
      "problems"_a = result.problems, "priors"_a = result.priors, "examinees"_a = result.examinees,
      "shares"_a = result.shares, "divergences"_a = result.divergences,
      "quadrature_error"_a = result.quadrature_error, "evaluations"_a = result.evaluations);
}

py::object to_python(Columns columns) { return to_dict(std::move(columns)); }
py::object to_python(std::vector<double> values) { return to_array(std::move(values)); }
py::object to_python(Simulation result) {
  return py::make_tuple(to_array(std::move(result.responses.cells)),
                        to_array(std::move(result.responses.form)),
                        to_array(std::move(result.responses.group)), to_dict(std::move(result.traits)));
}

py::object to_python(SectionNodes section) {
  return py::dict(
      "part"_a = section.part, "items"_a = to_array(std::move(section.items)),
      "traits"_a = to_dict(std::move(section.traits)), "reach"_a = to_array(std::move(section.reach)),
      "reach_by_position"_a = to_array(std::move(section.reach_by_position)),
      "weight"_a = to_array(std::move(section.weight)), "worked"_a = to_array(std::move(section.worked)),
      "rushed"_a = to_array(std::move(section.rushed)));
}
py::object to_python(Nodes nodes) {
  py::list sections;
  for (SectionNodes& section : nodes.sections) sections.append(to_python(std::move(section)));
  return py::make_tuple(to_array(std::move(nodes.theta)), to_array(std::move(nodes.weight)), sections);
}

// Wraps a method so that `threads` and `progress` replace its last argument, a `Control`.
template <class... Arguments>
auto wrap_method(auto method) {
  return [method](const Calibration& self, Arguments... arguments, int threads, const Progress& progress) {
    return to_python(call_without_gil(
        threads, progress, [&](const Control& control) { return (self.*method)(arguments..., control); }));
  };
}

void bind_calibration(py::module_& module) {
  using Data = const Responses&;
  bind_class<FitError>(module, "FitError").def(py::init<Parameters, std::size_t, bool>());
  bind_class<Calibration>(module, "Calibration")
      .def(py::init<const Model&, Names, const Parameters&, const Design&>())
      .def("with_draws",
           [](const Calibration& self, const Arrays& draws) { return self.with_draws(to_parameters(draws)); })
      .def("with_fit_error",
           [](const Calibration& self, const Arrays& error_draws, bool loss_withheld) {
             return self.with_fit_error(to_parameters(error_draws), loss_withheld);
           })
      .def("values", [](const Calibration& self) { return to_dict(self.values()); })
      .def("proportion_correct", [](const Calibration& self) { return to_array(self.proportion_correct()); })
      .def("speed_loss", [](const Calibration& self) { return to_array(self.speed_loss()); })
      .def("nodes",
           [](const Calibration& self, std::size_t form, std::size_t group, double tolerance,
              const Array<double>& theta) {
             return to_python(self.nodes(form, group, tolerance, to_vector(theta)));
           })
      .def("examinees_at",
           [](const Calibration& self, std::size_t form, std::size_t group, std::ptrdiff_t part,
              const Array<double>& scores) {
             return to_python(self.examinees_at(form, group, part, to_vector(scores)));
           })
      .def("chance_of_losing", wrap_method<Data, const Indices&, double>(&Calibration::chance_of_losing))
      .def("score", wrap_method<Data>(&Calibration::score))
      .def("score_intervals", wrap_method<Data, const FitError&>(&Calibration::score_intervals))
      .def("loss_intervals", wrap_method<Data, const FitError&>(&Calibration::loss_intervals))
      .def("class_probabilities", wrap_method<Data>(&Calibration::class_probabilities))
      .def("plausible_values", wrap_method<Data, std::size_t, std::uint64_t>(&Calibration::plausible_values))
      .def("person_loglik", wrap_method<Data>(&Calibration::person_loglik))
      .def("loglik_by_draw", wrap_method<Data>(&Calibration::loglik_by_draw))
      .def("conditional_deviance", wrap_method<Data>(&Calibration::conditional_deviance))
      .def("simulate", wrap_method<std::size_t, std::uint64_t>(&Calibration::simulate))
      .def("replicate", wrap_method<Data, std::uint64_t>(&Calibration::replicate));
}

// A section is (items, weight, reach, worked, rushed), shaped as in `SectionNodes`.
using SectionArrays = std::tuple<Indices, Array<double>, Array<double>, Array<double>, Array<double>>;

Nodes make_nodes(const Array<double>& ability_weight, const std::vector<SectionArrays>& sections) {
  Nodes nodes{.weight = to_vector(ability_weight)};
  for (const auto& [items, weight, attempt, unspeeded, speeded] : sections) {
    const Index item_count = std::ssize(items);
    const Index outcome_count = std::clamp<Index>(unspeeded.shape(1), 2, 3);
    if (weight.size() == 0 || weight.size() != attempt.shape(0) * ability_weight.size() ||
        attempt.size() != attempt.shape(0) * item_count || speeded.size() != unspeeded.size() ||
        speeded.size() != item_count * outcome_count * ability_weight.size())
      throw std::invalid_argument("The shapes of a section's tables do not agree.");
    if (item_count > 0)
      nodes.sections.push_back({0,
                                items,
                                {},
                                to_vector(attempt),
                                {},
                                to_vector(weight),
                                to_vector(unspeeded),
                                to_vector(speeded)});
  }
  return nodes;
}

void bind_nodes(py::module_& module) {
  using ReleaseGil = py::call_guard<py::gil_scoped_release>;
  bind_class<Nodes>(module, "Nodes")
      .def(py::init(&make_nodes))
      .def("draw_responses", &draw_responses, ReleaseGil())
      .def("compute_probabilities",
           [](const Nodes& self, std::size_t section) {
             return compute_outcome_probabilities(self.sections.at(section), std::ssize(self.weight));
           })
      .def("compute_mean_loss", [](const Nodes& self) {
        double total = 0;
        for (const SectionNodes& s : self.sections) {
          const std::array scores{0.0, 1.0, 0.0};  // wrong, right, blank
          const FlatTable used(scores.data(), s.worked.size() / s.items.size() / self.weight.size());
          for (const double loss :
               compute_expected_losses(self.weight, s.weight, s.reach, s.worked, s.rushed, used))
            total += loss;
        }
        return total;
      });
  bind_class<NodePosterior<float>>(module, "NodePosterior")
      .def(py::init<const Nodes&>())
      .def("compute", &NodePosterior<float>::compute, ReleaseGil());
}

}  // namespace

PYBIND11_MODULE(_core, module) {
  // NOLINTNEXTLINE(performance-unnecessary-value-param)
  py::register_exception_translator([](std::exception_ptr thrown) {
    try {
      if (thrown) std::rethrow_exception(thrown);
    } catch (const DataError& error) {
      py::set_error(py::module_::import("speedirt.errors").attr("DataError"), error.what());
    }
  });
  bind_inputs(module);
  bind_calibration(module);
  bind_nodes(module);
  module.attr("NEARBY_STEP") = kNearbyStep;
  module.def("fit", &fit_model);
  module.def("profile", &profile_fit);
  module.def("laplace_draws", &draw_parameters);
  module.def("speed_gain", &compute_speed_gain);
  module.def("sample", &sample_model);
  module.def("simd_level", &simd_level);
  module.def("simd_levels", &simd_levels);
  module.def("release_threads", &release_threads);
  bind_internals(module);
}

}  // namespace speedirt::bindings
