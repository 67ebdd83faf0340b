#pragma once

#include <cstddef>
#include <iterator>

namespace speedirt {

// Sizes and offsets. Signed, as in Eigen, and wide enough for examinees x items.
using Index = std::ptrdiff_t;

}  // namespace speedirt
