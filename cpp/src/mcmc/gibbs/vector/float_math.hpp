#pragma once

// Elementary functions and random numbers in float. They skip the special cases that make xsimd's own
// several times slower. Each polynomial is a least-squares fit at Chebyshev points.

#include <cstdint>
#include <numbers>

#include "kernel/vector/simd.hpp"

namespace speedirt::SPEEDIRT_LEVEL {

using Bits = Vector<std::uint32_t>;

struct FloatMath {
  using V = Vector<float>;
  static constexpr float kLog2E = std::numbers::log2e_v<float>;
  static constexpr float kLn2 = std::numbers::ln2_v<float>;
  static constexpr std::uint32_t kOneBits = 0x3f800000U;

  static Bits to_bits(const V& x) { return xsimd::bitwise_cast<std::uint32_t>(x); }
  static V from_bits(const Bits& x) { return xsimd::bitwise_cast<float>(x); }

  // The relative error is at most 3e-7. The result is clamped to [2^-60, 2^60].
  static V exp2(const V& x) { return exp2_bounded(min(x, V(60))); }
  // Requires x <= 60.
  static V exp2_bounded(V x) {
    constexpr float kRoundingOffset = 12582912;  // 1.5 * 2^23: adding it rounds into the low bits
    x = max(x, V(-60));
    const V rounded = x + kRoundingOffset;
    const V f = x - (rounded - kRoundingOffset);
    const V power =
        evaluate_polynomial(f, 1.0F, 0.693146856F, 0.24022238F, 0.05550893F, 0.009671698F, 0.001321867F);
    return from_bits(to_bits(power) + (to_bits(rounded) << 23));
  }
  static V exp(const V& x) { return exp2(x * kLog2E); }

  // Scales a positive number into [sqrt(1/2), sqrt(2)), and returns the exponent that it removed.
  static V extract_exponent(V& x) {
    constexpr std::uint32_t kSqrtHalfBits = 0x3f3504f3U;
    const auto exponent = xsimd::bitwise_cast<std::int32_t>(to_bits(x) - kSqrtHalfBits) >> 23;
    x = from_bits(to_bits(x) - xsimd::bitwise_cast<std::uint32_t>(exponent << 23));
    return xsimd::to_float(exponent);
  }

  // The absolute error is at most 6e-7.
  static V log2(V x) {
    const V exponent = extract_exponent(x);
    const V f = x - 1.0F;
    return fma(f,
               evaluate_polynomial(f, 1.442696432F, -0.72136404F, 0.480629147F, -0.359350653F, 0.2956336F,
                                   -0.269506274F, 0.172128731F),
               exponent);
  }
  static V log(const V& x) { return log2(x) * kLn2; }

  // `table` has the values at positions 0 to `steps`. Beyond them, it extrapolates linearly.
  static V interpolate(const float* table, int steps, const V& position) {
    const auto index = xsimd::to_int(min(max(position, V(0)), V(static_cast<float>(steps - 1))));
    const V left = V::gather(table, index);
    return fma(V::gather(table + 1, index) - left, position - xsimd::to_float(index), left);
  }

 private:
  template <class... Higher>
  static V evaluate_polynomial(const V& x, float constant, Higher... higher) {
    if constexpr (sizeof...(higher) == 0) {
      return V(constant);
    } else {
      return fma(evaluate_polynomial(x, higher...), x, V(constant));
    }
  }
};

// Blackman and Vigna's xoshiro128+, one stream in each lane. The destructor saves the state.
class SimdRandom {
 public:
  explicit SimdRandom(std::uint32_t* words) : words_(words) {
    for (std::size_t k = 0; k < 4; ++k) state_[k] = Bits::load_unaligned(words + (k * Bits::size));
  }
  ~SimdRandom() {
    for (std::size_t k = 0; k < 4; ++k) state_[k].store_unaligned(words_ + (k * Bits::size));
  }
  SimdRandom(const SimdRandom&) = delete;
  SimdRandom& operator=(const SimdRandom&) = delete;

  // The midpoints of 2^23 equal parts of (0, 1).
  Vector<float> draw_uniform() {
    auto& [a, b, c, d] = state_;
    const Bits result = a + d;
    const Bits shifted = b << 9;
    c ^= a;
    d ^= b;
    b ^= c;
    a ^= d;
    c ^= shifted;
    d = (d << 11) | (d >> 21);
    return FloatMath::from_bits((result >> 9) | FloatMath::kOneBits) - (1 - 0x1p-24F);
  }

 private:
  std::uint32_t* words_;
  std::array<Bits, 4> state_;
};

}  // namespace speedirt::SPEEDIRT_LEVEL
