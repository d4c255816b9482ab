// In the notation of radial.hpp, let e0 be the weight of the energy's row, and v the weights of the
// gradient's rows, folded like a dipole. One column then adds L = e0 (a K + A t) + u e + A v . g,
// with e = v . d. Its derivatives by d and by the slopes follow from three sums over the columns.
#include <utility>

#include "base/threads.hpp"
#include "physics/molecules/coupling.hpp"
#include "physics/molecules/sensitivity.hpp"

namespace krr::molecules {
namespace {

/// Of one view and place: u v, (A e0 + B e) g, and v g.
struct Place {
  Vec by_row, by_column, overlap;
};

/// Of one view: L and its derivative by s, without the parts in v . g.
struct Whole {
  Vec value, by_square;
};

class Adjoint {
 public:
  Adjoint(const Fragments& kernel, double sigma, const Runs& runs, const PowerRates& rates)
      : kernel_(kernel),
        runs_(runs),
        rates_(rates),
        coupling_(kernel, sigma),
        rows_((1 + 3 * kernel.atoms) * kFunctions),
        pairs_(kernel.pairs() * kFunctions),
        folded_(pairs_.size()),
        totals_(kernel.slots) {
    for (const Meeting<double>& m : coupling_.meetings()) {
      places_.resize(places_.size() + m.views * m.size);
      wholes_.resize(wholes_.size() + m.views);
    }
  }

  /// The columns of one run, from the diagonal down.
  void add_centre(Index run, View<double> weights, View<double> out) {
    const Index first = runs_.starts[run], count = runs_.starts[run + 1] - first;
    const Matrix<double> moments = fold_rows<double>(kernel_, runs_, first, count);
    for (Index k = run / kLanes; k * kLanes < runs_.count(); ++k) {
      coupling_.meet<true>(runs_.pack(k), runs_.single(run));
      for_functions<double>(count, [&](auto width, Index f) {
        std::ranges::fill(rows_, Vec{});
        runs_.each_row(k, first, weights.rows, [&](Index row, Index lane) {
          const double share = row < first + count ? 0.5 : 1;
          for (int c = 0; c < width; ++c) {
            rows_[runs_.components[row] * width + c][lane] = share * weights(row, first + f + c);
          }
        });
        to_pairs<double, width>(kernel_, runs_.pack(k), &rows_[width], pairs_.data());
        add_columns<width>(runs_.pack(k), moments.row_range(f, width));
      });
      collect(rates_.pack(k), rates_.single(run));
    }
    for (Index slot = 0; slot < kernel_.slots; ++slot) out.set(slot, 0, sum_lanes(totals_[slot]));
  }

 private:
  template <int Cols>
  void add_columns(Pack pack, const View<double> moments) {
    const Index charge = kernel_.features();
    Vec* const v = folded_.data();
    Place* place = places_.data();
    Whole* whole = wholes_.data();
    for (const Meeting<double> m : coupling_.meetings()) {
      for (Index p = 0; p < m.size; ++p) {
        const Vec slope = pack[charge + m.first + p],
                  *along = &pairs_[kernel_.pair_of[m.first + p] * Cols];
        KRR_UNROLL for (int c = 0; c < Cols; ++c) v[p * Cols + c] = slope * along[c];
      }
      for (Index n = 0; n < m.views; ++n, ++whole) {
        const int* viewed = m.viewed + n * m.size;
        Vec t[Cols] = {}, e[Cols] = {};
        for (Index p = 0; p < m.size; ++p) {
          const Vec d = m.differences[n * m.size + p];
          KRR_UNROLL for (int c = 0; c < Cols; ++c) {
            accumulate(t[c], d, broadcast(moments, c, viewed[p]));
            accumulate(e[c], d, v[p * Cols + c]);
          }
        }
        const auto [K, A, B, C] = m.links[n];
        Whole sum = *whole;
        KRR_UNROLL for (int c = 0; c < Cols; ++c) {
          const Vec a = broadcast(moments, c, charge), u = B * t[c] - A * a, e0 = rows_[c];
          sum.value += e0 * (a * K + A * t[c]) + u * e[c];
          sum.by_square += 0.5 * e0 * u + (C * t[c] - 0.5 * B * a) * e[c];
          t[c] = u;
          e[c] = A * e0 + B * e[c];
        }
        *whole = sum;
        for (Index p = 0; p < m.size; ++p, ++place) {
          Place sums = *place;
          KRR_UNROLL for (int c = 0; c < Cols; ++c) {
            const Vec g = broadcast(moments, c, viewed[p]), row = v[p * Cols + c];
            accumulate(sums.by_row, t[c], row);
            accumulate(sums.by_column, e[c], g);
            accumulate(sums.overlap, row, g);
          }
          *place = sums;
        }
      }
    }
  }

  /// Moves the sums over the columns into the totals, and clears them.
  void collect(Pack pack, Single centre) {
    Place* place = places_.data();
    Whole* whole = wholes_.data();
    for (const Meeting<double> m : coupling_.meetings()) {
      Vec *weight = &totals_[kernel_.first_slot[m.term]], *scales = weight + 1,
          *powers = scales + m.size;
      for (Index n = 0, k = 0; n < m.views; ++n) {
        const Link<double>& link = m.links[n];
        const Whole sum = std::exchange(*whole++, Whole{});
        Vec overlap{};
        for (Index p = 0; p < m.size; ++p) overlap += place[p].overlap;
        *weight += sum.value + link.A * overlap;
        const Vec twice = 2 * sum.by_square + link.B * overlap;
        for (Index p = 0; p < m.size; ++p, ++k) {
          const Place sums = std::exchange(*place++, Place{});
          const Vec d = m.differences[k], by_d = twice * d + sums.by_row + sums.by_column;
          const Vec both = link.A * sums.overlap;
          const Vec row = sums.by_row * d + both, column = sums.by_column * d + both;
          const Index ours = 2 * (m.first + p), theirs = 2 * m.viewed[k];
          scales[p] += by_d * d + row + column;
          powers[p] += by_d * (pack[ours] - centre[theirs]) + row * pack[ours + 1] +
                       column * centre[theirs + 1];
        }
      }
    }
  }

  const Fragments& kernel_;
  const Runs& runs_;
  const PowerRates& rates_;
  Coupling<double> coupling_;
  std::vector<Vec> rows_, pairs_, folded_, totals_;
  std::vector<Place> places_;
  std::vector<Whole> wholes_;
};

}  // namespace

Matrix<double> slot_derivatives(const Fragments& kernel, double sigma, const Runs& runs,
                                View<double> weights) {
  const PowerRates rates(kernel, runs);
  const Matrix<double> parts(kernel.slots, runs.count());
  parallel_for(runs.count(), [&](Index run) {
    Adjoint(kernel, sigma, runs, rates).add_centre(run, weights, parts.col_range(run, 1));
  });
  auto sum = Matrix<double>::zeros(kernel.slots, 1);
  for (Index run = 0; run < parts.cols; ++run)
    add_multiple<double>(1, parts.col_range(run, 1), sum);
  return sum;
}

}  // namespace krr::molecules
