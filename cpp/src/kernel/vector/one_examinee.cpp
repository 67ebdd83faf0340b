// A lane is an ability node. With p a response's probability at a node, and q the part of p in which the item
// was lost to time pressure, one pass over the items gives prod p, prod (p - q) and prod p * sum q / p.

#include "kernel/points_lost.hpp"
#include "kernel/simd_backend.hpp"
#include "kernel/vector/simd.hpp"

namespace speedirt::SPEEDIRT_LEVEL {
namespace {

constexpr int N = 4;  // speed nodes per batch
constexpr double kMinProbability = 1e-100, kMinDivisor = 1e-300, kMinLikelihood = 1e-250;
using V = Vector<double>;
using P = Pack<double, N>;

// p = intercept + x * slope, and q = x * loss. x is the attempt probability for a correct response and its
// complement for any other, so that the slope is usually positive and a small p suffers no cancellation.
struct ResponseTerm {
  V intercept, slope, loss;
  Index item;
};

// One section's responses at one vector of ability nodes.
class SectionResponses {
 public:
  explicit SectionResponses(Index capacity)
      : correct_(capacity + 1), other_(capacity + 1), prefix_(capacity + 1) {}

  // Loads section k, at the ability nodes from t.
  void load(const Tables& tables, Index k, const Section& section, const std::uint8_t* codes, Index t) {
    tables_ = &tables.sections[k];
    item_count_ = std::ssize(section.items);
    ability_count_ = tables.ability_count;
    first_ability_ = t;
    Index first = item_count_;
    for (const Index item : tables_->first_speeded) first = item < first ? item : first;
    // Both lists run from the last item back to the first that can be speeded, and end with item -1.
    ResponseTerm *correct = correct_.data(), *other = other_.data();
    for (Index i = item_count_ - 1; i >= 0; --i) {
      const std::uint8_t code = codes[section.items[i]];
      prefix_[i + 1] = V(1);
      if (code == cell::absent) continue;
      const auto load_row = [&](const std::vector<double>& table, Index outcome) {
        const double* row = &table[((i * tables.outcome_count) + outcome) * ability_count_];
        return xsimd::max(V::load_unaligned(row + t), V(kMinProbability));
      };
      const V unspeeded = prefix_[i + 1] = load_row(tables_->unspeeded_probability, code);
      if (i < first) continue;
      const V speeded = load_row(tables_->speeded_probability, code);
      if (code == cell::right) {
        *correct++ = {speeded, unspeeded - speeded, V(0), i};
      } else {
        const V loss =
            speeded * compute_conditional_loss(load_row(tables_->unspeeded_probability, cell::right),
                                               load_row(tables_->speeded_probability, cell::right));
        *other++ = {unspeeded, speeded - unspeeded, loss, i};
      }
    }
    correct->item = other->item = -1;
    prefix_[0] = V(1);
    for (Index i = 0; i < item_count_; ++i) prefix_[i + 1] *= prefix_[i];
  }

  // Adds to sums[1, the `count` functions, items lost, any lost], each times the likelihood.
  void integrate(const double* functions, Index count, V* sums) const {
    const Index node_count = std::ssize(tables_->first_speeded);
    for (Index start = 0; start < node_count; start += N) {
      // The last batch is padded with copies of the last node, with weight 0.
      const auto get_node = [&](int n) { return start + n < node_count ? start + n : node_count - 1; };
      const auto gather = [&](auto get_value) {
        P result;
        for (int n = 0; n < N; ++n) result.at[n] = get_value(get_node(n));
        return result;
      };
      const auto gather_attempted = [&](Index i) {
        return gather([&](Index s) { return V(tables_->attempt_probability[(s * item_count_) + i]); });
      };
      Index first = item_count_;
      for (int n = 0; n < N; ++n) {
        if (tables_->first_speeded[get_node(n)] < first) first = tables_->first_speeded[get_node(n)];
      }
      const double* weight = &tables_->weight[first_ability_];
      P joint =
          gather([&](Index s) { return V::load_unaligned(weight + (s * ability_count_)); }) * prefix_[first];
      for (int n = 0; n < N; ++n) {
        if (start + n >= node_count) joint.at[n] = V(0);
      }

      for (const ResponseTerm* term = correct_.data(); term->item >= first; ++term)
        joint = joint * (P::broadcast(term->intercept) + gather_attempted(term->item) * term->slope);
      P none_lost = joint, items_lost = P::zero();
      for (const ResponseTerm* term = other_.data(); term->item >= first; ++term) {
        const P x = P::one() - gather_attempted(term->item);
        const P p = P::broadcast(term->intercept) + x * term->slope;
        const P q = x * term->loss;
        items_lost = items_lost * p + joint * q;
        none_lost = none_lost * (p - q);
        joint = joint * p;
      }

      sums[0] += joint.sum();
      for (Index f = 0; f < count; ++f)
        sums[1 + f] += (joint * gather([&](Index s) { return V(functions[(s * count) + f]); })).sum();
      sums[count + 1] += items_lost.sum();
      sums[count + 2] += (joint - none_lost).sum();
    }
  }

 private:
  const SectionTables* tables_ = nullptr;
  Index item_count_ = 0, ability_count_ = 0, first_ability_ = 0;
  Buffer<ResponseTerm> correct_, other_;
  Buffer<V> prefix_;  // [item]: the unspeeded probability of the responses before it
};

}  // namespace

bool compute_examinee_means(const Tables& tables, const NodeFunctions& functions, const Section* sections,
                            const std::uint8_t* codes, double* means) {
  [[maybe_unused]] const FlushDenormals flush;
  const Index count = functions.speed_function_count, loss_column = functions.get_loss_column();
  V likelihood(0);
  Buffer<V> totals(loss_column + 2), conditional(loss_column + 2), sums(count + 3);  // conditional on ability
  Index item_count = 0;
  for (Index k = 0; k < std::ssize(tables.sections); ++k) item_count += std::ssize(sections[k].items);
  SectionResponses responses(item_count);
  for (Index t = 0; t < tables.ability_count; t += V::size) {
    conditional.clear();
    for (Index f = 0; f < functions.ability_function_count; ++f)
      conditional[f] = V::load_unaligned(&functions.ability[(f * tables.ability_count) + t]);
    V joint(1);
    for (Index k = 0; k < std::ssize(tables.sections); ++k) {
      sums.clear();
      responses.load(tables, k, sections[k], codes, t);
      responses.integrate(functions.speed[k].data(), count, sums.data());
      joint *= sums[0];
      const V inverse = xsimd::select(sums[0] > kMinDivisor, 1 / sums[0], V(0));
      for (Index f = 0; f < count; ++f)
        conditional[functions.ability_function_count + (k * count) + f] = sums[1 + f] * inverse;
      conditional[loss_column] += sums[count + 1] * inverse;
      conditional[loss_column + 1] += sums[count + 2] * inverse * (1 - conditional[loss_column + 1]);
    }
    likelihood += joint;
    for (Index j = 0; j < totals.size(); ++j) totals[j] += joint * conditional[j];
  }
  const double total = xsimd::reduce_add(likelihood);
  if (total < kMinLikelihood) return false;
  for (Index j = 0; j < totals.size(); ++j) means[j] = xsimd::reduce_add(totals[j]) / total;
  return true;
}

}  // namespace speedirt::SPEEDIRT_LEVEL
