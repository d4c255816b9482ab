#include "base/errors.hpp"
#include "bindings/common.hpp"

namespace krr::bindings {

void bind_blas(py::module_& m);
void bind_inspect(py::module_& m);
void bind_schedule(py::module_& m);
void bind_kernels(py::module_& m);
void bind_data(py::module_& m);
void bind_sets(py::module_& m);
void bind_model(py::module_& m);
void bind_tuning(py::module_& m);
void bind_sweep(py::module_& m);
void bind_numerov(py::module_& m);
void bind_dft(py::module_& m);
void bind_molecules(py::module_& m);
void bind_cosine(py::module_& m);

void translate_errors(std::exception_ptr error) {
  try {
    if (error) std::rethrow_exception(error);
  } catch (const NumericalError& e) {
    py::set_error(py::module_::import("krrfast._base.errors").attr("NumericalError"), e.what());
  } catch (const TooLarge& e) {
    py::set_error(PyExc_MemoryError, e.what());
  } catch (const std::bad_alloc&) {
    py::set_error(PyExc_MemoryError,
                  "the system refused memory. Set KRRFAST_MEMORY_GIB to plan with less");
  }
}

}  // namespace krr::bindings

PYBIND11_MODULE(KRRFAST_MODULE, m) {
  using namespace krr::bindings;
  py::register_local_exception_translator(translate_errors);
  m.attr("isa") = KRRFAST_ISA;
  bind_blas(m);
  bind_inspect(m);
  bind_schedule(m);
  bind_kernels(m);
  bind_data(m);
  bind_sets(m);
  bind_model(m);
  bind_tuning(m);
  bind_sweep(m);
  bind_numerov(m);
  bind_dft(m);
  bind_molecules(m);
  bind_cosine(m);
}
