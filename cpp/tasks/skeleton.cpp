#include "tasks/skeleton.hpp"

#include "base/lanes.hpp"
#include "base/threads.hpp"
#include "kernels/assembly.hpp"
#include "linalg/cholesky.hpp"

namespace krr {
namespace {

/// Shifting the pivots' matrix by the tolerance raises r(z) by a few times that.
constexpr double kMargin = 30;

template <class T>
class Skeleton final : public Expansion {
 public:
  Skeleton(std::unique_ptr<Expansion> part, const Space& space, double sigma, double tolerance)
      : part_(std::move(part)),
        distances_(Space{space.kernel, space.scales, space.points}),
        pivots_(space, id_range(0, space.size())),
        sigma_(sigma),
        lower_(space.size(), space.size()) {
    fill_lower<T>(lower_, [&](Index i, Index j, View<T> tile) {
      distances_.values(sigma, pivots_, i, pivots_, j, tile);
    });
    limit_ = cholesky_shifted<T>(lower_, tolerance) ? kMargin * tolerance : -INFINITY;
  }

  Index features() const override { return part_->features(); }
  Index outputs() const override { return part_->outputs(); }

  void predict(View<double> queries, View<double> out) const override {
    part_->predict(queries, out);
    const Space space{distances_.kernel(), distances_.space().scales, queries};
    parallel_chunks(queries.cols, kTileRows, [&](Index first, Index count) {
      const Matrix<T> k(count, pivots_.size());
      distances_.values(sigma_, PointSet(space, id_range(first, count)), 0, pivots_, 0, k);
      solve_forward<T>(lower_, k);
      const Matrix<T> explained = row_dots<T>(k, k);
      for (Index i = 0; i < count; ++i) {
        if (!(high(T(1.0) - explained(i)) <= limit_)) fill(out.col_range(first + i, 1), NAN);
      }
    });
  }

  /// The bound is for values alone.
  void gradient(View<double>, View<double> out) const override { fill(out, NAN); }

 private:
  std::unique_ptr<Expansion> part_;
  Distances<T> distances_;
  PointSet pivots_;
  double sigma_, limit_;
  Matrix<T> lower_;
};

}  // namespace

std::unique_ptr<Expansion> expand_at_pivots(const Space& pivots, double sigma,
                                            View<Extended> coefficients, View<Extended> intercepts,
                                            double tolerance, bool extended) {
  auto part = expand_at_points(pivots, sigma, coefficients, intercepts, {}, extended);
  if (extended)
    return std::make_unique<Skeleton<Extended>>(std::move(part), pivots, sigma, tolerance);
  return std::make_unique<Skeleton<double>>(std::move(part), pivots, sigma, tolerance);
}

}  // namespace krr
