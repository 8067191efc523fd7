// movmatrix: a warp transposes a matrix in its registers.
#include "catalog/families/nvidia.h"

namespace warpmat::catalog {
namespace {

using namespace nvidia;

struct Transpose {
  Elem type;
};

}  // namespace

void declare_movmatrix(Families& families) {
  // clang-format off
  families.add<Transpose>({
    .name = "movmatrix",
    .spelling = "movmatrix.sync.aligned.m8n8.trans.{type}",
    .axes = {axis("type", &Transpose::type, {b8, b16, b32})},
    .rules = {{"the elements are .b16", [](auto& v) { return v.type == b16; }}},
    .needs = {{since(sm_75, ptx_isa(7, 8))}},
    .syntaxes = {"d, a"},
    .operands = [](auto& v) -> std::vector<Operand> {
      return {written(bare(fragment("d", v.type, b_layout(8, 8, 16)))),
              bare(fragment("a", v.type, a_layout(8, 8, 16)))};
    },
    .behaviour = [](auto&) -> Behaviour { return {.meaning = Meaning::transpose, .shape = {8, 8}}; },
  });
  // clang-format on
}

}  // namespace warpmat::catalog
