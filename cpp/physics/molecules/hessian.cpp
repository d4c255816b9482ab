// In the notation of radial.hpp, a centre adds u 1 + (2 C t - B a) d d^T + B (d g^T + g d^T) to the
// second derivatives by the features. The vectors are taken to the atoms before they are
// multiplied, so no matrix of features by features is formed.
#include "base/threads.hpp"
#include "linalg/multiply.hpp"
#include "physics/molecules/radial.hpp"
#include "physics/molecules/surface.hpp"

namespace krr::molecules {
namespace {

/// Adds to `half`, whose sum with its transpose is the Hessian, and returns the sum of u.
template <class T>
T add_view(const Folded& folded, const Geometry& geometry, Index t, const int* viewed,
           View<T> half) {
  const Fragments& kernel = folded.kernel;
  const Fragment& term = kernel.terms[t];
  const Index size = term.size(), copies = term.copies(), count = copies * folded.features.cols;
  const Matrix<T> d(count, size), g(count, size), a(count, 1);
  for (Index k = 0; k < count; ++k) {
    const Index frame = k / copies, first = kernel.first[t] + k % copies * size;
    for (Index p = 0; p < size; ++p) {
      d.set(k, p, T(geometry.features[viewed[p]]) - T(folded.features(first + p, frame)));
      g.set(k, p, narrowed<T>(folded.moments, first + p, frame));
    }
    a.set(k, 0, narrowed<T>(folded.moments, kernel.features(), frame));
  }
  const Matrix<T> squares = row_dots<T>(d, d), along = row_dots<T>(d, g);
  const Radial<T> radial(term, folded.sigma);
  const auto steps = Matrix<T>::zeros(count, half.rows), mixed = Matrix<T>::zeros(count, half.rows);
  Lanes<T> pulls{};
  for_lanes(count, [&](Index k, auto lanes) {
    const Link<T> link = radial(load<T>(squares, k, 0, lanes));
    const Lanes<T> charge = load<T>(a, k, 0, lanes), dot = load<T>(along, k, 0, lanes);
    const Lanes<T> bend = link.C * dot - link.B * charge * splat(T(0.5));
    pulls += link.B * dot - link.A * charge;
    for (Index p = 0; p < size; ++p) {
      const Index pair = kernel.pair_of[viewed[p]];
      const Lanes<T> step = load<T>(d, k, p, lanes),
                     mix = bend * step + link.B * load<T>(g, k, p, lanes);
      for (Index i = 0; i < 6; ++i) {
        const Index column = 3 * kernel.ends[pair][i / 3] + i % 3;
        const auto rate = splat(T(i < 3 ? 1.0 : -1.0) * T(geometry.slopes[viewed[p]]) *
                                T(geometry.directions[3 * pair + i % 3]));
        store<T>(steps, k, column, mul_add(rate, step, load<T>(steps, k, column, lanes)), lanes);
        store<T>(mixed, k, column, mul_add(rate, mix, load<T>(mixed, k, column, lanes)), lanes);
      }
    }
  });
  multiply<T>(half, Update::kAdd, steps.t(), mixed);
  return sum_lanes(pulls);
}

/// Adds the Hessian of a function of one distance, given its first two derivatives.
void add_pair(const Fragments& kernel, const Geometry& geometry, Index pair, double first,
              double second, View<double> out) {
  const double *n = &geometry.directions[3 * pair], across = first / geometry.distances[pair];
  for (Index i = 0; i < 6; ++i) {
    for (Index j = 0; j < 6; ++j) {
      const double entry = (second - across) * (n[i % 3] * n[j % 3]) + (i % 3 == j % 3) * across;
      *out.at(3 * kernel.ends[pair][i / 3] + i % 3, 3 * kernel.ends[pair][j / 3] + j % 3) +=
          i / 3 == j / 3 ? entry : -entry;
    }
  }
}

}  // namespace

template <class T>
void write_hessian(const Folded& folded, const Geometry& geometry, const std::vector<T>& field,
                   View<double> out) {
  const Fragments& kernel = folded.kernel;
  const auto half = Matrix<T>::zeros(out.rows, out.cols);
  std::vector<T> first(kernel.pairs()), second(kernel.pairs());
  for (Index t = 0; const Fragment& term : kernel.terms) {
    for (Index n = 0; n < term.views(); ++n) {
      check_interrupt();
      const int* viewed = &kernel.viewed[t][n * term.size()];
      const T pulls = add_view<T>(folded, geometry, t, viewed, half);
      for (Index p = 0; p < term.size(); ++p) {
        const T slope = geometry.slopes[viewed[p]];
        second[kernel.pair_of[viewed[p]]] += pulls * slope * slope;
      }
    }
    for (Index k = 0; k < std::ssize(term.pairs); ++k) {
      const Index f = kernel.first[t] + k, pair = term.pairs[k];
      const T by_distance = field[f] * T(geometry.slopes[f]);
      first[pair] += by_distance;
      second[pair] +=
          by_distance * T(-(1 + term.powers[k % term.size()]) / geometry.distances[pair]);
    }
    ++t;
  }
  for (Index j = 0; j < out.cols; ++j) {
    for (Index i = 0; i <= j; ++i) *out.at(i, j) = *out.at(j, i) = high(half(i, j) + half(j, i));
  }
  for (Index pair = 0; pair < kernel.pairs(); ++pair)
    add_pair(kernel, geometry, pair, high(first[pair]), high(second[pair]), out);
}

template void write_hessian(const Folded&, const Geometry&, const std::vector<double>&,
                            View<double>);
template void write_hessian(const Folded&, const Geometry&, const std::vector<Extended>&,
                            View<double>);

}  // namespace krr::molecules
