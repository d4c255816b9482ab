#include "linalg/blocks.hpp"

#include "base/lanes.hpp"
#include "base/threads.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/eigen.hpp"
#include "linalg/multiply.hpp"

namespace krr {

Partition::Partition(const Ids& starts, Index width) : starts_(starts), offsets_(starts.size()) {
  for (Index& start : starts_) start *= width;
  for (Index g = 0; g < groups(); ++g) offsets_[g + 1] = offsets_[g] + size(g) * size(g);
}

void for_runs(const Partition& groups, Index rows, const std::function<void(const Run&)>& body) {
  std::vector<Run> runs;
  for (Index g = 0; g < groups.groups(); ++g) {
    if (runs.empty() || runs.back().rows + groups.size(g) > rows) {
      runs.push_back({g, 0, groups.start(g), 0});
    }
    runs.back().groups += 1;
    runs.back().rows += groups.size(g);
  }
  parallel_for(std::ssize(runs), [&](Index k) { body(runs[k]); });
}

template <class T>
void set_blocks(const Partition& groups, const Run& run, View<T> z, View<T> column) {
  if (groups.trivial()) return row_dots<T>(z, z, column.row_range(run.first_row, run.rows));
  z = z.row_range(0, whole_vectors(run.rows));
  const Matrix<T> products(z.rows, z.rows);
  if (run.groups == 1) multiply_lower<T>(products, Update::kAssign, z, z.t());
  // Several small groups: each strip of columns reaches down to the end of its last group.
  constexpr Index strip = 8;
  for (Index j = 0, g = run.first_group; run.groups > 1 && j < run.rows; j += strip) {
    while (groups.start(g) - run.first_row < std::min(j + strip, run.rows)) ++g;
    const Index height = whole_vectors(groups.start(g) - run.first_row) - j;
    multiply(products.block(j, j, height, strip), Update::kAssign, z.row_range(j, height),
             z.row_range(j, strip).t());
  }
  for (Index g = run.first_group; g < run.first_group + run.groups; ++g) {
    const View<T> block = groups.block(column, g);
    const Index i = groups.start(g) - run.first_row;
    copy(products.block(i, i, block.rows, block.rows), block);
    mirror(block);
  }
}

template <class T>
bool invert(View<T> a) {
  const Index n = a.rows;
  if (n == 1) {
    a.set(0, 0, T(1.0) / a(0, 0));
    return high(a(0, 0)) > 0 && high(a(0, 0)) < INFINITY;
  }
  // Up to this size, Eigen on the stack beats the core's padded vectors.
  constexpr int small = 8;
  if (!kIsExtended<T> && n <= small) {
    using Small = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, 0, small, small>;
    auto matrix = as_eigen(a.rounded());
    const Eigen::LLT<Small> factor(matrix);
    matrix.setIdentity();
    for (Index j = 0; j < n; ++j) factor.solveInPlace(matrix.col(j));
    return factor.info() == Eigen::Success;
  }
  const Matrix<T> factor = copy_as<T>(a);
  if (!cholesky<T>(factor)) return false;
  fill(a, 0.0);
  for (Index i = 0; i < n; ++i) a.set(i, i, 1.0);
  solve_cholesky<T>(factor, a);
  return true;
}

#define INSTANTIATE(T)                                                      \
  template void set_blocks(const Partition&, const Run&, View<T>, View<T>); \
  template bool invert(View<T>);
INSTANTIATE(double)
INSTANTIATE(Extended)

}  // namespace krr
