#include "bindings/data.hpp"

#include "gram/kinds.hpp"

namespace krr::bindings {
namespace {

constexpr const char* kMethodNames[] = {"cholesky", "band", "lowrank", "iterative", "span", "eigh"};

OwnedObservations make_observations(const std::string& kernel, const MaybeArray& scales,
                                    const Array& x, const MaybeArray& z, bool gradients) {
  const py::tuple owners = py::make_tuple(x, z);
  if (kernel != "precomputed") {
    Space space = make_space(kernel, scales, x, z);
    const Index features = space.features();
    return {owners, (gradients ? observe_gradients : observe_values)(std::move(space)), features};
  }
  const View<double> matrix = view(x), more = z ? view(*z) : View<double>{};
  // A model has only a column of zeros in place of its matrix, and can only be expanded.
  const bool whole = matrix.rows == matrix.cols;
  require(!z || (whole && more.rows == matrix.rows), "the kernels differ in their columns");
  return {owners, observe_matrix(matrix, more), whole ? matrix.rows : 0};
}

OwnedData make_data(const py::object& observed, const Array& labels, const Array& weights,
                    const MaybeArray& unpenalised) {
  const auto& owned = observed.cast<const OwnedObservations&>();
  require(owned.features > 0, "a precomputed kernel must be square");
  const Index rows = owned.observations->traits.rows();
  return {py::make_tuple(observed, labels, weights, unpenalised),
          {*owned.observations, view_rows(labels, rows), view_rows(weights, rows),
           view_rows(unpenalised, rows)},
          owned.features};
}

}  // namespace

Space make_space(const std::string& kernel, const MaybeArray& scales, const Array& points,
                 const MaybeArray& more) {
  Space space{kernel_named(kernel), scales ? to_vector(*scales) : std::vector<double>{},
              view(points), more ? view(*more) : View<double>{}};
  require(space.points.cols > 0 && space.features() > 0, "there are no points");
  require(!more || space.more.rows == space.features(), "the points differ in their features");
  require(!scales || scales->size() == space.features(), "there must be one scale per feature");
  return space;
}

View<double> view_rows(const MaybeArray& array, Index rows) {
  if (!array) return {nullptr, 0, rows, 0};
  require(array->size() > 0 && view(*array).cols == rows, "an array does not match the rows");
  return view(*array);
}

const char* method_name(Method method) { return kMethodNames[static_cast<int>(method)]; }

Method method_named(const std::string& name) {
  const auto found = std::ranges::find(kMethodNames, name);
  require(found != std::end(kMethodNames), "unknown method");
  return static_cast<Method>(found - kMethodNames);
}

void bind_data(py::module_& m) {
  py::class_<OwnedObservations>(m, "Observations", py::module_local())
      .def(py::init(&make_observations));
  py::class_<OwnedData>(m, "Data", py::module_local()).def(py::init(&make_data));
}

}  // namespace krr::bindings
