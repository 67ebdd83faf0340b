#pragma once

// One side of one parameter's profile. A quadratic penalty pulls the parameter toward a moving target. At
// each penalized optimum, the rest is the best fit for the value that the parameter then has. So it need not
// be a coordinate, and a class share is none.

#include "inference/local_search.hpp"

namespace speedirt {

struct ProfilePoint {
  Vector point;
  double root_deviance = 0;  // the square root of the increase in the penalized deviance
};

struct ProfilePath {
  double end = 0;                    // of the interval: a limit of the search if the data set no bound
  std::vector<ProfilePoint> points;  // up to the end
};

// From `mode`, whose inverse Hessian is current, down (`side` -1) or up (1) until `critical_root`.
ProfilePath trace_profile(const LocalSearch& mode, Index parameter_index, int side, double critical_root);

}  // namespace speedirt
