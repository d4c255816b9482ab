#include "gram/gradients.hpp"

#include "base/errors.hpp"
#include "base/lanes.hpp"
#include "gram/expansion.hpp"
#include "gram/gradient_system.hpp"
#include "gram/gram.hpp"
#include "gram/kinds.hpp"
#include "linalg/span.hpp"

namespace krr {
namespace {

Traits gradient_traits(const Space& space) {
  Traits traits = point_traits(space);
  traits.width = 1 + space.features();
  // A pair of samples shares one distance and three exponentials among all its entries.
  traits.entry_cost = 30 + 3 * traits.entry_cost / (traits.width * traits.width);
  traits.shared_cost = 0;
  return traits;
}

template <class T>
class GradientGram final : public Gram<T> {
 public:
  explicit GradientGram(const Gradients& source)
      : source_(source),
        distances_(source.space()),
        inverse_scales_(inverse_scales<T>(source.space())) {}

  void tile(double sigma, const Selection& a, Index i, const Selection& b, Index j,
            View<T> out) const override {
    const auto aligned = [](Index sample) { return sample / kTileAlignment * kTileAlignment; };
    const Index a0 = aligned(i / a.width), rows = ceil_div(i + out.rows, a.width) - a0;
    const Index b0 = aligned(j / b.width), cols = ceil_div(j + out.cols, b.width) - b0;
    const PointSet &left = points_of(a), &right = points_of(b);
    const Links<T> links(rows, cols);
    distances_.tile(left, a0, right, b0, links.k);
    links.convert(distances_.kernel(), sigma, 0, cols);

    const Matrix<T> steps(rows, b.width - 1), field(rows, a.width), column(rows * a.width, 1);
    for (Index c = 0; c < out.cols; ++c) {
      const Index centre = (j + c) / b.width, k = (j + c) % b.width;
      if (c == 0 || k == 0) {
        const View<double> x = right.panel(centre);
        generate<T>(steps, [&](Index r, Index f, auto) {
          return difference<T>(load(left.panel(a0 + r), 0, f), splat(x(0, f))) *
                 splat(inverse_scales_(f));
        });
      }
      if (a.width == 1) {
        links.write_column(0, centre - b0, steps, k, out.col_range(c, 1));
        continue;
      }
      links.write_column(0, centre - b0, steps, k, field);
      copy(field.t(), by_sample<T>(column, a.width));
      copy(column.row_range(i - a0 * a.width, out.rows), out.col_range(c, 1));
    }
  }

  std::vector<double> magnitudes(double sigma, const Selection& a) const override {
    std::vector<double> roots(a.rows(), std::sqrt(source_.stiffness(sigma)));
    for (Index i = 0; i < a.rows(); i += a.width) roots[i] = 1;
    return roots;
  }

  /// An entry between two derivatives takes twice the operations of a value.
  double entry_error() const override { return 4 * kEpsilon<T>; }

  /// It costs a few products with matrices of samples by samples.
  Operator<T> product(double sigma, const Selection& a, Index n) const override {
    const Ids ids(a.ids.begin(), a.ids.begin() + n / a.width);
    const auto system = std::make_shared<GradientSystem<T>>(source_.space(), ids, sigma);
    const auto points =
        std::make_shared<Matrix<T>>(copy_as<T>(centred_points<T>(source_.space(), ids).t()));
    return [=, width = a.width](View<T> x) {
      const Matrix<T> columns = copy_as<T>(x.t()), image(points->rows, width);
      for (Index r = 0; r < x.rows; ++r) {
        const View<T> column = by_sample<T>(columns.col_range(r, 1), width);
        system->apply(*points, copy_as<T>(column.t()), image);
        copy(image.t(), column);
      }
      return copy_as<T>(columns.t());
    };
  }

 private:
  const Gradients& source_;
  Distances<T> distances_;
  Matrix<T> inverse_scales_;
};

}  // namespace

Gradients::Gradients(Space space) : Observations(gradient_traits(space)), space_(std::move(space)) {
  ensure(is_smooth(space_.kernel), "a smooth kernel for gradients");
}

std::unique_ptr<Selection> Gradients::select(Ids ids, Rows rows) const {
  return std::make_unique<PointSelection>(space_, std::move(ids),
                                          rows == Rows::kAll ? traits.width : traits.scored);
}

std::unique_ptr<Expansion> Gradients::expansion(double sigma, View<Extended> coefficients,
                                                View<Extended> intercepts, bool extended) const {
  const Index outputs = coefficients.rows, d = space_.features();
  const Matrix<Extended> values(outputs, traits.trainable), dipoles(outputs * d, values.cols);
  for (Index j = 0; j < values.cols; ++j) {
    for (Index o = 0; o < outputs; ++o) {
      values.set(o, j, coefficients(o, j * traits.width));
      for (Index k = 0; k < d; ++k) {
        dipoles.set(o * d + k, j, coefficients(o, j * traits.width + 1 + k));
      }
    }
  }
  return expand_at_points(space_, sigma, values, intercepts, dipoles, extended);
}

double Gradients::stiffness(double sigma) const {
  const auto slope = Matrix<double>::zeros(1, 1);
  evaluate<double>(space_.kernel, sigma, slope, slope, 1);
  return -2 * slope(0);
}

const std::vector<double>& Gradients::variances() const {
  std::call_once(measured_, [&] {
    const Span<double> span =
        find_span<double>(centred_points<double>(space_, id_range(0, traits.trainable)));
    for (Index c = 0; c < span.coordinates.cols; ++c) {
      const View<double> column = span.coordinates.col_range(c, 1);
      variances_.push_back(dot(column, column) / column.rows);
    }
  });
  return variances_;
}

std::unique_ptr<Gram<double>> Gradients::make_gram(double) const {
  return std::make_unique<GradientGram<double>>(*this);
}

std::unique_ptr<Gram<Extended>> Gradients::make_gram(Extended) const {
  return std::make_unique<GradientGram<Extended>>(*this);
}

std::unique_ptr<Observations> observe_gradients(Space space) {
  return std::make_unique<Gradients>(std::move(space));
}

}  // namespace krr
