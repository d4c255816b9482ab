#include "physics/dft/response.hpp"

#include "base/lanes.hpp"
#include "base/threads.hpp"
#include "linalg/multiply.hpp"
#include "physics/dft/block.hpp"

namespace krr::dft {
namespace {

/// Calls visit(first, responses) on blocks of potentials, with one in each row so that the running
/// sums fill the lanes.
template <class Visit>
void for_responses(const View<double> density, View<double> potentials, Visit visit) {
  const Index n = density.rows;
  const double step = 1.0 / (n - 1);
  const Matrix<double> factors(n, 1);
  // F carries a rounding error of epsilon times its peak, so below this F^2 / n would be noise.
  const double negligible = 1e-14 * *std::max_element(density.data, density.data + n);
  double total = 0;
  for (Index i = 0; i < n; ++i) {
    total += density(i);
    const double between = i + 1 < n ? (density(i) + density(i + 1)) / 2 : 0;
    factors.set(i, 0, between > negligible ? step * std::sqrt(2 * step / between) : 0);
  }
  parallel_chunks(potentials.cols, kBlock, [&](Index first, Index count) {
    const Matrix<double> u = copy_as<double>(potentials.col_range(first, count).t());
    const Matrix<double> means = product<double>(u, density);
    for_lanes(count, [&](Index p, auto lanes) {
      const Vec mean = load(means, p, 0, lanes) / total;
      Vec sum{};
      for (Index i = 0; i < n; ++i) {
        sum += density(i) * (load(u, p, i, lanes) - mean);
        store(u, p, i, factors(i) * sum, lanes);
      }
    });
    visit(first, View<double>(u));
  });
}

}  // namespace

void response(View<double> density, View<double> potentials, View<double> out) {
  for_responses(density, potentials,
                [&](Index first, View<double> r) { copy(r.t(), out.col_range(first, r.rows)); });
}

void response_coordinates(View<double> density, View<double> origin, View<double> axes,
                          View<double> potentials, View<double> out) {
  for_responses(density, potentials, [&](Index first, View<double> r) {
    generate(r, [=](Index p, Index i, auto lanes) { return load(r, p, i, lanes) - origin(i); });
    const Matrix<double> parts(r.rows, axes.cols + 1), whole = row_dots(r, r);
    const View<double> along = parts.col_range(0, axes.cols), rest = parts.col_range(axes.cols, 1);
    multiply(along, Update::kAssign, r, axes);
    row_dots(along, along, rest);
    generate(rest, [&](Index p, Index, auto lanes) {
      return sqrt(max(load(whole, p, 0, lanes) - load(rest, p, 0, lanes), Vec{}));
    });
    copy<double, double>(parts.t(), out.col_range(first, r.rows));
  });
}

}  // namespace krr::dft
