// Implements mcmc/gibbs/kernels.hpp. Each lane is an examinee.

// A response probability is one long dependency chain. GCC interleaves several only with these options.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC optimize("schedule-insns", "sched-pressure")
#endif

#include "mcmc/gibbs/families.hpp"
#include "mcmc/gibbs/vector/float_math.hpp"

namespace speedirt::SPEEDIRT_LEVEL {
namespace {

using gibbs::ItemParameters, gibbs::kItemBlock, gibbs::kWordBits, gibbs::LikelihoodInputs;
using Math = FloatMath;
using V = Math::V;
constexpr Index kLanes = V::size;

// A log-likelihood is the logarithm of one product. Probabilities are clamped to this minimum, so that four
// factors cannot underflow between two calls of `normalize`.
constexpr float kMinProbability = 1e-9F;
struct ScaledProduct {
  V mantissa{1};
  V exponent{0};

  void normalize() { exponent += Math::extract_exponent(mantissa); }
  [[nodiscard]] V compute_log() const { return (exponent + Math::log2(mantissa)) * Math::kLn2; }
};

template <class Family>
using TraitArray = std::array<V, Family::kTraitCount>;

template <class Family>
TraitArray<Family> load_variates(const LikelihoodInputs& inputs, const float* variates, Index first) {
  TraitArray<Family> z;
  for (Index d = 0; d < Family::kTraitCount; ++d)
    z[d] = V::load_unaligned(variates + (d * inputs.examinee_count) + first);
  return z;
}

// One vector of examinees.
template <class Family>
class ExamineeBatch {
 public:
  ExamineeBatch(const LikelihoodInputs& inputs, const TraitArray<Family>& z, Index first)
      : ExamineeBatch(inputs, first, compute_traits(inputs, z)) {}

  // Loads the responses to the 32 items that start at `item`.
  void load_responses(const LikelihoodInputs& inputs, Index item) {
    const Index word = (item / kWordBits * inputs.examinee_count) + first_;
    correct_ = Bits::load_unaligned(inputs.correct + word);
    observed_ = Bits::load_unaligned(inputs.observed + word);
  }

  // With odds = exp(-a (theta - b)), a correct response has c + (1 - c) attempt / (1 + odds), and an
  // incorrect one (1 - c) (odds + (1 - attempt)) / (1 + odds), which is accurate even when it is small.
  [[nodiscard]] [[gnu::always_inline]] V compute_probability(const ItemParameters& item,
                                                             const Bits& mask) const {
    const V odds = Math::exp2((item.difficulty - theta_) * item.base2_discrimination);
    V attempt(1);
    if constexpr (Family::kTraitCount > 1) attempt = Math::exp2_bounded(log2_attempt_(item));
    const V scale = item.one_minus_guessing / (1.0F + odds);
    const auto is_set = [&](const Bits& word) {
      return xsimd::batch_bool_cast<float>((word & mask) != Bits(0));
    };
    const V probability =
        select(is_set(correct_), fma(scale, attempt, V(item.guessing)), scale * (odds + (1.0F - attempt)));
    return select(is_set(observed_), max(probability, V(kMinProbability)), V(1));
  }

 private:
  ExamineeBatch(const LikelihoodInputs& inputs, Index first, const TraitArray<Family>& traits)
      : theta_(traits[0]), log2_attempt_(traits.data(), inputs.constants), first_(first) {}

  static TraitArray<Family> compute_traits(const LikelihoodInputs& inputs, const TraitArray<Family>& z) {
    TraitArray<Family> traits;
    for (Index d = 0; d < Family::kTraitCount; ++d) {
      traits[d] = V(inputs.mean[d]);
      for (Index k = 0; k <= d; ++k) traits[d] += inputs.factor[(k * gibbs::kMaxTraits) + d] * z[k];
    }
    return traits;
  }

  V theta_;
  typename Family::template Log2AttemptProbability<Math> log2_attempt_;
  Bits correct_{0}, observed_{0};
  Index first_;
};

Bits get_item_mask(Index item) { return {1U << static_cast<unsigned>(item % kWordBits)}; }

template <class Family>
V compute_loglik(const LikelihoodInputs& inputs, const TraitArray<Family>& z, Index first) {
  ExamineeBatch<Family> batch(inputs, z, first);
  ScaledProduct product;
  for (Index i = 0; i < inputs.item_count; i += kItemBlock) {
    if (i % kWordBits == 0) batch.load_responses(inputs, i);
    const Bits mask = get_item_mask(i);
    const ItemParameters* item = inputs.items + i;
    product.mantissa *=
        (batch.compute_probability(item[0], mask) * batch.compute_probability(item[1], mask << 1)) *
        (batch.compute_probability(item[2], mask << 2) * batch.compute_probability(item[3], mask << 3));
    product.normalize();
  }
  return product.compute_log();
}

template <class Family>
void compute_examinee_logliks(const LikelihoodInputs& inputs, const float* variates, float* logliks) {
  for (Index p = 0; p < inputs.examinee_count; p += kLanes)
    compute_loglik<Family>(inputs, load_variates<Family>(inputs, variates, p), p)
        .store_unaligned(logliks + p);
}

template <class Family>
void compute_item_logliks(const LikelihoodInputs& inputs, const float* variates, double* logliks) {
  std::vector<ScaledProduct> products(inputs.item_count);
  for (Index p = 0; p < inputs.examinee_count; p += 4 * kLanes) {
    const auto make_batch = [&](Index first) {
      return ExamineeBatch<Family>(inputs, load_variates<Family>(inputs, variates, first), first);
    };
    std::array batches{make_batch(p), make_batch(p + kLanes), make_batch(p + (2 * kLanes)),
                       make_batch(p + (3 * kLanes))};
    for (Index i = 0; i < inputs.item_count; ++i) {
      if (i % kWordBits == 0) {
        for (ExamineeBatch<Family>& batch : batches) batch.load_responses(inputs, i);
      }
      const Bits mask = get_item_mask(i);
      const ItemParameters item = inputs.items[i];
      products[i].mantissa *=
          (batches[0].compute_probability(item, mask) * batches[1].compute_probability(item, mask)) *
          (batches[2].compute_probability(item, mask) * batches[3].compute_probability(item, mask));
      products[i].normalize();
    }
  }
  for (Index i = 0; i < inputs.item_count; ++i) {
    const double fraction = reduce_add(Math::log2(products[i].mantissa));
    logliks[i] = (fraction + reduce_add(products[i].exponent)) * std::numbers::ln2;
  }
}

// A logistic variate costs two logarithms, and its tails are heavier than any examinee's posterior.
template <class Family>
void update_variates(const LikelihoodInputs& inputs, const float* proposal, std::uint32_t* random_state,
                     float* variates, float* logliks) {
  SimdRandom random(random_state);
  for (Index p = 0; p < inputs.examinee_count; p += kLanes) {
    const TraitArray<Family> z = load_variates<Family>(inputs, variates, p);
    TraitArray<Family> proposed, proposed_noise, current_noise;  // the noise is the logistic variates
    V log_ratio(0);
    Index row = 0;
    const auto load_next_row = [&] {
      return V::load_unaligned(proposal + (row++ * inputs.examinee_count) + p);
    };
    for (Index d = 0; d < Family::kTraitCount; ++d) {
      proposed[d] = load_next_row();
      V residual = z[d] - proposed[d];
      for (Index k = 0; k < d; ++k) {
        const V weight = load_next_row();
        proposed[d] += weight * proposed_noise[k];
        residual -= weight * current_noise[k];
      }
      const V scale = load_next_row();
      const V u = random.draw_uniform();
      const V log_u = Math::log(u);
      const V log_complement = Math::log(1.0F - u);
      proposed_noise[d] = log_u - log_complement;
      current_noise[d] = residual / scale;
      proposed[d] += scale * proposed_noise[d];
      const V current_log_density =
          -abs(current_noise[d]) - (2.0F * Math::log(1.0F + Math::exp(-abs(current_noise[d]))));
      log_ratio += current_log_density - (log_u + log_complement) +
                   (0.5F * (z[d] - proposed[d]) * (z[d] + proposed[d]));
    }
    const V current_loglik = V::load_unaligned(logliks + p);
    const V proposed_loglik = compute_loglik<Family>(inputs, proposed, p);
    const auto accept = Math::log(random.draw_uniform()) < log_ratio + (proposed_loglik - current_loglik);
    select(accept, proposed_loglik, current_loglik).store_unaligned(logliks + p);
    for (Index d = 0; d < Family::kTraitCount; ++d)
      select(accept, proposed[d], z[d]).store_unaligned(variates + (d * inputs.examinee_count) + p);
  }
}

// A symmetric splitting: half of the shifts and shears, the scalings, then the other half in reverse order.
// Negating the step inverts each part, and therefore the whole.
template <class Family>
double apply_flow(Index examinee_count, const float* flow, const float* step, Index direction_count,
                  const float* input, float* output) {
  constexpr Index kTraitCount = Family::kTraitCount;
  V change(0);
  for (Index p = 0; p < examinee_count; p += kLanes) {
    const auto load_row = [&](const float* table, Index r) {
      return V::load_unaligned(table + (r * examinee_count) + p);
    };
    TraitArray<Family> z, shift;
    std::array<TraitArray<Family>, kTraitCount> matrix;  // upper triangular
    for (Index d = 0; d < kTraitCount; ++d) {
      z[d] = load_row(input, d) - load_row(flow, d);
      shift[d] = V(0);
      matrix[d].fill(V(0));
    }
    for (Index k = 0, r = kTraitCount; k < direction_count; ++k) {
      for (Index d = 0; d < kTraitCount; ++d) {
        shift[d] += step[k] * load_row(flow, r++);
        for (Index e = d; e < kTraitCount; ++e) matrix[d][e] += step[k] * load_row(flow, r++);
      }
    }
    const auto apply_half_shear = [&](Index d) {
      V offset = shift[d];
      for (Index e = d + 1; e < kTraitCount; ++e) offset += matrix[d][e] * z[e];
      z[d] += 0.5F * offset;
    };
    for (Index d = 0; d < kTraitCount; ++d) apply_half_shear(d);
    for (Index d = 0; d < kTraitCount; ++d) z[d] *= Math::exp(matrix[d][d]);
    for (Index d = kTraitCount - 1; d >= 0; --d) apply_half_shear(d);
    for (Index d = 0; d < kTraitCount; ++d) {
      const V moved = z[d] + load_row(flow, d);
      moved.store_unaligned(output + (d * examinee_count) + p);
      change += (load_row(input, d) - moved) * (load_row(input, d) + moved);
    }
  }
  return reduce_add(change) / 2;
}

template <class... Family>
const gibbs::Kernels& select_kernels(Index family_index, const std::tuple<Family...>* /*list*/) {
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): std::array of a shared type would be a shared template
  static constexpr gibbs::Kernels kKernels[]{{compute_examinee_logliks<Family>, compute_item_logliks<Family>,
                                              update_variates<Family>, apply_flow<Family>}...};
  return kKernels[family_index];
}

}  // namespace

const gibbs::Kernels& get_gibbs_kernels(Index family_index) {
  return select_kernels(family_index, static_cast<const gibbs::Families*>(nullptr));
}

}  // namespace speedirt::SPEEDIRT_LEVEL
