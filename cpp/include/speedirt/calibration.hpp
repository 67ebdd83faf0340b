#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "speedirt/control.hpp"
#include "speedirt/model.hpp"
#include "speedirt/responses.hpp"

namespace speedirt {

/// Named columns with one value per examinee. A row with no response in the likelihood has NaN.
using Columns = std::vector<std::pair<std::string, std::vector<double>>>;

struct Simulation {
  Responses responses;
  Columns traits;  ///< Each examinee's true theta and speed traits.
};

/// One timed section on speed nodes s and ability nodes t. An outcome has the probability
/// reach * worked + (1 - reach) * rushed.
struct SectionNodes {
  std::ptrdiff_t part = 0;
  std::vector<std::ptrdiff_t> items;      ///< Columns, in unspecified order, without excluded items.
  Columns traits;                         ///< [s]
  std::vector<double> reach;              ///< [s][item]: the probability that the item is unspeeded.
  std::vector<double> reach_by_position;  ///< [s][position - 1], for a family in which position decides it.
  std::vector<double> weight;             ///< [s][t]: the probability of s given t.
  std::vector<double> worked, rushed;     ///< [item][outcome][t]
};

/// A form and a group on quadrature nodes. Given ability, the sections are independent.
struct Nodes {
  std::vector<double> theta, weight;  ///< [t]
  std::vector<SectionNodes> sections;
};

/// The estimation error of a `Fit`, for `score_intervals` and `loss_intervals`.
struct FitError {
  Parameters nearby;  ///< See `Fit::nearby`.
  std::size_t examinees = 1;
  bool unspeeded = false;  ///< No speed parameter is identified, so speed traits get their full ranges.
};

/// A model with known parameters, or with posterior draws of them. It is immutable and cheap to copy.
///
/// Responses to score have the calibration's items, sections and groups. Their forms may be new ones.
class Calibration {
 public:
  /// `values` needs every parameter that the model would estimate, except those in `model.fixed`.
  /// An item with a difficulty of NaN keeps its position and is otherwise excluded.
  Calibration(const Model& model, std::vector<std::string> items, const Parameters& values,
              const Design& design = {});

  /// A copy whose results are averaged over these draws, each parameter's as [draw][index].
  [[nodiscard]] Calibration with_draws(const Parameters& draws) const;
  /// A copy whose losses allow for estimation error. The arguments are the members of `Fit` of these names.
  /// With `loss_withheld`, `points_lost`, `p_speeded`, `speed_loss` and `chance_of_losing` are NaN. Otherwise
  /// `p_speeded` is averaged over `error_draws`, if the mean loss has a relative RMSE above 0.2 over them.
  [[nodiscard]] Calibration with_fit_error(const Parameters& error_draws, bool loss_withheld) const;

  [[nodiscard]] const std::vector<std::string>& items() const;
  [[nodiscard]] const Design& design() const;
  /// All values of all parameters.
  [[nodiscard]] Parameters values() const;

  /// [item]: the expected proportion correct.
  [[nodiscard]] std::vector<double> proportion_correct() const;
  /// [item]: the expected proportion correct with no time pressure, less that with it.
  [[nodiscard]] std::vector<double> speed_loss() const;

  /// Posterior means and standard deviations of theta and the speed traits, `points_lost` and `p_speeded`.
  [[nodiscard]] Columns score(const Responses& responses, const Control& control = {}) const;
  /// 95% intervals of the continuous traits, as `theta_lower`, `theta_upper` and so on. Theta's are its
  /// posterior quantiles at `values()`, widened for `error`. A speed trait's are the quantiles of its
  /// posterior over the draws, such as `Fit::error_draws`.
  [[nodiscard]] Columns score_intervals(const Responses& responses, const FitError& error = {},
                                        const Control& control = {}) const;
  /// The central 95% of `points_lost` and `p_speeded` over the draws, as `points_lost_lower` and so on.
  [[nodiscard]] Columns loss_intervals(const Responses& responses, const FitError& error = {},
                                       const Control& control = {}) const;
  /// The posterior probability of each latent class.
  [[nodiscard]] Columns class_probabilities(const Responses& responses, const Control& control = {}) const;
  /// Continuous draws of the traits from each examinee's posterior. Columns are [draw][examinee].
  [[nodiscard]] Columns plausible_values(const Responses& responses, std::size_t count, std::uint64_t seed,
                                         const Control& control = {}) const;

  /// The marginal log-likelihood at `values()`; 0 for a row with no response.
  [[nodiscard]] std::vector<double> person_loglik(const Responses& responses,
                                                  const Control& control = {}) const;
  /// The same at each draw, as [draw][examinee].
  [[nodiscard]] std::vector<double> loglik_by_draw(const Responses& responses,
                                                   const Control& control = {}) const;
  /// The deviance given the traits: its posterior `mean`, and its value `at_mean` traits and parameters.
  [[nodiscard]] Columns conditional_deviance(const Responses& responses, const Control& control = {}) const;

  /// New examinees, assigned to forms and groups by `Design::shares`. The seed also selects one of the draws.
  [[nodiscard]] Simulation simulate(std::size_t examinees, std::uint64_t seed,
                                    const Control& control = {}) const;
  /// New examinees with the forms, groups and absent cells of `responses`.
  [[nodiscard]] Simulation replicate(const Responses& responses, std::uint64_t seed,
                                     const Control& control = {}) const;

  // The next three are evaluated at the first draw, on quadrature rules adapted at `values()`, so finite
  // differences between the two are smooth. `tolerance` is the target relative error of a likelihood.

  /// Any `theta` that is given replaces the ability nodes, with weights in proportion to the density.
  [[nodiscard]] Nodes nodes(std::size_t form, std::size_t group, double tolerance,
                            std::vector<double> theta = {}) const;
  /// The `traits`, theta first, and the `reach` of examinees from `scores`, independent standard normal
  /// variates as [examinee][trait]. Each continuous trait increases with its own variate.
  [[nodiscard]] SectionNodes examinees_at(std::size_t form, std::size_t group, std::ptrdiff_t part,
                                          const std::vector<double>& scores) const;
  /// The posterior probability that each examinee lost at least `points` to time; 0 where that is not
  /// positive.
  [[nodiscard]] std::vector<double> chance_of_losing(const Responses& responses,
                                                     const std::vector<std::ptrdiff_t>& points,
                                                     double tolerance, const Control& control = {}) const;

 private:
  friend class Scorer;
  struct State;
  explicit Calibration(State state);
  [[nodiscard]] struct ScorerInputs make_scorer_inputs(const Design& design) const;

  std::shared_ptr<const State> state_;
};

}  // namespace speedirt
