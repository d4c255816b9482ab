#include "solve/costs.hpp"

#include <cmath>

namespace krr {

double Costs::prediction() const {
  const Traits& traits = data.traits();
  return work.held_out * traits.scored * work.sizes.back() * traits.width *
         (40 + 2 * n_lambdas * data.outputs());
}

double Costs::blocks(double rows, double width, double length) const {
  const double size = work.group * width;
  return size > 1 ? rows * ((size + 8) * length + 3 * size * size) : 0;
}

double Costs::dense(Method method) const {
  const double width = data.traits().width, passes = work.group ? 2 : 1;
  const double largest = work.sizes.back() * width;
  double cost = prediction() + n_lambdas * blocks(largest, width, largest);
  if (method == Method::kCholesky) {
    cost += n_lambdas * largest * largest * (passes * largest / 3 + 80);
  } else {
    for (const double size : work.sizes) {
      const double n = size * width;
      cost += n * n * (passes * 1.5 * n + 150 + (work.group ? 70 * n_lambdas : 0));
    }
  }
  return work.folds * cost;
}

double Costs::vector_numbers() const {
  const Traits& traits = data.traits();
  const double sides = data.outputs() + data.free() + kProbes;
  return work.sizes.back() * (traits.width * (3 * n_lambdas + 8) * sides + traits.footprint);
}

double Costs::dense_numbers(Method method) const {
  const double width = data.traits().width, n = work.sizes.back() * width;
  // The band's reflections take half a matrix.
  return n * ((method == Method::kBand ? 1.5 : 1) * n + n_lambdas * work.group * width) +
         vector_numbers();
}

double Costs::low_rank(double rank) const {
  // Larger lambda use fewer columns, which about halves their share.
  const double solves = (n_lambdas + 1) / 2;
  double per_fold = 0;
  for (const double n : work.sizes) {
    per_fold += rank * (n * rank * (1.2 + (work.group ? 1.2 * solves : 0)) +
                        solves * rank * rank / 3 + n * (400 + 2 * n_lambdas * data.outputs())) +
                n_lambdas * blocks(n, 1, rank / 2);
  }
  const Traits& traits = data.traits();
  return traits.samples * rank * (1.5 * rank + traits.entry_cost + 200) + work.folds * per_fold;
}

}  // namespace krr
