#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>

#include "speedirt/calibration.hpp"

namespace speedirt {

/// Keyed by the column names of `Calibration::score`, such as "theta" and "theta_se".
using Scores = std::map<std::string, double>;

/// A calibration with precomputed tables, to score one examinee at a time as in `Calibration::score`.
///
/// It holds the tables of every form and group. It is immutable and cheap to copy, may outlive the
/// calibration, and is thread-safe.
class Scorer {
 public:
  explicit Scorer(const Calibration& calibration, const Control& control = {});
  /// For other forms. The design has the calibration's sections and groups.
  Scorer(const Calibration& calibration, const Design& design, const Control& control = {});

  /// `cells` has a code for each of the calibration's items, `absent` for those that are not on the form.
  /// With no response in the likelihood, every score is NaN. It runs on the calling thread alone.
  [[nodiscard]] Scores score(std::span<const std::uint8_t> cells, std::size_t form = 0,
                             std::size_t group = 0) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace speedirt
