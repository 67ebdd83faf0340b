// The three-parameter logistic item and its special cases. The categories are wrong, right and blank.
//   Unspeeded: solved with probability logistic(a (theta - b)); otherwise left blank with probability `omit`;
//   otherwise guessed correctly with probability c.
//   Speeded: left blank with probability `omit_speeded`; otherwise correct with the family's probability.

#include <array>

#include "items/item_model.hpp"

namespace speedirt {
namespace {

// Without guessing, the default priors are flat within these magnitudes.
constexpr double kFlatIntercept = 6;
constexpr double kFlatDifficulty = 15;

class ThreeParameterLogistic final : public ItemModel {
 public:
  ThreeParameterLogistic(Core core, const Family& family, bool models_blanks)
      : core_(std::move(core)), family_(&family), models_blanks_(models_blanks) {
    // Without guessing the parameters are well determined, so their priors are flat over the plausible
    // range, and a fit there equals the maximum-likelihood one of other programs. See docs/models.md.
    const double flat_range = core_.has_discrimination ? kFlatDifficulty : kFlatIntercept;
    Parameter difficulty = make_location("difficulty", kLocationBound, 1.5, 2)
                               .as_ability_location()
                               .with_fit_prior({"softuniform", -flat_range, flat_range});
    Parameter discrimination = Parameter{"discrimination", {}, {-20, 20}, {}, 0.8, {"lognormal", 0, 1}, 1}
                                   .in_unit(-1)
                                   .with_fit_prior({"softuniform", 0, 3});
    Parameter guessing = make_guess_probability("guessing", core_.has_common_guessing);
    if (core_.has_guessing) {
      difficulty =
          std::move(difficulty).with_fit_prior({"normal", 0, core_.has_discrimination ? 2.0 : 3.0}, 0.4);
      discrimination = std::move(discrimination).with_fit_prior({"normal", 1.2, 0.8}, 0.3);
    }
    if (guessing.common) {  // the estimate can be near 0, where its log prior is far from quadratic
      guessing.log_shift = 0.02;
      guessing.step_scale = 0.8;
    }
    discrimination.estimated = core_.has_discrimination;
    guessing.estimated = core_.has_guessing;
    difficulty.hierarchical_scale = PriorScale::kIdentity;
    discrimination.hierarchical_scale = PriorScale::kLog;
    guessing.hierarchical_scale = PriorScale::kLogit;
    parameters_ = {difficulty, discrimination, guessing};

    const auto append = [&](Parameter parameter, bool is_speededness) {
      parameter.is_speededness_parameter = is_speededness;
      parameters_.push_back(std::move(parameter));
      return std::ssize(parameters_) - 1;
    };
    if (models_blanks) omit_index_ = append(make_probability("omit", {"beta", 1, 3}, false), false);
    if (models_blanks && family.get_trait_count() > 0) {
      omit_speeded_index_ =
          append(make_probability("omit_speeded", {"beta", 1, 1}, true).with_fit_prior({"beta", 2, 2}), true);
    }
    if (const auto parameter = family.get_speeded_item_parameter()) speeded_index_ = append(*parameter, true);
  }

  std::vector<Parameter> make_parameters() const override { return parameters_; }

  Values get_category_scores() const override {
    static constexpr std::array<double, 3> kScores{0, 1, 0};
    return Values(kScores).first(models_blanks_ ? 3 : 2);
  }

  // The flat range of a 2pl difficulty is wide enough for a weak item, and far too wide for a steep one.
  std::optional<Prior> get_intercept_prior() const override {
    if (!core_.has_discrimination || core_.has_guessing) return {};
    return Prior{"softuniform", -kFlatIntercept, kFlatIntercept};
  }

  void evaluate_item(const ItemRequest& request, std::vector<double>& workspace) const override {
    const auto get_value = [&](Index index) { return index < 0 ? 0 : request.parameters[index]; };
    const double a = get_value(kDiscrimination), b = get_value(kDifficulty), c = get_value(kGuessing);
    const double omit = get_value(omit_index_), omit_speeded = get_value(omit_speeded_index_);
    const double answered = 1 - omit;
    const Values theta = request.theta;
    const Index count = std::ssize(theta);
    workspace.resize(4 * theta.size());
    double* solved = workspace.data();
    double* unsolved = solved + count;
    double* correct = unsolved + count;  // when speeded and answered
    double* correct_derivative = correct + count;
    for (Index t = 0; t < count; ++t) unsolved[t] = std::exp(std::min(a * (b - theta[t]), kExponentLimit));
    for (Index t = 0; t < count; ++t) {
      solved[t] = 1 / (1 + unsolved[t]);
      unsolved[t] *= solved[t];
    }
    family_->compute_speeded_probability(get_value(speeded_index_), theta, correct, correct_derivative);

    const auto [unspeeded, speeded] = request.probabilities;
    for (Index t = 0; t < count; ++t) {
      unspeeded[t] = unsolved[t] * answered * (1 - c);
      unspeeded[count + t] = solved[t] + (unsolved[t] * answered * c);
      speeded[t] = (1 - omit_speeded) * (1 - correct[t]);
      speeded[count + t] = (1 - omit_speeded) * correct[t];
    }
    for (Index t = 0; models_blanks_ && t < count; ++t) {
      unspeeded[(2 * count) + t] = unsolved[t] * omit;
      speeded[(2 * count) + t] = omit_speeded;
    }

    const Index stride = std::ssize(request.jacobian_parameters) * count;
    // The derivatives of wrong and blank are multiples of one curve, and all the categories' sum to 0.
    const auto write = [&](double* out, double wrong, double blank, const auto& curve) {
      for (Index t = 0; t < count; ++t) {
        out[t] = wrong * curve(t);
        out[stride + t] = -(wrong + blank) * curve(t);
      }
      for (Index t = 0; models_blanks_ && t < count; ++t) out[(2 * stride) + t] = blank * curve(t);
    };
    const auto get_unsolved = [&](Index t) { return unsolved[t]; };
    for (ItemOutput out = request.jacobian; const Index index : request.jacobian_parameters) {
      if (index == kDifficulty) {
        write(out.unspeeded, answered * (1 - c), omit, [&](Index t) { return a * solved[t] * unsolved[t]; });
      } else if (index == kDiscrimination) {
        write(out.unspeeded, answered * (1 - c), omit,
              [&](Index t) { return (b - theta[t]) * solved[t] * unsolved[t]; });
      } else if (index == omit_index_) {
        write(out.unspeeded, c - 1, 1, get_unsolved);
      } else {
        write(out.unspeeded, index == kGuessing ? -answered : 0, 0, get_unsolved);
      }
      write(out.speeded, index == speeded_index_ ? omit_speeded - 1 : 0, 0,
            [&](Index t) { return correct_derivative[t]; });
      for (Index t = 0; index == omit_speeded_index_ && t < count; ++t) {
        out.speeded[t] = correct[t] - 1;
        out.speeded[stride + t] = -correct[t];
        out.speeded[(2 * stride) + t] = 1;
      }
      out = {out.unspeeded + count, out.speeded + count};
    }
  }

 private:
  Core core_;
  const Family* family_;
  bool models_blanks_;
  std::vector<Parameter> parameters_;
  Index omit_index_ = -1, omit_speeded_index_ = -1, speeded_index_ = kGuessing;  // -1 if absent
};

}  // namespace

std::unique_ptr<ItemModel> make_3pl(const Core& core, const Family& family, bool models_blanks) {
  return std::make_unique<ThreeParameterLogistic>(core, family, models_blanks);
}

}  // namespace speedirt
