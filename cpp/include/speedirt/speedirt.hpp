#pragma once

#include "speedirt/calibration.hpp"
#include "speedirt/control.hpp"
#include "speedirt/fit.hpp"
#include "speedirt/limits.hpp"
#include "speedirt/model.hpp"
#include "speedirt/profile.hpp"
#include "speedirt/responses.hpp"
#include "speedirt/sample.hpp"
#include "speedirt/scorer.hpp"
