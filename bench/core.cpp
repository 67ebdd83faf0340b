// Times one operation of the C++ interface on one thread, for everything.py. It prints the CPU seconds.
//
//   speedirt_bench OPERATION FAMILY EXAMINEES ITEMS SEED

#include <algorithm>
#include <ctime>
#include <iostream>
#include <numeric>

#include "../cpp/tests/families.hpp"
#include "data/design.hpp"
#include "data/stratified_data.hpp"
#include "kernel/kernel.hpp"
#include "model/table_builder.hpp"

using namespace speedirt;
#include "model/validation.hpp"

namespace {

// The minimum of up to five runs.
void print_seconds(const std::function<void()>& function) {
  std::vector<double> times;
  while (times.size() < 5 && std::reduce(times.begin(), times.end()) < 0.3) {
    const std::clock_t start = std::clock();
    function();
    times.push_back(static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
  }
  std::cout << std::ranges::min(times) << '\n';
}

// One likelihood with its gradient. It first prints the table entries that this must read or add to: a
// product for the likelihood, another for the posterior, and a sum for the counts.
void time_kernel(const Model& model, const Calibration& truth, const Responses& responses,
                 TaskExecutor& executor) {
  const Specification spec(model, responses.items, validate_responses(responses), ModelUse::kKnown);
  Vector values = spec.fixed;
  assign_values(spec, truth.values(), values);
  const StratifiedData sample(
      responses, spec.arrange_forms(spec.design.forms, Values(values.data(), spec.items.size())), true);
  const Stratum& stratum = sample.strata[0];
  const ResponseEncoding& encoding = stratum.encodings[0];
  const Tables tables =
      TableBuilder(spec, stratum.sections, 0, values, {1e-4}).build_tables(values, false).tables;
  Index item_blocks = 0;
  for (const Index first : tables.sections[0].first_speeded)
    item_blocks += encoding.block_of_item.back() - encoding.block_of_item[first];
  std::cout << 3 * item_blocks * tables.ability_count * sample.count_patterns() << '\n';
  print_seconds([&] { return Kernel(stratum, tables, {}, false, executor).integrate(true); });
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv, argv + argc);
  const std::vector<exam::Variant> variants = exam::make_variants();
  const auto variant = std::ranges::find(variants, argc == 6 ? arguments[2] : "", &exam::Variant::name);
  if (variant == variants.end()) {
    std::cerr << "Usage: speedirt_bench OPERATION FAMILY EXAMINEES ITEMS SEED\n";
    return 2;
  }
  const std::string& operation = arguments[1];
  const std::size_t examinee_count = std::stoul(arguments[3]);
  const std::size_t item_count = std::stoul(arguments[4]);
  const std::uint64_t seed = std::stoul(arguments[5]);
  const Control control{.threads = 1};
  const Model model = variant->make_model();
  const Calibration truth = variant->make_calibration(item_count);
  const Responses responses = truth.simulate(examinee_count, seed, control).responses;

  if (operation == "fit") {
    print_seconds([&] { return fit(model, responses, {}, control); });
  } else if (operation == "sample") {
    const SampleOptions short_chain{.chains = 1, .draws = 50, .warmup = 50, .seed = seed};
    print_seconds([&] { return sample(model, responses, short_chain, control); });
  } else if (operation == "score") {
    print_seconds([&] { return truth.score(responses, control); });
  } else if (operation == "simulate") {
    print_seconds([&] { return truth.simulate(examinee_count, seed, control); });
  } else if (operation == "Scorer") {
    const Scorer scorer(truth, control);
    print_seconds([&] {
      for (std::size_t row = 0; row < examinee_count; ++row)
        std::ignore = scorer.score({&responses.cells[row * item_count], item_count});
    });
  } else if (operation == "kernel") {
    TaskExecutor executor(control);
    time_kernel(model, truth, responses, executor);
  } else {
    std::cerr << "Unknown operation: " << operation << ".\n";
    return 2;
  }
}
