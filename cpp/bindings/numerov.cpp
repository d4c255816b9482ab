#include "bindings/common.hpp"
#include "physics/numerov/solve.hpp"

namespace krr::bindings {

void bind_numerov(py::module_& m) {
  m.def(
      "numerov",
      [](const Array& v, Index n_states, double step, double mass, double tolerance, int threads) {
        require(v.ndim() == 2 && v.shape(1) >= 3, "v must have rows of at least three points");
        require(n_states >= 1 && n_states < v.shape(1), "n_states must fit the grid");
        const Index pairs = v.shape(0) * n_states;
        Array energies(pairs), kinetic_energies(pairs), errors(pairs),
            orbitals({pairs, Index{v.shape(1)}});
        py::array_t<bool> bound(pairs);
        const numerov::States states{n_states,
                                     energies.mutable_data(),
                                     kinetic_energies.mutable_data(),
                                     errors.mutable_data(),
                                     bound.mutable_data(),
                                     view(orbitals)};
        const auto potentials = view(v);
        compute(threads, [&] { numerov::solve(potentials, step, mass, tolerance, states); });
        return py::make_tuple(energies, kinetic_energies, errors, bound, orbitals);
      },
      "v"_a, "n_states"_a, "step"_a, "mass"_a, "tolerance"_a, "threads"_a);
}

}  // namespace krr::bindings
