// Finds the mode, runs a sampler until the convergence criteria are met, and assembles the `Posterior`.

#include "inference/multistart.hpp"
#include "mcmc/diagnostics.hpp"
#include "mcmc/sampler.hpp"
#include "model/log_prior.hpp"
#include "support/memory_limits.hpp"
#include "support/text.hpp"

namespace speedirt {
namespace {

constexpr double kMaxRHat = 1.01, kMinEss = 400;
constexpr int kDefaultWarmup = 150, kMaxModeIterations = 200;

void validate_sample_options(const SampleOptions& options, const Model& model, const Responses& responses) {
  if (options.chains < 1 || options.chains > 256)
    throw std::invalid_argument(format_text("chains must be from 1 to 256, but is ", options.chains, "."));
  if (options.draws < 0 || options.max_draws < 4 || options.warmup < -1)
    throw std::invalid_argument("draws and warmup cannot be negative, and max_draws must be at least 4.");
  const auto is_integer = [](double weight) { return weight == std::floor(weight); };
  if (!responses.weights.empty() &&
      (responses.sampling_weights || !std::ranges::all_of(responses.weights, is_integer))) {
    throw DataError(
        "A posterior under sampling weights would have the wrong variance. Use fit(), whose standard "
        "errors account for them, or omit the weights.");
  }
  if (options.sampler == "gibbs") return check_gibbs_support(model, responses);
  if (options.sampler != "nuts") {
    throw std::invalid_argument(
        format_text("There is no sampler '", options.sampler, "'. The choices are nuts and gibbs."));
  }
}

// `max_draws`, reduced to fit the memory limit. Throws if the initial draws or the chains' states do not fit.
int compute_draw_limit(const SampleOptions& options, const ProblemSet& problems, int initial_draws) {
  constexpr int kCopies = 4;  // by chain, pooled, and twice by parameter
  constexpr int kGibbsDoublesPerExaminee = 50;
  const double draw_size = multiply_sizes(kCopies, problems.problem.spec->size(), options.chains);
  check_memory_limit(draw_size * std::max(initial_draws, options.warmup), "These draws",
                     "Reduce draws, chains or warmup.");
  if (options.sampler == "gibbs") {
    check_memory_limit(multiply_sizes(kGibbsDoublesPerExaminee, options.chains, problems.examinees),
                       "The chains' scores", "Reduce chains.");
  }
  return static_cast<int>(std::min<double>(options.max_draws, limits::bytes / sizeof(double) / draw_size));
}

// The chains' draws, and their convergence diagnostics.
class Trace {
 public:
  Trace(const Specification& spec, int chain_count)
      : spec_(spec), chains_(chain_count, Matrix(spec.size(), 0)) {}

  [[nodiscard]] int get_length() const { return static_cast<int>(chains_[0].cols()); }

  void add_draws(int count, Sampler& sampler, ChainRunner& runner, TaskExecutor& executor) {
    const int first = get_length();
    for (Matrix& chain : chains_) chain.conservativeResize(Eigen::NoChange, first + count);
    runner.run(count, [&](int chain, int k) { chains_[chain].col(first + k) = sampler.draw(chain); });
    ess = r_hat = Vector::Constant(spec_.size(), kNaN);
    executor.for_each(static_cast<int>(spec_.size()), [&](int index) {
      if (!std::isnan(spec_.fixed[index])) return;
      Matrix draws(get_length(), std::ssize(chains_));
      for (Index c = 0; c < draws.cols(); ++c) draws.col(c) = chains_[c].row(index);
      const ConvergenceDiagnostics diagnostics = compute_convergence_diagnostics(draws);
      // Constant draws mean a stuck chain, except for a mixing weight that the others determine.
      const bool may_be_constant =
          spec_.find_block_of(index).constraint == Constraint::kSimplex && draws.rows() >= 4;
      ess[index] = std::isnan(diagnostics.ess) && !may_be_constant ? 0 : diagnostics.ess;
      r_hat[index] = diagnostics.r_hat;
    });
  }

  // The factor by which the chains must grow to meet both criteria, at their current efficiency.
  [[nodiscard]] double compute_growth_factor() const {
    double factor = 0;
    for (Index index = 0; index < ess.size(); ++index)
      factor = std::fmax(factor, std::fmax(kMinEss / ess[index], (r_hat[index] - 1) / (kMaxRHat - 1)));
    return factor;
  }

  [[nodiscard]] Matrix pool_chains() const {
    const Index length = get_length();
    Matrix pooled(spec_.size(), std::ssize(chains_) * length);
    for (Index c = 0; c < std::ssize(chains_); ++c) pooled.middleCols(c * length, length) = chains_[c];
    return pooled;
  }

  [[nodiscard]] std::string format_warning() const {
    std::vector<std::string> labels;
    double max_r_hat = 1, min_ess = kInfinity;
    for (Index index = 0; index < ess.size(); ++index) {
      max_r_hat = std::fmax(max_r_hat, r_hat[index]);
      min_ess = std::fmin(min_ess, ess[index]);
      if (ess[index] < kMinEss || r_hat[index] > kMaxRHat) labels.push_back(spec_.get_label(index));
    }
    labels.erase(std::unique(labels.begin(), labels.end()), labels.end());
    return format_text("After ", get_length(), " draws per chain, the largest R-hat is ", max_r_hat,
                       " and the smallest effective sample size is ", std::floor(min_ess),
                       ", where 1.01 and 400 are required. This affects ", format_list(labels), ". ");
  }

  Vector ess, r_hat;  // [parameter]

 private:
  const Specification& spec_;
  std::vector<Matrix> chains_;  // parameter x draw
};

}  // namespace

Posterior sample(const Model& model, const Responses& responses, const SampleOptions& options,
                 const Control& control) {
  validate_sample_options(options, model, responses);
  TaskExecutor executor(control);
  const ProblemSet problems(model, responses, ModelUse::kSample, kMaxModeIterations, executor);
  const Specification& spec = *problems.problem.spec;
  if (problems.problem.coordinates->size() == 0)
    throw std::invalid_argument("Every parameter is fixed. Use fit() or at().");
  const int initial_draws =
      options.draws > 0 ? options.draws : std::min(options.max_draws, std::max(250, 1000 / options.chains));
  const int draw_limit = compute_draw_limit(options, problems, initial_draws);
  const LocalSearch unspeeded = find_plain_mode(problems.unspeeded, make_rough_options()).best;
  const LocalSearch mode = find_speeded_mode(problems.problem, unspeeded, make_rough_options()).best;

  ChainRunner runner(options.chains, executor);
  const SamplerInputs inputs{model, problems.problem, mode, runner, options.seed};
  const auto sampler = options.sampler == "nuts" ? make_nuts_sampler(inputs) : make_gibbs_sampler(inputs);
  const int warmup = options.warmup < 0 ? kDefaultWarmup : options.warmup;
  runner.set_remaining_iterations(warmup + initial_draws);
  sampler->warm_up(warmup);
  Trace trace(spec, options.chains);
  runner.set_remaining_iterations(initial_draws);  // a sampler may round its warm-up down
  trace.add_draws(initial_draws, *sampler, runner, executor);
  while (options.draws == 0 && trace.compute_growth_factor() > 1 && trace.get_length() < draw_limit) {
    const double fraction = std::clamp(trace.compute_growth_factor() - 1, 0.2, 0.6);
    const int count = static_cast<int>(trace.get_length() * fraction) + 1;
    trace.add_draws(std::min(count, draw_limit - trace.get_length()), *sampler, runner, executor);
  }

  Posterior posterior{.chains = static_cast<std::size_t>(options.chains),
                      .length = static_cast<std::size_t>(trace.get_length()),
                      .ess = spec.get_named_values(trace.ess),
                      .r_hat = spec.get_named_values(trace.r_hat),
                      .priors = describe_priors(spec),
                      .examinees = static_cast<std::size_t>(problems.examinees),
                      .shares = problems.problem.sample->stratum_weights};
  const Matrix pooled = trace.pool_chains();
  for (const auto draw : pooled.colwise()) spec.append_named_values(draw, posterior.draws);
  const bool meets_criteria = trace.compute_growth_factor() <= 1;
  if (!meets_criteria) {
    const char* advice = options.draws > 0 ? "Omit draws to sample until the criteria are met."
                                           : "Raise max_draws, or use a simpler model or stronger priors.";
    posterior.problems.push_back(trace.format_warning() + advice);
  }
  posterior.converged = sampler->add_diagnostics(pooled, posterior) && meets_criteria;
  posterior.problems.insert(posterior.problems.end(), problems.notes.begin(), problems.notes.end());
  return posterior;
}

}  // namespace speedirt
