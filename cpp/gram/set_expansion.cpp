#include "gram/set_expansion.hpp"

#include "base/lanes.hpp"
#include "base/threads.hpp"
#include "kernels/set_sums.hpp"
#include "linalg/multiply.hpp"

namespace krr {
namespace {

/// Queries that are packed at once.
constexpr Index kQueries = 960;

template <class T>
class SetExpansionIn final : public SetExpansion {
 public:
  SetExpansionIn(const Sets& centres, double sigma, View<Extended> coefficients,
                 View<Extended> intercepts)
      : sums_(centres.members, {sigma}),
        centres_(pack_sets(centres, id_range(0, centres.size()))),
        intercepts_(narrow<T>(intercepts)) {
    const Matrix<T> all = copy_as<T>(narrow<T>(coefficients).t());
    for (const Block& block : centres_) {
      gather_rows<T>(all, block.places.data(), coefficients_.emplace_back(block.size(), all.cols));
    }
  }

  void predict(const Sets& queries, View<double> unpenalised, View<double> out) const override {
    for (Index first = 0; first < out.cols; first += kQueries) {
      const View<double> part = out.col_range(first, kQueries);
      const Matrix<T> u = copy_as<T>(unpenalised.col_range(first, kQueries));
      const Matrix<T> totals = product<T>(intercepts_, u);
      add_kernel(pack_sets(queries, id_range(first, part.cols)), totals);
      copy(totals.rounded(), part);
    }
  }

 private:
  /// Each pair of blocks has a sum of its own, so that a single query keeps the threads busy too.
  void add_kernel(const std::vector<Block>& queries, View<T> totals) const {
    const Index count = std::ssize(centres_);
    std::vector<Matrix<T>> parts(queries.size() * count);
    sums_.between(queries, centres_, [&](Index, const Block& a, const Block& b, View<T> values) {
      const Index j = &b - centres_.data();
      parts[(&a - queries.data()) * count + j] = product<T>(values, coefficients_[j]);
    });
    for (const Matrix<T>* part = parts.data(); const Block& block : queries) {
      for (Index j = 1; j < count; ++j) add_multiple<T>(1.0, part[j], part[0]);
      for (Index i = 0; i < block.size(); ++i) {
        for (Index o = 0; o < totals.rows; ++o) {
          totals.set(o, block.places[i], totals(o, block.places[i]) + part[0](i, o));
        }
      }
      part += count;
    }
  }

  SetSums<T> sums_;
  std::vector<Block> centres_;
  std::vector<Matrix<T>> coefficients_;  ///< for each block: its sets by outputs
  Matrix<T> intercepts_;
};

}  // namespace

std::unique_ptr<SetExpansion> SetExpansion::make(const Sets& centres, double sigma,
                                                 View<Extended> coefficients,
                                                 View<Extended> intercepts, bool extended) {
  if (extended)
    return std::make_unique<SetExpansionIn<Extended>>(centres, sigma, coefficients, intercepts);
  return std::make_unique<SetExpansionIn<double>>(centres, sigma, coefficients, intercepts);
}

}  // namespace krr
