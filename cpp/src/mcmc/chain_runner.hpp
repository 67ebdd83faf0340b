#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "support/task_executor.hpp"

namespace speedirt {

// Chains start with this multiple of the SD of the normal approximation at the mode, as R-hat requires.
inline constexpr double kInitialOverdispersion = 1.3;

// Runs the chains in parallel, one task each, and reports their progress.
class ChainRunner {
 public:
  ChainRunner(int chain_count, TaskExecutor& executor) : executor_(&executor), completed_(chain_count) {}

  [[nodiscard]] int get_chain_count() const { return static_cast<int>(completed_.size()); }
  // Sets the denominator of the reported progress.
  void set_remaining_iterations(int count) { total_ = completed_[0] + count; }

  // Calls iterate(chain, k) on each chain for k in [0, iteration_count). Throws `Cancelled`.
  void run(int iteration_count, const std::function<void(int chain, int k)>& iterate) {
    constexpr int kReportInterval = 16;
    total_ = std::max(total_, completed_[0] + iteration_count);
    executor_->for_each(get_chain_count(), [&](int chain) {
      for (int k = 0; k < iteration_count && !executor_->is_stopping(); ++k) {
        iterate(chain, k);
        if (++completed_[chain] % kReportInterval != 0) continue;
        for (int c = 0; c < get_chain_count(); ++c)
          executor_->report_progress("chain " + std::to_string(c + 1),
                                     completed_[c] / static_cast<double>(total_));
      }
    });
  }

 private:
  TaskExecutor* executor_;
  std::vector<std::atomic<int>> completed_;  // [chain]: iterations
  int total_ = 1;
};

}  // namespace speedirt
