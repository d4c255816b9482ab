#include "linalg/blas.hpp"

#include "bindings/common.hpp"

namespace krr::bindings {
namespace {

/// Each setting is the addresses of its two functions.
void attach(const py::object& dgemm,
            const std::vector<std::pair<std::uintptr_t, std::uintptr_t>>& addresses) {
  std::vector<blas::ThreadSetting> settings;
  for (const auto& [get, set] : addresses) {
    settings.push_back({reinterpret_cast<int (*)()>(get), reinterpret_cast<void (*)(int)>(set)});
  }
  blas::attach(dgemm.cast<py::capsule>().get_pointer(), std::move(settings));
}

}  // namespace

void bind_blas(py::module_& m) {
  Py_AtExit(blas::detach);
  m.def("attach_blas", attach);
  m.def("blas_products", &blas::products);
}

}  // namespace krr::bindings
