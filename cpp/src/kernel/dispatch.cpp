#include <cstdlib>
#include <xsimd/xsimd.hpp>

#include "kernel/simd_backend.hpp"

namespace speedirt {

// Each is vector/simd_backend.cpp, compiled for one instruction set.
namespace baseline {
extern const SimdBackend backend;
}
namespace avx2 {
extern const SimdBackend backend;
}
namespace avx512 {
extern const SimdBackend backend;
}

namespace {

struct InstructionSet {
  std::string name;
  SimdBackends backends;
};

// From the narrowest to the widest.
std::vector<InstructionSet> detect_instruction_sets() {
  // Every 64-bit Arm processor has NEON, so there it is the baseline.
  std::vector<InstructionSet> sets{{XSIMD_WITH_NEON64 ? "neon" : "baseline", {&baseline::backend, nullptr}}};
#ifdef SPEEDIRT_X86
  const auto cpu = xsimd::available_architectures();
  if (cpu.fma3_avx2 != 0) sets.push_back({"avx2", {&avx2::backend, nullptr}});
  if (cpu.avx512dq != 0 && cpu.avx512bw != 0) sets.push_back({"avx512", {&avx512::backend, &avx2::backend}});
#endif
  return sets;
}

InstructionSet select_instruction_set() {
  const std::vector<InstructionSet> sets = detect_instruction_sets();
  const char* requested = std::getenv("SPEEDIRT_SIMD");  // NOLINT(concurrency-mt-unsafe)
  if (requested == nullptr || *requested == '\0') return sets.back();
  if (std::string_view(requested) == "baseline") return sets.front();
  std::string names;
  for (const InstructionSet& set : sets) {
    if (set.name == requested) return set;
    names += (names.empty() ? "" : ", ") + set.name;
  }
  throw std::invalid_argument("SPEEDIRT_SIMD is '" + std::string(requested) + "', but this processor has " +
                              names + ". Set it to one of these, or unset it.");
}

}  // namespace

SimdBackends get_active_backends() { return select_instruction_set().backends; }

std::string simd_level() { return select_instruction_set().name; }

std::vector<std::string> simd_levels() {
  std::vector<std::string> names;
  for (const InstructionSet& set : detect_instruction_sets()) names.push_back(set.name);
  return names;
}

}  // namespace speedirt
