#include "bindings/data.hpp"
#include "gram/kinds.hpp"
#include "gram/set_expansion.hpp"
#include "kernels/set_sums.hpp"

namespace krr::bindings {
namespace {

struct OwnedSets {
  py::tuple owners;
  Sets sets;
  Index first;  ///< how many have their members in the first array
};

OwnedSets make_sets(const std::string& kernel, const MaybeArray& scales, const Array& x,
                    const MaybeArray& z, const Indices& starts, const Indices& kinds) {
  Sets sets{make_space(kernel, scales, x, z), to_vector(starts), to_vector(kinds)};
  const Index members = sets.members.size();
  const Index first = std::ranges::find(sets.starts, x.shape(0)) - sets.starts.begin();
  require(first <= sets.size() && sets.starts[0] == 0 && sets.starts.back() == members &&
              std::ranges::adjacent_find(sets.starts, std::greater_equal()) == sets.starts.end(),
          "the sets must divide the members");
  require(kinds.size() == members && std::ranges::min(sets.kinds) >= 0,
          "there must be a kind for each member");
  return {py::make_tuple(x, z), std::move(sets), first};
}

struct OwnedSetExpansion {
  std::unique_ptr<SetExpansion> expansion;
  Index features, outputs, free;
};

OwnedSetExpansion make_expansion(const OwnedSets& centres, double sigma, const Array& coefficients,
                                 const Array& intercepts, bool extended, int threads) {
  const View<Extended> alpha = from_planes(coefficients), b = from_planes(intercepts);
  require(alpha.cols == centres.sets.size() && alpha.rows > 0 && b.rows == alpha.rows,
          "the coefficients do not match the sets");
  OwnedSetExpansion f{{}, centres.sets.members.features(), alpha.rows, b.cols};
  compute(threads,
          [&] { f.expansion = SetExpansion::make(centres.sets, sigma, alpha, b, extended); });
  return f;
}

Array predict(const OwnedSetExpansion& f, const OwnedSets& z, const Array& unpenalised,
              int threads) {
  const View<double> u = view_rows(unpenalised, z.sets.size());
  require(z.sets.members.features() == f.features && u.rows == f.free,
          "the queries do not match the training sets");
  Array out({u.cols, f.outputs});
  const View<double> values = view(out);
  compute(threads, [&] { f.expansion->predict(z.sets, u, values); });
  return out;
}

}  // namespace

void bind_sets(py::module_& m) {
  m.def("member_differences", &member_differences);

  py::class_<OwnedSets>(m, "Sets", py::module_local())
      .def(py::init(&make_sets))
      .def("observe",
           [](const OwnedSets& self) {
             return OwnedObservations{self.owners, observe_sets(self.sets, self.first),
                                      self.sets.members.features()};
           })
      // In C order, that is the others by the first.
      .def("kernel_matrix", [](const OwnedSets& self, double sigma, int threads) {
        const Index others = self.sets.size() - self.first;
        Array out({others ? others : self.first, self.first});
        const View<double> values = view(out);
        compute(threads, [&] { kernel_matrix(self.sets, sigma, values); });
        return out;
      });

  py::class_<OwnedSetExpansion>(m, "SetExpansion", py::module_local())
      .def(py::init(&make_expansion))
      .def("predict", predict);
}

}  // namespace krr::bindings
