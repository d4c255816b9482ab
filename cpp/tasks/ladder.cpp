#include "tasks/ladder.hpp"

#include <cmath>

namespace krr {
namespace {

/// More precision mends neither a stall nor a lack of memory.
bool in_doubt(const Verdict& cell) { return !cell.vouched() && cell.status < Status::kStalled; }

/// A band reduction costs as much as this many Cholesky factorisations.
constexpr Index kCholeskysPerBand = 4;

}  // namespace

double promise_floor(const Data& data) {
  const Traits& traits = data.traits();
  double squares = 0, total = 0;
  for (Index id = 0; id < traits.samples; ++id) {
    for (Index row = traits.first_row(id); row < traits.first_row(id) + traits.scored; ++row) {
      double sum = 0;
      for (Index o = 0; o < data.outputs(); ++o) sum += std::pow(data.labels(o, row), 2);
      squares += data.weight(row) * sum / data.outputs();
      total += data.weight(row);
    }
  }
  return kAbsolutePromise * std::sqrt(squares / total);
}

Verdict judge(Status status, double strain, double error, double noise, double floor) {
  Verdict verdict{status, strain};
  const double allowed = std::max({kRelativePromise * error, floor, 1e-300});
  const double excess = std::max(kSafety * noise / allowed, strain / kStrainLimit);
  if (status == Status::kSolved && std::isfinite(error) && excess >= 0) {
    verdict.error = error;
    verdict.excess = excess;
  } else if (strain > kStrainLimit) {
    verdict.excess = strain / kStrainLimit;
  }
  return verdict;
}

Ladder::Ladder(Index sizes, Index sigmas, Index lambdas, Rules rules)
    : sizes_(sizes),
      sigmas_(sigmas),
      lambdas_(lambdas),
      rules_(rules),
      cells_(sizes * sigmas * lambdas) {}

std::optional<Stage> Ladder::advance() {
  const Stage last = rules_.extend ? Stage::kExtendedCareful : Stage::kCareful;
  while (stage_ != last) {
    stage_ = stage_ ? static_cast<Stage>(static_cast<int>(*stage_) + 1) : Stage::kQuick;
    for (Index sigma = 0; sigma < sigmas_; ++sigma) {
      if (!wanted(sigma).empty()) return stage_;
    }
  }
  return {};
}

bool Ladder::could_help(const Verdict& cell) const {
  using enum Method;
  if (!in_doubt(cell)) return false;
  if (stage_ == Stage::kRefined) {
    return cell.strain <= (cell.method == kSpan       ? kRefinable
                           : cell.method == kCholesky ? rules_.refinable
                                                      : -1) &&
           cell.strain > 0;
  }
  if (!is_careful(*stage_)) return true;
  if (rules_.approximate || cell.method == kIterative || cell.method == kSpan) return false;
  // While double-double is still to come, only a change of method is worth a try. It is not for a
  // low rank, which double-double can work with too.
  const bool last = stage_ == Stage::kExtendedCareful || !rules_.extend;
  if (cell.method == kCholesky) {
    return (rules_.foreign && cell.stage == Stage::kQuick) || (last && !rules_.single);
  }
  return last || cell.method != kLowRank;
}

Ids Ladder::wanted(Index sigma) const {
  // Cholesky gains a factor of about sqrt(n) on the band. That is not worth its cost for a cell
  // that needs more, or if double-double must reduce this sigma to band form anyway.
  const bool spares = stage_ == Stage::kCareful && rules_.extend;
  Ids positions;
  Index hopeless = 0;
  for (Index l = 0; l < lambdas_; ++l) {
    bool helps = false, beyond = false;
    for (Index size = 0; size < sizes_; ++size) {
      const Verdict& one = cell(size, sigma, l);
      if (!could_help(one)) continue;
      (spares && one.excess > 3 * std::sqrt(rules_.rows) ? beyond : helps) = true;
    }
    if (helps) positions.push_back(l);
    hopeless += beyond;
  }
  return hopeless > kCholeskysPerBand ? Ids{} : positions;
}

void Ladder::record(Index size, Index sigma, Index lambda, Verdict verdict, Method method) {
  Verdict& place = cells_[(size * sigmas_ + sigma) * lambdas_ + lambda];
  if (!in_doubt(place)) return;
  place = verdict;
  place.method = method;
  place.stage = *stage_;
}

}  // namespace krr
