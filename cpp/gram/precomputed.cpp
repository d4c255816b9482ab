#include <stdexcept>

#include "base/lanes.hpp"
#include "base/threads.hpp"
#include "gram/expansion.hpp"
#include "gram/gram.hpp"
#include "gram/kinds.hpp"
#include "kernels/assembly.hpp"

namespace krr {
namespace {

/// The kernel of each sample with the trainable ones, one sample in each column.
struct Columns {
  View<double> matrix, more;

  View<double> operator[](Index id) const {
    return id < matrix.cols ? matrix.col_range(id, 1) : more.col_range(id - matrix.cols, 1);
  }
};

template <class T>
class GivenGram final : public Gram<T> {
 public:
  explicit GivenGram(Columns columns) : columns_(columns) {}

  void tile(double, const Selection& a, Index i, const Selection& b, Index j,
            View<T> out) const override {
    const Index *rows = a.ids.data() + i, *cols = b.ids.data() + j;
    if (is_run(rows, out.rows) && is_run(cols, out.cols) &&
        rows[0] + out.rows <= columns_.matrix.cols) {
      return copy(columns_.matrix.block(cols[0], rows[0], out.cols, out.rows).t(), out);
    }
    const Matrix<double> values(out.cols, kTileAlignment);
    for (Index first = 0; first < out.rows; first += values.cols) {
      const View<T> part = out.row_range(first, values.cols);
      for (Index k = 0; k < part.rows; ++k) {
        gather_rows<double>(columns_[rows[first + k]], cols, values.col_range(k, 1));
      }
      copy(values.col_range(0, part.rows).t(), part);
    }
  }

  std::vector<double> magnitudes(double, const Selection& a) const override {
    std::vector<double> roots;
    for (const Index id : a.ids) roots.push_back(std::sqrt(std::abs(columns_.matrix(id, id))));
    return roots;
  }

 private:
  Columns columns_;
};

/// A query is its kernel with the centres.
template <class T>
class GivenExpansion final : public Expansion {
 public:
  GivenExpansion(View<Extended> coefficients, View<Extended> intercepts)
      : coefficients_(narrow<T>(coefficients)), intercepts_(narrow<T>(intercepts)) {}

  Index features() const override { return coefficients_.cols; }
  Index outputs() const override { return coefficients_.rows; }

  void predict(View<double> queries, View<double> out) const override {
    const GivenGram<T> gram({queries, {}});
    const Selection centres(id_range(0, features()), 1);
    parallel_chunks(queries.cols, kTileRows, [&](Index first, Index count) {
      const Matrix<T> sums(count, outputs());
      const Term<T> term{1, coefficients_, sums};
      gram.predict(Selection(id_range(first, count), 1), centres, {&term, 1});
      add_intercepts<T>(sums, intercepts_, out.col_range(first, count));
    });
  }

  void gradient(View<double>, View<double>) const override {
    throw std::invalid_argument("a precomputed kernel has no features to take a gradient in");
  }

 private:
  Matrix<T> coefficients_, intercepts_;
};

class Given final : public Observations {
 public:
  explicit Given(Columns columns)
      : Observations({.trainable = columns.matrix.cols,
                      .samples = columns.matrix.cols + columns.more.cols,
                      .entry_cost = 40,  // A read from memory takes as long as an exponential.
                      .shared_cost = 0,
                      .footprint = 1,
                      .definite = false,
                      .smooth = false}),
        columns_(columns) {}

  std::unique_ptr<Selection> select(Ids ids, Rows) const override {
    return std::make_unique<Selection>(std::move(ids), 1);
  }

  std::unique_ptr<Expansion> expansion(double, View<Extended> coefficients,
                                       View<Extended> intercepts, bool extended) const override {
    if (extended) return std::make_unique<GivenExpansion<Extended>>(coefficients, intercepts);
    return std::make_unique<GivenExpansion<double>>(coefficients, intercepts);
  }

 private:
  std::unique_ptr<Gram<double>> make_gram(double) const override {
    return std::make_unique<GivenGram<double>>(columns_);
  }
  std::unique_ptr<Gram<Extended>> make_gram(Extended) const override {
    return std::make_unique<GivenGram<Extended>>(columns_);
  }

  Columns columns_;
};

}  // namespace

std::unique_ptr<Observations> observe_matrix(View<double> matrix, View<double> more) {
  return std::make_unique<Given>(Columns{matrix, more});
}

}  // namespace krr
