#include "kernel/points_lost.hpp"

#include <Eigen/Core>

namespace speedirt {

std::vector<double> compute_expected_losses(FlatTable ability_weight, FlatTable weight, FlatTable attempt,
                                            FlatTable unspeeded, FlatTable speeded, FlatTable scores) {
  const auto view = [](FlatTable table, std::size_t row_count) {
    return Eigen::MatrixXd::Map(table.data(), row_count, table.size() / row_count);
  };
  const std::size_t ability_count = ability_weight.size();
  std::vector<double> losses(speeded.size() / ability_count / scores.size());
  const Eigen::MatrixXd speeded_weight =  // t x item
      view(ability_weight, ability_count).col(0).asDiagonal() * view(weight, ability_count) *
      (1 - view(attempt, losses.size()).array()).matrix().transpose();
  const auto difference = view(unspeeded, ability_count) - view(speeded, ability_count);
  for (std::size_t c = 0; c < losses.size() * scores.size(); ++c) {
    const std::size_t item = c / scores.size();
    losses[item] += scores[c % scores.size()] * speeded_weight.col(item).dot(difference.col(c));
  }
  return losses;
}

}  // namespace speedirt
