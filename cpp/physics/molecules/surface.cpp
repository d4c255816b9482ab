#include "physics/molecules/surface.hpp"

#include "base/threads.hpp"
#include "linalg/tile.hpp"
#include "physics/molecules/radial.hpp"

namespace krr::molecules {
namespace {

/// Vectors of centres in a panel. With two, a sum over the features need not wait for itself.
constexpr int kVectors = 2;
constexpr Index kCentres = kVectors * kLanes;

/// Differences in one geometry above which its terms are worth sharing among threads.
constexpr double kSharedWork = 1e6;

/// The centres of one term, in panels. Each has the features and dipoles in turn, then the charges.
template <class T>
struct Centres {
  Centres(const Folded& folded, Index t)
      : radial(folded.kernel.terms[t], folded.sigma), size(folded.kernel.terms[t].size()) {
    const Index copies = folded.kernel.terms[t].copies(), count = copies * folded.features.cols;
    panels = ceil_div(count, kCentres);
    numbers = Matrix<T>::zeros(kCentres, panels * (2 * size + 1));
    for (Index k = 0; k < panels * kCentres; ++k) {
      // Spare lanes repeat the first centres, without their moments.
      const Index frame = k % count / copies, first = folded.kernel.first[t] + k % copies * size;
      const View<T> out = panel(k / kCentres).row_range(k % kCentres, 1);
      for (Index p = 0; p < size; ++p) {
        out.set(0, 2 * p, folded.features(first + p, frame));
        if (k < count) out.set(0, 2 * p + 1, narrowed<T>(folded.moments, first + p, frame));
      }
      if (k < count) out.set(0, 2 * size, narrowed<T>(folded.moments, folded.features.rows, frame));
    }
  }

  View<T> panel(Index k) const {
    return {numbers.at(0, k * (2 * size + 1)), kCentres, 2 * size + 1, numbers.col_step,
            numbers.low};
  }

  Radial<T> radial;
  Index size, panels;
  Matrix<T> numbers;
};

/// For Cols views with the features x[p * Cols + c]. Adds the gradients to `fields` in the same
/// order, sets the least squared distances, and returns the energy.
template <class T, int Cols>
T sum_centres(const Centres<T>& centres, const double* x, Lanes<T>* fields, double* nearest) {
  const Index size = centres.size;
  const Radial<T> radial = centres.radial;
  Lanes<T> energy{}, pulls[Cols] = {};
  Vec least[Cols];
  std::fill_n(least, Cols, splat(double{INFINITY}));
  for (Index k = 0; k < centres.panels; ++k) {
    const View<T> panel = centres.panel(k);
    Lanes<T> s[Cols][kVectors] = {}, t[Cols][kVectors] = {};
    for (Index p = 0; p < size; ++p) {
      KRR_UNROLL for (int v = 0; v < kVectors; ++v) {
        const Vec y = load(panel.rounded(), v * kLanes, 2 * p);
        const Lanes<T> g = load(panel, v * kLanes, 2 * p + 1);
        KRR_UNROLL for (int c = 0; c < Cols; ++c) {
          const Lanes<T> d = difference<T>(splat(x[p * Cols + c]), y);
          accumulate(s[c][v], d, d);
          accumulate(t[c][v], d, g);
        }
      }
    }
    // From here on, s holds A and t holds -u.
    KRR_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Lanes<T> a = load(panel, v * kLanes, 2 * size);
      KRR_UNROLL for (int c = 0; c < Cols; ++c) {
        least[c] = min(least[c], high(s[c][v]));
        const Link<T> link = radial(settle(s[c][v]));
        const Lanes<T> along = settle(t[c][v]);
        energy += mul_add(link.A, along, link.K * a);
        s[c][v] = link.A;
        t[c][v] = mul_add(-link.B, along, link.A * a);
        pulls[c] = pulls[c] - t[c][v];
      }
    }
    for (Index p = 0; p < size; ++p) {
      Lanes<T> sums[Cols];
      KRR_UNROLL for (int c = 0; c < Cols; ++c) sums[c] = fields[p * Cols + c];
      KRR_UNROLL for (int v = 0; v < kVectors; ++v) {
        const Lanes<T> y = load(panel, v * kLanes, 2 * p), g = load(panel, v * kLanes, 2 * p + 1);
        KRR_UNROLL for (int c = 0; c < Cols; ++c) {
          accumulate(sums[c], t[c][v], y);
          accumulate(sums[c], s[c][v], g);
        }
      }
      KRR_UNROLL for (int c = 0; c < Cols; ++c) fields[p * Cols + c] = settle(sums[c]);
    }
  }
  // The sum of u (x - y) is taken in two parts. Features are measured from their mean, so neither
  // is much larger than the terms of the sum.
  for (int c = 0; c < Cols; ++c) {
    for (Index k = c; k < size * Cols; k += Cols)
      fields[k] = mul_add(pulls[c], Lanes<T>(splat(x[k])), fields[k]);
    nearest[c] = INFINITY;
    for (int lane = 0; lane < kLanes; ++lane)
      nearest[c] = std::min<double>(nearest[c], least[c][lane]);
  }
  return sum_lanes(energy);
}

template <class T>
class SurfaceIn final : public Surface {
 public:
  explicit SurfaceIn(Folded given) : Surface(std::move(given)) {
    for (const Fragment& term : folded.kernel.terms) {
      centres_.emplace_back(folded, std::ssize(centres_));
      work_ += 1.0 * term.views() * std::ssize(term.pairs) * folded.features.cols;
    }
  }

  void evaluate(View<double> positions, View<double> energies, View<double> forces,
                View<double> gaps, const double* limits, bool* outside) const override {
    const Fragments& kernel = folded.kernel;
    parallel_for(positions.cols, [&](Index j) {
      const Geometry geometry(kernel, positions.at(0, j));
      std::vector<T> field(kernel.features()), pairs(kernel.pairs());
      const Extended sum = sum_terms(geometry, field, gaps.at(0, j));
      energies.set(0, j, high(sum + folded.intercept) + folded.offset);
      for (Index f = 0; f < kernel.features(); ++f)
        pairs[kernel.pair_of[f]] += T(geometry.slopes[f]) * field[f];
      if (limits) {
        bool inside = true;
        for (Index t = 0; t < gaps.rows; ++t) inside &= gaps(t, j) <= limits[t];
        for (Index k = 0; k < kernel.pairs(); ++k)
          inside &= geometry.distances[k] * limits[gaps.rows + k] >= 1;
        outside[j] = !inside;
      }
      double* out = forces.at(0, j);
      std::fill_n(out, forces.rows, 0.0);
      for (Index k = 0; k < kernel.pairs(); ++k) {
        for (int i = 0; i < 3; ++i) {
          const double pull = high(pairs[k]) * geometry.directions[3 * k + i];
          out[3 * kernel.ends[k][0] + i] -= pull;
          out[3 * kernel.ends[k][1] + i] += pull;
        }
      }
    });
  }

  void hessian(const double* positions, View<double> out) const override {
    const Geometry geometry(folded.kernel, positions);
    std::vector<T> field(folded.kernel.features());
    std::vector<double> gaps(centres_.size());
    sum_terms(geometry, field, gaps.data());
    write_hessian(folded, geometry, field, out);
  }

 private:
  T sum_terms(const Geometry& geometry, std::vector<T>& field, double* gaps) const {
    const Index count = std::ssize(centres_);
    std::vector<T> energies(count);
    parallel_chunks(count, work_ > kSharedWork ? 1 : count, [&](Index first, Index length) {
      for (Index t = first; t < first + length; ++t)
        energies[t] = sum_views(t, geometry, field, gaps[t]);
    });
    T energy = 0.0;
    for (const T part : energies) energy += part;
    return energy;
  }

  /// The symmetries act on the query, so that each centre is stored once.
  T sum_views(Index t, const Geometry& geometry, std::vector<T>& field, double& gap) const {
    const Fragment& term = folded.kernel.terms[t];
    const Index size = term.size(), symmetries = term.views() / term.copies();
    constexpr int most = kIsExtended<T> ? 1 : kTileCols / 2;
    std::vector<double> x(size * most), nearest(term.views());
    std::vector<Lanes<T>> fields(x.size());
    T energy = 0.0;
    for_col_tiles<most>(term.views(), [&](auto width, Index n) {
      const int* viewed = &folded.kernel.viewed[t][n * size];
      for (Index k = 0; k < size * width; ++k) {
        x[k] = geometry.features[viewed[k % width * size + k / width]];
        fields[k] = Lanes<T>{};
      }
      energy += sum_centres<T, width>(centres_[t], x.data(), fields.data(), &nearest[n]);
      for (Index k = 0; k < size * width; ++k)
        field[viewed[k % width * size + k / width]] += sum_lanes(fields[k]);
    });
    gap = 0;
    for (auto first = nearest.begin(); first != nearest.end(); first += symmetries) {
      gap = std::max(gap, *std::min_element(first, first + symmetries));
    }
    return energy;
  }

  std::vector<Centres<T>> centres_;
  double work_ = 0;
};

}  // namespace

std::unique_ptr<Surface> Surface::make(Folded folded, bool extended) {
  if (extended) return std::make_unique<SurfaceIn<Extended>>(std::move(folded));
  return std::make_unique<SurfaceIn<double>>(std::move(folded));
}

}  // namespace krr::molecules
