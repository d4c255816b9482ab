#include "solve/solutions.hpp"

#include <optional>

#include "base/lanes.hpp"
#include "base/random.hpp"
#include "base/threads.hpp"
#include "solve/leave_out.hpp"

namespace krr {
namespace {

/// With W at its bound B, the noise is about level sqrt(n) B^3 times the training residual, since
/// beta is that residual over lambda. Held-out errors are larger, so below this share the bound
/// leaves a hundredfold margin to the promise, and predicting probes would be wasted.
constexpr double kNegligibleShare = 1e-5;

/// W falls as lambda grows, at most as its root. Probes from this much lower overrate it a
/// hundredfold at worst, while the noise that it multiplies has fallen by more.
constexpr double kSharedRange = 1e4;

/// Turns solutions of the full system into Solutions.
template <class T>
class Collector {
 public:
  Collector(const Factor<T>& factor, const Prepared<T>& prepared, const Training<T>& training,
            const Request& request, Index n)
      : factor_(factor),
        prepared_(prepared),
        training_(training),
        request_(request),
        sides_(sides_of(training.data, request.probing)),
        rhs_(right_hand_sides(prepared, training, factor, n)),
        solutions_(request, sides_, n, training.data.free()),
        couplings_(training.data.free(), training.data.free() * std::ssize(request.lambdas)),
        heaviest_(*std::max_element(factor.scales().begin(), factor.scales().begin() + n)),
        redundant_(training.redundant(n)) {
    for (const Index k : redundant_) fill(rhs_.row_range(sides_.outputs + k, 1), 0.0);
    const Traits& traits = training.data.traits();
    const std::vector<double> sizes = training.gram.magnitudes(request.sigma, *training.samples);
    for (Index i = 0; i < training.size(); i += traits.width) {
      for (Index k = i; k < i + traits.scored; ++k) unit_ = std::max(unit_, sizes[k]);
    }
  }

  const Sides& sides() const { return sides_; }
  View<T> rhs() const { return rhs_; }
  Solutions<T>& solutions() { return solutions_; }
  /// (U^T H U)^-1 for each lambda, side by side.
  View<T> couplings() const { return couplings_; }

  /// x is rhs H for lambda l, and is overwritten. Ascending l can share probes.
  void add(Index l, Outcome outcome, const View<T> x) {
    Cell& cell = solutions_.cells[l];
    static_cast<Outcome&>(cell) = std::move(outcome);
    const Matrix<T> b(x.rows, couplings_.rows);
    if (cell.status == Status::kSolved && b.cols && !eliminate(l, x, b)) cell = {};
    if (cell.status != Status::kSolved) return;

    const Traits& traits = training_.data.traits();
    double largest = 0;
    for (Index o = 0; o < sides_.outputs; ++o) {
      double size = cell.sizes[o];
      for (Index k = 0; k < b.cols; ++k) {
        size += std::abs(high(b(o, k))) * cell.sizes[sides_.outputs + k];
      }
      largest = std::max(largest, size);
      if (request_.probing != Probing::kStrainOnly) continue;
      cell.unevenness =
          std::max(cell.unevenness, unevenness(x.rounded().row_range(o, 1), factor_.scales(),
                                               traits.width, traits.scored, size));
    }
    cell.unit = unit_;
    cell.noise = cell.level * largest + kEpsilon<T> * prepared_.label_size / unit_;
    // The bound needs a positive semi-definite kernel.
    cell.probe_bound =
        traits.definite ? unit_ * heaviest_ / std::sqrt(request_.lambdas[l]) : INFINITY;
    cell.outputs = solutions_.append(l, x, b, 0, sides_.outputs);
    if (request_.groups && b.cols) cell.free = solutions_.append(l, x, b, sides_.outputs, b.cols);
    if (request_.probing == Probing::kStrainOnly) {
      cell.strain_bound =
          strain_bound(cell.level, x.cols / traits.width, heaviest_, request_.lambdas[l]);
      cell.log_det = factor_.log_determinant(x.cols);
    }
    solutions_.attach_probes(request_, l, x.cols, x, b);
  }

 private:
  /// b = y^T H U (U^T H U)^-1, and then beta = H (y - U b). The rows of H U stay as they are.
  bool eliminate(Index l, View<T> x, View<T> b) const {
    const Index first = sides_.outputs, free = b.cols;
    const Matrix<T> overlaps = product<T>(x, rhs_.row_range(first, free).t());
    const View<T> coupling = couplings_.col_range(l * free, free);
    copy(overlaps.row_range(first, free), coupling);
    for (const Index k : redundant_) coupling.set(k, k, 1.0);
    if (!invert(coupling)) return false;
    multiply<T>(b, Update::kAssign, overlaps, coupling);
    fill(b.row_range(first, free), 0.0);
    multiply<T>(x, Update::kSubtract, b, copy_as<T>(x.row_range(first, free)));
    return true;
  }

  const Factor<T>& factor_;
  const Prepared<T>& prepared_;
  const Training<T>& training_;
  const Request& request_;
  Sides sides_;
  Matrix<T> rhs_;
  Solutions<T> solutions_;
  Matrix<T> couplings_;
  double heaviest_, unit_ = 1e-150;  // A given matrix may be all zeros.
  Ids redundant_;
};

}  // namespace

Sides sides_of(const Data& data, Probing probing) {
  return {data.outputs(), data.outputs() + data.free(), probing != Probing::kStrainOnly};
}

template <class T>
Solutions<T>::Solutions(const Request& request, const Sides& sides, Index basis, Index free)
    : cells(request.lambdas.size()),
      storage(std::ssize(cells) * (sides.first_probe + kProbes * sides.probes_predicted), basis),
      free_storage(storage.rows, free) {}

template <class T>
Index Solutions<T>::append(Index cell, View<T> x, View<T> b, Index first, Index count) {
  const Index start = std::ssize(rows);
  copy(x.row_range(first, count), storage.block(start, 0, count, x.cols));
  if (x.cols < storage.cols) fill(storage.block(start, x.cols, count, storage.cols), 0.0);
  if (b.cols) copy(b.row_range(first, count), free_storage.row_range(start, count));
  for (Index r = first; r < first + count; ++r) rows.push_back({cell, r});
  cells[cell].end = start + count;
  return start;
}

template <class T>
void Solutions<T>::attach_probes(const Request& request, Index l, Index n, View<T> x, View<T> b) {
  Cell& cell = cells[l];
  if (request.probing == Probing::kStrainOnly) return;
  if (request.probing == Probing::kIfNeeded) {
    if (cell.level * std::sqrt(n) * std::pow(cell.probe_bound, 3) < kNegligibleShare) return;
    // Without a bound the kernel may be indefinite, and then W need not fall as lambda grows.
    const bool shares = std::isfinite(cell.probe_bound);
    const Lambdas lambdas = request.lambdas;
    for (Index k = l - 1; shares && k >= 0 && lambdas[l] <= kSharedRange * lambdas[k]; --k) {
      if (cells[k].probes >= 0 && rows[cells[k].probes].cell == k) {
        cell.probes = cells[k].probes;
        return;
      }
    }
  }
  cell.probes = append(l, x, b, x.rows - kProbes, kProbes);
}

template <class T>
Matrix<T> right_hand_sides(const Prepared<T>& prepared, const Training<T>& training,
                           const Factor<T>& factor, Index n) {
  const Index outputs = training.data.outputs(), first_probe = outputs + training.data.free();
  Matrix<T> rhs(first_probe + kProbes, n);
  for (Index i = 0; i < n; ++i) {
    const T root = training.roots(i);
    for (Index o = 0; o < outputs; ++o) rhs.set(o, i, root * prepared.labels(training.rows[i], o));
    // Random vectors are as random in any orthonormal basis.
    for (Index p = 0; p < kProbes; ++p)
      rhs.set(first_probe + p, i, factor.scales()[i] * probe(p, i));
  }
  training.write_unpenalised(rhs.row_range(outputs, training.data.free()));
  factor.to_basis(rhs.row_range(0, first_probe));
  return rhs;
}

template <class T>
std::vector<Solutions<T>> solve_with(Factor<T>& factor, const Prepared<T>& prepared,
                                     const Training<T>& training, const Request& request,
                                     const Ids& sizes) {
  std::vector<Collector<T>> collectors;
  for (const Index n : sizes) collectors.emplace_back(factor, prepared, training, request, n);
  const Index count = std::ssize(request.lambdas), batch = std::min(factor.batch(), count);
  const Index q = collectors[0].rhs().rows, batches = ceil_div(count, batch);
  const Matrix<T> x(q * batch, sizes.back());
  std::optional<LeaveOut<T>> left_out;
  if (request.groups) left_out.emplace(factor, training, request);

  bool stalled = false;
  for (Index k = 0; k < batches; ++k) {
    check_interrupt();
    // Where no probes are shared, the largest lambda comes first: a smaller one takes more steps,
    // and need not be tried after a stall.
    const Index first = batch * (request.probing == Probing::kAlways ? batches - 1 - k : k);
    const Lambdas lambdas = request.lambdas.subspan(first, std::min(batch, count - first));
    if (!stalled) factor.shift(lambdas);
    bool solved = false;
    for (Collector<T>& collector : collectors) {
      const View<T> out = x.col_range(0, collector.rhs().cols);
      std::vector<Outcome> outcomes =
          stalled ? std::vector<Outcome>(lambdas.size(), {.status = Status::kStalled})
                  : factor.solve(collector.rhs(), collector.sides(), out);
      for (Index s = 0; s < std::ssize(outcomes); ++s) {
        stalled |= outcomes[s].status == Status::kStalled;
        collector.add(first + s, std::move(outcomes[s]), out.row_range(s * q, q));
        solved |= collector.solutions().cells[first + s].usable();
      }
    }
    if (left_out && solved) left_out->take_blocks(first, batch);
  }

  std::vector<Solutions<T>> all;
  for (Collector<T>& collector : collectors) {
    Solutions<T>& s = collector.solutions();
    factor.from_basis(s.coefficients());
    if (left_out) {
      s.residuals = factor.to_block_basis(s.coefficients());
      left_out->finish(s, collector.couplings(), prepared.label_size);
    }
    if (training.weighted) scale_cols<T>(training.roots, s.coefficients());
    all.push_back(std::move(s));
  }
  return all;
}

#define INSTANTIATE(T)                                                                          \
  template struct Solutions<T>;                                                                 \
  template Matrix<T> right_hand_sides(const Prepared<T>&, const Training<T>&, const Factor<T>&, \
                                      Index);                                                   \
  template std::vector<Solutions<T>> solve_with(Factor<T>&, const Prepared<T>&,                 \
                                                const Training<T>&, const Request&, const Ids&);
INSTANTIATE(double)
INSTANTIATE(Extended)

}  // namespace krr
