#include "scoring/trait_model.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "model/item_evaluator.hpp"
#include "support/normal.hpp"
#include "support/text.hpp"

namespace speedirt {

TraitModel::TraitModel(const Specification& spec, const Vector& values, const std::vector<Section>& sections,
                       Index group)
    : spec_(&spec),
      values_(&values),
      mean_(values[spec.get_index(kThetaMean, group)]),
      variance_(values[spec.get_index(kThetaVar, group)]),
      shape_(spec.make_ability_shape(group, values)),
      trait_count_(spec.family->get_trait_count()),
      reported_count_(std::ssize(spec.family->get_reported_traits())) {
  for (const Section& section : sections) {
    populations_.push_back(spec.family->make_population(
        sections_.emplace_back(spec.get_section_parameters(section, group, values))));
  }
}

Matrix TraitModel::compute_traits(const Matrix& latent) const {
  Matrix traits = latent;
  for (Index p = 0; p < latent.cols(); ++p) {
    for (Index k = 0; trait_count_ > 0 && k < std::ssize(populations_); ++k)
      populations_[k]->compute_traits(latent(0, p), &latent(1 + (k * trait_count_), p),
                                      &traits(1 + (k * trait_count_), p));
  }
  return traits;
}

double TraitModel::compute_log_ability_density(double theta) const {
  const double z = (theta - mean_) / std::sqrt(variance_);
  double sum = shape_.evaluate(z).value - (z * z / 2);
  for (const auto& population : populations_) sum += population->compute_log_density_ratio(theta);
  return sum;
}

std::function<double(double)> TraitModel::make_ability_transform() const {
  const double sd = std::sqrt(variance_);
  const auto log_density_ratio = [&](double z) {
    return compute_log_ability_density(mean_ + (sd * z)) + (z * z / 2);
  };
  if (std::abs(log_density_ratio(-1.3) - log_density_ratio(0)) +
          std::abs(log_density_ratio(2.1) - log_density_ratio(0)) <
      1e-9) {
    return [mean = mean_, sd](double z) { return mean + (sd * z); };
  }
  double spread = 1;
  for (const SectionParameters& parameters : sections_)
    spread = std::max(spread, spec_->family->get_grid_requirements(parameters).spread);
  constexpr Index kStepCount = 4000;
  const double step = 14 * spread * shape_.compute_tail_scale() * sd / kStepCount;
  const double lower = mean_ - (step * kStepCount / 2);
  std::vector<double> cumulative(kStepCount + 1);
  for (Index k = 0; k < kStepCount; ++k) {
    const double midpoint = lower + (step * (static_cast<double>(k) + 0.5));
    cumulative[k + 1] = cumulative[k] + std::exp(compute_log_ability_density(midpoint));
  }
  return [cumulative = std::move(cumulative), lower, step](double z) {
    const double mass = normal_cdf(z) * cumulative.back();
    const Index k = std::clamp<Index>(std::ranges::lower_bound(cumulative, mass) - cumulative.begin(), 1,
                                      Index{kStepCount});
    return lower + (step * (static_cast<double>(k) -
                            ((cumulative[k] - mass) / (cumulative[k] - cumulative[k - 1] + 1e-300))));
  };
}

void TraitModel::for_each_item(const Matrix& traits,
                               const std::function<void(Index, const Eigen::ArrayXXd&)>& visit) const {
  const Index count = traits.cols();
  const Vector theta = traits.row(0);
  ItemEvaluator evaluator(*spec_, *values_);
  Eigen::ArrayXXd unspeeded(count, evaluator.category_count());
  Eigen::ArrayXXd speeded(count, evaluator.category_count());
  Eigen::ArrayXXd probability(evaluator.category_count(), count);
  for (Index k = 0; k < std::ssize(sections_); ++k) {
    const SectionParameters& parameters = sections_[k];
    const Eigen::ArrayXXd attempt = compute_attempt_matrix(
        *spec_->family, parameters, traits.middleRows(1 + (k * trait_count_), trait_count_));
    for (Index i = 0; i < parameters.item_count(); ++i) {
      evaluator.compute_probabilities(parameters.section->items[i], Values(theta.data(), count),
                                      {unspeeded.data(), speeded.data()});
      for (Index o = 0; o < probability.rows(); ++o) {
        probability.row(o) =
            attempt.row(i) * unspeeded.col(o).transpose() + (1 - attempt.row(i)) * speeded.col(o).transpose();
      }
      visit(parameters.section->items[i], probability);
    }
  }
}

Vector TraitModel::compute_loglik(const Matrix& traits, std::span<const std::uint8_t* const> cells) const {
  Eigen::ArrayXd sum = Eigen::ArrayXd::Zero(traits.cols());
  Eigen::ArrayXd product = sum + 1;
  for_each_item(traits, [&](Index item, const Eigen::ArrayXXd& probability) {
    for (Index p = 0; p < sum.size(); ++p) {
      if (cells[p][item] != cell::absent) product[p] *= std::max(probability(cells[p][item], p), 1e-100);
      if (product[p] < 1e-200) sum[p] += std::log(std::exchange(product[p], 1));
    }
  });
  return sum + product.log();
}

Matrix TraitModel::report_traits(const Matrix& traits) const {
  Matrix result =
      Matrix::Constant(1 + (std::ssize(spec_->min_section_lengths) * reported_count_), traits.cols(), kNaN);
  result.row(0) = traits.row(0);
  for (Index p = 0; p < traits.cols(); ++p) {
    for (Index k = 0; k < std::ssize(sections_); ++k) {
      spec_->family->report_traits(sections_[k], traits.col(p).data() + 1 + (k * trait_count_),
                                   result.col(p).data() + 1 + (sections_[k].section->part * reported_count_));
    }
  }
  return result;
}

Matrix TraitModel::recover_traits(const Matrix& reported) const {
  Matrix result(count_traits(), reported.cols());
  result.row(0) = reported.row(0);
  for (Index p = 0; p < reported.cols(); ++p) {
    for (Index k = 0; k < std::ssize(sections_); ++k) {
      spec_->family->recover_traits(
          sections_[k], reported.col(p).data() + 1 + (sections_[k].section->part * reported_count_),
          result.col(p).data() + 1 + (k * trait_count_));
    }
  }
  return result;
}

Eigen::ArrayXXd compute_attempt_matrix(const Family& family, const SectionParameters& parameters,
                                       const Matrix& traits) {
  Eigen::ArrayXXd attempt = Eigen::ArrayXXd::Ones(parameters.item_count(), traits.cols());
  for (Index p = 0; p < traits.cols(); ++p) {
    const double* examinee_traits = traits.data() + (p * traits.rows());
    family.compute_attempt_probabilities(parameters, examinee_traits,
                                         family.find_first_speeded(parameters, examinee_traits),
                                         {attempt.col(p).data(), nullptr, nullptr});
  }
  return attempt;
}

Columns make_nan_columns(const std::vector<std::string>& names, Index size) {
  Columns columns;
  for (const std::string& name : names) columns.emplace_back(name, std::vector<double>(size, kNaN));
  return columns;
}

std::vector<std::string> get_trait_names(const Specification& spec, const std::string& suffix) {
  std::vector<std::string> names{"theta" + suffix};
  for (const std::string& section : spec.design.sections) {
    for (const std::string& trait : spec.family->get_reported_traits()) {
      names.push_back(spec.design.sections.size() == 1 ? trait + suffix
                                                       : format_text(trait, suffix, "[", section, "]"));
    }
  }
  return names;
}

}  // namespace speedirt
