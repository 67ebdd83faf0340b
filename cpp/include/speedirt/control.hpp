#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace speedirt {

/// How a call runs. Results do not depend on any of it. Callbacks run on the calling thread only.
struct Control {
  int threads = 0;  ///< 0: OpenMP's default, usually every core.
  /// Receives the current stage and the approximate fraction of the work that is done, from 0 to 1.
  std::function<void(std::string_view stage, double done)> progress;
  /// Polled about 20 times a second. Once it returns true, the call throws `Cancelled`.
  std::function<bool()> cancelled;
};

struct Cancelled : std::runtime_error {
  Cancelled() : std::runtime_error("cancelled") {}
};

/// The responses cannot be used as they are. An invalid model throws the base class, `std::invalid_argument`.
struct DataError : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

/// The instruction sets that this build and this processor support, widest last.
std::vector<std::string> simd_levels();

/// The one in use: the widest, unless the environment variable SPEEDIRT_SIMD names another.
std::string simd_level();

/// Ends the calling thread's idle workers. Call it before fork(), or the child's first fit would hang.
void release_threads();

}  // namespace speedirt
