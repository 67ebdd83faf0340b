// If (parameters, variates, responses) is a draw from the joint distribution, it still is after any number of
// valid moves. So over independent draws, the change in any function of it has mean 0.

#include <doctest/doctest.h>

#include <cstdlib>
#include <map>
#include <speedirt/speedirt.hpp>

#include "gibbs_fixture.hpp"

using namespace speedirt;
using namespace speedirt::gibbs;

namespace {

// Valid moves keep all of about 1,500 z statistics below this with probability 0.999.
constexpr double kMaxZ = 5;

std::map<std::string, Model> make_models() {
  const Prior uniform_prior{"uniform", -2, 3};
  const Prior lognormal_prior{"lognormal", -0.5, 0.5};
  // Discriminations in the default prior's tail give probabilities that the float code clamps to 1e-9.
  const std::map<std::string, std::vector<Prior>> moderate_priors{
      {"log_discrimination_var", {{"inversegamma", 6, 1}}},
      {"log_discrimination_mean", {{"normal", 0, 0.4}}}};
  return {
      {"logistic", {"logistic", "1pl"}},
      {"gradual", {"gradual", "2pl-g", {}, moderate_priors}},
      {"learning",
       {"gradual", "1pl-g", {{"difficulty", {0.5, kNaN, kNaN, kNaN, kNaN}}}, {}, true, {{"learning", 1}}}},
      {"harder-later", {"harder-later", "3pl", {}, moderate_priors}},
      {"person rate", {"harder-later", "2pl", {}, moderate_priors, true, {{"person_rate", 1}}}},
      {"replaced priors",
       {"harder-later",
        "3pl",
        {{"tau_mean", {0.3}}},
        {{"difficulty", {uniform_prior}},
         {"discrimination", {{"gamma", 4, 3}}},
         {"logit_guessing_mean", {uniform_prior}},
         {"logit_guessing_var", {lognormal_prior}},
         {"rate", {lognormal_prior}}}}},
  };
}

Matrix make_covariance(const GibbsFixture& fixture, double variance) {
  const Index size = fixture.coordinates.size();
  return variance * (Matrix::Identity(size, size).array() + 0.1).matrix();
}

// The moves must be valid for any adapter, so this one is fitted to unrelated draws and then perturbed.
ProposalAdapter make_arbitrary_adapter(GibbsFixture& fixture) {
  ProposalAdapter adapter(fixture.posterior, Vector::Zero(fixture.coordinates.size()),
                          make_covariance(fixture, 1));
  AdaptationStatistics observations(fixture.posterior);
  for (int k = 0; k < 60; ++k) {
    fixture.draw_state();
    observations.add_observation(fixture.chain, adapter.regression);
  }
  adapter.adapt(observations);
  adapter.flow.array() = (0.1F * adapter.flow.array().tanh()) + 0.02F;
  adapter.update_flow_log_jacobian();
  return adapter;
}

std::unique_ptr<Move> make_move(const std::string& name, const GibbsFixture& fixture,
                                const ProposalAdapter& adapter) {
  const JointPosterior& posterior = fixture.posterior;
  if (name == "examinee") return make_examinee_move(adapter);
  if (name == "item") return make_item_move(posterior, make_covariance(fixture, 0.2));
  if (name == "hyperparameter")
    return make_hyperparameter_move(posterior,
                                    posterior.make_state(Vector::Zero(fixture.coordinates.size())).values);
  if (name == "global") return make_global_move(posterior, adapter, make_covariance(fixture, 0.1));
  if (name == "centered") return make_centered_move(posterior);
  return name == "shift" ? make_shift_move(posterior) : make_scale_move(posterior);
}

Eigen::ArrayXd compute_statistics(Chain& chain) {
  const Eigen::ArrayXd point = chain.current.point;
  const Eigen::ArrayXXd variates = chain.variates.cast<double>();
  const Eigen::VectorXf loglik = chain.posterior.compute_examinee_logliks(chain.current, chain.variates);
  Eigen::ArrayXd statistics((2 * point.size()) + (3 * variates.cols()) + 2);
  statistics << point, point.square(), variates.colwise().mean().transpose(),
      variates.square().colwise().mean().transpose(), variates.colwise().mean().square().transpose(),
      variates.rowwise().prod().mean(), loglik.sum();
  return statistics;
}

struct Drift {
  double max_z;               // over the statistics
  double changed_proportion;  // the proportion of draws that the move changed
};

Drift measure_drift(GibbsFixture& fixture, const std::string& name, Move& move) {
  // The scale move's Jacobian is the smallest, since the difficulties' and the discriminations' cancel.
  // The centered move's is the next smallest.
  const int draw_count = name == "scale" ? 12000 : name == "centered" ? 7000 : 3000;
  constexpr int kSteps = 10;
  Eigen::ArrayXXd changes(compute_statistics(fixture.chain).size(), draw_count);
  for (int k = 0; k < draw_count; ++k) {
    fixture.draw_state();
    changes.col(k) = -compute_statistics(fixture.chain);
    for (int step = 0; step < kSteps; ++step) move.apply(fixture.chain);
    changes.col(k) += compute_statistics(fixture.chain);
  }
  REQUIRE(changes.allFinite());
  // The added 1e-6 absorbs rounding error in statistics that the move preserves.
  const Eigen::ArrayXd z = changes.rowwise().sum().abs() / (changes.square() + 1e-6).rowwise().sum().sqrt();
  return {z.maxCoeff(), (changes.abs() > 1e-3).colwise().any().cast<double>().mean()};
}

}  // namespace

TEST_CASE("each Gibbs move leaves the joint distribution invariant") {
  std::vector<std::string> disabled;
  for (const auto& [label, model] : make_models()) {
    GibbsFixture fixture(model, 5);
    const ProposalAdapter adapter = make_arbitrary_adapter(fixture);
    for (const std::string name :
         {"examinee", "item", "hyperparameter", "global", "centered", "shift", "scale"}) {
      const std::string description = std::string(label).append(": ").append(name);
      const std::unique_ptr<Move> move = make_move(name, fixture, adapter);
      if (!move) {
        disabled.push_back(description);
        continue;
      }
      INFO(description);
      const Drift drift = measure_drift(fixture, name, *move);
      CHECK(drift.max_z < kMaxZ);
      CHECK(drift.changed_proportion > 0.5);
    }
  }
  CHECK(disabled == std::vector<std::string>{"learning: shift", "learning: scale", "logistic: scale"});
}

TEST_CASE("the invariance check fails when a Jacobian is removed") {
  GibbsFixture fixture(make_models()["harder-later"], 5);
  const ProposalAdapter adapter = make_arbitrary_adapter(fixture);
  fixture.chain.sum_terms = [](const LogRatio& ratio) { return ratio.density + ratio.variate_jacobian; };
  for (const std::string name : {"item", "global", "centered", "scale"}) {
    INFO(name, " without the parameters' Jacobian");
    CHECK(measure_drift(fixture, name, *make_move(name, fixture, adapter)).max_z > kMaxZ);
  }
  fixture.chain.sum_terms = [](const LogRatio& ratio) { return ratio.density + ratio.parameter_jacobian; };
  for (const std::string name : {"global", "centered", "scale"}) {
    INFO(name, " without the variates' Jacobian");
    CHECK(measure_drift(fixture, name, *make_move(name, fixture, adapter)).max_z > kMaxZ);
  }
}

TEST_CASE("a fixed rate disables the scale move") {
  const GibbsFixture fixture({"harder-later", "2pl", {{"rate", {1}}}}, 5);
  CHECK(make_scale_move(fixture.posterior) == nullptr);
  CHECK(make_shift_move(fixture.posterior) != nullptr);
}

TEST_CASE("the centered, shift and scale moves preserve every examinee's likelihood") {
  for (const auto& [label, model] : make_models()) {
    GibbsFixture fixture(model, 5);
    for (const auto factory : {make_centered_move, make_shift_move, make_scale_move}) {
      const std::unique_ptr<Move> move = factory(fixture.posterior);
      fixture.draw_state();
      const Eigen::VectorXf before = fixture.chain.get_logliks();
      for (int step = 0; move && step < 30; ++step) move->apply(fixture.chain);
      INFO(label);
      CHECK((fixture.chain.get_logliks() - before).cwiseAbs().maxCoeff() < 1e-3);
    }
  }
}

TEST_CASE("the Gibbs sampler's likelihood matches the model's on every instruction set") {
  for (const std::string& level : simd_levels()) {
    for (auto [label, model] : make_models()) {
      model.fixed.clear();
      setenv("SPEEDIRT_SIMD", level.c_str(), 1);  // NOLINT(concurrency-mt-unsafe)
      GibbsFixture fixture(model, 37);            // more than one word, and a partial item block
      unsetenv("SPEEDIRT_SIMD");                  // NOLINT(concurrency-mt-unsafe)
      double max_error = 0;
      for (int k = 0; k < 20; ++k) {
        fixture.draw_state();
        Chain& chain = fixture.chain;
        const Vector expected = fixture.compute_exact_logliks();
        max_error =
            std::max(max_error, (chain.get_logliks().cast<double>() - expected).cwiseAbs().maxCoeff());
        CHECK(std::abs(fixture.posterior.compute_item_logliks(chain.current, chain.variates).sum() -
                       chain.get_logliks().cast<double>().sum()) < 1e-3);
      }
      // The other families differ by more than rounding: one interpolates eta, and `TraitModel` smooths
      // the other's kink.
      INFO(level, " ", label);
      CHECK(max_error < (model.family == "logistic" ? 1e-4 : 1e-2));
    }
  }
}
