#pragma once

// SIMD types for the code in this directory, which is compiled once per instruction set, each in its own
// namespace. Every template that it instantiates must have an argument from that namespace: the linker keeps
// one copy of a shared template, and could keep the AVX-512 one for a processor that cannot run it.

#include <algorithm>
#include <array>
#include <functional>
#include <utility>
#include <vector>
#include <xsimd/xsimd.hpp>

#include "support/index.hpp"

namespace speedirt::SPEEDIRT_LEVEL {

template <class Real>
using Vector = xsimd::batch<Real>;

template <class Real>
inline constexpr bool kIsFloat = std::is_same_v<Real, float>;
inline constexpr std::size_t kAvx512Bytes = 64;  // the widest vector

// A zero-initialised array of fixed size, aligned for any vector.
template <class T>
class Buffer {
 public:
  explicit Buffer(Index size = 0) : size_(size), blocks_(((size * sizeof(T)) + kBytes - 1) / kBytes) {}
  [[nodiscard]] Index size() const { return size_; }
  T* data() { return reinterpret_cast<T*>(blocks_.data()); }
  [[nodiscard]] const T* data() const { return reinterpret_cast<const T*>(blocks_.data()); }
  T& operator[](Index i) { return data()[i]; }
  const T& operator[](Index i) const { return data()[i]; }
  void clear() { std::fill(blocks_.begin(), blocks_.end(), Block{}); }

 private:
  static constexpr std::size_t kBytes = kAvx512Bytes;
  struct alignas(kBytes) Block {
    std::array<std::byte, kBytes> bytes;
  };
  Index size_;
  std::vector<Block> blocks_;
};

template <class Real>
Vector<Real> load(const double* source, double scale = 1) {
  alignas(kAvx512Bytes) std::array<Real, Vector<Real>::size> lanes;
  for (std::size_t k = 0; k < lanes.size(); ++k) lanes[k] = static_cast<Real>(source[k] * scale);
  return Vector<Real>::load_aligned(lanes.data());
}

template <class Real>
void add_to(double* destination, const Vector<Real>& value) {
  alignas(kAvx512Bytes) std::array<Real, Vector<Real>::size> lanes;
  value.store_aligned(lanes.data());
  for (std::size_t k = 0; k < lanes.size(); ++k) destination[k] += lanes[k];
}

// Lane k of the result is the sum of the lanes of vectors[k]. xsimd::haddp has this contract, but in version
// 14.1 it permutes the results for 16 floats.
template <class V, std::size_t kCount = V::size>
V sum_lanes(const V* vectors) {
  if constexpr (kCount == 1) {
    return *vectors;
  } else {
    const V low = sum_lanes<V, kCount / 2>(vectors);
    const V high = sum_lanes<V, kCount / 2>(vectors + (kCount / 2));
    using Lane = xsimd::as_unsigned_integer_t<typename V::value_type>;
    const auto deinterleave = [&]<Lane... k>(auto parity, std::integer_sequence<Lane, k...>) {
      return xsimd::shuffle(low, high,
                            xsimd::batch_constant<Lane, typename V::arch_type, (2 * k) + parity...>());
    };
    constexpr std::make_integer_sequence<Lane, V::size> kLanes;
    return deinterleave(std::integral_constant<Lane, 0>(), kLanes) +
           deinterleave(std::integral_constant<Lane, 1>(), kLanes);
  }
}

// One vector of ability nodes at each of N speed nodes, which share every index computation.
template <class Real, int N>
struct Pack {
  using V = Vector<Real>;
  std::array<V, N> at;

  static Pack broadcast(const V& value) {
    Pack result;
    for (int n = 0; n < N; ++n) result.at[n] = value;
    return result;
  }
  static Pack zero() { return broadcast(V(0)); }
  static Pack one() { return broadcast(V(1)); }

  static Pack zip(const Pack& a, const Pack& b, auto operation) {
    Pack result;
    for (int n = 0; n < N; ++n) result.at[n] = operation(a.at[n], b.at[n]);
    return result;
  }
  friend Pack operator+(const Pack& a, const Pack& b) { return zip(a, b, std::plus<V>()); }
  friend Pack operator-(const Pack& a, const Pack& b) { return zip(a, b, std::minus<V>()); }
  friend Pack operator*(const Pack& a, const Pack& b) { return zip(a, b, std::multiplies<V>()); }
  friend Pack operator/(const Pack& a, const Pack& b) { return zip(a, b, std::divides<V>()); }
  friend Pack operator*(const Pack& a, const V& b) { return a * broadcast(b); }
  void operator+=(const Pack& other) {
    for (int n = 0; n < N; ++n) at[n] += other.at[n];
  }

  // Over the speed nodes.
  [[nodiscard]] V sum() const {
    V total = at[0];
    for (int n = 1; n < N; ++n) total += at[n];
    return total;
  }
  [[nodiscard]] double sum_all() const { return xsimd::reduce_add(sum()); }
};

// Likelihoods at distant nodes often underflow, and a denormal operand costs some processors 100 cycles.
class FlushDenormals {
 public:
#if XSIMD_WITH_SSE2
  FlushDenormals() { _mm_setcsr(saved_state_ | kFlushToZero | kDenormalsAreZero); }
  ~FlushDenormals() { _mm_setcsr(saved_state_); }
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

 private:
  static constexpr unsigned kFlushToZero = 0x8000, kDenormalsAreZero = 0x40;  // bits of MXCSR
  unsigned saved_state_ = _mm_getcsr();
#endif
};

}  // namespace speedirt::SPEEDIRT_LEVEL
