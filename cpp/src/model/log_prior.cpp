#include "model/log_prior.hpp"

#include <array>

#include "support/text.hpp"

namespace speedirt {
namespace {

// x on the prior's scale, and the log Jacobian of that transformation.
std::pair<Derivatives, Derivatives> transform_value(PriorScale scale, double x) {
  if (scale == PriorScale::kIdentity) return {{x, 1, 0}, {}};
  const Derivatives log_x{std::log(x), 1 / x, -1 / (x * x)};
  if (scale == PriorScale::kLog) return {log_x, -log_x};
  const Derivatives log_complement{std::log(1 - x), -1 / (1 - x), -1 / ((1 - x) * (1 - x))};
  return {log_x + -log_complement, -log_x + -log_complement};
}

void add_symmetric(Matrix& matrix, Index i, Index j, double value) {
  matrix(i, j) += value;
  if (i != j) matrix(j, i) += value;
}

double add_hierarchical_prior(const HierarchicalPrior& prior, const Vector& values, Vector& gradient,
                              Matrix* information) {
  const double precision = 1 / values[prior.variance];
  double sum = 0;
  for (const Index index : prior.members) {
    const auto [y, log_jacobian] = transform_value(prior.scale, values[index]);
    const double score = (y.value - values[prior.mean]) * precision;
    sum += compute_member_log_prior(prior, values, index);
    gradient[index] += log_jacobian.derivative - (score * y.derivative);
    gradient[prior.mean] += score;
    gradient[prior.variance] += ((score * score) - precision) / 2;
    if (information == nullptr) continue;
    add_symmetric(*information, index, index,
                  (precision * y.derivative * y.derivative) + (score * y.second_derivative) -
                      log_jacobian.second_derivative);
    add_symmetric(*information, index, prior.mean, -precision * y.derivative);
    add_symmetric(*information, index, prior.variance, -precision * score * y.derivative);
    add_symmetric(*information, prior.mean, prior.mean, precision);
    add_symmetric(*information, prior.mean, prior.variance, precision * score);
    add_symmetric(*information, prior.variance, prior.variance,
                  precision * ((score * score) - (precision / 2)));
  }
  return sum;
}

// The argument of a term's density, and its derivatives by the parameter, the origin and the multiplier.
struct TermArgument {
  TermArgument(const PriorTerm& term, const Vector& values)
      : indices{term.parameter_index, term.origin, term.multiplier} {
    const double offset = values[term.parameter_index] - (term.origin < 0 ? 0 : values[term.origin]);
    const double multiplier = term.multiplier < 0 ? 1 : values[term.multiplier];
    const double factor = term.is_logarithm || multiplier == 1 ? 1 : std::pow(multiplier, term.power);
    value = term.is_logarithm ? offset + (term.power * std::log(multiplier)) : offset * factor;
    const double by_multiplier = term.power * (term.is_logarithm ? 1 : value) / multiplier;
    const double mixed = term.is_logarithm ? 0 : term.power * factor / multiplier;
    first = {factor, -factor, by_multiplier};
    second = {mixed, -mixed, by_multiplier * ((term.is_logarithm ? 0 : term.power) - 1) / multiplier};
  }

  // The chain rule for a log density with these derivatives by the argument.
  void add_derivatives(const Derivatives& density, Vector& gradient, Matrix* information, bool convex) const {
    if (density.derivative == 0 && density.second_derivative == 0) return;
    const double precision = convex ? std::max(-density.second_derivative, 0.0) : -density.second_derivative;
    for (std::size_t i = 0; i < indices.size(); ++i) {
      if (indices[i] < 0) continue;
      gradient[indices[i]] += density.derivative * first[i];
      for (std::size_t j = 0; information != nullptr && j <= i; ++j) {
        const double chain_term = i == 2 && !convex ? density.derivative * second[j] : 0;
        if (indices[j] >= 0)
          add_symmetric(*information, indices[i], indices[j], (precision * first[i] * first[j]) - chain_term);
      }
    }
  }

  std::array<Index, 3> indices;
  double value = 0;
  std::array<double, 3> first{};
  std::array<double, 3> second{};  // by the multiplier and each index; the others are 0
};

// With u the sum of the terms' derivatives, integrating the shift out adds variance * u^2 / 2 to the log
// density, where `variance` is that of the shift given the parameters.
double add_shared_shift(const SharedShift& shift, const Vector& values, Vector& gradient, Matrix* information,
                        bool convex) {
  const double precision = -shift.terms[0].density.evaluate(0).second_derivative;
  const double variance =
      1 / (std::pow(shift.sd, -2) + (static_cast<double>(shift.terms.size()) * precision));
  double derivative_sum = 0;
  for (const PriorTerm& term : shift.terms)
    derivative_sum += term.density.evaluate(TermArgument(term, values).value).derivative;
  double sum = variance * derivative_sum * derivative_sum / 2;
  Vector sum_gradient = Vector::Zero(values.size());
  for (const PriorTerm& term : shift.terms) {
    const TermArgument argument(term, values);
    Derivatives density = term.density.evaluate(argument.value);
    sum += density.value;
    density.derivative -= variance * derivative_sum * precision;
    argument.add_derivatives(density, gradient, information, convex);
    argument.add_derivatives({0, -precision, 0}, sum_gradient, nullptr, convex);
  }
  if (information != nullptr) information->noalias() -= variance * sum_gradient * sum_gradient.transpose();
  return sum;
}

}  // namespace

double transform_to_prior_scale(const HierarchicalPrior& prior, double value) {
  return transform_value(prior.scale, value).first.value;
}

double compute_member_log_prior(const HierarchicalPrior& prior, const Vector& values, Index index) {
  const auto [y, log_jacobian] = transform_value(prior.scale, values[index]);
  const double residual = y.value - values[prior.mean];
  return log_jacobian.value -
         (((residual * residual / values[prior.variance]) + std::log(values[prior.variance])) / 2);
}

double compute_log_prior(const JointPrior& joint, const Vector& values, Vector& gradient, Matrix* information,
                         bool convex) {
  double sum = 0;
  for (const PriorTerm& term : joint.terms) {
    const TermArgument argument(term, values);
    const Derivatives density = term.density.evaluate(argument.value);
    sum += density.value;
    argument.add_derivatives(density, gradient, information, convex);
  }
  for (const auto& shift : joint.shared_shifts)
    sum += add_shared_shift(shift.second, values, gradient, information, convex);
  for (const HierarchicalPrior& prior : joint.hierarchical)
    sum += add_hierarchical_prior(prior, values, gradient, information);
  return sum;
}

std::vector<std::string> describe_priors(const Specification& spec) {
  const JointPrior& joint = spec.joint_prior;
  std::vector<std::string> sentences;
  for (const Block& block : spec.blocks) {
    std::map<std::string, std::vector<std::string>> by_prior;
    const auto shift = joint.shared_shifts.find(block.name);
    for (Index index = block.first; index < block.end(); ++index) {
      if (!std::isnan(spec.fixed[index])) continue;
      const bool is_shifted =
          shift != joint.shared_shifts.end() &&
          std::ranges::binary_search(shift->second.terms, index, {}, &PriorTerm::parameter_index);
      const std::string addition =
          is_shifted ? format_text(" + a shared Normal(0, ", shift->second.sd, ")") : "";
      by_prior[joint.densities[index].description() + addition].push_back(spec.get_label(index));
    }
    const char* relation = block.constraint == Constraint::kExcess ? " - difficulty ~ " : " ~ ";
    for (const auto& [text, labels] : by_prior) {
      if (!text.empty())
        sentences.push_back(
            format_text(by_prior.size() == 1 ? block.name : format_list(labels), relation, text));
    }
  }
  const auto is_intercept = [&](const PriorTerm& term) {
    return term.multiplier >= 0 && spec.find_block_of(term.multiplier).is_item_parameter();
  };
  if (const auto term = std::ranges::find_if(joint.terms, is_intercept); term != joint.terms.end())
    sentences.push_back(format_text("discrimination x difficulty ~ ", term->density.description()));
  const auto is_rescaled = [&](const PriorTerm& term) {
    return (term.origin == spec.get_index(kThetaMean) && spec.fixed[term.origin] != 0) ||
           (term.multiplier == spec.get_index(kThetaVar) && spec.fixed[term.multiplier] != 1);
  };
  const auto has_rescaled_terms = [&](const auto& shift) { return is_rescaled(shift.second.terms[0]); };
  if (std::ranges::any_of(joint.terms, is_rescaled) ||
      std::ranges::any_of(joint.shared_shifts, has_rescaled_terms)) {
    sentences.push_back(format_text("the defaults are relative to theta_mean",
                                    spec.core.has_discrimination ? " and theta_var" : ""));
  }
  for (const HierarchicalPrior& prior : joint.hierarchical) {
    const std::string mean = spec.get_label(prior.mean);
    sentences.push_back(format_text(mean.substr(0, mean.rfind('_')), " ~ Normal(", mean, ", sqrt ",
                                    spec.get_label(prior.variance), ")"));
  }
  return sentences;
}

Interval get_prior_support(const JointPrior& joint, Index index) {
  for (const HierarchicalPrior& prior : joint.hierarchical) {
    if (prior.scale != PriorScale::kIdentity && prior.contains(index))
      return {0, prior.scale == PriorScale::kLog ? kInfinity : 1};
  }
  return joint.densities[index].support();
}

}  // namespace speedirt
