#include "linalg/inspect.hpp"

#include "bindings/common.hpp"
#include "linalg/cholesky.hpp"

namespace krr::bindings {

void bind_inspect(py::module_& m) {
  m.def("all_within", [](const Array& values, double limit) {
    return all_within(values.data(), values.size(), limit);
  });

  // For the tests, since a fit hides a poor preconditioner behind more steps.
  m.def("rough_cholesky", [](const Array& matrix, double least, int threads) {
    const View<double> a = view(matrix);
    require(a.rows == a.cols, "the matrix must be square");
    py::array_t<float, py::array::f_style> factor({a.rows, a.rows});
    const View<float> l{factor.mutable_data(), a.rows, a.rows, a.rows};
    std::copy_n(a.data, a.rows * a.rows, l.data);
    bool positive = false;
    compute(threads, [&] { positive = rough_cholesky(l, least); });
    require(positive, "the matrix must be positive definite");
    return factor;
  });

  m.def("asymmetry", [](const Array& matrix, int threads) {
    const View<double> a = view(matrix);
    require(a.rows == a.cols && a.rows > 0, "the matrix must be square");
    double gap = 0;
    compute(threads, [&] { gap = asymmetry(a); });
    return gap;
  });
}

}  // namespace krr::bindings
