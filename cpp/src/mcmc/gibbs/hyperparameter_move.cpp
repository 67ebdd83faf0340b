// Conjugate draws of the hierarchical priors' means and variances. The conjugate prior matches the actual
// log prior's first two derivatives at a reference value, and a Metropolis-Hastings step corrects for the
// difference. With a normal prior on the mean and an inverse gamma on the variance, every draw is accepted.

#include "mcmc/gibbs/moves.hpp"
#include "model/log_prior.hpp"

namespace speedirt::gibbs {
namespace {

// Marsaglia and Tsang's method. std::gamma_distribution gives different draws in each standard library.
double draw_gamma(double shape, Random& random) {
  if (shape < 1) {
    const double variate = draw_gamma(shape + 1, random);
    return variate * std::pow(random.uniform(), 1 / shape);
  }
  const double d = shape - (1.0 / 3);
  while (true) {
    const double x = random.normal();
    const double v = std::pow(1 + (x / std::sqrt(9 * d)), 3);
    if (v > 0 && std::log(random.uniform()) < (x * x / 2) + (d * (1 - v + std::log(v)))) return d * v;
  }
}

struct HyperparameterMove final : Move {
  explicit HyperparameterMove(Vector values) : reference(std::move(values)) {}

  void apply(Chain& chain) override {
    for (const HierarchicalPrior& prior : chain.posterior.spec.joint_prior.hierarchical) {
      Eigen::ArrayXd members(std::ssize(prior.members));  // on the scale on which they are normal
      Indices coordinates(members.size());
      for (Index k = 0; k < members.size(); ++k) {
        members[k] = transform_to_prior_scale(prior, chain.current.values[prior.members[k]]);
        coordinates[k] = chain.posterior.get_coordinate(prior.members[k]);
      }
      if (chain.posterior.get_coordinate(prior.mean) >= 0) update_mean(chain, prior, members);
      if (chain.posterior.get_coordinate(prior.variance) >= 0) update_variance(chain, prior, members);
      chain.posterior.update_state(chain.current, coordinates);
    }
  }

  // The conjugate prior is exp(linear x - precision x^2 / 2).
  void update_mean(Chain& chain, const HierarchicalPrior& prior, const Eigen::ArrayXd& members) const {
    const double x0 = reference[prior.mean];
    const Derivatives terms = chain.posterior.spec.joint_prior.densities[prior.mean].evaluate(x0);
    const double precision = std::max(-terms.second_derivative, 0.0);
    const double linear = terms.derivative + (precision * x0);
    const double variance = chain.current.values[prior.variance];
    const double total_precision = precision + (static_cast<double>(members.size()) / variance);
    const double mean = (linear + (members.sum() / variance)) / total_precision;
    propose_value(chain, prior.mean, mean + (chain.random.normal() / std::sqrt(total_precision)),
                  [&](double x) { return x * (linear - (precision * x / 2)); });
  }

  // The conjugate prior is x^-power exp(-scale / x).
  void update_variance(Chain& chain, const HierarchicalPrior& prior, const Eigen::ArrayXd& members) const {
    const double x0 = reference[prior.variance];
    const Derivatives terms = chain.posterior.spec.joint_prior.densities[prior.variance].evaluate(x0);
    const double scale = std::max(-x0 * x0 * (terms.derivative + (x0 * terms.second_derivative)), 0.0);
    const double power = std::max((scale / x0) - (x0 * terms.derivative), 1.0);
    const double sum_of_squares = (members - chain.current.values[prior.mean]).square().sum();
    const double shape = power - 1 + (static_cast<double>(members.size()) / 2);
    propose_value(chain, prior.variance, (scale + (sum_of_squares / 2)) / draw_gamma(shape, chain.random),
                  [&](double x) { return (-power * std::log(x)) - (scale / x); });
  }

  // In the acceptance ratio, the members' density cancels against the proposal's.
  static void propose_value(Chain& chain, Index index, double value, auto compute_conjugate_log_prior) {
    const Index j = chain.posterior.get_coordinate(index);
    chain.proposed = chain.current;
    chain.proposed.point[j] = chain.posterior.coordinates.invert_link(j, value);
    const double correction =
        compute_conjugate_log_prior(chain.current.values[index]) - compute_conjugate_log_prior(value);
    if (chain.test_acceptance({chain.update_proposed(std::array{j}).density + correction}).accepted)
      std::swap(chain.current, chain.proposed);
  }

  Vector reference;
};

}  // namespace

std::unique_ptr<Move> make_hyperparameter_move(const JointPosterior& posterior, const Vector& reference) {
  if (posterior.spec.joint_prior.hierarchical.empty()) return nullptr;
  return std::make_unique<HyperparameterMove>(reference);
}

}  // namespace speedirt::gibbs
