#include "tasks/sweep.hpp"

#include <cmath>

#include "bindings/data.hpp"

namespace krr::bindings {
namespace {

/// A Score crosses to Python as its loss, noise, strain and status.
constexpr Index kScoreFields = 4;

struct OwnedSweep {
  py::object owner;
  Sweep sweep;
};

struct OwnedLadder {
  py::object owner;
  Ladder ladder;
  Index sigmas, lambdas;

  const Sweep& sweep() const { return owner.cast<const OwnedSweep&>().sweep; }
};

Ids checked_ids(const Indices& ids, Index limit) {
  Ids list = to_vector(ids);
  require(std::ranges::all_of(list, [=](Index id) { return id >= 0 && id < limit; }),
          "a fold has an index out of range");
  return list;
}

OwnedSweep* make_sweep(const py::object& owner,
                       const std::vector<std::pair<Indices, Indices>>& folds, const Ids& sizes,
                       const std::optional<Indices>& groups, int loss, Index rank) {
  const Data& data = owner.cast<const OwnedData&>().data;
  Validation validation{{}, sizes, groups ? to_vector(*groups) : Ids{}, static_cast<Loss>(loss)};
  require(!folds.empty(), "there are no folds");
  require(std::ranges::is_sorted(sizes) && (sizes.empty() || sizes[0] > 0),
          "sizes must ascend from 1");
  for (const auto& [training, held_out] : folds) {
    require(training.size() >= (sizes.empty() ? 1 : sizes.back()), "a fold has too few points");
    require((held_out.size() == 0) == groups.has_value(), "a fold must hold out rows or groups");
    validation.folds.push_back({checked_ids(training, data.traits().trainable),
                                checked_ids(held_out, data.traits().samples)});
  }
  const Ids& starts = validation.groups;
  require(!groups || (folds.size() == 1 && sizes.empty() && starts.size() > 2 && starts[0] == 0 &&
                      starts.back() == folds[0].first.size() &&
                      std::ranges::adjacent_find(starts, std::greater_equal()) == starts.end()),
          "the groups must divide one fold");
  return new OwnedSweep{owner, Sweep(data, std::move(validation), rank)};
}

Task make_task(const Sweep& sweep, int stage, Index first_fold, Index folds) {
  require(
      first_fold >= 0 && folds > 0 && first_fold + folds <= std::ssize(sweep.validation().folds),
      "there are no such folds");
  return {static_cast<Stage>(stage), first_fold, folds};
}

Line make_line(double sigma, const Array& lambdas) {
  Line line{sigma, to_vector(lambdas)};
  require(!line.lambdas.empty() && std::ranges::is_sorted(line.lambdas), "lambdas must ascend");
  return line;
}

std::pair<double, double> estimate(const OwnedSweep& self, int stage, double sigma,
                                   const Array& lambdas, Index folds) {
  const Line line = make_line(sigma, lambdas);
  const Plan plan = self.sweep.plan(make_task(self.sweep, stage, 0, folds), INFINITY);
  Route route;
  compute(1, [&] { route = Sweep::route(plan, line); });
  return {route.cost, route.bytes};
}

py::list run(OwnedSweep& self, int stage, const std::vector<std::pair<double, Array>>& requests,
             Index first_fold, Index folds, bool keep, const std::vector<double>& ahead,
             const py::object& budget, int threads, bool blas) {
  Sweep& sweep = self.sweep;
  Task task = make_task(sweep, stage, first_fold, folds);
  task.ahead = ahead;
  require(!requests.empty(), "the task is empty");
  std::vector<Line> lines;
  std::vector<MaybeArray> kept;
  Index most = 0;
  for (const auto& [sigma, lambdas] : requests) {
    lines.push_back(make_line(sigma, lambdas));
    most = std::max(most, lambdas.size());
    if (kept.emplace_back(); !keep) continue;
    Array& residuals = kept.back().emplace(
        Ids{lambdas.size() * (sweep.data().outputs() + 1), sweep.held_out_rows(task)});
    std::fill_n(residuals.mutable_data(), residuals.size(), NAN);
    lines.back().kept = view(residuals);
  }
  const double memory =
      ask(budget, sweep.plan(task, 0).ample_memory(most, lines.size() + ahead.size()));
  compute(threads, [&] { sweep.run(task, memory, lines); }, blas);

  py::list results;
  for (const Line& line : lines) {
    Array scores({sweep.sizes(), std::ssize(line.lambdas), kScoreFields});
    for (double* out = scores.mutable_data(); const Score& score : line.scores) {
      for (const double value :
           {score.loss, score.noise, score.strain, 1.0 * static_cast<int>(score.status)}) {
        *out++ = value;
      }
    }
    results.append(
        py::make_tuple(scores, method_name(line.method), line.refusal, kept[results.size()]));
  }
  return results;
}

void record(OwnedLadder& self, Index sigma, const Indices& lambdas, const Array& scores,
            const std::string& method) {
  const Sweep& sweep = self.sweep();
  const Ids positions = checked_ids(lambdas, self.lambdas);
  require(sigma >= 0 && sigma < self.sigmas &&
              scores.size() == sweep.sizes() * lambdas.size() * kScoreFields,
          "the scores do not match the grid");
  const Method used = method_named(method);
  const double* in = scores.data();
  for (Index size = 0; size < sweep.sizes(); ++size) {
    for (const Index l : positions) {
      const Score score{in[0], in[1], in[2], static_cast<Status>(static_cast<int>(in[3]))};
      self.ladder.record(size, sigma, l, sweep.judge(score), used);
      in += kScoreFields;
    }
  }
}

/// The error where it is vouched for, the method and the stage.
py::tuple cells(const OwnedLadder& self) {
  const Ids shape{self.sweep().sizes(), self.sigmas, self.lambdas};
  Array error(shape);
  Indices method(shape), stage(shape);
  for (Index k = 0; k < error.size(); ++k) {
    const Verdict& cell =
        self.ladder.cell(k / shape[2] / shape[1], k / shape[2] % shape[1], k % shape[2]);
    error.mutable_data()[k] = cell.vouched() ? cell.error : NAN;
    method.mutable_data()[k] = static_cast<Index>(cell.method);
    stage.mutable_data()[k] = static_cast<Index>(cell.stage);
  }
  return py::make_tuple(error, method, stage);
}

}  // namespace

void bind_sweep(py::module_& m) {
  m.attr("STRAIN_LIMIT") = kStrainLimit;
  py::list methods;
  for (int k = 0; k <= static_cast<int>(Method::kEigh); ++k)
    methods.append(method_name(static_cast<Method>(k)));
  m.attr("METHODS") = methods;

  py::class_<OwnedSweep>(m, "Sweep", py::module_local())
      .def(py::init(&make_sweep))
      .def_property_readonly("floor", [](const OwnedSweep& self) { return self.sweep.floor(); })
      .def_property_readonly("stored_bytes",
                             [](const OwnedSweep& self) { return self.sweep.stored_bytes(); })
      .def("estimate", estimate)
      .def("storing",
           [](const OwnedSweep& self, int stage, Index sigmas) {
             const Plan plan = self.sweep.plan(make_task(self.sweep, stage, 0, 1), INFINITY);
             return std::pair(plan.storing_cost(), plan.storing_bytes(sigmas));
           })
      .def("run", run);

  py::class_<OwnedLadder>(m, "Ladder", py::module_local())
      .def(py::init([](const py::object& sweep, Index sigmas, Index lambdas, bool extend,
                       bool foreign) {
        return OwnedLadder{
            sweep, sweep.cast<const OwnedSweep&>().sweep.ladder(sigmas, lambdas, extend, foreign),
            sigmas, lambdas};
      }))
      .def("advance",
           [](OwnedLadder& self) -> std::optional<int> {
             const auto stage = self.ladder.advance();
             return stage ? std::optional(static_cast<int>(*stage)) : std::nullopt;
           })
      .def("wanted",
           [](const OwnedLadder& self, Index sigma) {
             require(sigma >= 0 && sigma < self.sigmas, "there is no such sigma");
             const Ids positions = self.ladder.wanted(sigma);
             return to_indices(positions);
           })
      .def("record", record)
      .def("cells", cells);
}

}  // namespace krr::bindings
