#include "sim/matrix/rearrangement.h"

#include <algorithm>
#include <map>

#include "sim/machine/vectors.h"

namespace warpmat::sim {

[[gnu::always_inline]] inline void Rearrangement::apply(const Rearrangement& plan,
                                                        const uint32_t* from, uint32_t* to) {
  using Words = uint32_t __attribute__((vector_size(64)));
  const auto load = [](const Vector& vector) { return __builtin_bit_cast(Words, vector); };
  for (const Strip& strip : plan.strips_) {
    Words words;
#pragma GCC unroll 16
    for (int i = 0; i < lanes; ++i) words[i] = from[strip.words[i]];
    for (const Part& part : strip.parts) {
      Words& result = reinterpret_cast<Words*>(to)[part.vector];
      const Words moved = (words >> load(part.down) & load(part.mask)) << load(part.up);
      result = part.is_first ? moved : result | moved;
    }
  }
}

Rearrangement::Rearrangement(std::span<const Field> fields, size_t result_words,
                             HostVectors vectors)
    : result_vectors_((result_words + lanes - 1) / lanes),
      apply_(compiled_for<apply, const Rearrangement&, const uint32_t*, uint32_t*>(vectors)) {
  // The pieces of each word of the result, none of which crosses a word on either side.
  std::vector<std::vector<Field>> pieces(this->result_words());
  for (Field field : fields) {
    while (field.width > 0) {
      const int width = std::min<int>(field.width, 32 - std::max(field.from % 32, field.to % 32));
      std::vector<Field>& of_word = pieces[field.to / 32];
      const auto continues = [&](const Field& last) {
        return last.to + last.width == field.to && last.from + last.width == field.from &&
               field.from % 32 != 0;
      };
      // Where a layout holds an element twice, the first copy counts.
      const auto overlaps = [&](const Field& other) {
        return other.to <= field.to && field.to < other.to + other.width;
      };
      if (std::ranges::none_of(of_word, overlaps)) {
        const auto last = std::ranges::find_if(of_word, continues);
        last == of_word.end() ? of_word.push_back({field.from, field.to, width})
                              : void(last->width += width);
      }
      field = {field.from + width, field.to + width, field.width - width};
    }
  }

  std::map<Vector, std::vector<Part>> parts_by_strip;
  for (uint32_t vector = 0; vector < result_vectors_; ++vector) {
    const std::span words(&pieces[vector * lanes], lanes);
    const size_t layers = std::ranges::max_element(words, {}, &std::vector<Field>::size)->size();
    for (size_t layer = 0; layer < std::max<size_t>(layers, 1); ++layer) {
      Vector sources{};
      Part part{.vector = vector};
      for (int i = 0; i < lanes; ++i) {
        if (layer >= words[i].size()) continue;
        const Field& piece = words[i][layer];
        sources[i] = piece.from / 32;
        part.down[i] = piece.from % 32;
        part.mask[i] = ~0U >> (32 - piece.width);
        part.up[i] = piece.to % 32;
      }
      parts_by_strip[sources].push_back(part);
    }
  }

  std::vector<bool> is_started(result_vectors_);
  for (auto& [sources, parts] : parts_by_strip) {
    for (Part& part : parts) {
      part.is_first = !is_started[part.vector];
      is_started[part.vector] = true;
    }
    strips_.push_back({sources, std::move(parts)});
  }
}

}  // namespace warpmat::sim
