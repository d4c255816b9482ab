#include "bindings/common.hpp"
#include "physics/cosine/error.hpp"

namespace krr::bindings {

void bind_cosine(py::module_& m) {
  m.def("cosine_error", [](Index n, const Array& sigmas, const Array& lambdas, int threads) {
    require(n >= 2, "the cosine needs two training points");
    const std::vector<double> widths = to_vector(sigmas), shifts = to_vector(lambdas);
    const Array errors({sigmas.size(), lambdas.size()});
    const View<double> out = view(errors);
    compute(threads, [&] { cosine_error(n, widths, shifts, out); });
    return errors;
  });
}

}  // namespace krr::bindings
