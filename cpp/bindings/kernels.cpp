#include "bindings/data.hpp"
#include "kernels/assembly.hpp"
#include "kernels/spacing.hpp"
#include "kernels/twins.hpp"

namespace krr::bindings {

void bind_kernels(py::module_& m) {
  m.def("kernel_matrix", [](const std::string& kernel, const MaybeArray& scales, const Array& x,
                            const MaybeArray& z, double sigma, int threads) {
    // A C-ordered K(x, z) is a column-major K(z, x).
    const Space space = z ? make_space(kernel, scales, *z, x) : make_space(kernel, scales, x);
    Array out({x.shape(0), space.points.cols});
    const View<double> values = view(out);
    compute(threads, [&] { kernel_matrix(space, sigma, values); });
    return out;
  });

  m.def("first_twins", [](const MaybeArray& scales, const Array& x, int threads) {
    const Space space = make_space("gaussian", scales, x);
    Ids firsts;
    compute(threads, [&] { firsts = first_twins(space); });
    return to_indices(firsts);
  });

  m.def("spacing", [](const std::string& kernel, const MaybeArray& scales, const Array& x,
                      const Indices& twins, int threads) {
    const Space space = make_space(kernel, scales, x);
    const Ids firsts = to_vector(twins);
    require(twins.size() == space.size(), "there must be a twin for each point");
    Spacing found{};
    compute(threads, [&] { found = spacing(space, firsts); });
    return std::pair(found.nearest, found.farthest);
  });

  m.def("median_distance",
        [](const std::string& kernel, const MaybeArray& scales, const Array& x, int threads) {
          const Space space = make_space(kernel, scales, x);
          double median = 0;
          compute(threads, [&] { median = median_distance(space); });
          return median;
        });
}

}  // namespace krr::bindings
