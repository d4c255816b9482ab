#include "tasks/scoring.hpp"

#include "base/lanes.hpp"
#include "base/threads.hpp"
#include "kernels/assembly.hpp"

namespace krr {
namespace {

/// `tallies` has one entry for each row of the coefficients.
Score conclude(const Cell& cell, const double* tallies, Index outputs, double weight, Loss loss) {
  if (cell.status != Status::kSolved) return {NAN, NAN, cell.strain, cell.status};
  Score score{0, 0, cell.strain};
  for (Index o = 0; o < outputs; ++o) {
    score.loss = pool(score.loss, tallies[cell.outputs + o], loss);
  }
  double amplification = cell.probe_bound;
  if (cell.probes >= 0) {
    double squares = 0;
    for (Index p = 0; p < kProbes; ++p) {
      const double value = tallies[cell.probes + p];
      squares += loss == Loss::kLargest ? value * value : value / weight;
    }
    amplification = std::min(amplification, std::sqrt(squares / kProbes));
  }
  const double noise = cell.noise * (cell.unit + amplification) + cell.slack;
  score.noise = loss == Loss::kLargest
                    ? noise
                    : weight * outputs * noise * (loss == Loss::kSquared ? noise : 1);
  return score;
}

/// Divides n samples, and ends with n. Some five hundred parts keep the tallies small. The last
/// ones shrink, so that the threads end together.
Ids part_starts(Index n) {
  const Index most = n <= 1000 ? 48 : kTileRows * ceil_div(n, kTileRows * 512);
  const Index least = n <= 1000 ? most : kTileAlignment;
  Ids starts{0};
  while (const Index left = n - starts.back()) {
    const Index length = std::clamp(left / (12 * kTileAlignment) * kTileAlignment, least, most);
    starts.push_back(starts.back() + std::min(length, left));
  }
  return starts;
}

}  // namespace

void Score::add(const Score& other, Loss kind) {
  *this = {pool(loss, other.loss, kind), pool(noise, other.noise, kind),
           std::max(strain, other.strain), std::max(status, other.status)};
}

template <class T>
template <class Form>
void Scorer<T>::score(const std::vector<Candidate<T>>& candidates, const Ids& ids,
                      Form form) const {
  const Data& data = prepared_.data;
  const Index n = std::ssize(ids), outputs = data.outputs(), scored = data.traits().scored;
  const Ids rows = Selection(ids, scored).row_numbers(data.traits());
  const Matrix<double> weights(n * scored, 1);
  for (Index i = 0; i < weights.rows; ++i) weights.set(i, 0, data.weight(rows[i]));

  std::vector<Loss> losses;
  Kept kept;
  for (const auto& candidate : candidates) {
    for (const auto [cell, side] : candidate.solutions->rows) {
      if (side < outputs && candidate.kept.data) {
        kept.keep(std::ssize(losses), candidate.kept.col_range(cell * (outputs + 1) + side, 1));
      }
      // Of a probe, the root mean square counts in place of the mean.
      losses.push_back(side < outputs || loss_ == Loss::kLargest ? loss_ : Loss::kSquared);
    }
  }
  const Ids starts = part_starts(n);
  const Index columns = std::ssize(losses), parts = std::ssize(starts) - 1;
  Pooled pooled(std::move(losses), weights, parts);
  Reducer* const reducers[] = {&pooled, &kept};

  parallel_for(columns ? parts : 0, [&](Index part) {
    const Index start = starts[part], length = starts[part + 1] - start;
    const Matrix<T> buffer(std::min(length, kTileRows) * scored, columns);
    for (Index first = start; first < start + length; first += kTileRows) {
      check_interrupt();
      const View<T> out = buffer.row_range(0, (start + length - first) * scored);
      form(first, &rows[first * scored], out);
      for (Reducer* reducer : reducers) reducer->take(part, first * scored, out.rounded());
    }
  });

  const std::vector<double> totals = pooled.totals();
  const double weight = std::accumulate(weights.data, weights.data + weights.rows, 0.0);
  for (const double* tallies = totals.data(); const auto& candidate : candidates) {
    for (Score* score = candidate.scores; const Cell& cell : candidate.solutions->cells) {
      *score++ = conclude(cell, tallies, outputs, weight, loss_);
    }
    tallies += candidate.solutions->rows.size();
  }
}

template <class T>
void Scorer<T>::subtract_labels(const Solutions<T>& solutions, const Index* rows,
                                View<T> out) const {
  const Data& data = prepared_.data;
  if (const View<T> b = solutions.intercepts(); b.cols) {
    const Matrix<T> u(out.rows, b.cols);
    for (Index k = 0; k < u.cols; ++k) {
      for (Index i = 0; i < u.rows; ++i) u.set(i, k, data.unpenalised(k, rows[i]));
    }
    multiply<T>(out, Update::kAdd, u, b.t());
  }
  const Matrix<T> labels(out.rows, data.outputs());
  gather_rows<T>(prepared_.labels, rows, labels);
  for (const Cell& cell : solutions.cells) {
    if (cell.usable()) add_multiple<T>(-1.0, labels, out.col_range(cell.outputs, labels.cols));
  }
}

template <class T>
void Scorer<T>::by_kernel(const std::vector<Candidate<T>>& candidates, const Selection& training,
                          const Ids& held_out) const {
  const Observations& observations = prepared_.data.observations;
  score(candidates, held_out, [&](Index first, const Index* rows, View<T> out) {
    const auto begin = held_out.begin() + first;
    const auto queries = observations.select(
        Ids(begin, begin + out.rows / observations.traits.scored), Rows::kScored);
    std::vector<Term<T>> terms;
    for (Index column = 0; const auto& candidate : candidates) {
      const View<T> coefficients = candidate.solutions->coefficients();
      terms.push_back({candidate.sigma, coefficients, out.col_range(column, coefficients.rows)});
      column += coefficients.rows;
    }
    prepared_.gram->predict(*queries, training, terms);
    for (std::size_t k = 0; k < terms.size(); ++k) {
      subtract_labels(*candidates[k].solutions, rows, terms[k].out);
    }
  });
}

template <class T>
void Scorer<T>::by_features(const Candidate<T>& candidate, View<T> features,
                            const Ids& held_out) const {
  score({candidate}, held_out, [&](Index, const Index* rows, View<T> out) {
    const Matrix<T> block(out.rows, features.cols);
    gather_rows<T>(features, rows, block);
    multiply<T>(out, Update::kAssign, block, candidate.solutions->coefficients().t());
    subtract_labels(*candidate.solutions, rows, out);
  });
}

template <class T>
void Scorer<T>::by_residuals(const Candidate<T>& candidate, const Ids& training) const {
  const Index scored = prepared_.data.traits().scored;
  score({candidate}, training, [&](Index first, const Index*, View<T> out) {
    copy(candidate.solutions->residuals.row_range(first * scored, out.rows), out);
  });
  const View<double> variances = candidate.solutions->variances;
  const Index columns = prepared_.data.outputs() + 1;
  for (Index l = 0; l < variances.cols; ++l) {
    copy(variances.col_range(l, 1),
         candidate.kept.block(0, (l + 1) * columns - 1, variances.rows, 1));
  }
}

template class Scorer<double>;
template class Scorer<Extended>;

}  // namespace krr
