#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <random>
#include <utility>

namespace speedirt {

// One of the independent streams of a seed. Each task has one, so results do not depend on the threads.
class Random {
 public:
  Random(std::uint64_t seed, std::uint64_t stream) : engine_(make_engine(seed, stream)) {}

  // In (0, 1): the midpoint of one of 2^52 equal intervals.
  double uniform() { return (static_cast<double>(engine_() >> 12U) + 0.5) * 0x1p-52; }

  // By the polar method. std::normal_distribution differs between standard libraries.
  double normal() {
    if (cached_normal_) return std::exchange(cached_normal_, std::nullopt).value_or(0);
    for (;;) {
      const double x = (static_cast<double>(engine_()) * 0x1p-63) - 1;
      const double y = (static_cast<double>(engine_()) * 0x1p-63) - 1;
      const double square = (x * x) + (y * y);
      if (square > 1 || square == 0) continue;
      const double scale = std::sqrt(-2 * std::log(square) / square);
      cached_normal_ = x * scale;
      return y * scale;
    }
  }

 private:
  static std::mt19937_64 make_engine(std::uint64_t seed, std::uint64_t stream) {
    std::seed_seq sequence{seed, seed >> 32U, stream, stream >> 32U};
    return std::mt19937_64(sequence);
  }

  std::mt19937_64 engine_;
  std::optional<double> cached_normal_;
};

}  // namespace speedirt
