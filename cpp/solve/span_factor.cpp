#include "solve/span_factor.hpp"

#include "base/lanes.hpp"
#include "base/threads.hpp"
#include "gram/gradient_system.hpp"
#include "gram/gradients.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/span.hpp"
#include "solve/span_system.hpp"

namespace krr {
namespace {

const Gradients& gradients_of(const Data& data) {
  return static_cast<const Gradients&>(data.observations);
}

/// All but the large factor: K, A and B, two small factors and the refinement's K, A and B; five
/// copies of the vectors; and the ten of conjugate gradients, within the span.
double fixed_numbers(const Data& data, const SpanJob& job) {
  const double n = job.samples, width = data.traits().width;
  return n * (8 * n + job.sides * (5 * width + 10 * std::min(n, width)));
}

template <class T>
class SpanFactor final : public Factor<T> {
 public:
  SpanFactor(const Training<T>& training, double sigma, const SpanJob& job, double fixed_bytes)
      : Factor<T>(training.scales(sigma, job.samples * training.samples->width)),
        width_(training.samples->width),
        ids_(training.samples->ids.begin(), training.samples->ids.begin() + job.samples),
        span_(find_span<T>(centred_points<T>(gradients_of(training.data).space(), ids_))),
        system_(gradients_of(training.data), ids_, sample_roots(training), span_.coordinates, sigma,
                job, fixed_bytes) {}

  void shift(Lambdas lambdas) override {
    system_.shift(lambdas[0]);
    // The blocks' strain is a lower bound. Where it nears the upper one, probes can add nothing.
    const double heaviest = std::ranges::max(this->scales_), lambda = lambdas[0];
    const double bound =
        strain_bound(system_.level(), size(), std::sqrt(heaviest * heaviest + lambda), lambda);
    strain_ = system_.block_strain();
    strain_known_ = bound <= std::max(4 * strain_, kStrainLimit / 10);
    if (strain_known_) strain_ = std::max(strain_, bound);
  }

  std::vector<Outcome> solve(View<T> rhs, const Sides& sides, View<T> out) override {
    Outcome outcome{.level = system_.level(), .sizes = std::vector<double>(rhs.rows)};
    outcome.set_strain(strain_, this->strain_limit);
    if (outcome.status != Status::kSolved) return {outcome};  // before any large factorisation

    const Index count = strain_known_ && !sides.probes_predicted ? sides.first_probe : rhs.rows;
    const Matrix<T> reduced = reduce(rhs.row_range(0, count));
    if (!system_.solve(reduced, sides.first_probe, outcome.iterations)) return {Outcome{}};
    fill(out.row_range(0, rhs.rows), 0.0);
    expand(reduced, rhs, out, outcome.sizes.data());

    // The same errors of K, A and B act on each direction, so the worst direction counts.
    const auto probes = [&](Index c) {
      double squares = 0;
      for (Index r = sides.first_probe; r < count; ++r) squares += direction_squares(reduced, r, c);
      return system_.level() * std::sqrt(squares / kProbes);
    };
    for (Index c = 0; c <= rank(); ++c) strain_ = probes(c) <= strain_ ? strain_ : probes(c);
    strain_known_ = true;
    outcome.set_strain(strain_, this->strain_limit);
    return {outcome};
  }

  double log_determinant(Index) const override {
    return system_.log_determinant() +
           (width_ - 1 - rank()) * krr::log_determinant(system_.slopes().rounded());
  }

  /// Across the span the inverse links no value to a gradient.
  Index block_width(Index) const override { return rank() + 1; }
  Matrix<T> to_block_basis(View<T> x) const override {
    return copy_as<T>(reorder<T>(reduce(x), rank() + 1, size()).t());
  }
  void inverse_blocks(const Partition& groups, View<T> out) override {
    krr::inverse_blocks<T>(system_.whole_factor(), groups, out);
  }

  Matrix<T> split(View<T> x) const override {
    const Matrix<T> reduced = reduce(x);
    system_.solve_again(reduced);
    Matrix<T> out(x.rows, x.cols);
    expand(reduced, x, out, std::vector<double>(x.rows).data());
    return out;
  }

 private:
  Index size() const { return std::ssize(ids_); }
  Index rank() const { return span_.basis.cols; }

  Matrix<T> sample_roots(const Training<T>& training) const {
    Matrix<T> roots(size(), 1);
    for (Index i = 0; i < size(); ++i) roots.set(i, 0, training.roots(i * width_));
    return roots;
  }

  /// The rows of x as fields over the span, each flattened to a row.
  Matrix<T> reduce(View<T> x) const {
    const Matrix<T> columns = copy_as<T>(x.t()), reduced(size() * (rank() + 1), x.rows);
    parallel_for(x.rows, [&](Index r) {
      const View<T> given = by_sample<T>(columns.col_range(r, 1), width_);
      const View<T> field = by_sample<T>(reduced.col_range(r, 1), size());
      copy(given.row_range(0, 1).t(), field.col_range(0, 1));
      multiply<T>(field.col_range(1, rank()), Update::kAssign, given.row_range(1, width_).t(),
                  span_.basis);
    });
    return copy_as<T>(reduced.t());
  }

  /// Joins the solutions within the span to those of `rhs` across it. The size of a solution is
  /// that of its largest direction.
  void expand(View<T> reduced, View<T> rhs, View<T> out, double* sizes) const {
    const Matrix<T> columns = copy_as<T>(rhs.row_range(0, reduced.rows).t());
    const Matrix<T> fields = copy_as<T>(reduced.t());
    parallel_for(reduced.rows, [&](Index r) {
      const View<T> whole = by_sample<T>(columns.col_range(r, 1), width_);
      const View<T> field = by_sample<T>(fields.col_range(r, 1), size());
      const View<T> gradients = whole.row_range(1, width_);
      double squares = solve_across_span(gradients);
      for (Index c = 0; c <= rank(); ++c)
        squares = std::max(squares, direction_squares(reduced, r, c));
      sizes[r] = std::sqrt(squares);
      copy(field.col_range(0, 1).t(), whole.row_range(0, 1));
      multiply<T>(gradients, Update::kAdd, span_.basis, field.col_range(1, rank()).t());
    });
    copy(columns.t(), out.row_range(0, reduced.rows));
  }

  /// Overwrites features by points with the solution for their part across the span. Returns its
  /// mean square size in a direction.
  double solve_across_span(View<T> x) const {
    if (rank() == x.rows) return fill(x, 0.0), 0;
    const View<T> basis = span_.basis;
    const auto project = [&] {
      multiply<T>(x, Update::kSubtract, basis, product<T>(basis.t(), x));
    };
    project();
    solve_cholesky<T>(system_.slopes(), x);
    project();  // The solve has magnified what rounding left within the span.
    double squares = 0;
    for (Index i = 0; i < x.cols; ++i) {
      const View<double> column = x.rounded().col_range(i, 1);
      squares += dot(column, column) * std::pow(this->scales_[i * width_ + 1], 2);
    }
    return squares / (x.rows - rank());
  }

  /// The squared size of column c of the field in row r.
  double direction_squares(View<T> reduced, Index r, Index c) const {
    double squares = 0;
    for (Index i = 0; i < size(); ++i) {
      squares +=
          std::pow(high(reduced(r, c * size() + i)) * this->scales_[i * width_ + (c > 0)], 2);
    }
    return squares;
  }

  Index width_;
  Ids ids_;
  Span<T> span_;
  SpanSystem<T> system_;
  double strain_ = INFINITY;
  bool strain_known_ = false;
};

}  // namespace

bool has_span(const Observations& observations) {
  return dynamic_cast<const Gradients*>(&observations);
}

SpanEstimate estimate_span(const Data& data, const SpanJob& job, double sigma, double lambda,
                           double number) {
  const Gradients& gradients = gradients_of(data);
  const double stiffness = gradients.stiffness(sigma);
  std::vector<double> spreads = gradients.variances();
  spreads.resize(std::min(std::ssize(spreads), job.samples - 1));
  for (double& spread : spreads) spread *= stiffness * job.samples * data.largest_weight();
  SpanCosts costs(job.samples, spreads);
  costs.softness = std::max(1.0, stiffness) / lambda;  // The least eigenvalues are above lambda.
  const auto choice = costs.choose(job.direct ? costs.rank() : 0, job.sides, INFINITY);
  return {choice.cost, number * (choice.entries + fixed_numbers(data, job)), costs.rank() + 1};
}

template <class T>
std::unique_ptr<Factor<T>> span_factor(const Training<T>& training, double sigma,
                                       const SpanJob& job) {
  const double fixed_bytes = sizeof(T) * fixed_numbers(training.data, job);
  if (fixed_bytes > job.memory) refuse_span(job, fixed_bytes);
  return std::make_unique<SpanFactor<T>>(training, sigma, job, fixed_bytes);
}

template std::unique_ptr<Factor<double>> span_factor(const Training<double>&, double,
                                                     const SpanJob&);
template std::unique_ptr<Factor<Extended>> span_factor(const Training<Extended>&, double,
                                                       const SpanJob&);

}  // namespace krr
