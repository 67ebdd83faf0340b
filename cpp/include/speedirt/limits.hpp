#pragma once

#include <cstddef>

/// A call that exceeds one of these throws `DataError` before it allocates. See docs/limits.md.
namespace speedirt::limits {

inline constexpr std::size_t examinees = 100'000'000;  ///< Rows.
inline constexpr std::size_t cells = 4'000'000'000;    ///< Rows x items.
inline constexpr std::size_t items = 20'000;           ///< Over all forms.
/// Beyond this, a likelihood can leave the range of a double even with the kernel's rescaling.
inline constexpr std::size_t items_on_form = 3'000;
inline constexpr std::size_t positions = 30'000;  ///< In one section.
inline constexpr std::size_t sections = 100;
inline constexpr std::size_t groups = 1'000;
inline constexpr std::size_t strata = 100'000;        ///< Forms x groups.
inline constexpr std::size_t parameters = 1'000'000;  ///< Values, whether fixed or free.
inline constexpr std::size_t plausible_values = 100'000;
/// For each kind of storage in a call: its matrices, its draws, its tables or its result.
inline constexpr double bytes = 16e9;

}  // namespace speedirt::limits
