#include "linalg/blas.hpp"

#include <atomic>
#include <climits>

namespace krr::blas {
namespace {

using Gemm = void(char*, char*, int*, int*, int*, double*, double*, int*, double*, int*, double*,
                  double*, int*);

std::atomic<Gemm*> attached = nullptr;
std::atomic<Index> count = 0;

/// With a side below this, a BLAS spends longer packing than multiplying.
constexpr int kShortestSide = 16;

/// The leading dimension, or zero if the view is neither a Fortran matrix nor its transpose.
int lead(View<double> x) {
  const bool plain = x.row_step == 1;
  const Index step = plain ? x.col_step : x.row_step;
  const bool usable = (plain || x.col_step == 1) && step >= (plain ? x.rows : x.cols);
  return usable && step <= INT_MAX && x.cols <= INT_MAX ? static_cast<int>(step) : 0;
}

}  // namespace

void attach(void* dgemm) { attached = reinterpret_cast<Gemm*>(dgemm); }

bool multiply(View<double> c, bool keep, double sign, View<double> a, View<double> b) {
  Gemm* const dgemm = attached;
  int m = c.rows, n = c.cols, k = a.cols, lda = lead(a), ldb = lead(b), ldc = lead(c);
  if (!dgemm || std::min({m, n, k}) < kShortestSide || !lda || !ldb || !ldc) return false;
  char ta = a.row_step == 1 ? 'N' : 'T', tb = b.row_step == 1 ? 'N' : 'T';
  double beta = keep;
  dgemm(&ta, &tb, &m, &n, &k, &sign, a.data, &lda, b.data, &ldb, &beta, c.data, &ldc);
  count.fetch_add(1, std::memory_order_relaxed);
  return true;
}

Index products() { return count; }

}  // namespace krr::blas
