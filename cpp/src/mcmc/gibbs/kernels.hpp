#pragma once

// The Gibbs sampler's loops over the examinees, which are compiled once per instruction set. An examinee's
// state is a standard normal variate for each trait. Arrays of variates are [trait][examinee].

#include <cstdint>

#include "support/index.hpp"

namespace speedirt::gibbs {

inline constexpr Index kMaxTraits = 3;  // including ability
// Examinees and items are padded to multiples of these, with missing responses.
inline constexpr Index kExamineeBlock = 64, kItemBlock = 4;
inline constexpr Index kWordBits = 32;
inline constexpr Index kRandomStateWords = 64;  // four for each lane of the widest vector

struct ItemParameters {
  float base2_discrimination;  // discrimination * log2(e)
  float difficulty, guessing, one_minus_guessing;
  float remaining_fraction;  // of the test, after this item
};

struct LikelihoodInputs {
  Index examinee_count, item_count;
  const std::uint32_t *correct, *observed;  // [item / 32][examinee], a bit for each item
  const ItemParameters* items;
  const float* constants;  // see `FamilyDescriptor`
  // traits = mean + factor * variates. The factor is lower triangular, [column][row].
  const float *mean, *factor;
};

struct Kernels {
  void (*compute_examinee_logliks)(const LikelihoodInputs& inputs, const float* variates, float* logliks);
  void (*compute_item_logliks)(const LikelihoodInputs& inputs, const float* variates, double* logliks);
  // An independence Metropolis step for each examinee, with the proposal center + factor * logistic variates.
  // `proposal` is [row][examinee]: for each trait its center, then its row of the lower triangular factor.
  // `logliks` is read and updated.
  void (*update_variates)(const LikelihoodInputs& inputs, const float* proposal, std::uint32_t* random_state,
                          float* variates, float* logliks);
  // Moves each examinee's variates along an affine flow; the negated `step` inverts the map. `flow` is
  // [row][examinee]: the centers; then for each direction and trait a shift, a log scale, and a shear by each
  // later trait. Returns the change in the variates' log density.
  double (*apply_flow)(Index examinee_count, const float* flow, const float* step, Index direction_count,
                       const float* input, float* output);
};

// The kernels of the active instruction set. `family_index` is an index into `Families`.
const Kernels& get_kernels(Index family_index);

}  // namespace speedirt::gibbs
