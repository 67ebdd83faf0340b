#pragma once

// The joint posterior of the parameters and the examinees' variates. The chains share it.

#include <span>

#include "mcmc/gibbs/family_descriptor.hpp"
#include "model/coordinates.hpp"

namespace speedirt::gibbs {

using Indices = std::vector<Index>;
using Variates = Eigen::MatrixXf;  // examinee x trait
using TraitMatrix = Eigen::Matrix<double, kMaxTraits, kMaxTraits>;
using TraitVector = Eigen::Matrix<double, kMaxTraits, 1>;

// A point, and the cached functions of it.
struct ParameterState {
  Vector point, log_prior, log_jacobian;  // [coordinate]; the Jacobian is its link function's
  Vector values;                          // [parameter]
  std::vector<float> constants;           // the family's
};

// A `TraitDistribution` in Eigen's types. The factor is the identity beyond the family's traits.
struct TraitTransform {
  TraitVector mean;
  TraitMatrix factor;
};

// The bit arrays of `LikelihoodInputs`. Padding examinees have no responses, so they change no inference.
struct PackedResponses {
  PackedResponses(Index examinees, Index items);
  // A pattern of weight w becomes w examinees.
  explicit PackedResponses(const Stratum& stratum);
  void set_response(Index examinee, Index item, std::uint8_t code);

  Index examinee_count, item_count;  // padded
  std::vector<std::uint32_t> correct, observed;
};

struct JointPosterior {
  // `responses` has the items of `section`. All arguments but `model` must outlive the result.
  JointPosterior(const Model& model, const Specification& spec, const Coordinates& coordinates,
                 const Section& section, const PackedResponses& responses);

  // -1 if the parameter is fixed.
  [[nodiscard]] Index get_coordinate(Index index) const {
    return coordinates.get_coordinate_indices()[index];
  }
  [[nodiscard]] ParameterState make_state(const Vector& point) const;
  // Updates the caches after these coordinates of `state.point` changed. Out of bounds, the prior is 0. If
  // a hyperparameter changed, `changed` must include the members of its hierarchical prior.
  void update_state(ParameterState& state, std::span<const Index> changed) const;
  [[nodiscard]] TraitTransform compute_trait_transform(const ParameterState& state) const;

  // Calls `kernel`, a member of `Kernels`, with the `LikelihoodInputs` of `state` and then `arguments`.
  void run_kernel(auto Kernels::* kernel, const ParameterState& state, auto... arguments) const {
    const std::vector<ItemParameters> items = make_item_parameters(state.values);
    const TraitTransform transform = compute_trait_transform(state);
    const auto mean = transform.mean.cast<float>().eval();
    const auto factor = transform.factor.cast<float>().eval();
    (kernels.*kernel)(
        {responses.examinee_count, responses.item_count, responses.correct.data(), responses.observed.data(),
         items.data(), state.constants.data(), mean.data(), factor.data()},
        arguments...);
  }
  [[nodiscard]] Vector compute_item_logliks(const ParameterState& state, const Variates& variates) const;
  [[nodiscard]] Eigen::VectorXf compute_examinee_logliks(const ParameterState& state,
                                                         const Variates& variates) const;

  const Specification& spec;
  const Coordinates& coordinates;
  const Section& section;
  const PackedResponses& responses;
  const FamilyDescriptor family;
  const Kernels& kernels = get_kernels(family.family_index);
  const Index trait_count = std::ssize(family.trait_units);
  // The parameters theta_mean and theta_var, then the family's.
  const Indices population_indices = spec.get_population_indices(0, section.part);
  Indices all_coordinates;
  Indices global_coordinates;             // those that affect every item
  std::vector<Indices> item_coordinates;  // [item]

  struct CoordinateInfo {
    Indices parameter_indices;                              // several if the items share the value
    const HierarchicalPrior* hierarchical_prior = nullptr;  // of which it is a member
    bool affects_constants = false;
  };
  std::vector<CoordinateInfo> coordinate_info;

 private:
  [[nodiscard]] std::vector<ItemParameters> make_item_parameters(const Vector& values) const;
};

}  // namespace speedirt::gibbs
