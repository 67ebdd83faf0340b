#pragma once

// The quadrature rule of the gradual-change family. See gradual_change.cpp.

#include "speed/family.hpp"

namespace speedirt::gradual {

// The order of the speed parameters.
enum : std::uint8_t { kAlpha, kBeta, kMean, kVariance, kThetaEta, kThetaRate, kEtaRate };

inline bool is_correlated(Values speed) { return speed.size() > kThetaEta; }

std::unique_ptr<SpeedRule> make_rule(const SectionParameters& center, QuadratureOptions quadrature);

}  // namespace speedirt::gradual
