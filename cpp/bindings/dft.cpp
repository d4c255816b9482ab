#include "bindings/common.hpp"
#include "physics/dft/atlas.hpp"
#include "physics/dft/response.hpp"
#include "physics/dft/weizsaecker.hpp"

namespace krr::bindings {
namespace {

/// An atlas, with the arrays that it refers to.
struct OwningAtlas {
  py::tuple arrays;
  std::unique_ptr<dft::Atlas> atlas;
};

OwningAtlas make_atlas(double sigma, const Array& centres, const Array& coefficients,
                       const MaybeArray& dipoles, bool extended, const Array& densities,
                       const Array& energies, Index neighbours, Index dimensions, Index directions,
                       double reach) {
  const dft::Functional f{sigma, view(centres), from_planes(coefficients),
                          dipoles ? from_planes(*dipoles) : View<Extended>{}, extended};
  const dft::Manifold m{view(densities), view(energies), neighbours, dimensions, directions, reach};
  require(f.coefficients.rows == 1 && f.coefficients.cols == f.centres.cols &&
              (!dipoles || (f.dipoles.rows == f.centres.rows && f.dipoles.cols == f.centres.cols)),
          "the coefficients do not match the points");
  require(m.densities.rows == f.centres.rows && m.energies.cols == m.densities.cols &&
              m.densities.cols > 0 && neighbours > 0 && dimensions > 0 && directions >= dimensions,
          "the densities do not match the functional");
  return {py::make_tuple(centres, coefficients, dipoles, densities, energies),
          dft::Atlas::make(f, m)};
}

py::tuple search(const OwningAtlas& self, const Array& v, double potential_unit,
                 double density_unit, double total, int threads) {
  const View<double> potentials = view(v);
  require(potentials.rows == self.atlas->grid_size(), "the grids differ");
  Array densities({potentials.cols, potentials.rows}),
      outcomes({potentials.cols, Index{dft::kOutcomes}});
  const View<double> x = view(densities), found = view(outcomes);
  compute(threads,
          [&] { self.atlas->search(potentials, {potential_unit, density_unit, total}, x, found); });
  return py::make_tuple(densities, outcomes);
}

View<double> column(const Array& values, Index size) {
  require(values.size() == size && size > 1, "the grids differ");
  return {const_cast<double*>(values.data()), size, 1, size};
}

}  // namespace

void bind_dft(py::module_& m) {
  py::class_<OwningAtlas>(m, "Atlas", py::module_local())
      .def(py::init(&make_atlas))
      .def("search", &search);

  m.def("response", [](const Array& density, const Array& v, int threads) {
    const View<double> potentials = view(v), n = column(density, potentials.rows);
    Array out({potentials.cols, potentials.rows});
    const View<double> values = view(out);
    compute(threads, [&] { dft::response(n, potentials, values); });
    return out;
  });

  m.def("response_coordinates", [](const Array& density, const Array& origin, const Array& axes,
                                   const Array& v, int threads) {
    const View<double> potentials = view(v), directions = view(axes);
    const View<double> n = column(density, potentials.rows), centre = column(origin, n.rows);
    require(directions.rows == n.rows, "the grids differ");
    Array out({potentials.cols, directions.cols + 1});
    const View<double> values = view(out);
    compute(threads, [&] { dft::response_coordinates(n, centre, directions, potentials, values); });
    return out;
  });

  m.def("von_weizsaecker", [](const Array& n, int threads) {
    const View<double> densities = view(n);
    Array out(densities.cols);
    const View<double> values = view(out);
    compute(threads, [&] { dft::von_weizsaecker(densities, values); });
    return out;
  });
}

}  // namespace krr::bindings
