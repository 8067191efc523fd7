#pragma once

#include "matmul/plan/machine.h"
#include "matmul/plan/unit.h"

namespace warpmat::matmul {

/// Estimates the time of a product from the narrowest of its pipes. No GPU has calibrated it.
class CostModel {
 public:
  CostModel(const Problem& problem, const Unit& unit, Kind kind);

  /// Of a thread of a staged block. The second is an estimate, fitted to where assemblers spill.
  int sum_registers(const Schedule& schedule) const;
  int registers(const Schedule& schedule) const;

  /// For each part of k.
  double blocks(const Schedule& schedule) const;
  double cycles(const Schedule& schedule, int shared_bytes) const;

  bool promotes;         ///< see `Unit::loses_bits`
  bool is_asynchronous;  ///< whether copies need no registers

 private:
  int resident_blocks(const Schedule& schedule, int shared_bytes) const;
  double cycles_per_step(const Schedule& schedule, double blocks_at_once) const;

  const Problem& problem_;
  const Unit& unit_;
  Machine machine_;
  int slices_held_;
  bool has_long_epilogue_;
  ByAxis<double> size_;
  double products_per_cycle_;
};

}  // namespace warpmat::matmul
