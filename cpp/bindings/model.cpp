#include "bindings/data.hpp"
#include "gram/expansion.hpp"
#include "tasks/fit.hpp"
#include "tasks/posterior.hpp"
#include "tasks/skeleton.hpp"

namespace krr::bindings {
namespace {

/// Calls a method that writes `width` numbers for each query.
Array query(const Expansion& f, void (Expansion::*method)(View<double>, View<double>) const,
            const Array& z, Index width, int threads, bool blas) {
  const View<double> queries = view(z);
  require(queries.rows == f.features(), "the points differ in their features");
  Array out({queries.cols, width});
  const View<double> values = view(out);
  compute(threads, [&] { (f.*method)(queries, values); }, blas);
  return out;
}

void require_terms(View<Extended> coefficients, View<Extended> intercepts, Index rows) {
  require(coefficients.cols == rows && coefficients.rows > 0 &&
              intercepts.rows == coefficients.rows && intercepts.cols == 1,
          "the coefficients do not match the points");
}

double memory_for_fit(const Data& data, Index rank, const py::object& budget) {
  return ask(budget, plan_fit(data, Stage::kExtended, rank, 0).ample_memory(1));
}

void bind_fit(py::module_& m) {
  py::class_<KeptFactors>(m, "KeptFactors", py::module_local())
      .def_property_readonly("bytes", &KeptFactors::bytes);

  py::class_<Fit>(m, "Fit", py::module_local())
      .def_property_readonly("status", [](const Fit& f) { return static_cast<int>(f.status); })
      .def_property_readonly("stage", [](const Fit& f) { return static_cast<int>(f.stage); })
      .def_property_readonly("method", [](const Fit& f) { return method_name(f.method); })
      .def_property_readonly("kept", [](const Fit& f) { return f.kept; })
      .def_readonly("iterations", &Fit::iterations)
      .def_readonly("energies", &Fit::energies)
      .def_readonly("log_det", &Fit::log_det)
      .def_property_readonly("centres", [](const Fit& f) { return to_indices(f.centres); })
      .def_property_readonly("pivots", [](const Fit& f) { return to_indices(f.pivots); })
      .def_property_readonly("pivot_coefficients",
                             [](const Fit& f) { return to_planes(f.pivot_coefficients); })
      .def_readonly("pivot_tolerance", &Fit::pivot_tolerance)
      .def_property_readonly("coefficients", [](const Fit& f) { return to_planes(f.coefficients); })
      .def_property_readonly("intercepts", [](const Fit& f) { return to_planes(f.intercepts); });

  m.def("fit", [](const OwnedData& owned, double sigma, double lambda, bool extend, Index rank,
                  const std::optional<KeptFactors>& kept, bool extends, const py::object& budget,
                  int threads, bool blas) {
    const Traits& traits = owned.data.traits();
    require(traits.samples == traits.trainable, "a fit takes no test points");
    const double memory = memory_for_fit(owned.data, rank, budget);
    Fit result;
    compute(
        worth_threads(owned.data) ? threads : 1,
        [&] {
          result =
              fit(owned.data, {sigma, lambda, extend, rank, kept.value_or(KeptFactors{}), extends},
                  memory);
        },
        blas);
    return result;
  });

  m.def("float64_suffices",
        [](double strain, double bound, const Array& coefficients, bool extend) {
          return float64_suffices(strain, bound, view(coefficients), extend);
        });
  m.def("exact_rank",
        [](const OwnedData& owned, double sigma, double lambda, Index most, int threads) {
          Index rank = 0;
          compute(threads, [&] { rank = exact_rank(owned.data, sigma, lambda, most); });
          return rank;
        });
  m.def("least_lambda", &least_lambda);
}

void bind_expansion(py::module_& m) {
  py::class_<Expansion>(m, "Expansion", py::module_local())
      .def(py::init([](const OwnedObservations& owned, double sigma, const Array& coefficients,
                       const Array& intercepts, bool extended) {
        const View<Extended> alpha = from_planes(coefficients), b = from_planes(intercepts);
        require_terms(alpha, b, owned.observations->traits.rows());
        return owned.observations->expansion(sigma, alpha, b, extended);
      }))
      .def_static("at_pivots",
                  [](const std::string& kernel, const MaybeArray& scales, const Array& pivots,
                     double sigma, const Array& coefficients, const Array& intercepts,
                     double tolerance, bool extended, int threads) {
                    const Space space = make_space(kernel, scales, pivots);
                    const View<Extended> c = from_planes(coefficients), b = from_planes(intercepts);
                    require_terms(c, b, space.size());
                    std::unique_ptr<Expansion> f;
                    compute(threads,
                            [&] { f = expand_at_pivots(space, sigma, c, b, tolerance, extended); });
                    return f;
                  })
      .def("predict",
           [](const Expansion& f, const Array& z, int threads, bool blas) {
             return query(f, &Expansion::predict, z, f.outputs(), threads, blas);
           })
      .def("gradient", [](const Expansion& f, const Array& z, int threads, bool blas) {
        return query(f, &Expansion::gradient, z, f.outputs() * f.features(), threads, blas);
      });
}

struct OwnedPosterior {
  py::object owner;
  std::unique_ptr<Posterior> posterior;

  const OwnedData& data() const { return owner.cast<const OwnedData&>(); }
};

void bind_posterior(py::module_& m) {
  py::class_<OwnedPosterior>(m, "Posterior", py::module_local())
      .def(py::init([](const py::object& data, double sigma, double lambda, bool direct,
                       const std::optional<KeptFactors>& kept, const py::object& budget,
                       int threads, bool blas) {
        OwnedPosterior owned{data, {}};
        const Data& given = owned.data().data;
        const double memory = memory_for_fit(given, 0, budget);
        compute(
            threads,
            [&] {
              owned.posterior = Posterior::make(given, sigma, lambda, direct, memory,
                                                kept.value_or(KeptFactors{}));
            },
            blas);
        return owned;
      }))
      .def_property_readonly("log_det",
                             [](const OwnedPosterior& p) { return p.posterior->log_determinant(); })
      .def("variance", [](const OwnedPosterior& p, const OwnedObservations& z,
                          const MaybeArray& unpenalised, bool whole, int threads, bool blas) {
        const Traits& traits = z.observations->traits;
        const View<double> u = view_rows(unpenalised, traits.samples * traits.scored);
        require(z.features == p.data().features && u.rows == p.data().data.free(),
                "the queries do not match the training points");
        const Array out(Ids(whole ? 2 : 1, u.cols));
        const View<double> values = view(out);
        compute(
            threads,
            [&] {
              whole ? p.posterior->covariance(*z.observations, u, values)
                    : p.posterior->variance(*z.observations, u, values.data);
            },
            blas);
        return out;
      });
}

}  // namespace

void bind_model(py::module_& m) {
  bind_fit(m);
  bind_expansion(m);
  bind_posterior(m);
}

}  // namespace krr::bindings
