#pragma once

// Validation and completion of a caller's values and priors. They throw `std::invalid_argument`.

#include "model/specification.hpp"

namespace speedirt {

// Validates `given`, and writes it into `values`. NaN leaves a value unchanged.
void assign_values(const ParameterLayout& layout, const Parameters& given, Vector& values);

// Whether the quadrature rules can be built at `values`. Unlike `assign_values`, it allows for rounding.
void check_bounds(const ParameterLayout& layout, const Vector& values);

// See `Constraint`. Free values, which are NaN, pass.
void check_constraints(const Specification& spec, const Vector& values);

void check_value_count(const Block& block, std::size_t count);
void check_prior_names(const ParameterLayout& layout, const Model& model);
void check_prior_support(const Block& block, const PriorDensity& density);

// Throws `DataError` if the information matrices of a fit would exceed the memory limit.
void check_information_memory(const Specification& spec, const StratifiedData& data, Index free_count);

// Every parameter's value: `given`, the fixed values and the defaults. Throws if one is missing.
Vector complete_values(const Specification& spec, const Parameters& given);

// Each parameter of `draws` is [draw][index]. Missing and non-finite values come from `values`.
std::vector<Vector> complete_draws(const Specification& spec, const Vector& values, const Parameters& draws);

}  // namespace speedirt
