#include "mcmc/gibbs/kernels.hpp"
#include "speedirt/control.hpp"

namespace speedirt {

// Each is vector/kernels.cpp, compiled for one instruction set.
namespace baseline {
const gibbs::Kernels& get_gibbs_kernels(Index family_index);
}
namespace avx2 {
const gibbs::Kernels& get_gibbs_kernels(Index family_index);
}
namespace avx512 {
const gibbs::Kernels& get_gibbs_kernels(Index family_index);
}

const gibbs::Kernels& gibbs::get_kernels(Index family_index) {
#ifdef SPEEDIRT_X86
  if (simd_level() == "avx512") return avx512::get_gibbs_kernels(family_index);
  if (simd_level() == "avx2") return avx2::get_gibbs_kernels(family_index);
#endif
  return baseline::get_gibbs_kernels(family_index);
}

}  // namespace speedirt
