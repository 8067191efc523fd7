#include "sim/matrix/rearrangement.h"

#include <algorithm>
#include <map>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "sim/machine/vectors.h"

namespace warpmat::sim {

namespace {

using Words = uint32_t __attribute__((vector_size(64)));

}  // namespace

Fragment::Fragment(std::vector<Slot> slots, int lanes) : slots_(std::move(slots)) {
  for (Slot slot : slots_) {
    for (int words = 0; words < lanes << slot.is_wide; words += row_words) {
      rows_.push_back(slot);
      slot.offset += row_words * sizeof(uint32_t);
    }
  }
}

struct Rearrangement::OneByOne {
  template <int sources, class From>
  [[gnu::always_inline]] static void gather(const Strip& strip, From from, Words& words) {
#pragma GCC unroll 16
    for (int i = 0; i < lanes; ++i) {
      words[i] =
          from.row(strip.words[i] / Fragment::row_words)[strip.words[i] % Fragment::row_words];
    }
  }
};

#ifdef __x86_64__
/// A row is two vectors, from which one instruction picks any words. No portable code says that.
struct Rearrangement::ByPermutes {
  template <int sources, class From>
  [[gnu::target("avx512f")]] static void gather(const Strip& strip, From from, Words& words) {
    const __m512i picks = _mm512_load_si512(&strip.words);
    __m512i all = picks;
    for (int i = 0; i < (sources > 0 ? sources : strip.source_count); ++i) {
      const auto [index, mask] = strip.sources[i];
      const uint32_t* const row = from.row(index);
      all = _mm512_mask2_permutex2var_epi32(_mm512_load_si512(row), all, mask,
                                            _mm512_load_si512(row + lanes));
    }
    words = __builtin_bit_cast(Words, all);
  }
};
#endif

template <class Gather, class From, class To>
[[gnu::always_inline]] inline void Rearrangement::apply(const Rearrangement& plan, From from,
                                                        To to) {
  switch (plan.most_sources_) {
    case 1: return apply_with<Gather, 1>(plan, from, to);
    case 2: return apply_with<Gather, 2>(plan, from, to);
    default: return apply_with<Gather, 0>(plan, from, to);
  }
}

/// `sources` is how many rows each strip draws on, or 0 if it says so itself.
template <class Gather, int sources, class From, class To>
[[gnu::always_inline]] inline void Rearrangement::apply_with(const Rearrangement& plan, From from,
                                                             To to) {
  const auto load = [](const Vector& vector) { return __builtin_bit_cast(Words, vector); };
  const auto vector_at = [&](uint32_t index) -> Words& {
    return reinterpret_cast<Words*>(to.row(index / 2))[index % 2];
  };
  const bool is_plain = plan.is_plain_;
  const Part* part = plan.parts_.data();
  for (const Strip& strip : plan.strips_) {
    Words words{};
    Gather::template gather<sources>(strip, from, words);
    if (is_plain) {
      vector_at(strip.whole) = words;
      continue;
    }
    for (const Part* const end = part + strip.part_count; part < end; ++part) {
      Words& result = vector_at(part->vector);
      const Words moved = (words >> load(part->down) & load(part->mask)) << load(part->up);
      result = part->is_first ? moved : result | moved;
    }
  }
}

template <class From, class To>
auto Rearrangement::choose(HostVectors vectors) -> void (*)(const Rearrangement&, From, To) {
#ifdef __x86_64__
  if (vectors == HostVectors::avx512)
    return with_avx512<apply<ByPermutes, From, To>, const Rearrangement&, From, To>;
#endif
  return compiled_for<apply<OneByOne, From, To>, const Rearrangement&, From, To>(vectors);
}

Rearrangement::Rearrangement(std::span<const Field> fields, size_t result_words,
                             HostVectors vectors)
    : result_vectors_((result_words + lanes - 1) / lanes),
      read_(choose<InRegisters, InArray>(vectors)),
      write_(choose<InArray, InRegisters>(vectors)) {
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
    Strip& strip = strips_.emplace_back(
        Strip{sources, 0, static_cast<uint16_t>(parts.size()), parts[0].vector});
    std::map<uint16_t, uint16_t> words_by_row;
    for (int i = 0; i < lanes; ++i) words_by_row[sources[i] / Fragment::row_words] |= 1 << i;
    for (const auto& [row, words] : words_by_row)
      strip.sources[strip.source_count++] = {row, words};
    most_sources_ = std::max<int>(most_sources_, strip.source_count);
    is_plain_ &= parts.size() == 1 && std::ranges::count(parts[0].mask, ~0U) == lanes;
    parts_.insert(parts_.end(), parts.begin(), parts.end());
  }
}

}  // namespace warpmat::sim
