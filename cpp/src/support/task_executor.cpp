#include "support/task_executor.hpp"

#include <algorithm>
#include <exception>
#include <mutex>
#include <utility>

#ifdef _OPENMP
#include <omp.h>
#endif

namespace speedirt {
namespace {

constexpr std::chrono::milliseconds kPollInterval(50);  // of `Control::cancelled`

int resolve_thread_count([[maybe_unused]] int requested) {
  if (requested < 0) throw std::invalid_argument("threads must be at least 1.");
#ifdef _OPENMP
  constexpr int kMaxThreads = 256;
  return std::min(requested > 0 ? requested : omp_get_max_threads(), kMaxThreads);
#else
  return 1;
#endif
}

}  // namespace

void release_threads() {
#if defined(_OPENMP) && !defined(_MSC_VER)
  omp_pause_resource_all(omp_pause_soft);
#endif
}

TaskExecutor::TaskExecutor(Control control)
    : control_(std::move(control)), thread_count_(resolve_thread_count(control_.threads)) {}

bool TaskExecutor::is_stopping() {
  if (control_.cancelled && !stopping_ && std::this_thread::get_id() == caller_) {
    const auto now = std::chrono::steady_clock::now();
    if (now - last_poll_ > kPollInterval) {
      last_poll_ = now;
      if (control_.cancelled()) stopping_ = true;
    }
  }
  return stopping_;
}

void TaskExecutor::report_progress(std::string_view stage, double fraction) const {
  if (control_.progress && std::this_thread::get_id() == caller_) control_.progress(stage, fraction);
}

void TaskExecutor::for_each(int count, const std::function<void(int)>& task) {
  if (thread_count_ == 1 || count <= 1 || parallel_) {
    for (int i = 0; i < count && !is_stopping(); ++i) task(i);
    if (is_stopping()) throw Cancelled();
    return;
  }
  std::atomic<int> next = 0, finished_count = 0;
  std::exception_ptr error;
  std::mutex error_mutex;
  const auto run_guarded = [&](const auto& action) {
    try {
      action();
    } catch (...) {
      const std::scoped_lock lock(error_mutex);
      if (!error) error = std::current_exception();
      stopping_ = true;
    }
  };
  parallel_ = true;
#pragma omp parallel num_threads(thread_count_)
  {
    for (int i = next++; i < count; i = next++) {
      run_guarded([&] {
        if (!is_stopping()) task(i);
      });
      ++finished_count;
    }
    // Only the calling thread polls for cancellation, so it must not wait at the barrier.
    while (std::this_thread::get_id() == caller_ && finished_count < count) {
      run_guarded([&] { is_stopping(); });
      std::this_thread::yield();
    }
  }
  parallel_ = false;
  if (error) std::rethrow_exception(error);
  if (is_stopping()) throw Cancelled();
}

}  // namespace speedirt
