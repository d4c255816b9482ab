// Energies and gradients of a molecule's frames, as observations.
//
// Each measured number is a sample of its own, so a frame may lack any of them, and every solver
// serves as it is. The caller holds out whole frames. Samples of one frame that follow each other
// share their work.
#pragma once

#include "gram/observations.hpp"
#include "physics/molecules/fragments.hpp"

namespace krr::molecules {

/// It owns nothing.
struct Measured {
  View<double> positions;  ///< 3N by frames
  const bool* reflected;   ///< for each frame: whether its gradient is in the axes of Reflections
  /// For each sample: its frame, and 0 for the energy or 1 + k for component k of the gradient.
  const Index *frames, *components;
  Index samples;
};

class Frames final : public Observations {
 public:
  Frames(Fragments fragments, Measured given);

  std::unique_ptr<Selection> select(Ids ids, Rows rows) const override;

  /// Turns the coefficients of all samples, in a row, into what a Surface needs. Both results have
  /// a column for each run of samples of one frame.
  std::pair<Matrix<double>, Matrix<Extended>> fold(View<Extended> coefficients) const;

  const Fragments kernel;
  const Measured measured;

 private:
  std::unique_ptr<Gram<double>> make_gram(double) const override;
  std::unique_ptr<Gram<Extended>> make_gram(Extended) const override;
};

}  // namespace krr::molecules
