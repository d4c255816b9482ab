// In the notation of radial.hpp, a move changes d and g at the places that it touches, and with
// them s and t. The gradient u d + A g then changes along all of d and g, and at those places.
// For each query this is a product of moves by centres with centres by places.
#include "base/threads.hpp"
#include "physics/molecules/coupling.hpp"
#include "physics/molecules/sensitivity.hpp"

namespace krr::molecules {
namespace {

/// Centres whose effects are summed in registers.
constexpr Index kBatch = 16;

struct Touch {
  Index place;
  double scale, power;
};

/// What one column of the moves does to one term.
struct Move {
  Index column;
  double weight;
  std::vector<Touch> touches;
};

std::vector<Move> moves_of(const Fragment& term, View<double> moves) {
  std::vector<Move> found;
  for (Index c = 0; c < moves.cols; ++c) {
    Move move{c, moves(0, c), {}};
    for (Index p = 0; p < term.size(); ++p) {
      const Touch touch{p, moves(1 + p, c), moves(1 + term.size() + p, c)};
      if (touch.scale || touch.power) move.touches.push_back(touch);
    }
    if (move.weight || !move.touches.empty()) found.push_back(std::move(move));
  }
  return found;
}

/// The effects of one term's moves on one of its copies, in a pack of queries.
class Variation {
 public:
  Variation(const Fragments& kernel, Index term, Index copy, double sigma,
            const std::vector<Move>& moves, Pack pack, Pack rates)
      : kernel_(kernel),
        term_(kernel.terms[term]),
        viewed_(kernel.viewed[term]),
        radial_(term_, sigma),
        moves_(moves),
        pack_(pack),
        rates_(rates),
        size_(term_.size()),
        first_(kernel.first[term] + copy * size_),
        count_(std::ssize(moves)),
        right_(2 * kBatch * size_),
        left_(2 * kBatch * count_),
        fields_(count_ * size_),
        energies_(count_),
        at_places_(size_),
        changes_(size_) {}

  void add_centre(Single centre, Single rates, View<double> moments, bool gradients) {
    const Vec a = broadcast(moments, 0, kernel_.features());
    for (Index n = 0; n < term_.views(); ++n) {
      const int* viewed = &viewed_[n * size_];
      Vec *d = &right_[2 * waiting_ * size_], *g = d + size_, s{}, t{};
      for (Index p = 0; p < size_; ++p) {
        d[p] = pack_[first_ + p] - centre[viewed[p]];
        g[p] = broadcast(moments, 0, viewed[p]);
        accumulate(s, d[p], d[p]);
        accumulate(t, d[p], g[p]);
      }
      const auto [K, A, B, C] = radial_(s);
      const Vec u = B * t - A * a, u_by_s = C * t - 0.5 * B * a;
      for (Index p = 0; p < size_; ++p) {
        const Vec moved = rates_[2 * (first_ + p)] - rates[2 * viewed[p]],
                  turned = g[p] * rates[2 * viewed[p] + 1];
        changes_[p] = {d[p] * d[p], 2 * g[p] * d[p], d[p] * moved, g[p] * moved + turned * d[p]};
        at_places_[p].field += u * d[p] + A * g[p];
        at_places_[p].by_power += u * moved + A * turned;
      }
      for (Index k = 0; k < count_; ++k) {
        Vec half_s{}, dt{};
        for (const Touch& touch : moves_[k].touches) {
          const Change& change = changes_[touch.place];
          half_s += touch.scale * change.half_s_by_scale + touch.power * change.half_s_by_power;
          dt += touch.scale * change.t_by_scale + touch.power * change.t_by_power;
        }
        const double w = moves_[k].weight;
        energies_[k] += w * (a * K + A * t) + u * half_s + A * dt;
        left_[2 * waiting_ * count_ + k] = w * u + 2 * u_by_s * half_s + B * dt;
        left_[(2 * waiting_ + 1) * count_ + k] = w * A + B * half_s;
      }
      if (gradients && ++waiting_ == kBatch) flush();
    }
  }

  /// `sums` has, for each column of the moves, the energy and the derivative by each distance.
  void finish(Vec* sums) {
    flush();
    for (Index k = 0; k < count_; ++k) {
      Vec *field = &fields_[k * size_], *out = sums + moves_[k].column * (1 + kernel_.pairs());
      for (const auto [p, scale, power] : moves_[k].touches) {
        const AtPlace& at = at_places_[p];
        field[p] +=
            2 * scale * at.field + power * (at.by_power + rates_[2 * (first_ + p) + 1] * at.field);
      }
      out[0] += energies_[k];
      for (Index f = first_; f < first_ + size_; ++f) {
        out[1 + kernel_.pair_of[f]] += pack_[kernel_.features() + f] * field[f - first_];
      }
    }
  }

 private:
  struct Change {
    Vec half_s_by_scale, t_by_scale, half_s_by_power, t_by_power;
  };
  struct AtPlace {
    Vec field, by_power;
  };

  void flush() {
    for_col_tiles<kTileCols / 2>(count_, [&](auto rows, Index k) {
      for_col_tiles<4>(size_, [&](auto cols, Index p) {
        constexpr int height = decltype(rows)::value, width = decltype(cols)::value;
        Vec sums[height][width] = {};
        for (Index j = 0; j < 2 * waiting_; ++j) {
          const Vec *left = &left_[j * count_ + k], *right = &right_[j * size_ + p];
          KRR_UNROLL for (int r = 0; r < height; ++r) {
            KRR_UNROLL for (int c = 0; c < width; ++c) accumulate(sums[r][c], left[r], right[c]);
          }
        }
        KRR_UNROLL for (int r = 0; r < height; ++r) {
          KRR_UNROLL for (int c = 0; c < width; ++c) fields_[(k + r) * size_ + p + c] += sums[r][c];
        }
      });
    });
    waiting_ = 0;
  }

  const Fragments& kernel_;
  const Fragment& term_;
  const std::vector<int>& viewed_;
  Radial<double> radial_;
  const std::vector<Move>& moves_;
  Pack pack_, rates_;
  Index size_, first_, count_, waiting_ = 0;
  std::vector<Vec> right_, left_;  ///< d and g of the waiting centres, and their factors
  std::vector<Vec> fields_, energies_;
  std::vector<AtPlace> at_places_;
  std::vector<Change> changes_;
};

}  // namespace

void vary_product(const Fragments& kernel, double sigma, const Runs& runs, View<double> z,
                  View<double> moves, View<double> out) {
  const PowerRates rates(kernel, runs);
  const Matrix<double> moments = fold_all<double>(kernel, runs, copy_as<double>(z.t()));
  const Index each = kernel.features() + 1, n_terms = std::ssize(kernel.terms);
  std::vector<std::vector<Move>> by_term;
  for (Index t = 0; t < n_terms; ++t) {
    by_term.push_back(moves_of(kernel.terms[t], moves.row_range(kernel.first_slot[t], moves.rows)));
  }
  parallel_for(ceil_div(runs.count(), kLanes), [&](Index k) {
    std::vector<Vec> sums(moves.cols * (1 + kernel.pairs())), x(1 + 3 * kernel.atoms);
    for (Index t = 0; t < n_terms; ++t) {
      for (Index copy = 0; copy < kernel.terms[t].copies(); ++copy) {
        check_interrupt();
        Variation variation(kernel, t, copy, sigma, by_term[t], runs.pack(k), rates.pack(k));
        for (Index run = 0; run < runs.count(); ++run) {
          variation.add_centre(runs.single(run), rates.single(run),
                               moments.col_range(run * each, each), runs.has_gradients);
        }
        variation.finish(sums.data());
      }
    }
    for (Index c = 0; c < moves.cols; ++c) {
      const Vec* found = &sums[c * (1 + kernel.pairs())];
      x[0] = found[0];
      from_pairs<double, 1>(kernel, runs.pack(k), found + 1, &x[1]);
      runs.each_row(k, 0, out.rows,
                    [&](Index row, Index lane) { out.set(row, c, x[runs.components[row]][lane]); });
    }
  });
}

}  // namespace krr::molecules
