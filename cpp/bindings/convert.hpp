#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <optional>
#include <vector>

#include "speedirt/speedirt.hpp"

namespace speedirt::bindings {

namespace py = pybind11;

template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

template <class T>
std::vector<T> to_vector(const Array<T>& array) {
  return {array.data(), array.data() + array.size()};
}

// The array takes ownership of the vector's memory.
template <class T>
Array<T> to_array(std::vector<T> values) {
  auto* vector = new std::vector<T>(std::move(values));
  const py::capsule owner(vector, [](void* pointer) { delete static_cast<std::vector<T>*>(pointer); });
  return Array<T>(std::ssize(*vector), vector->data(), owner);
}

template <class Pairs>
py::dict to_dict(Pairs pairs) {
  py::dict result;
  for (auto& [name, values] : pairs) result[py::str(name)] = to_array(std::move(values));
  return result;
}

// Runs call(control) without the GIL, and lets Ctrl-C cancel it.
template <class Call>
auto call_without_gil(int threads, const std::optional<py::function>& progress, Call call) {
  std::optional<py::error_already_set> interruption;
  Control control{threads, {}, [&] {
                    const py::gil_scoped_acquire gil;
                    if (PyErr_CheckSignals() != 0) interruption.emplace();
                    return interruption.has_value();
                  }};
  if (progress) {
    control.progress = [&](std::string_view stage, double fraction) {
      const py::gil_scoped_acquire gil;
      (*progress)(stage, fraction);
    };
  }
  try {
    const py::gil_scoped_release release;
    return call(control);
  } catch (const Cancelled&) {
    if (interruption) throw py::error_already_set(*interruption);
    throw;
  }
}

// Reading and writing CSV.
// Private functions, which the tests compare with their NumPy reference implementations.
void bind_internals(py::module_& module);

}  // namespace speedirt::bindings
