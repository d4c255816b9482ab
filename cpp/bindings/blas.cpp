#include "linalg/blas.hpp"

#include "bindings/common.hpp"

namespace krr::bindings {

void bind_blas(py::module_& m) {
  m.def("attach_blas",
        [](const py::object& dgemm) { blas::attach(dgemm.cast<py::capsule>().get_pointer()); });
  m.def("blas_products", &blas::products);
}

}  // namespace krr::bindings
