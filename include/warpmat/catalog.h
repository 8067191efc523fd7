#pragma once

#include <map>
#include <string>
#include <vector>

#include "warpmat/diagnostic.h"

// The catalogue, asked in the words of `warpmat list`, `show` and `layout`.
namespace warpmat {

/// What to keep of the catalogue. An empty part keeps everything.
struct Query {
  std::string target, ptx;
  long wave = 0;
  std::string vendor, generation, family;
  std::string type;   ///< "bf16", or those of a product: "f16,f16,f32"
  std::string shape;  ///< "16x8x16", with ? for any size
  bool best = false;  ///< only the best product for the target and the types
};

/// One row. An AMD mnemonic has one for each generation and wave size.
struct Instruction {
  std::string name, vendor, family;
  int m = 0, n = 0, k = 0, blocks = 1;
  int lanes = 0;  ///< that execute it together
  std::vector<std::string> targets, intrinsics;
};

Result<std::vector<Instruction>> list_instructions(const Query& query);

/// All that is known of them, as the array that docs/generate.md describes.
Result<std::string> instructions_json(const Query& query);

/// One object of that array, for PTX text, an AMD mnemonic or an LLVM intrinsic. If there is no
/// such instruction, the error says why and what comes closest.
Result<std::string> instruction_json(const std::string& name, const Query& query = {});

struct LayoutQuery {
  std::string name, operand;
  Query among;  ///< its target, wave, type and shape choose where a name has several layouts
  std::map<std::string, int, std::less<>> settings;  ///< of selectors and modifiers
  std::string swizzle = "none";  ///< in shared memory: "32", "64", "128" or "128x32" too
  bool transposed = false;       ///< likewise
};

/// Where one element is. In shared memory it has no lane, and `reg` is a byte.
struct ElementPlace {
  int block, row, col;
  int lane, reg, bit_lo, bit_hi;
};

/// Ordered by element. Some elements have several places.
Result<std::vector<ElementPlace>> layout_of(const LayoutQuery& query);

/// As "table", "csv", "json" or "svg".
Result<std::string> draw_layout(const LayoutQuery& query, const std::string& format);

}  // namespace warpmat
