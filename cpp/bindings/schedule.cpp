// What the tests and the benchmarks need in order to see the threads at work.
#include "base/pool.hpp"
#include "base/trace.hpp"
#include "bindings/common.hpp"

namespace krr::bindings {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

py::list record(const py::function& work) {
  py::list events;
  for (const auto [kind, seconds] : record_trace([&] { work(); })) {
    events.append(py::make_tuple(kind, seconds));
  }
  return events;
}

void nested_loops(int threads, Index outer, Index at_once, Index inner, const py::function& body) {
  compute(threads, [&] {
    parallel_for(outer, at_once, [&](Index i) {
      parallel_for(inner, [&](Index j) {
        const py::gil_scoped_acquire gil;
        body(i, j);
      });
    });
  });
}

void keep_busy(double seconds) {
  for (const auto start = Clock::now(); seconds > 0 && Clock::now() - start < Seconds(seconds);) {
  }
}

std::vector<double> time_loops(int threads, Index loops, Index items, double item, double pause) {
  std::vector<double> times;
  compute(threads, [&] {
    for (Index k = 0; k < loops; ++k) {
      keep_busy(pause);
      const auto start = Clock::now();
      parallel_for(items, [&](Index) { keep_busy(item); });
      times.push_back(Seconds(Clock::now() - start).count());
    }
  });
  return times;
}

}  // namespace

void bind_schedule(py::module_& m) {
  m.attr("SPIN_SECONDS") = Seconds(kSpinTime).count();
  m.def("record_trace", record);
  m.def("nested_loops", nested_loops);
  m.def("time_loops", time_loops);
}

}  // namespace krr::bindings
