#include "runner/product.h"

#include <algorithm>
#include <cstring>

#include "support/error.h"

namespace warpmat::runner {
namespace {

long value_of(Quantity quantity, const Launch& bound) {
  if (quantity.is_known()) return quantity.value;
  long value = 0;
  std::memcpy(&value, std::get<std::vector<std::byte>>(bound.arguments[quantity.argument]).data(),
              sizeof value);
  return value;
}

void check_sizes(const Product& product, const Launch& bound) {
  for (int i = 0; i < std::ssize(product.arguments); ++i) {
    const KernelArgument& argument = product.arguments[i];
    if (argument.kind != KernelArgument::Kind::size) continue;
    const long given = value_of({.argument = i}, bound), wanted = value_of(argument.equals, bound);
    if (given > Product::longest_side) {
      fail({}, "dimension {} of argument {} is {}, and the limit is {}", argument.dimension,
           argument.parameter, given, Product::longest_side);
    }
    if (given == wanted) continue;
    const int source = argument.equals.argument;
    fail({}, "dimension {} of argument {} is {}, and {} {}", argument.dimension, argument.parameter,
         given,
         source < 0
             ? "the product needs"
             : formatted("must equal dimension {} of argument {}, which is",
                         product.arguments[source].dimension, product.arguments[source].parameter),
         wanted);
  }
}

TensorMapRequest request_for(const TensorMapArgument& map, const Launch& bound) {
  TensorMapRequest request{.buffer = std::get<BufferAddress>(bound.arguments[map.pointer]).buffer,
                           .type = *find_elem(formatted("u{}", 8 * map.element_bytes)),
                           .box = {map.box.begin(), map.box.end()},
                           .swizzle_bytes = static_cast<int>(map.swizzle),
                           .offset = static_cast<uint64_t>(value_of(map.offset, bound))};
  for (const Quantity size : map.sizes) request.sizes.push_back(value_of(size, bound));
  for (const Quantity stride : map.strides) request.strides.push_back(value_of(stride, bound));
  return request;
}

}  // namespace

const Product& choose_product(std::span<const Product> products, const std::string& name) {
  std::vector<std::string> names;
  for (const Product& product : products) {
    if (product.function.name == name || (name.empty() && products.size() == 1)) return product;
    names.push_back(product.function.name);
  }
  if (name.empty()) refuse("say with --kernel which to run: {}", listed(names, "or"));
  refuse("there is no product '{}'; the file has {}", name, listed(names, "and"));
}

std::vector<Launch> launches_of(const Product& product, const Launch& bound,
                                std::vector<std::byte>& workspace) {
  check_sizes(product, bound);
  const auto holds = [&](const Condition& condition) {
    const long value = value_of({.argument = condition.argument}, bound);
    return value >= condition.least && value <= condition.most &&
           value % condition.multiple_of == 0;
  };
  const Variant& variant = *std::ranges::find_if(product.variants, [&](const Variant& one) {
    return std::ranges::all_of(one.conditions, holds);
  });

  Launch common = bound;
  if (variant.workspace_bytes > 0) {
    workspace.resize(variant.workspace_bytes);
    common.arguments.emplace_back(BufferAddress{common.buffers.size()});
    common.buffers.push_back({"the workspace", workspace});
  }
  std::vector<Launch> launches;
  for (const KernelLaunch& kernel : variant.launches) {
    const long blocks = kernel.blocks(value_of(product.batch, bound), value_of(product.m, bound),
                                      value_of(product.n, bound));
    if (blocks == 0) continue;
    Launch& launch = launches.emplace_back(common);
    launch.kernel = kernel.kernel;
    launch.grid.x = blocks;
    launch.block.x = kernel.threads;
    launch.cluster.x = kernel.cluster;
    launch.shared_bytes = kernel.shared_bytes;
    for (const TensorMapArgument& map : kernel.tensor_maps)
      launch.arguments.emplace_back(request_for(map, bound));
  }
  return launches;
}

}  // namespace warpmat::runner
