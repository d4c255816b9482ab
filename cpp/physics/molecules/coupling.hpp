// The kernel between a pack of frames and one centre, for several functions at once. It is the
// inner loop of tiles, products and tuning. One thread uses a Coupling at a time.
#pragma once

#include "linalg/tile.hpp"
#include "physics/molecules/packs.hpp"
#include "physics/molecules/radial.hpp"

namespace krr::molecules {

/// Functions at once. With fewer, each sum would wait for its last multiply-add.
inline constexpr int kFunctions = 8;

/// Entry (i, j) in every lane.
template <class T>
KRR_INLINE Lanes<T> broadcast(const View<T>& a, Index i, Index j) {
  return splat(View<T>{a.data + j * a.col_step + i, 1, 1, 0, a.low}(0));
}

/// The copy of a term in the pack, against all views of that term in the centre.
template <class T>
struct Meeting {
  Index term, size, views;
  Index first;            ///< feature of the copy
  const int* viewed;      ///< the centre's feature, by view and place
  Lanes<T>* differences;  ///< by view and place
  Link<T>* links;         ///< by view
};

template <class T>
class Coupling {
 public:
  Coupling(const Fragments& kernel, double sigma) : kernel_(kernel) {
    Index differences = 0, links = 0, views = 0;
    for (const Fragment& term : kernel.terms) {
      radials_.emplace_back(term, sigma);
      links += term.copies() * term.views();
      differences += term.copies() * term.views() * term.size();
      views = std::max(views, term.views());
    }
    differences_.resize(differences);
    links_.resize(links);
    pulls_.resize(views * kFunctions);
    differences = links = 0;
    for (Index t = 0; const Fragment& term : kernel.terms) {
      for (Index c = 0; c < term.copies(); ++c) {
        meetings_.push_back({t, term.size(), term.views(), kernel.first[t] + c * term.size(),
                             kernel.viewed[t].data(), &differences_[differences], &links_[links]});
        differences += term.views() * term.size();
        links += term.views();
      }
      ++t;
    }
  }
  Coupling(const Coupling&) = delete;

  const std::vector<Meeting<T>>& meetings() const { return meetings_; }

  /// Computes the differences and links. Only tuning needs C.
  template <bool WithC = false>
  void meet(Pack pack, Single centre) {
    pack_ = pack;
    for (const Meeting<T>& m : meetings_) {
      const Radial<T> radial = radials_[m.term];
      for (Index n = 0, k = 0; n < m.views; ++n) {
        Lanes<T> s{};
        for (Index p = 0; p < m.size; ++p, ++k) {
          const Lanes<T> d = difference<T>(pack[m.first + p], centre[m.viewed[k]]);
          m.differences[k] = d;
          accumulate(s, d, d);
        }
        const Link<T> link = radial(settle(s));
        m.links[n] = {link.K, link.A, link.B, WithC ? link.C : Lanes<T>{}};
      }
    }
  }

  /// For the first Cols rows of the centre's `moments`, adds the energies to the start of `sums`.
  /// With `gradients`, adds the derivatives by each pair's distance after them.
  template <int Cols>
  void add(const View<T> moments, bool gradients, Lanes<T>* sums) {
    const Index charge = kernel_.features();
    Lanes<T>* const u = pulls_.data();
    for (const Meeting<T> m : meetings_) {
      for (Index n = 0, k = 0; n < m.views; ++n) {
        Lanes<T> t[Cols] = {};
        for (Index p = 0; p < m.size; ++p, ++k) {
          const Lanes<T> d = m.differences[k];
          KRR_UNROLL for (int c = 0; c < Cols; ++c)
              accumulate(t[c], d, broadcast(moments, c, m.viewed[k]));
        }
        const Link<T> link = m.links[n];
        KRR_UNROLL for (int c = 0; c < Cols; ++c) {
          const Lanes<T> a = broadcast(moments, c, charge), along = settle(t[c]);
          sums[c] = mul_add(link.A, along, mul_add(link.K, a, sums[c]));
          u[n * Cols + c] = mul_add(link.B, along, -(link.A * a));
        }
      }
      for (Index p = 0; gradients && p < m.size; ++p) {
        Lanes<T> field[Cols] = {};
        for (Index n = 0, k = p; n < m.views; ++n, k += m.size) {
          const Lanes<T> d = m.differences[k], A = m.links[n].A;
          KRR_UNROLL for (int c = 0; c < Cols; ++c) { accumulate(field[c], u[n * Cols + c], d); }
          KRR_UNROLL for (int c = 0; c < Cols; ++c) {
            accumulate(field[c], A, broadcast(moments, c, m.viewed[k]));
          }
        }
        const Lanes<T> slope = pack_[charge + m.first + p];
        Lanes<T>* out = sums + (1 + kernel_.pair_of[m.first + p]) * Cols;
        KRR_UNROLL for (int c = 0; c < Cols; ++c) out[c] = mul_add(slope, settle(field[c]), out[c]);
      }
    }
  }

 private:
  const Fragments& kernel_;
  std::vector<Radial<T>> radials_;
  std::vector<Meeting<T>> meetings_;
  std::vector<Lanes<T>> differences_, pulls_;
  std::vector<Link<T>> links_;
  Pack pack_{};
};

/// Calls body(width, first) across `count` functions, with widths that keep their sums in
/// registers.
template <class T, class Body>
KRR_INLINE void for_functions(Index count, Body body) {
  for_col_tiles<kIsExtended<T> ? 2 : kFunctions>(count, body);
}

}  // namespace krr::molecules
