#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "catalog/declare/family.h"

// For rules that are rows of a table, whose sentences are made from the same lists as their tests.
namespace warpmat::catalog {

/// "a, b or c", each as `spell` writes it and each once.
template <class T>
std::string alternatives(const std::vector<T>& values, auto spell) {
  std::vector<std::string> texts;
  for (const T& value : values) {
    std::string text(spell(value));
    if (std::ranges::count(texts, text) == 0) texts.push_back(std::move(text));
  }
  return listed(texts, "or");
}

/// The test that where `field` is one of `these`, `other` is one of `those`.
template <class V, class T, class U>
auto implies(T V::* field, const std::vector<T>& these, U V::* other, const std::vector<U>& those) {
  return [=](const V& v) {
    return std::ranges::count(these, v.*field) == 0 || std::ranges::count(those, v.*other) > 0;
  };
}

}  // namespace warpmat::catalog
