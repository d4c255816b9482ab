#include "kernels/set_sums.hpp"

#include <atomic>

#include "base/threads.hpp"
#include "kernels/assembly.hpp"
#include "linalg/tile.hpp"

namespace krr {
namespace {

std::atomic<Index> differences_taken;

/// The places in a strip's features of those that another strip uses too, and of the rest.
struct Overlap {
  Ids shared, own;

  void find(const Ids& features, const Ids& others) {
    shared.clear();
    own.clear();
    auto other = others.begin();
    for (Index k = 0; k < std::ssize(features); ++k) {
      while (other != others.end() && *other < features[k]) ++other;
      (other != others.end() && *other == features[k] ? shared : own).push_back(k);
    }
  }
};

/// Column r of `out` becomes the sum of run r of the columns of `values`.
template <class T>
void sum_runs(const View<T> values, const Ids& ends, const View<T> out) {
  for (Index r = 0, first = 0; r < out.cols; first = ends[r++]) {
    const Index end = ends[r];
    generate(out.col_range(r, 1), [=](Index i, Index, auto lanes) {
      Lanes<T> sum = load(values, i, first, lanes);
      for (Index j = first + 1; j < end; ++j) sum += load(values, i, j, lanes);
      return sum;
    });
  }
}

/// One thread's work on pairs of strips.
template <class T>
class StripPair {
 public:
  explicit StripPair(const Distances<T>& metric)
      : metric_(metric),
        gathered_(kStripMembers * metric.space().features(), 2),
        tiles_(kStripMembers, 3 * kStripMembers),
        lone_(kStripMembers, 2) {}

  /// Finds the distances between the members.
  void measure(const Strip& a, const Strip& b) {
    a_ = &a;
    b_ = &b;
    const View<T> out = tile(0, a.size(), b.size());
    const bool alike = a.features == b.features;
    if (alike && !a.features.empty() && metric_.feature_weights().empty()) {
      return sum(a.panels(), b.panels(), nullptr, out, false);
    }
    left_.find(a.features, b.features);
    right_.find(b.features, a.features);
    const View<T> down = from_zero(a, left_.own, 0), across = from_zero(b, right_.own, 1);
    generate(out, [=](Index i, Index j, auto lanes) {
      return load(down, i, 0, lanes) + splat(across(j));
    });
    if (left_.shared.empty()) return;
    sum(gather(a, left_.shared, 0), gather(b, right_.shared, 1), weights(a, left_.shared), out,
        true);
  }

  /// Their kernel, summed over the runs of both: those of the second by those of the first.
  View<T> sum_kernel(double sigma) const {
    const Index rows = a_->size(), runs = std::ssize(b_->ends);
    const View<T> values = tile(1, rows, b_->size()), half = tile(2, rows, runs);
    evaluate(metric_.kernel(), sigma, tile(0, rows, b_->size()), values);
    sum_runs(values, b_->ends, half);
    const View<T> turned = tile(1, runs, rows), whole = tile(2, runs, std::ssize(a_->ends));
    copy(half.t(), turned);
    sum_runs(turned, a_->ends, whole);
    return whole;
  }

  Index differences() const { return differences_; }

 private:
  View<T> tile(Index k, Index rows, Index cols) const {
    return tiles_.block(0, k * kStripMembers, rows, cols);
  }

  void sum(Panels a, Panels b, const T* factors, View<T> out, bool add) {
    sum_differences(metric_.kernel(), a, b, factors, out, add);
    differences_ += out.rows * out.cols * a.features;
  }

  Panels gather(const Strip& strip, const Ids& columns, Index side) const {
    if (columns.size() == strip.features.size()) return strip.panels();
    const Panels some{gathered_.at(0, side), std::ssize(columns)};
    for (Index i = 0; i < strip.size(); i += kPanel) {
      const double* from = strip.panels().panel(i).data;
      for (double* to = some.panel(i).data; const Index k : columns) {
        std::memcpy(to, from + k * kPanel, sizeof(double) * kPanel);
        to += kPanel;
      }
    }
    return some;
  }

  const T* weights(const Strip& strip, const Ids& columns) {
    if (metric_.feature_weights().empty()) return nullptr;
    weights_.clear();
    for (const Index k : columns) weights_.push_back(metric_.feature_weights()[strip.features[k]]);
    return weights_.data();
  }

  View<T> from_zero(const Strip& strip, const Ids& columns, Index side) {
    const View<T> out = lone_.block(0, side, strip.size(), 1);
    if (columns.empty()) return fill(out, 0.0), out;
    zeros_.resize(std::max(zeros_.size(), kPanel * columns.size()));
    sum(gather(strip, columns, side), {zeros_.data(), std::ssize(columns)}, weights(strip, columns),
        out, false);
    return out;
  }

  const Distances<T>& metric_;
  const Strip *a_ = nullptr, *b_ = nullptr;
  Overlap left_, right_;
  std::vector<T> weights_;
  std::vector<double> zeros_;
  Matrix<double> gathered_;
  Matrix<T> tiles_, lone_;
  Index differences_ = 0;
};

}  // namespace

template <class T>
void SetSums<T>::between(const Block& a, const Block& b, const Visitor& visit) const {
  const Index count = std::ssize(sigmas_);
  const auto all = Matrix<T>::zeros(a.size(), count * b.size());
  const auto sums = [&](Index s) { return all.col_range(s * b.size(), b.size()); };
  StripPair<T> pair(distances_);
  for (const Strip& left : a.strips) {
    check_interrupt();
    for (const Strip& right : b.strips) {
      if (left.kind != right.kind || (&a == &b && &right > &left)) continue;
      const bool mirrored = &a == &b && &right != &left;
      pair.measure(left, right);
      for (Index s = 0; s < count; ++s) {
        const View<T> part = pair.sum_kernel(sigmas_[s]), out = sums(s);
        for (Index r = 0; r < part.cols; ++r) {
          for (Index c = 0; c < part.rows; ++c) {
            const Index i = left.owners[r], j = right.owners[c];
            out.set(i, j, out(i, j) + part(c, r));
            if (mirrored) out.set(j, i, out(j, i) + part(c, r));
          }
        }
      }
    }
  }
  differences_taken += pair.differences();
  for (Index s = 0; s < count; ++s) visit(s, a, b, sums(s));
}

template <class T>
void SetSums<T>::between(const std::vector<Block>& a, const std::vector<Block>& b,
                         const Visitor& visit) const {
  const Index rows = std::ssize(a);
  parallel_for(rows * std::ssize(b), [&](Index item) {
    const Index i = item % rows, j = item / rows;
    if (&a != &b || i >= j) between(a[i], b[j], visit);
  });
}

void kernel_matrix(const Sets& sets, double sigma, View<double> out) {
  const bool symmetric = sets.size() == out.rows;
  const std::vector<Block> rows = pack_sets(sets, id_range(0, out.rows)),
                           cols = pack_sets(sets, id_range(out.rows, sets.size() - out.rows));
  const auto put = [=](Index i, Index j, double value) {
    symmetric ? out.set(std::max(i, j), std::min(i, j), value) : out.set(i, j, value);
  };
  SetSums<double>(sets.members, {sigma})
      .between(rows, symmetric ? rows : cols,
               [&](Index, const Block& a, const Block& b, View<double> values) {
                 scatter(a, b, values, put);
               });
  if (symmetric) fill_symmetric<double>(out, [](Index, Index, View<double>) {});
}

Index member_differences() { return differences_taken; }

template class SetSums<double>;
template class SetSums<Extended>;

}  // namespace krr
