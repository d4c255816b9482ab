#include <atomic>
#include <cmath>

#include "base/lanes.hpp"
#include "base/threads.hpp"
#include "gram/gram.hpp"
#include "gram/kinds.hpp"
#include "kernels/set_sums.hpp"

namespace krr {
namespace {

/// Its sets are packed when a tile needs them, since most tiles come from a table.
class SetSelection final : public Selection {
 public:
  SetSelection(const Sets& source, Ids selected)
      : Selection(std::move(selected), 1), sets(source) {}

  /// Visits the blocks of `count` sets from `first` on. Those of all the sets are kept, since each
  /// query of a model needs them. Other threads pack their own meanwhile, and so never wait.
  template <class Visit>
  void for_blocks(Index first, Index count, Visit visit) const {
    if (count == std::ssize(ids) && !claimed_.exchange(true)) {
      blocks_ = pack_sets(sets, ids);
      ready_ = true;
    }
    if (count == std::ssize(ids) && ready_) return void(std::ranges::for_each(blocks_, visit));
    const auto some = std::span(ids).subspan(first, count);
    for (const Ids& places : divide_sets(sets, some)) visit(Block(sets, some, places));
  }

  const Sets& sets;

 private:
  mutable std::atomic<bool> claimed_ = false, ready_ = false;
  mutable std::vector<Block> blocks_;
};

const SetSelection& as_sets(const Selection& a) { return static_cast<const SetSelection&>(a); }
const Sets& sets_of(const Selection& a) { return as_sets(a).sets; }

/// The kernel of every sample with the trainable ones, for one sigma. It holds each pair once.
template <class T>
class Table {
 public:
  Table(double width, const Traits& traits)
      : sigma(width), samples_(traits.samples), entries_(static_cast<Index>(traits.stored), 1) {}

  T operator()(Index i, Index j) const { return entries_(place(i, j)); }
  void set(Index i, Index j, T value) const { entries_.set(place(i, j), 0, value); }

  const double sigma;

 private:
  Index place(Index i, Index j) const {
    const Index column = std::min(i, j);
    return column * samples_ - column * (column + 1) / 2 + std::max(i, j);
  }

  Index samples_;
  Matrix<T> entries_;
};

template <class T>
class SetGram final : public Gram<T> {
 public:
  SetGram(const Sets& sets, const Traits& traits) : sets_(sets), traits_(traits) {}

  void tile(double sigma, const Selection& a, Index i, const Selection& b, Index j,
            View<T> out) const override {
    const auto rows = std::span(a.ids).subspan(i, out.rows),
               cols = std::span(b.ids).subspan(j, out.cols);
    if (const Table<T>* table = find(sigma, a); table && is_trainable(b, cols)) {
      for (Index c = 0; c < out.cols; ++c) {
        for (Index r = 0; r < out.rows; ++r) out.set(r, c, (*table)(rows[r], cols[c]));
      }
      return;
    }
    const SetSums<T> sums(sets_.members, {sigma});
    const std::vector<Block> left = pack_sets(sets_of(a), rows);
    const auto visit = [&](Index, const Block& p, const Block& q, View<T> values) {
      scatter(p, q, values, [&](Index r, Index c, T value) { out.set(r, c, value); });
    };
    as_sets(b).for_blocks(j, out.cols, [&](const Block& right) {
      for (const Block& block : left) sums.between(block, right, visit);
    });
  }

  Matrix<T> diagonal(double sigma, const Selection& a) const override {
    Matrix<T> out(a.rows(), 1);
    const Table<T>* table = find(sigma, a);
    const SetSums<T> sums(sets_.members, {sigma});
    parallel_chunks(out.rows, table ? 100000 : 16, [&](Index first, Index count) {
      for (Index i = first; i < first + count; ++i) {
        if (table && a.ids[i] < traits_.trainable) {
          out.set(i, 0, (*table)(a.ids[i], a.ids[i]));
          continue;
        }
        const Block one(sets_of(a), a.ids, {i});
        sums.between(one, one, [&](Index, auto&, auto&, View<T> k) { out.set(i, 0, k(0)); });
      }
    });
    return out;
  }

  std::vector<double> magnitudes(double sigma, const Selection& a) const override {
    const Matrix<T> squares = diagonal(sigma, a);
    std::vector<double> roots;
    for (Index i = 0; i < squares.rows; ++i) roots.push_back(std::sqrt(high(squares(i))));
    return roots;
  }

  /// An entry is a sum of sums over the members of each set, whose errors add up at random.
  double entry_error() const override {
    const double members = 1.0 * sets_.starts.back() / sets_.size();
    return (2 + std::sqrt(members) / 2) * kEpsilon<T>;
  }

  void adopt(const Gram<T>& earlier) override {
    tables_ = static_cast<const SetGram&>(earlier).tables_;
  }

  void store(std::span<const double> sigmas, Index needed, Index most) override {
    if (std::ranges::all_of(sigmas.first(needed), [&](double s) { return find(s); })) return;
    const auto wanted = [&](const auto& table) {
      return std::ranges::find(sigmas, table->sigma) != sigmas.end();
    };
    std::vector<double> missing;
    for (const double sigma : sigmas) {
      if (!find(sigma)) missing.push_back(sigma);
    }
    // The least recently wanted go first, and before the new ones take their memory.
    std::stable_partition(tables_.begin(), tables_.end(), wanted);
    tables_.resize(std::min(std::ssize(tables_), most - std::ssize(missing)));

    std::vector<std::shared_ptr<const Table<T>>> made;
    for (const double sigma : missing) made.push_back(std::make_shared<Table<T>>(sigma, traits_));
    const SetSums<T> sums(sets_.members, missing);
    const Index n = traits_.trainable;
    const std::vector<Block> trainable = pack_sets(sets_, id_range(0, n));
    const auto add = [&](const std::vector<Block>& rows, Index first) {
      sums.between(rows, trainable, [&](Index s, const Block& p, const Block& q, View<T> values) {
        const Table<T>& table = *made[s];
        scatter(p, q, values, [&](Index i, Index j, T value) { table.set(first + i, j, value); });
      });
    };
    add(trainable, 0);
    add(pack_sets(sets_, id_range(n, traits_.samples - n)), n);
    tables_.insert(tables_.begin(), made.begin(), made.end());
  }

  double table_bytes() const override { return sizeof(T) * traits_.stored * tables_.size(); }

 private:
  const Table<T>* find(double sigma) const {
    const auto found = std::ranges::find(tables_, sigma, [](auto& table) { return table->sigma; });
    return found == tables_.end() ? nullptr : found->get();
  }

  const Table<T>* find(double sigma, const Selection& a) const {
    return &sets_of(a) == &sets_ ? find(sigma) : nullptr;
  }

  bool is_trainable(const Selection& a, std::span<const Index> ids) const {
    return &sets_of(a) == &sets_ &&
           std::ranges::all_of(ids, [&](Index id) { return id < traits_.trainable; });
  }

  const Sets& sets_;
  const Traits& traits_;
  std::vector<std::shared_ptr<const Table<T>>> tables_;
};

Traits set_traits(const Sets& sets, Index trainable) {
  std::vector<double> counts(std::ranges::max(sets.kinds) + 1);
  for (const Index kind : sets.kinds) ++counts[kind];
  const double n = trainable, all = sets.size(), features = sets.members.features();
  const double pairs = std::inner_product(counts.begin(), counts.end(), counts.begin(), 0.0);
  return {.trainable = trainable,
          .samples = sets.size(),
          .entry_cost = pairs / all / all * (40 + 2 * features),
          .shared_cost = 0,
          .footprint = 1,
          .stored = n * all - n * (n - 1) / 2,
          .storing = features * sets.starts.back(),
          // Every column of a trial factor would cost distances that no other sigma can use.
          .smooth = false};
}

class SetObservations final : public Observations {
 public:
  SetObservations(Sets sets, Index trainable)
      : Observations(set_traits(sets, trainable)), sets_(std::move(sets)) {}

  std::unique_ptr<Selection> select(Ids ids, Rows) const override {
    return std::make_unique<SetSelection>(sets_, std::move(ids));
  }

 private:
  std::unique_ptr<Gram<double>> make_gram(double) const override {
    return std::make_unique<SetGram<double>>(sets_, traits);
  }
  std::unique_ptr<Gram<Extended>> make_gram(Extended) const override {
    return std::make_unique<SetGram<Extended>>(sets_, traits);
  }

  Sets sets_;
};

}  // namespace

std::unique_ptr<Observations> observe_sets(Sets sets, Index trainable) {
  return std::make_unique<SetObservations>(std::move(sets), trainable);
}

}  // namespace krr
