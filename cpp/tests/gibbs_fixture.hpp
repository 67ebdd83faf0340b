#pragma once

// Draws the parameters, traits and responses of a short test from the model's joint distribution. It is
// independent of the sampler: the priors are implemented here, and the responses come from `TraitModel`.

#include <cmath>
#include <random>

#include "data/design.hpp"
#include "mcmc/gibbs/moves.hpp"
#include "scoring/trait_model.hpp"

namespace speedirt::gibbs {

class GibbsFixture {
 public:
  static constexpr Index kExaminees = kExamineeBlock;

  GibbsFixture(const Model& model, Index item_count)
      : spec(model, std::vector<std::string>(item_count, "q"), complete_design({}, item_count),
             ModelUse::kSample),
        coordinates(spec, Coordinates::Scale::kUnbounded),
        sections(spec.arrange_forms(spec.design.forms, std::vector<double>(item_count))[0]),
        responses(kExaminees, item_count),
        posterior(model, spec, coordinates, sections[0], responses),
        chain(posterior, Vector::Zero(coordinates.size()), Random(1, 0)),
        model_(model),
        codes_(kExaminees, std::vector<std::uint8_t>(item_count)) {}

  // Sets the chain to an independent draw. A tenth of the responses are missing.
  void draw_state() {
    Vector values = spec.fixed;
    Vector point(coordinates.size());
    for (Index j = point.size() - 1; j >= 0; --j) {  // hyperparameters come last, so are drawn first
      const Coordinates::FreeParameter& free = coordinates.free_parameters()[j];
      values[free.parameter_index] = draw_from_prior(*free.block, values);
      point[j] = coordinates.invert_link(j, values[free.parameter_index]);
    }
    chain.current = posterior.make_state(point);
    for (float& variate : chain.variates.reshaped()) variate = static_cast<float>(draw_normal(0, 1));
    chain.cached_logliks.reset();
    responses = PackedResponses(kExaminees, std::ssize(spec.items));
    const TraitModel examinees(spec, chain.current.values, sections, 0);
    examinees.for_each_item(compute_traits(examinees), [&](Index column, const Eigen::ArrayXXd& probability) {
      const Index item = std::ranges::find(sections[0].items, column) - sections[0].items.begin();
      for (Index p = 0; p < kExaminees; ++p) {
        const std::uint8_t response =
            draw_uniform(0, 1) < probability(cell::right, p) ? cell::right : cell::wrong;
        responses.set_response(p, item,
                               codes_[p][column] = draw_uniform(0, 1) < 0.1 ? cell::absent : response);
      }
    });
  }

  // Of the chain's state, in double precision.
  [[nodiscard]] Vector compute_exact_logliks() const {
    std::vector<const std::uint8_t*> rows;
    rows.reserve(codes_.size());
    for (const auto& row : codes_) rows.push_back(row.data());
    const TraitModel examinees(spec, chain.current.values, sections, 0);
    return examinees.compute_loglik(compute_traits(examinees), rows);
  }

  Specification spec;
  Coordinates coordinates;
  std::vector<Section> sections;
  PackedResponses responses;
  JointPosterior posterior;
  Chain chain;

 private:
  [[nodiscard]] Matrix compute_traits(const TraitModel& examinees) const {
    const Vector& values = chain.current.values;
    Matrix latent = Matrix::Zero(examinees.count_traits(), kExaminees);
    latent.topRows(posterior.trait_count) = chain.variates.transpose().cast<double>();
    latent.row(0) = (std::sqrt(values[spec.get_index(kThetaVar)]) * latent.row(0).array()) +
                    values[spec.get_index(kThetaMean)];
    return examinees.compute_traits(latent);
  }

  double draw_from_prior(const Block& block, const Vector& values) {
    const auto logistic = [](double x) { return 1 / (1 + std::exp(-x)); };
    for (const HierarchicalPrior& prior : spec.joint_prior.hierarchical) {
      if (&spec.blocks[prior.block] != &block) continue;
      const double y = draw_normal(values[prior.mean], std::sqrt(values[prior.variance]));
      if (prior.scale == PriorScale::kIdentity) return y;
      return prior.scale == PriorScale::kLog ? std::exp(y) : logistic(y);
    }
    const auto custom = model_.priors.find(block.name);
    const auto& [kind, first, second] = custom == model_.priors.end() ? block.prior : custom->second[0];
    if (kind == "normal") return draw_normal(first, second);
    if (kind == "lognormal") return std::exp(draw_normal(first, second));
    if (kind == "uniform") return draw_uniform(first, second);
    if (kind == "gamma") return draw_gamma(first) / second;
    if (kind == "inversegamma") return second / draw_gamma(first);
    if (kind == "beta") return logistic(std::log(draw_gamma(first) / draw_gamma(second)));
    throw std::invalid_argument(kind);
  }

  double draw_normal(double mean, double sd) { return mean + (sd * normal_(engine_)); }
  double draw_uniform(double low, double high) { return std::uniform_real_distribution(low, high)(engine_); }
  double draw_gamma(double shape) { return std::gamma_distribution(shape)(engine_); }

  Model model_;
  std::vector<std::vector<std::uint8_t>> codes_;  // [examinee][column]
  std::mt19937_64 engine_{1};
  std::normal_distribution<double> normal_;
};

}  // namespace speedirt::gibbs
