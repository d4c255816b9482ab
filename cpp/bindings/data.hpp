// The core's descriptions of a problem, each with the NumPy arrays that it refers to.
#pragma once

#include "bindings/common.hpp"
#include "kernels/points.hpp"
#include "solve/data.hpp"

namespace krr::bindings {

/// The arrays must outlive the result.
Space make_space(const std::string& kernel, const MaybeArray& scales, const Array& points,
                 const MaybeArray& more = {});

struct OwnedObservations {
  py::tuple owners;
  std::unique_ptr<Observations> observations;
  Index features;
};

struct OwnedData {
  py::tuple owners;
  Data data;
  Index features;
};

/// A matrix with a row for each of `rows` rows, or none, as a View with a column for each.
View<double> view_rows(const MaybeArray& array, Index rows);

/// `budget` is given the bytes that would be ample, and returns those that may be used.
inline double ask(const py::object& budget, double ample) { return budget(ample).cast<double>(); }

inline Indices to_indices(const Ids& ids) { return Indices(std::ssize(ids), ids.data()); }

const char* method_name(Method method);
Method method_named(const std::string& name);

}  // namespace krr::bindings
