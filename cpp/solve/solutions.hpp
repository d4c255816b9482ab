// The models for one sigma, one training set and many lambda, with estimates of their rounding
// errors. docs/accuracy.md derives the estimates.
#pragma once

#include "solve/factor.hpp"
#include "solve/kept.hpp"

namespace krr {

/// What the probes are for.
enum class Probing {
  kStrainOnly,  ///< nothing is predicted: the model itself is wanted
  kIfNeeded,    ///< they are predicted unless a bound, or those of a smaller lambda, will do
  kAlways,      ///< each lambda has its own predicted
};

/// What to solve for, at one sigma.
struct Request {
  double sigma;
  Lambdas lambdas;
  Probing probing;
  /// To leave out groups of samples in turn: where each starts, and where the last ends.
  const Ids* groups = nullptr;
  bool variances = false;       ///< whether those of the rows left out are wanted too
  KeptFactors* kept = nullptr;  ///< for one model
  bool extends = false;         ///< whether to prefer a factor that later rows can extend
};

/// One lambda. Rounding changes a prediction by about noise (unit + W) + slack, where W is what the
/// probes predict at that point, and is at most probe_bound.
struct Cell : Outcome {
  double noise = 0, unit = 1, probe_bound = 0;
  /// Rows of the coefficients, or -1. The probes may be those of a smaller lambda, which are
  /// larger. The cell's own rows run from `outputs` to `end`.
  Index outputs = -1, probes = -1, free = -1, end = -1;
  /// With Probing::kStrainOnly: the worst unevenness() of an output, strain_bound(), and
  /// log det (S K S + lambda).
  double unevenness = 1, strain_bound = 0, log_det = 0;

  bool usable() const { return outputs >= 0; }
};

template <class T>
struct Solutions {
  /// What a row of the coefficients belongs to. `side` is a row of the right-hand sides.
  struct Row {
    Index cell, side;
  };

  /// Leaves room for the rows of every lambda, over `basis` kernel functions or features. `free`
  /// coefficients are kept beside those.
  Solutions(const Request& request, const Sides& sides, Index basis, Index free);
  Solutions() = default;

  View<T> coefficients() const { return storage.row_range(0, std::ssize(rows)); }
  /// A row for each of those, with its unpenalised coefficients.
  View<T> intercepts() const { return free_storage.row_range(0, std::ssize(rows)); }

  /// Copies rows first ... first + count of x and of its intercepts b, and returns where they now
  /// start. Columns that x lacks are zero.
  Index append(Index cell, View<T> x, View<T> b, Index first, Index count);

  /// Gives cell l of a system of n rows its probes, if its bound on W is too crude: those of an
  /// earlier cell, or the last rows of x.
  void attach_probes(const Request& request, Index l, Index n, View<T> x, View<T> b);

  std::vector<Cell> cells;
  std::vector<Row> rows;
  Matrix<T> storage, free_storage;
  /// If groups were left out: prediction less label, as scored rows by rows of the coefficients.
  Matrix<T> residuals;
  /// If asked for: their variance at unit amplitude, noise included, as scored rows by lambda.
  Matrix<double> variances;
};

Sides sides_of(const Data& data, Probing probing);

/// The right-hand sides for the first n rows, in the factor's basis.
template <class T>
Matrix<T> right_hand_sides(const Prepared<T>& prepared, const Training<T>& training,
                           const Factor<T>& factor, Index n);

/// The coefficients of the training rows: one Solutions for each of the ascending counts of rows
/// in `sizes`, all of which the factor must serve. Groups need a single size.
template <class T>
std::vector<Solutions<T>> solve_with(Factor<T>& factor, const Prepared<T>& prepared,
                                     const Training<T>& training, const Request& request,
                                     const Ids& sizes);

}  // namespace krr
