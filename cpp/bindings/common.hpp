// What every binding uses: views of NumPy arrays, and the way into the threaded core.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <chrono>
#include <exception>
#include <optional>
#include <thread>

#include "base/matrix.hpp"
#include "base/threads.hpp"

namespace krr::bindings {

namespace py = pybind11;
using namespace pybind11::literals;

/// A view of a received message or a mapped file may start at any byte, and is then copied.
inline constexpr int kLayout = int{py::array::c_style} | py::detail::npy_api::NPY_ARRAY_ALIGNED_;
using Array = py::array_t<double, kLayout>;
using MaybeArray = std::optional<Array>;
using Indices = py::array_t<Index, kLayout>;

inline void require(bool condition, const char* message) {
  if (!condition) throw py::value_error(message);
}

/// A C-ordered (n, d) array as the d x n column-major matrix that it is; (n,) as 1 x n. The core
/// writes only to arrays that a binding has just created.
inline View<double> view(const Array& array) {
  require(array.ndim() == 1 || array.ndim() == 2, "expected an array of one or two dimensions");
  const Index rows = array.ndim() == 2 ? array.shape(1) : 1;
  return {const_cast<double*>(array.data()), rows, array.shape(0), rows};
}

/// Extended values cross to Python as (2, columns, rows): the high parts, then the low parts.
inline Array to_planes(View<Extended> values) {
  Array planes({Index{2}, values.cols, values.rows});
  auto out = planes.mutable_unchecked<3>();
  for (Index j = 0; j < values.cols; ++j) {
    for (Index i = 0; i < values.rows; ++i) {
      out(0, j, i) = values(i, j).hi;
      out(1, j, i) = values(i, j).lo;
    }
  }
  return planes;
}

inline View<Extended> from_planes(const Array& planes) {
  require(planes.ndim() == 3 && planes.shape(0) == 2, "expected high and low parts");
  return {const_cast<double*>(planes.data()), planes.shape(2), planes.shape(1), planes.shape(2),
          planes.size() / 2};
}

template <class T>
std::vector<T> to_vector(const py::array_t<T, kLayout>& array) {
  return {array.data(), array.data() + array.size()};
}

/// Calls a function of Python's C API that may wait for the GIL. Once the interpreter is closing,
/// Python before 3.14 ends such a thread by unwinding its stack. Our destructors would then run
/// without the GIL, or abort the process, so the thread sleeps until the exit instead.
template <class Call>
void enter_python(Call call) {
  struct Sentry {
    bool returned = false;
    ~Sentry() {
      while (!returned) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  } sentry;
  call();
  sentry.returned = true;
}

/// Runs `work` on `threads` threads without the GIL, and stops it on Ctrl-C.
inline void compute(int threads, const std::function<void()>& work, bool blas = false) {
  static thread_local PyThreadState* state = nullptr;
  const auto signalled = [] {
    bool raised = false;
    enter_python([&] {
      PyEval_RestoreThread(state);
      raised = PyErr_CheckSignals() != 0;
    });
    state = PyEval_SaveThread();
    return raised;
  };
  std::exception_ptr error;
  state = PyEval_SaveThread();
  try {
    run_with_team({threads, blas}, signalled, work);
  } catch (...) {
    error = std::current_exception();
  }
  enter_python([] { PyEval_RestoreThread(state); });
  if (!error) return;
  if (PyErr_Occurred()) throw py::error_already_set();
  std::rethrow_exception(error);
}

}  // namespace krr::bindings

/// A Python function of one number, such as the memory budget. Unlike pybind11's own wrapper it
/// goes through `enter_python`. It must be called with the GIL, and not outlive the binding's call.
template <>
struct pybind11::detail::type_caster<std::function<double(double)>> {
  PYBIND11_TYPE_CASTER(std::function<double(double)>, const_name("Callable[[float], float]"));

  bool load(handle function, bool) {
    value = [function](double x) {
      PyObject* result = nullptr;
      krr::bindings::enter_python([&] { result = PyObject_CallFunction(function.ptr(), "d", x); });
      if (!result) throw error_already_set();
      return reinterpret_steal<object>(result).cast<double>();
    };
    return PyCallable_Check(function.ptr());
  }
};
