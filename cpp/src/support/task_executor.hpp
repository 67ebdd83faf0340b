#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <string_view>
#include <thread>

#include "speedirt/control.hpp"

namespace speedirt {

// The threads, progress and cancellation of one public call. No other code uses OpenMP.
class TaskExecutor {
 public:
  explicit TaskExecutor(Control control);

  // Runs task(0) .. task(count - 1), starting them in order. A nested call runs serially.
  // Tasks must write to disjoint memory, so that results do not depend on the number of threads.
  void for_each(int count, const std::function<void(int)>& task);

  // Cheap, and safe on any thread. Inner loops return early once it is true; for_each then throws.
  bool is_stopping();

  // Does nothing on any thread but the one that constructed the executor.
  void report_progress(std::string_view stage, double fraction) const;

 private:
  Control control_;
  int thread_count_;
  std::thread::id caller_ = std::this_thread::get_id();
  std::chrono::steady_clock::time_point last_poll_;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> parallel_ = false;
};

}  // namespace speedirt
