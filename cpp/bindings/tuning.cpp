#include "bindings/data.hpp"
#include "kernels/warp.hpp"
#include "tasks/batch.hpp"
#include "tasks/likelihood.hpp"

namespace krr::bindings {

static py::tuple to_python(const Likelihood& found) {
  const Index count = std::ssize(found.gradient);
  Array curvature({count, count});
  for (Index j = 0; j < count; ++j)
    std::copy_n(found.curvature.at(0, j), count, curvature.mutable_data(j));
  return py::make_tuple(found.loss, Array(count, found.gradient.data()), curvature);
}

void bind_tuning(py::module_& m) {
  m.attr("LARGEST_WARP") = kLargestWarp;

  m.def("warp", [](const Array& x, const Array& warps, const Array& ranges, bool with_slopes,
                   int threads) {
    const View<double> points = view(x), ends = view(ranges);
    require(warps.size() == points.rows && ends.rows == 2 && ends.cols == points.rows,
            "there must be a warp and a range for each feature");
    const Array out({points.cols, points.rows}),
        slopes({with_slopes ? points.cols : 0, points.rows});
    const View<double> values = view(out), rates = with_slopes ? view(slopes) : View<double>{};
    const double* w = warps.data();
    compute(threads, [&] { warp(points, w, ends, values, rates); });
    return std::pair(out, slopes);
  });

  m.def("tuning_loss",
        [](const std::string& kernel, const Array& x, const Array& labels, const Array& weights,
           const MaybeArray& unpenalised, const Array& parameters, int kinds, bool extended,
           double bound, int threads) {
          const Index n = view(x).cols;
          const TuningSet set{kernel_named(kernel), view(x), view_rows(labels, n),
                              view_rows(weights, n), view_rows(unpenalised, n)};
          require(set.points.rows > 0 && parameters.size() == 2 * set.points.rows + 1,
                  "the parameters do not match the features");
          require(kinds >= 0 && kinds <= 2, "there are only scales and warps");
          const double* in = parameters.data();
          Likelihood found{};
          compute(threads, [&] { found = tuning_loss(set, in, kinds, extended, bound); });
          return to_python(found);
        });

  m.def("likelihood", [](const OwnedData& owned, double lambda, const Array& moves,
                         const Array& shares, double bound, int threads) {
    require(view(shares).rows == owned.data.traits().rows(), "the shares do not match the rows");
    const View<double> parameters = view(moves), noises = view(shares);
    Likelihood found{};
    compute(threads,
            [&] { found = likelihood(owned.data, 1, lambda, false, parameters, noises, bound); });
    return to_python(found);
  });

  m.def("choose_batch", [](const Array& covariance, Index targets, double noise, Index count,
                           int threads) {
    const Array scratch({covariance.shape(0), covariance.size() / covariance.shape(0)},
                        covariance.data());
    const View<double> c = view(scratch);
    require(c.rows == c.cols && count <= c.rows && targets <= c.rows, "there are too few points");
    Ids chosen;
    compute(threads, [&] { chosen = choose_batch(c, targets, noise, count); });
    return to_indices(chosen);
  });
}

}  // namespace krr::bindings
