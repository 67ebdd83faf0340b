#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace speedirt {

/// The codes of `Responses::cells`.
namespace cell {
inline constexpr std::uint8_t wrong = 0;
inline constexpr std::uint8_t right = 1;
inline constexpr std::uint8_t blank = 2;   ///< A third outcome, if the design models blanks.
inline constexpr std::uint8_t absent = 3;  ///< Not in the likelihood. The item keeps its position.
}  // namespace cell

/// A separately timed run of items, as one form presents it.
struct Section {
  std::vector<std::ptrdiff_t> items;      ///< Columns of the responses, in the order presented.
  std::vector<std::ptrdiff_t> positions;  ///< From 1 and increasing. Unscored items leave gaps.
  std::ptrdiff_t length = 0;              ///< Positions as administered.
  std::ptrdiff_t part = 0;                ///< Index in `Design::sections`, with its own speed population.
};

/// How a test was given. The default is one form with every item in column order, and one group.
struct Design {
  std::vector<std::vector<Section>> forms;
  std::vector<std::string> sections{""};
  std::vector<std::string> groups{""};      ///< The first sets the ability scale.
  std::vector<std::ptrdiff_t> constructed;  ///< Columns on which a guess never succeeds.
  bool models_blanks = false;
  /// [form][group]: proportions of examinees, for simulation and `speed_loss`. Empty for equal ones.
  std::vector<double> shares;
};

/// Scored responses.
struct Responses {
  std::vector<std::string> items;   ///< Names, for messages.
  std::vector<std::uint8_t> cells;  ///< [examinee][item]
  Design design;
  std::vector<std::int32_t> form, group;  ///< [examinee], or empty for all 0.
  std::vector<double> weights;            ///< [examinee], or empty for all 1.
  bool sampling_weights = false;          ///< Otherwise a weight counts examinees.

  [[nodiscard]] std::size_t examinees() const { return items.empty() ? 0 : cells.size() / items.size(); }
};

}  // namespace speedirt
