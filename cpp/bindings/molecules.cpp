#include "bindings/data.hpp"
#include "physics/molecules/frames.hpp"
#include "physics/molecules/rigid.hpp"
#include "physics/molecules/surface.hpp"

namespace krr::bindings {
namespace {

using namespace molecules;
using Flags = py::array_t<bool, kLayout>;
using Term = std::tuple<double, Indices, Indices, Array, Array, Array>;

Fragments make_fragments(Index atoms, std::vector<std::array<Index, 2>> ends,
                         const std::vector<Term>& given) {
  std::vector<Fragment> terms;
  for (const auto& [weight, pairs, symmetries, log_lengths, scales, powers] : given) {
    terms.push_back({weight, to_vector(pairs), to_vector(symmetries), to_vector(log_lengths),
                     to_vector(scales), to_vector(powers)});
  }
  return {atoms, std::move(ends), std::move(terms)};
}

/// (frames, atoms, 3) as a column for each frame.
View<double> view_frames(const Array& positions, Index atoms) {
  require(positions.ndim() == 3 && positions.shape(1) == atoms && positions.shape(2) == 3,
          "the positions do not match the atoms");
  return {const_cast<double*>(positions.data()), 3 * atoms, positions.shape(0), 3 * atoms};
}

OwnedObservations observe_frames(const Fragments& kernel, const Array& positions,
                                 const Flags& reflected, const Indices& frames,
                                 const Indices& components) {
  const Measured measured{view_frames(positions, kernel.atoms), reflected.data(), frames.data(),
                          components.data(), frames.size()};
  bool valid = reflected.size() == measured.positions.cols && components.size() == frames.size();
  for (Index k = 0; valid && k < measured.samples; ++k) {
    valid = 0 <= measured.frames[k] && measured.frames[k] < measured.positions.cols &&
            0 <= measured.components[k] && measured.components[k] <= 3 * kernel.atoms;
  }
  require(valid && measured.samples > 0, "the samples do not match the frames");
  return {py::make_tuple(positions, reflected, frames, components),
          std::make_unique<Frames>(kernel, measured), kernel.features()};
}

py::tuple fold(const OwnedObservations& owned, const Array& coefficients, int threads) {
  const auto* frames = dynamic_cast<const Frames*>(owned.observations.get());
  const View<Extended> alpha = from_planes(coefficients);
  require(frames && alpha.rows == 1 && alpha.cols == frames->traits.samples,
          "the coefficients do not match the frames");
  std::pair<Matrix<double>, Matrix<Extended>> folded;
  compute(threads, [&] { folded = frames->fold(alpha); });
  const auto& [features, moments] = folded;
  Array rows({features.cols, features.rows});
  for (Index j = 0; j < features.cols; ++j)
    std::copy_n(features.at(0, j), features.rows, rows.mutable_data(j));
  return py::make_tuple(rows, to_planes(moments));
}

/// Each frame's vector in the axes of its Reflections, and how many of those are rigid motions.
py::tuple reflect_frames(const Array& positions, const Array& vectors) {
  require(positions.ndim() == 3, "expected frames of atoms");
  const View<double> x = view_frames(positions, positions.shape(1));
  require(view_frames(vectors, positions.shape(1)).cols == x.cols,
          "there must be a vector for each frame");
  Array out({x.cols, x.rows}, vectors.data());
  Indices counts(x.cols);
  for (Index j = 0; j < x.cols; ++j) {
    const Reflections axes(x.at(0, j), x.rows / 3, true);
    for (Index k = 0; k < axes.count; ++k) axes.reflect(k, out.mutable_data(j));
    counts.mutable_at(j) = axes.count;
  }
  return py::make_tuple(out, counts);
}

struct OwnedSurface {
  py::tuple owners;
  std::unique_ptr<Surface> surface;
};

py::tuple evaluate(const OwnedSurface& owned, const Array& positions, const MaybeArray& limits,
                   int threads) {
  const Fragments& kernel = owned.surface->folded.kernel;
  const View<double> x = view_frames(positions, kernel.atoms);
  const Index terms = std::ssize(kernel.terms);
  require(!limits || limits->size() == terms + kernel.pairs(), "the limits do not match the terms");
  const Array energies(x.cols), forces({x.cols, kernel.atoms, Index{3}}), gaps({x.cols, terms});
  Flags outside(x.cols);
  const View<double> e = view(energies), f = view_frames(forces, kernel.atoms), g = view(gaps);
  const double* most = limits ? limits->data() : nullptr;
  bool* flags = outside.mutable_data();
  compute(threads, [&] { owned.surface->evaluate(x, e, f, g, most, flags); });
  return py::make_tuple(energies, forces, limits ? py::array(outside) : py::array(gaps));
}

void bind_surface(py::module_& m) {
  py::class_<OwnedSurface>(m, "Surface", py::module_local())
      .def(py::init([](const Fragments& kernel, double sigma, const Array& features,
                       const Array& moments, const std::array<double, 3>& offset, bool extended) {
        Folded folded{kernel,   sigma, view(features), from_planes(moments), {offset[0], offset[1]},
                      offset[2]};
        require(folded.features.rows == kernel.features() &&
                    folded.moments.rows == kernel.features() + 1 &&
                    folded.moments.cols == folded.features.cols && folded.features.cols > 0,
                "the coefficients do not match the terms");
        return OwnedSurface{py::make_tuple(features, moments),
                            Surface::make(std::move(folded), extended)};
      }))
      .def("evaluate", &evaluate)
      .def("hessian", [](const OwnedSurface& owned, const Array& positions, int threads) {
        const View<double> x = view_frames(positions, owned.surface->folded.kernel.atoms);
        Array hessians({x.cols, x.rows, x.rows});
        double* out = hessians.mutable_data();
        compute(threads, [&] {
          parallel_for(x.cols, [&](Index j) {
            owned.surface->hessian(x.at(0, j), {out + j * x.rows * x.rows, x.rows, x.rows, x.rows});
          });
        });
        return hessians;
      });
}

}  // namespace

void bind_molecules(py::module_& m) {
  py::class_<Fragments>(m, "Fragments", py::module_local()).def(py::init(&make_fragments));
  m.def("observe_frames", &observe_frames);
  m.def("fold_frames", &fold);
  m.def("reflect_frames", &reflect_frames);
  bind_surface(m);
}

}  // namespace krr::bindings
