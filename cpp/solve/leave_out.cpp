#include "solve/leave_out.hpp"

#include "base/lanes.hpp"
#include "base/threads.hpp"

namespace krr {

/// The worst over the groups of a cell, each still to be multiplied by the level of rounding.
template <class T>
struct LeaveOut<T>::Errors {
  double strain = 1;  ///< the condition of a block, on the scale of its rounding errors
  double slack = 0;   ///< what the errors of a block do to a residual
  double size = 0;    ///< how far the coefficients without a group are from those with it
};

template <class T>
LeaveOut<T>::LeaveOut(Factor<T>& factor, const Training<T>& training, const Request& request)
    : factor_(factor),
      training_(training),
      request_(request),
      width_(factor.block_width(training.samples->width)),
      groups_(*request.groups, width_),
      blocks_(groups_.entries(), std::ssize(request.lambdas)),
      factors_(groups_.start(groups_.groups()), 1) {
  for (Index i = 0, row = 0; i < factors_.rows; row += training.samples->width) {
    for (Index k = 0; k < width_; ++k) factors_.set(i++, 0, T(-1.0) / training.roots(row + k));
  }
}

/// Overwrites the group's rows of `beta`, whose first columns are the outputs.
template <class T>
void LeaveOut<T>::apply_block(const Cell& cell, Index g, View<T> inverse, const double* diagonal,
                              View<T> beta, View<T> probes, Errors& errors) const {
  const Index size = inverse.rows, first = groups_.start(g);
  double condition = 0, variance = 0;
  for (Index i = 0; i < size; ++i) {
    const double entry = high(inverse(i, i)), factor = high(factors_(first + i));
    condition += entry * diagonal[i];
    if (i % width_ < training_.data.traits().scored) {
      variance = std::max(variance, entry * factor * factor);
    }
  }
  errors.strain = std::max(errors.strain, condition / std::sqrt(size));

  const View<T> rows = beta.row_range(first, size);
  thread_local std::vector<T> e;
  e.resize(size);
  for (Index c = 0; c < rows.cols; ++c) {
    for (Index i = 0; i < size; ++i) {
      e[i] = size > kLanes ? dot(inverse.col_range(i, 1), rows.col_range(c, 1)) : T(0.0);
      for (Index k = 0; size <= kLanes && k < size; ++k)
        e[i] = mul_add(inverse(k, i), rows(k, c), e[i]);
    }
    for (Index i = 0; i < size; ++i) rows.set(i, c, e[i] * factors_(first + i));
    if (c >= training_.data.outputs()) continue;

    double energy = 0, moved = 0;
    for (Index i = 0; i < size; ++i) energy += diagonal[i] * std::pow(high(e[i]), 2);
    errors.slack = std::max(errors.slack, std::sqrt(variance * condition * energy));
    // The coefficients move by P e, and a probe's solution times e has the norm of that.
    for (Index p = 0; cell.probes >= 0 && p < kProbes; ++p) {
      double along = 0;
      for (Index i = 0; i < size; ++i)
        along += high(probes(first + i, cell.probes + p)) * high(e[i]);
      moved += along * along / kProbes;
    }
    errors.size = std::max(errors.size, std::sqrt(moved));
  }
}

template <class T>
void LeaveOut<T>::finish_cell(Solutions<T>& s, Index l, View<T> coupling, View<T> probes,
                              double label_size) const {
  Cell& cell = s.cells[l];
  const View<T> column = blocks_.col_range(l, 1);
  const View<T> beta = s.residuals.col_range(cell.outputs, cell.end - cell.outputs);
  const Index free = coupling.rows, scored = training_.data.traits().scored;
  const Matrix<T> solved = copy_as<T>(s.residuals.col_range(free ? cell.free : 0, free));
  const Matrix<T> coupled = product<T>(solved, coupling);

  Errors errors;
  double cancellation = 1;  // in projecting out the unpenalised columns
  std::vector<double> diagonal;
  for (Index g = 0; g < groups_.groups(); ++g) {
    const View<T> block = groups_.block(column, g);
    const Index first = groups_.start(g);
    diagonal.resize(block.rows);
    for (Index j = 0; j < block.cols; ++j) {
      diagonal[j] = coupling.data ? high(block(j, j)) : 1 / request_.lambdas[l];
      for (Index k = 0; k < free; ++k) {
        for (Index i = 0; i < block.rows; ++i) {
          block.set(i, j, block(i, j) - coupled(first + i, k) * solved(first + j, k));
        }
      }
      if (free) cancellation = std::max(cancellation, diagonal[j] / std::abs(high(block(j, j))));
    }
    if (!groups_.trivial() && !invert(block)) return cell.set_strain(INFINITY);
    for (Index i = first; request_.variances && i < first + block.rows; ++i) {
      const double entry = high(block(i - first, i - first));
      if (i % width_ >= scored) continue;
      s.variances.set(i / width_ * scored + i % width_, l,
                      (groups_.trivial() ? 1 / entry : entry) * std::pow(high(factors_(i)), 2));
    }
    if (groups_.trivial()) continue;
    apply_block(cell, g, block, diagonal.data(), beta, probes, errors);
  }
  if (groups_.trivial()) {
    generate(column, [&](Index i, Index, auto lanes) {
      return load<T>(factors_, i, 0, lanes) / load(column, i, 0, lanes);
    });
    scale_rows(column, beta);
  }
  cell.set_strain(std::max(cell.strain, cell.level * std::max(cancellation, errors.strain)));
  cell.slack += kEpsilon<T> * label_size * (cancellation - 1) + cell.level * errors.slack;
  cell.noise += cell.level * errors.size;
}

template <class T>
void LeaveOut<T>::finish(Solutions<T>& s, View<T> couplings, double label_size) const {
  const Index scored = training_.data.traits().scored;
  if (request_.variances)
    s.variances = Matrix<double>::zeros(factors_.rows / width_ * scored, blocks_.cols);
  // Cells share probes, and read them while their owner turns them into residuals.
  const Matrix<T> probes = groups_.trivial() ? Matrix<T>() : copy_as<T>(View<T>(s.residuals));
  parallel_chunks(
      std::ssize(s.cells), ceil_div(4000, groups_.entries()), [&](Index first, Index count) {
        for (Index l = first; l < first + count; ++l) {
          if (!s.cells[l].usable()) continue;
          const Index free = couplings.rows;
          finish_cell(s, l, couplings.block(0, l * free, free, free), probes, label_size);
        }
      });
  for (Cell& cell : s.cells) {
    // A cell whose blocks broke down has left its probes unfinished.
    if (cell.probes >= 0 && s.cells[s.rows[cell.probes].cell].strain == INFINITY) cell.probes = -1;
  }

  if (scored == width_) return;
  Ids rows;
  for (Index i = 0; i < s.residuals.rows; ++i) {
    if (i % width_ < scored) rows.push_back(i);
  }
  Matrix<T> kept(std::ssize(rows), s.residuals.cols);
  gather_rows<T>(s.residuals, rows.data(), kept);
  s.residuals = std::move(kept);
}

template class LeaveOut<double>;
template class LeaveOut<Extended>;

}  // namespace krr
