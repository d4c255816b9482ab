#include "linalg/fixed_point.hpp"

#include <memory>

#include "base/errors.hpp"
#include "base/lanes.hpp"
#include "base/threads.hpp"

namespace krr {
namespace {

/// In each lane, the entries of one row in two neighbouring columns, or a sum of their products.
using Pairs = std::uint32_t __attribute__((vector_size(sizeof(Vec))));
using Signed = std::int32_t __attribute__((vector_size(sizeof(Vec))));

constexpr int kRows = kLanesOf<float>;
/// The register tile. Unlike a multiply-add, a product needs a register of its own.
constexpr int kVectors = kLanes == 8 ? 3 : 2, kCols = kLanes == 8 ? 8 : 6;
/// The rows that are packed together, and the rows and columns of one thread's piece.
constexpr Index kStrip = 48, kHeight = 4 * kStrip, kWidth = 20 * kStrip;

/// Every row is scaled to this norm. So an entry fits 16 bits, and a sum of products 32.
constexpr float kNorm = 32000;
/// The root mean square error of an entry, over the norm of its row.
constexpr double kRounding = 0.29 / kNorm;
/// The share by which rounding may change the matrix, in the worst direction and the worst case.
/// Typical changes are a tenth of that.
constexpr double kMostChange = 0.6;

KRR_INLINE Pairs multiply_pairs(Pairs a, Pairs b) {
#if defined(__AVX512BW__)
  return (Pairs)_mm512_madd_epi16((__m512i)a, (__m512i)b);
#elif defined(__AVX2__) && !defined(__AVX512F__)
  return (Pairs)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#else
  const auto upper = [](Pairs x) { return (Pairs)((Signed)x >> 16); };
  return upper(a) * upper(b) + upper(a << 16) * upper(b << 16);
#endif
}

/// A panel whose rows are rounded to whole multiples of a unit each.
class Rounded {
 public:
  explicit Rounded(const View<float> panel)
      : depth_(panel.cols / 2),
        units_(ceil_div(panel.rows, kStrip) * kStrip),
        words_(new std::uint32_t[units_.size() * depth_]) {
    parallel_chunks(std::ssize(units_), kHeight, [&](Index first, Index count) {
      for (Index i = first; i < first + count; i += kRows) {
        i + kRows <= panel.rows
            ? pack(panel, i, AllLanes{})
            : pack(panel, i, static_cast<int>(std::max<Index>(panel.rows - i, 0)));
      }
    });
  }

  double squares() const {
    return std::inner_product(units_.begin(), units_.end(), units_.begin(), 0.0) * kNorm * kNorm;
  }

  /// Takes the products of rows i, i + 1, ... with rows j, j + 1, ... from the one tile `c`.
  __attribute__((noinline)) void subtract(const View<float>& c, Index i, Index j) const {
    const auto each = [](auto visit) __attribute__((always_inline)) {
      KRR_UNROLL for (int col = 0; col < kCols; ++col) {
        KRR_UNROLL for (int v = 0; v < kVectors; ++v) visit(v, col);
      }
    };
    for (Index col = 0; col < c.cols; ++col) {
      for (Index row = 0; row < c.rows + 15; row += 16) __builtin_prefetch(c.at(row, col));
    }
    Pairs sums[kCols][kVectors] = {};
    const std::uint32_t *left = word(i), *right = word(j);
    for (Index k = 0; k < depth_; ++k, left += kStrip, right += kStrip) {
      __builtin_prefetch(left + 6 * kStrip);
      Pairs rows[kVectors];
      KRR_UNROLL for (int v = 0; v < kVectors; ++v)
          std::memcpy(&rows[v], left + v * kRows, sizeof(Pairs));
      each([&](int v, int col) __attribute__((always_inline)) {
        sums[col][v] += multiply_pairs(rows[v], right[col] - Pairs{});
      });
    }
    const auto finish = [&, c](bool whole) __attribute__((always_inline)) {
      each([&](int v, int col) __attribute__((always_inline)) {
        const auto put = [&](auto lanes) __attribute__((always_inline)) {
          const Singles product = __builtin_convertvector((Signed)sums[col][v], Singles) *
                                  load(&units_[i + v * kRows], AllLanes{});
          const Singles before = load(c, v * kRows, col, lanes);
          store(c, v * kRows, col, mul_add(product, splat(-units_[j + col]), before), lanes);
        };
        if (whole) return put(AllLanes{});
        const Index rest = c.rows - v * kRows;
        if (col < c.cols && rest > 0) put(static_cast<int>(std::min<Index>(rest, kRows)));
      });
    };
    c.rows == kVectors * kRows && c.cols == kCols ? finish(true) : finish(false);
  }

 private:
  std::uint32_t* word(Index i) const { return &words_[i / kStrip * kStrip * depth_ + i % kStrip]; }

  template <class Count>
  void pack(const View<float> panel, Index i, Count lanes) {
    Singles squares{}, factors{};
    for (Index k = 0; k < panel.cols; ++k) {
      const Singles x = load(panel, i, k, lanes);
      squares = mul_add(x, x, squares);
    }
    for (int lane = 0; lane < kRows; ++lane) {
      units_[i + lane] = std::max(std::sqrt(squares[lane]), 1e-15f) / kNorm;
      factors[lane] = 1 / units_[i + lane];
    }
    // Adding this rounds to an integer, which then sits in the low bits.
    const auto whole = [&](Index k) {
      return (Pairs)mul_add(load(panel, i, k, lanes), factors, splat(0x1.8p23f));
    };
    for (Index k = 0; k < depth_; ++k) {
      const Pairs both = (whole(2 * k) & 0xffff) | whole(2 * k + 1) << 16;
      std::memcpy(word(i) + k * kStrip, &both, sizeof both);
    }
  }

  Index depth_;
  std::vector<float> units_;
  std::unique_ptr<std::uint32_t[]> words_;
};

}  // namespace

/// With errors D in the panel P, the update is off by P D^T + D P^T. The norm of D is kRounding
/// times the root of P's squares. Beside what is left of the matrix, P has at most the root of its
/// own squares or the corner's over the least eigenvalue.
bool subtract_in_fixed_point(View<float> c, View<float> corner, View<float> panel, double least) {
  const Index top = panel.rows - c.rows;
  ensure(top % kStrip == 0 && panel.cols % 2 == 0, "whole strips and pairs");
  const Rounded rounded(panel);
  double trace = 0;
  for (Index j = 0; j < corner.cols; ++j) {
    const View<float> column = corner.block(j, j, corner.rows, 1);
    trace += dot(column, column);
  }
  const double squares = rounded.squares();
  if (!(2 * kRounding * std::sqrt(squares * std::min(squares, trace)) <= kMostChange * least))
    return false;

  const Index down = ceil_div(c.rows, kHeight);
  parallel_for(down * ceil_div(c.cols, kWidth), [&](Index item) {
    const Index first = (down - 1 - item % down) * kHeight,
                last = std::min(first + kHeight, c.rows);
    const Index start = item / down * kWidth;
    constexpr Index height = kVectors * kRows;
    for (Index j = start; j < std::min(start + kWidth, top + last); j += kCols) {
      for (Index i = std::max(first, (j - top) / height * height); i < last; i += height) {
        rounded.subtract(c.block(i, j, height, kCols), top + i, j);
      }
    }
  });
  return true;
}

}  // namespace krr
