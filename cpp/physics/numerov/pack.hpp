// Shoots for many (potential, state) pairs at once, one in each lane. Lanes never mix, and a scalar
// rounds as a vector lane does, so a pair's result does not depend on the pack that it is in.
#pragma once

#include <array>
#include <bit>

#include "base/lanes.hpp"
#include "base/threads.hpp"
#include "physics/numerov/search.hpp"

namespace krr::numerov {

/// `kChains` values of type S (Vec or double) per grid point. A march waits on a division at every
/// point, and independent chains fill that time.
template <class S, int kChains>
class Pack {
 public:
  static constexpr int kWidth = kChains * sizeof(S) / sizeof(double);
  template <class T>
  using PerLane = std::array<T, kWidth>;

  /// Needs potentials of one size and scale. The first lanes' shots will go to the columns of
  /// `orbitals`, which lie one after the other in memory.
  Pack(const PerLane<Potential>& potentials, View<double> orbitals) : Pack(potentials[0].points) {
    orbitals_ = orbitals;
    // A vector at a time and then transposed, which is quicker than gathering each row. The pieces
    // are short enough to stay in the first cache.
    constexpr Index kPiece = 32;
    alignas(64) double piece[kPiece * kWidth];
    for (Index start = 0; start < points_ - 2; start += kPiece) {
      const auto rows = inner_points(s_).col_range(start, kPiece);
      for (int lane = 0; lane < kWidth; ++lane) {
        // A lane that repeats the one before copies it.
        if (lane > 0 && potentials[lane].v == potentials[lane - 1].v) {
          std::memcpy(piece + lane * kPiece, piece + (lane - 1) * kPiece, sizeof(double) * kPiece);
          continue;
        }
        for_lanes(rows.cols, [&, potential = potentials[lane]](Index i, auto lanes) {
          __builtin_prefetch(potential.v + std::min(start + i + 2 * kPiece, points_ - 1));
          store(piece + lane * kPiece + i, with_walls(potential.heights(1 + start + i, lanes)));
        });
      }
      transpose({piece, rows.cols, kWidth, kPiece}, rows);
    }
  }

  /// Finds level states[lane] of each lane's potential to a relative tolerance. It must come before
  /// write(), and leaves a shot that is the orbital wherever the outcome is kMatched.
  PerLane<Level> find(const PerLane<Index>& states, double tolerance) {
    PerLane<Search> searches;
    for (int lane = 0; lane < kWidth; ++lane) searches[lane] = {states[lane], points_, tolerance};
    if (points_ >= kCoarsening * kCoarsestGrid) suggest_from_coarser_grid(states, searches);
    while (std::ranges::any_of(searches, &Search::searching)) {
      check_interrupt();
      PerLane<double> trials;
      std::ranges::transform(searches, trials.begin(), &Search::trial);
      const auto shots = shoot(std::bit_cast<Row>(trials));
      for (int lane = 0; lane < kWidth; ++lane) searches[lane].update(shots[lane]);
    }
    PerLane<Level> levels;
    std::ranges::transform(searches, levels.begin(), &Search::level);
    return levels;
  }

  /// Writes the last shots to the orbitals, at any scale and sign, and leaves their ends alone.
  void write() const {
    transpose(inner_points(left_).row_range(0, orbitals_.cols),
              orbitals_.row_range(1, points_ - 2));
  }

 private:
  using Row = std::array<S, kChains>;
  /// A coarse shot costs an eighth of a fine one. Under 32 points its levels are too poor a guess.
  static constexpr Index kCoarsening = 8, kCoarsestGrid = 32;
  /// Newton's method squares this error twice to reach rounding; a closer guess would save no shot.
  static constexpr double kGuessTolerance = 1e-4;

  explicit Pack(Index points)
      : points_(points),
        memory_(allocate(3 * points * kWidth)),
        s_(reinterpret_cast<Row*>(memory_.get())),
        left_(s_ + points),
        right_(left_ + points) {}

  /// Lanes by points, without the walls.
  View<double> inner_points(Row* rows) const {
    return {reinterpret_cast<double*>(rows + 1), kWidth, points_ - 2, kWidth};
  }

  template <class Body>
  static KRR_INLINE void each_chain(Body body) {
    KRR_UNROLL for (int c = 0; c < kChains; ++c) body(c);
  }
  static PerLane<double> lanes_of(const Row& row) { return std::bit_cast<PerLane<double>>(row); }

  /// The many shots that isolate a level cost little on a coarser grid, and leave two or three.
  void suggest_from_coarser_grid(const PerLane<Index>& states, PerLane<Search>& searches) const {
    Pack coarse(points_ / kCoarsening);
    const double stride = static_cast<double>(points_ - 1) / (coarse.points_ - 1);
    for (Index i = 1; i < coarse.points_ - 1; ++i) {
      const Index below = static_cast<Index>(i * stride);
      const double weight = i * stride - below;
      each_chain([&](int c) {
        const S s = (1 - weight) * s_[below][c] + weight * s_[below + 1][c];
        coarse.s_[i][c] = with_walls(stride * stride * s);
      });
    }
    const auto levels = coarse.find(states, kGuessTolerance);
    for (int lane = 0; lane < kWidth; ++lane) {
      searches[lane].suggest(levels[lane].value / (stride * stride));
    }
  }

  /// Leaves the joined solutions in left_.
  PerLane<Shot> shoot(const Row e) {
    march_right(e);
    Row kink{};
    const Row joint = march_left(e, kink);
    const auto joints = lanes_of(joint);
    const auto [first, last] = std::ranges::minmax(joints);
    Row g;
    for (int lane = 0; lane < kWidth; ++lane) {
      const Index i = static_cast<Index>(joints[lane]);
      lane_of(g, lane) = Point(lane_of(s_[i], lane), lanes_of(e)[lane]).g;
      lane_of(left_[i], lane) = 1;
    }
    Row nodes{}, norm{};
    unfold<-1>(e, joint, g, static_cast<Index>(last) - 1, nodes, norm);
    unfold<+1>(e, joint, g, static_cast<Index>(first) + 1, nodes, norm);
    PerLane<Shot> shots;
    for (int lane = 0; lane < kWidth; ++lane) {
      shots[lane] = {lane_of(nodes, lane), lane_of(kink, lane) * lane_of(g, lane),
                     lane_of(norm, lane) + 1};
    }
    return shots;
  }
  static double& lane_of(Row& row, int lane) { return reinterpret_cast<double*>(&row)[lane]; }

  /// From the left wall: ratios go to left_, and slopes to right_ for march_left.
  void march_right(const Row e) {
    std::array<March<S>, kChains> marches;
    for (Index i = 1; i < points_ - 1; ++i) {
      // The wait for the divisions is used to fetch the memory that write() would wait for.
      for (Index k = 0; k < orbitals_.cols; k += 8) {  // one cache line
        __builtin_prefetch(orbitals_.data + i * orbitals_.cols + k, 1, 2);
      }
      each_chain([&](int c) {
        left_[i][c] = marches[c].cross({s_[i][c], e[c]});
        right_[i][c] = marches[c].outgoing;
      });
    }
  }

  /// From the right wall: ratios go to right_. Returns the point where the two solutions join with
  /// the least kink. That is the orbital's peak, so both were integrated in their stable direction,
  /// whatever the shape of the potential.
  Row march_left(const Row e, Row& least_kink) {
    std::array<March<S>, kChains> marches;
    Row joint, least;
    joint.fill(1 - S{});
    least.fill(kWall - S{});
    for (Index i = points_ - 2; i > 0; --i) {
      const S here = static_cast<double>(i) - S{};
      each_chain([&](int c) {
        const Point point(s_[i][c], e[c]);
        const S kink = mul_add(marches[c].slope, point.g, right_[i][c]);
        const auto better = kink * kink < least[c] * least[c];
        least[c] = select(better, kink, least[c]);
        joint[c] = select(better, here, joint[c]);
        right_[i][c] = marches[c].cross(point);
      });
    }
    least_kink = least;
    return joint;
  }

  /// Multiplies the ratios out from the joints to one wall, where `w` is the value at the joints.
  template <int kDirection>
  void unfold(const Row e, const Row joint, Row w, Index start, Row& all_nodes, Row& all_norm) {
    const Row* ratios = kDirection < 0 ? left_ : right_;
    Row nodes = all_nodes, norm = all_norm;
    for (Index i = start; i > 0 && i < points_ - 1; i += kDirection) {
      const double here = static_cast<double>(i);
      each_chain([&](int c) {
        const auto past = kDirection < 0 ? here < joint[c] : here > joint[c];
        const S ratio = select(past, ratios[i][c], S{});
        const S phi = w[c] * ratio;
        w[c] = select(past, w[c] * (ratio * Point(s_[i][c], e[c]).g), w[c]);
        nodes[c] = select(ratio < 0, nodes[c] + 1, nodes[c]);
        norm[c] = mul_add(phi, phi, norm[c]);
        left_[i][c] = select(past, phi, left_[i][c]);
      });
    }
    all_nodes = nodes;
    all_norm = norm;
  }

  Index points_;
  View<double> orbitals_;  ///< none for a coarser grid
  Buffer memory_;
  Row *s_, *left_, *right_;
};

}  // namespace krr::numerov
