#pragma once

#include <array>
#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "tile/plan/distribution.h"

namespace warpmat::tile {

/// How one product of tiles is computed: an instruction, and the tiles as it takes them. Their
/// element types are the instruction's, which stand in for those that the chip lacks.
struct Recipe {
  const catalog::Form* form;
  Distribution a, b, c;
};

/// Chooses instructions for the products of a function, and gives each of its tile types one
/// distribution, so that a tile passes through loops, branches and calls unchanged. Tell it of
/// loads and relations first, then of every product, and only then ask for distributions.
class Plan {
 public:
  Plan(const Target& target, std::string_view family) : target_(target), family_(family) {}

  /// An opaque fragment is either row- or column-major, and is best the way that it is loaded.
  void note_load(const Tile& tile, catalog::Major major);
  /// Elements pass between these, which is free if they lie in the same lanes.
  void relate(const Tile& one, const Tile& other);

  /// Nothing needs the tiles as the instruction has them, so they may be laid out for wide
  /// accesses.
  void allow_reordering() { may_reorder_ = true; }

  /// Throws an `Error` that names the chips which could, if the target cannot multiply these.
  const Recipe& multiply(const Tile& a, const Tile& b, const Tile& c);

  const Distribution& distribution(const Tile& tile);

  /// Starts on another function, and keeps only what it has looked up in the catalogue.
  void restart();

  /// The target's instructions that move matrices.
  std::span<const catalog::Form* const> movers();

 private:
  using Operands = std::array<Tile, 3>;

  std::span<const catalog::Form* const> products(Elem a, Elem b, Elem d);
  std::vector<Recipe> candidates(const Operands& tiles);
  std::optional<Recipe> best_recipe(const Operands& tiles);
  void reorder(Recipe& recipe, const Tile& b);
  Distribution distribute(const catalog::Form& form, const Tile& tile);
  Distribution distribute_alone(const Tile& tile);
  const Distribution* distribution_of_relative(const Tile& tile) const;

  Target target_;
  std::string_view family_;
  bool may_reorder_ = false;
  std::map<Tile, int> row_major_lead_;
  std::multimap<Tile, Tile> relatives_;
  std::map<Operands, Recipe> recipes_;
  std::map<Tile, Distribution> distributions_;
  std::map<std::array<Elem, 3>, std::vector<const catalog::Form*>> products_;
  std::optional<std::vector<const catalog::Form*>> movers_;
};

/// The one of `movers` that transposes, or null.
const catalog::Form* transposer_among(std::span<const catalog::Form* const> movers);

}  // namespace warpmat::tile
