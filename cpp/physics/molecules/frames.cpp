#include "physics/molecules/frames.hpp"

#include "base/errors.hpp"
#include "base/threads.hpp"
#include "gram/gram.hpp"
#include "physics/molecules/coupling.hpp"
#include "physics/molecules/sensitivity.hpp"

namespace krr::molecules {
namespace {

Traits traits_of(const Fragments& kernel, const Measured& measured) {
  double differences = 0;
  for (const Fragment& term : kernel.terms)
    differences += term.copies() * term.views() * term.size();
  const double rows = std::max(1.0, 1.0 * measured.samples / measured.positions.cols);
  return {.trainable = measured.samples,
          .samples = measured.samples,
          // Three multiply-adds for each difference give a column of a frame, at a third of the
          // rate of a product.
          .entry_cost = 150 + 18 * differences / rows,
          .shared_cost = 0,
          .footprint = (Layout(kernel).size + 6.0 * kernel.features()) / rows,
          .tile_rows = 96 * 64,  // Many packs, so that few are cut.
          .smooth = false};
}

template <class T>
class FrameGram final : public Gram<T> {
 public:
  explicit FrameGram(const Frames& frames) : frames_(frames), kernel_(frames.kernel) {}

  void tile(double sigma, const Selection& a, Index i, const Selection& b, Index j,
            View<T> out) const override {
    const Runs &left = runs_of(a), &right = runs_of(b);
    const Index first = left.run_of(i) / kLanes, last = left.run_of(i + out.rows - 1) / kLanes;
    Coupling<T> coupling(kernel_, sigma);
    Sums sums(kernel_, kFunctions);
    for (Index run = right.run_of(j), c = 0; c < out.cols; ++run) {
      check_interrupt();
      const View<T> columns = out.col_range(c, right.starts[run + 1] - j - c);
      const Matrix<T> moments = fold_rows<T>(kernel_, right, j + c, columns.cols);
      for (Index k = first; k <= last; ++k) {
        coupling.meet(left.pack(k), right.single(run));
        for_functions<T>(columns.cols, [&](auto width, Index f) {
          std::fill_n(sums.pairs.data(), sums.each * width, Lanes<T>{});
          coupling.template add<width>(moments.row_range(f, width), left.has_gradients,
                                       sums.pairs.data());
          write<width>(left, k, sums.pairs.data(), sums, i, columns.col_range(f, width));
        });
      }
      c += columns.cols;
    }
  }

  std::vector<double> magnitudes(double sigma, const Selection& a) const override {
    const Runs& runs = runs_of(a);
    // Each solve asks again, and a frame's block costs as much as that of a whole pack.
    const std::lock_guard lock(runs.mutex);
    std::vector<double>& roots = runs.magnitudes[sigma];
    if (!roots.empty()) return roots;
    std::vector<double> found(runs.rows());
    parallel_for(runs.count(), [&](Index run) {
      const Index first = runs.starts[run], count = runs.starts[run + 1] - first;
      const Matrix<double> block(count, count);
      FrameGram<double>(frames_).tile(sigma, a, first, a, first, block);
      for (Index k = 0; k < count; ++k) found[first + k] = std::sqrt(std::abs(block(k, k)));
    });
    return roots = std::move(found);
  }

  /// An entry sums over terms and pairs, and is then reflected.
  double entry_error() const override { return 8 * kEpsilon<T>; }

  /// With the coefficients folded into moments, no block is formed.
  Operator<T> product(double sigma, const Selection& a, Index n) const override {
    return [=, this, &runs = runs_of(a)](View<T> x) {
      const Matrix<T> moments = fold_all(kernel_, runs, x), out(n, x.rows);
      const Index each = kernel_.features() + 1, centres = moments.cols / each;
      parallel_for(ceil_div(centres, kLanes), [&](Index k) {
        Coupling<T> coupling(kernel_, sigma);
        Sums sums(kernel_, x.rows);
        for (Index run = 0; run < centres; ++run) {
          coupling.meet(runs.pack(k), runs.single(run));
          for_functions<T>(x.rows, [&](auto width, Index f) {
            coupling.template add<width>(moments.block(f, run * each, width, each),
                                         runs.has_gradients, &sums.pairs[f * sums.each]);
          });
        }
        for_functions<T>(x.rows, [&](auto width, Index f) {
          write<width>(runs, k, &sums.pairs[f * sums.each], sums, 0, out.col_range(f, width));
        });
      });
      return copy_as<T>(out.t());
    };
  }

  /// `moves` has a row for each slot of each term.
  Derivatives<T> derivatives(double sigma, const Selection& a, View<double> moves) const override {
    ensure(!kIsExtended<T> && moves.rows == kernel_.slots, "float64, and a move for each slot");
    const Runs& runs = runs_of(a);
    return {[=, this, &runs](View<T> z, View<T> out) {
              vary_product(kernel_, sigma, runs, z.rounded(), moves, out.rounded());
            },
            [=, this, &runs](View<T> weights) {
              const Matrix<double> by_slot =
                  slot_derivatives(kernel_, sigma, runs, weights.rounded());
              std::vector<double> gradient;
              for (Index c = 0; c < moves.cols; ++c)
                gradient.push_back(dot<double>(by_slot, moves.col_range(c, 1)));
              return gradient;
            }};
  }

 private:
  struct Sums {
    Sums(const Fragments& kernel, Index functions)
        : each(1 + kernel.pairs()),
          pairs(each * functions),
          components((1 + 3 * kernel.atoms) * kFunctions) {}

    Index each;
    std::vector<Lanes<T>> pairs, components;
  };

  /// Turns what Coupling::add() has summed for pack k into its rows of `out`, which starts at row
  /// i.
  template <int Cols>
  void write(const Runs& runs, Index k, const Lanes<T>* found, Sums& sums, Index i,
             View<T> out) const {
    Lanes<T>* x = sums.components.data();
    std::copy_n(found, Cols, x);
    if (runs.has_gradients) from_pairs<T, Cols>(kernel_, runs.pack(k), found + Cols, x + Cols);
    runs.each_row(k, i, i + out.rows, [&](Index row, Index lane) {
      const Lanes<T>* from = x + runs.components[row] * Cols;
      KRR_UNROLL for (int c = 0; c < Cols; ++c) out.set(row - i, c, lane_of<T>(from[c], lane));
    });
  }

  const Frames& frames_;
  const Fragments& kernel_;
};

}  // namespace

Frames::Frames(Fragments fragments, Measured given)
    : Observations(traits_of(fragments, given)), kernel(std::move(fragments)), measured(given) {}

std::unique_ptr<Selection> Frames::select(Ids ids, Rows) const {
  return std::make_unique<Runs>(*this, std::move(ids));
}

std::pair<Matrix<double>, Matrix<Extended>> Frames::fold(View<Extended> coefficients) const {
  const Runs runs(*this, id_range(0, traits.samples));
  const Matrix<Extended> all = fold_all(kernel, runs, coefficients);
  Matrix<double> features(kernel.features(), runs.count());
  Matrix<Extended> moments(features.rows + 1, features.cols);
  for (Index run = 0; run < runs.count(); ++run) {
    for (Index f = 0; f < features.rows; ++f) features.set(f, run, runs.single(run)[f][0]);
    for (Index f = 0; f < moments.rows; ++f) moments.set(f, run, all(0, run * moments.rows + f));
  }
  return {std::move(features), std::move(moments)};
}

std::unique_ptr<Gram<double>> Frames::make_gram(double) const {
  return std::make_unique<FrameGram<double>>(*this);
}

std::unique_ptr<Gram<Extended>> Frames::make_gram(Extended) const {
  return std::make_unique<FrameGram<Extended>>(*this);
}

}  // namespace krr::molecules
