// H = (S K S + lambda)^-1 for one training set and one sigma, as each method holds it.
//
// A Factor solves, and says how far rounding may have moved each solution. It knows nothing of
// labels, folds or precision ladders. Vectors are rows, so that several fill the vector lanes.
// One thread uses a Factor at a time, and the Factor spreads its work over the team.
#pragma once

#include <cmath>
#include <limits>
#include <span>

#include "linalg/blocks.hpp"
#include "solve/training.hpp"

namespace krr {

/// Ascending.
using Lambdas = std::span<const double>;

/// What the rows of a right-hand side are: the outputs, the unpenalised columns, and the probes.
/// Entry i of a probe is random, with the deviation Factor::scales()[i].
struct Sides {
  Index outputs, first_probe;
  /// If false, the probes serve only the strain, and a method that knows it may leave them out.
  bool probes_predicted;
};

/// What became of the solutions for one lambda. docs/accuracy.md derives the estimates.
struct Outcome {
  Status status = Status::kIndefinite;
  /// The estimated relative change of H by rounding.
  double strain = std::numeric_limits<double>::infinity();
  /// Rounding acts like changing entry (i, j) of the system by level scales[i] scales[j].
  double level = 0;
  /// The norm of each solution, with entry i multiplied by scales[i].
  std::vector<double> sizes = {};
  double slack = 0;  ///< what stopping an iteration leaves in a prediction
  int iterations = 0;

  void set_strain(double value, double limit = kStrainLimit) {
    strain = value >= 0 ? value : std::numeric_limits<double>::infinity();
    status = strain <= limit ? Status::kSolved : Status::kStrained;
  }
};

template <class T>
class Factor {
 public:
  virtual ~Factor() = default;

  /// The size of each row of the system, as its rounding errors see it.
  const std::vector<double>& scales() const { return scales_; }
  /// Solutions are still computed up to this strain. Refinement raises it.
  double strain_limit = kStrainLimit;

  /// How many lambda one call of shift() takes.
  virtual Index batch() const { return 1; }
  /// Factorises for these lambda. A failure shows in solve().
  virtual void shift(Lambdas lambdas) = 0;

  /// x <- x Q and x <- x Q^T, where solve() works in the orthonormal basis Q.
  virtual void to_basis(View<T>) const {}
  virtual void from_basis(View<T>) const {}

  /// Writes rhs H for each shift, one below the other, and gives the Outcome of each. The rows of
  /// a shift that is not solved hold nothing of use.
  virtual std::vector<Outcome> solve(View<T> rhs, const Sides& sides, View<T> out) = 0;

  /// log det (S K S + lambda) over the first n rows after shift() and solve(), or NaN if the method
  /// lacks it.
  virtual double log_determinant(Index /*n*/) const {
    return std::numeric_limits<double>::quiet_NaN();
  }

  /// After solve(), writes the diagonal blocks of H to a column of `out` for each solved shift.
  virtual void inverse_blocks(const Partition& groups, View<T> out);
  /// A method may leave out of those blocks, and rotate, rows of a sample that are not scored, if
  /// the scored ones do not depend on them. This is how many of `width` it keeps.
  virtual Index block_width(Index width) const { return width; }
  /// The rows of x, given in the original basis, as columns in the basis of those blocks.
  virtual Matrix<T> to_block_basis(View<T> x) const;

  /// Splits x H y^T into u(x) v(y)^T: overwrites x with u(x), and returns v(x), or nothing if that
  /// is the same. After solve(), several threads may call it at once.
  virtual Matrix<T> split(View<T> x) const;

  /// Where v is the same as u, say x -> x Z, this is x <- x Z^T, which completes a solve.
  virtual void join(View<T> x) const;
  /// H - x^T x. It uses up the factor, in whose memory the result lies.
  virtual View<T> invert_less(View<T> x);

 protected:
  explicit Factor(std::vector<double> scales) : scales_(std::move(scales)) {}

  /// The Outcome of the solutions x, whose last rows are those of the probes.
  Outcome judge(View<T> x, const Sides& sides, double level) const;

  std::vector<double> scales_;
};

/// The root mean square norm of a row of the lower triangle `a`, once it is scaled to a unit
/// diagonal, from a few columns. It is 1 for a narrow kernel, and sqrt(n) for a flat one, whose
/// rounding errors add up the most. It reads no row before `first`.
double coherence(View<double> a, const std::vector<double>& scales, Index first = 0);

/// The strain if H were 1 / lambda, as for a singular kernel. `heaviest` is the largest scale.
inline double strain_bound(double level, Index samples, double heaviest, double lambda) {
  return level * std::sqrt(samples) * heaviest * heaviest / lambda;
}

/// How many times larger than its smallest entries a solution is, given its size. Those entries
/// are proportional to the least errors that the model makes. Only scored rows count.
double unevenness(View<double> row, const std::vector<double>& scales, Index width, Index scored,
                  double size);

}  // namespace krr
