#pragma once

#include "target/launch.h"
#include "warpmat/product.h"

namespace warpmat::runner {

/// The one whose function has this name, which may be empty if there is only one.
const Product& choose_product(std::span<const Product> products, const std::string& name);

/// The launches that compute a product, whose function's arguments `bound` holds. They may use
/// `workspace`, which is resized for them.
std::vector<Launch> launches_of(const Product& product, const Launch& bound,
                                std::vector<std::byte>& workspace);

}  // namespace warpmat::runner
