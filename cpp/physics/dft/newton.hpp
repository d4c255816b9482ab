// Minimises T(c) + force . c on a chart by Newton's method, with one potential in each lane. A
// lane's result does not depend on its neighbours.
//
// It needs a chart made on the given frame, and starts within reach. A lane is reported at a
// minimum only where the Hessian in the free coordinates is positive definite and a full step
// promises no more than the tolerance. A lane that runs out of steps is left unmarked.
#pragma once

#include "base/lanes.hpp"
#include "physics/dft/chart.hpp"

namespace krr::dft {

struct Tolerances {
  double gain;   ///< a search ends when a step promises less energy than this
  double noise;  ///< of the energy: a smaller rise does not refute a step
};

/// Evaluates in the precision S. Matrices have a row for each potential, in whole vectors.
template <class S, class T>
class Newton {
 public:
  /// Convergence is quadratic, so this leaves most of the steps for halving bad ones.
  static constexpr int kMaxSteps = 40;

  /// The model means nothing further than this many spreads from the middle of its data. One
  /// step goes at most a quarter as far, so that a flat Hessian cannot throw a lane out at once.
  static constexpr double kReach = 12;

  Newton(const Chart<T>& chart, const Frame& frame, Tolerances tolerances)
      : chart_(chart), frame_(frame), free_(frame.dimensions), tolerances_(tolerances) {}

  /// Moves the rows of `c` whose entry of `done` is zero. That becomes 1 at a minimum, and -1 out
  /// of reach.
  void run(const View<double> forces, const View<double> c, const View<double> done) const {
    const Matrix<double> table(c.rows, chart_.columns()), gaps(c.rows, 1), best(c.rows, 1);
    const auto steps = Matrix<double>::zeros(c.rows, free_);
    fill<double>(best, INFINITY);
    const Matrix<double> tangents(kLanes, c.cols * (free_ + 1));
    Index first = 0, end = c.rows;
    const auto settled = [&](Index i) { return !any(load(done, i, 0) == 0); };
    for (int round = 0; round < kMaxSteps; ++round) {
      while (first < end && settled(first)) first += kLanes;
      while (first < end && settled(end - kLanes)) end -= kLanes;
      if (first == end) break;
      lift(c.row_range(first, end - first));
      chart_.template evaluate<S>(c.row_range(first, end - first),
                                  table.row_range(first, end - first), gaps);
      for (Index i = first; i < end; i += kLanes) {
        const auto lanes = [i](View<double> a) { return a.row_range(i, kLanes); };
        add_forces(lanes(table), lanes(forces), lanes(c));
        if (free_ < c.cols) pull_back(lanes(table), lanes(c), tangents);
        advance(lanes(table), lanes(c), lanes(steps), lanes(best), lanes(done));
      }
    }
    lift(c);
  }

 private:
  /// The derivative of the dependent coordinate k in the free coordinate a.
  Vec tangent(const View<double> c, Index i, Index k, Index a) const {
    Vec sum = splat(frame_.slope(k, a));
    for (Index b = 0; b < free_; ++b)
      sum = mul_add(splat(frame_.bend(k, a, b)), load(c, i, b), sum);
    return sum;
  }

  /// Sets the dependent coordinates. The mean of a quadratic's slopes at both ends gives its rise.
  void lift(const View<double> c) const {
    for (Index i = 0; i < c.rows; i += kLanes) {
      for (Index k = free_; k < c.cols; ++k) {
        Vec sum = splat(frame_.constant(k));
        for (Index a = 0; a < free_; ++a) {
          sum = mul_add(0.5 * (tangent(c, i, k, a) + frame_.slope(k, a)), load(c, i, a), sum);
        }
        store(c, i, k, sum);
      }
    }
  }

  static void add_forces(const View<double> table, const View<double> forces,
                         const View<double> c) {
    Vec energy = load(table, 0, 0);
    for (Index a = 0; a < c.cols; ++a) energy = mul_add(load(forces, 0, a), load(c, 0, a), energy);
    store(table, 0, 0, energy);
    add_multiple<double>(1.0, forces, table.col_range(1, c.cols));
  }

  /// The chain rule: leaves the derivatives along the bent frame in the free coordinates' entries.
  void pull_back(const View<double> table, const View<double> c, const View<double> scratch) const {
    const Index n = c.cols, l = free_;
    const auto hessian = [&](Index a, Index b) {
      return table.at(0, chart_.curvature(std::max(a, b), std::min(a, b)));
    };
    const auto jacobian = [&](Index k, Index a) { return scratch.at(0, (a + 1) * n + k); };
    for (Index a = 0; a < l; ++a) {
      for (Index k = l; k < n; ++k) store(jacobian(k, a), tangent(c, 0, k, a));
      Vec gradient = load(table, 0, 1 + a);
      for (Index k = l; k < n; ++k)
        gradient = mul_add(load(jacobian(k, a)), load(table, 0, 1 + k), gradient);
      store(table, 0, 1 + a, gradient);
      for (Index r = 0; r < n; ++r) {  // Column a of H J.
        Vec sum = load(hessian(r, a));
        for (Index k = l; k < n; ++k) sum = mul_add(load(hessian(r, k)), load(jacobian(k, a)), sum);
        store(scratch, 0, r, sum);
      }
      for (Index b = 0; b <= a; ++b) {
        Vec sum = load(scratch, 0, b);
        for (Index k = l; k < n; ++k) {
          sum += load(jacobian(k, b)) * load(scratch, 0, k) +
                 frame_.bend(k, a, b) * load(table, 0, 1 + k);
        }
        store(hessian(a, b), sum);
      }
    }
  }

  /// Where the last step lowered the energy, takes a new one; elsewhere, takes half of it back.
  void advance(const View<double> table, const View<double> c, const View<double> steps,
               const View<double> best, const View<double> done) const {
    const Vec energy = load(table, 0, 0);
    const Bits active = load(done, 0, 0) == 0;
    const Bits accepted = energy <= load(best, 0, 0) + tolerances_.noise;
    store(best, 0, 0, select(accepted, energy, load(best, 0, 0)));

    const View<double> direction = table.col_range(1, free_);
    Vec gain{}, reach{};
    const Bits convex = solve(table, direction, gain);
    for (Index a = 0; a < free_; ++a) {
      reach = max(reach, abs(load(direction, 0, a)) / frame_.spreads(a));
    }
    const Vec length = min(splat(1.0), kReach / 4 / reach);
    Bits lost{};
    for (Index a = 0; a < free_; ++a) {
      const Vec step = select(accepted, -length * load(direction, 0, a), 0.5 * load(steps, 0, a));
      store(steps, 0, a, step);
      store(c, 0, a, load(c, 0, a) + select(active, select(accepted, step, -step), Vec{}));
      lost |= ~(abs(load(c, 0, a)) <= kReach * frame_.spreads(a));
    }
    const Bits arrived = accepted & convex & (gain <= tolerances_.gain);
    const Vec state = select(lost, splat(-1.0), select(arrived, splat(1.0), Vec{}));
    store(done, 0, 0, select(active, state, load(done, 0, 0)));
  }

  /// x <- H^-1 x by a Cholesky factor, which overwrites H. A negative pivot changes its sign, so
  /// that the result still leads downhill. Returns the lanes that had none.
  Bits solve(const View<double> table, const View<double> x, Vec& gain) const {
    const auto entry = [&](Index a, Index b) { return table.at(0, chart_.curvature(a, b)); };
    Bits convex = ~Bits{};
    for (Index a = 0; a < free_; ++a) {
      for (Index b = 0; b <= a; ++b) {
        Vec sum = load(entry(a, b));
        for (Index k = 0; k < b; ++k) sum = mul_add(-load(entry(a, k)), load(entry(b, k)), sum);
        if (b == a) convex &= sum > 0;
        // The diagonal holds reciprocals. The tiny term keeps that of a zero pivot finite.
        store(entry(a, b), b < a ? sum * load(entry(b, b)) : 1 / sqrt(abs(sum) + 1e-200));
      }
      Vec sum = load(x, 0, a);
      for (Index k = 0; k < a; ++k) sum = mul_add(-load(entry(a, k)), load(x, 0, k), sum);
      sum *= load(entry(a, a));
      store(x, 0, a, sum);
      gain = mul_add(0.5 * sum, sum, gain);
    }
    for (Index a = free_ - 1; a >= 0; --a) {
      Vec sum = load(x, 0, a);
      for (Index k = a + 1; k < free_; ++k) sum = mul_add(-load(entry(k, a)), load(x, 0, k), sum);
      store(x, 0, a, sum * load(entry(a, a)));
    }
    return convex;
  }

  const Chart<T>& chart_;
  const Frame& frame_;
  Index free_;
  Tolerances tolerances_;
};

}  // namespace krr::dft
