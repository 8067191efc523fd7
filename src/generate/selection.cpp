#include "generate/selection.h"

#include <algorithm>
#include <charconv>

#include "catalog/catalog.h"
#include "support/error.h"

namespace warpmat::generate {
namespace {

using namespace catalog;

/// The one of `values` that prints as `name`.
template <class T>
T named(std::string_view what, std::string_view name, const std::vector<T>& values) {
  const std::string lower = lower_case(name);
  for (const T& value : values) {
    if (formatted("{}", value) == lower) return value;
  }
  refuse("unknown {} '{}'; it is one of {}", what, name, fmt::join(values, ", "));
}

template <class Enum>
std::vector<Enum> up_to(Enum last) {
  std::vector<Enum> values;
  for (int i = 0; i <= static_cast<int>(last); ++i) values.push_back(static_cast<Enum>(i));
  return values;
}

std::optional<Target> target_of(const Query& query) {
  if (!one_of(query.wave, 0, 32, 64)) refuse("--wave is 32 or 64, not {}", query.wave);
  if (query.target.empty() && !query.ptx.empty()) refuse("--ptx needs a target; name one with -t");
  if (query.target.empty()) return std::nullopt;
  return parse_target(query.target, query.ptx, static_cast<int>(query.wave));
}

std::vector<Elem> parse_types(const Query& query) {
  const std::optional<Target> target = target_of(query);
  // What AMD's mnemonics call fp8 and bf8 depends on the generation.
  const bool is_fnuz = target ? info(target->chip).generation == Generation::cdna3
                              : lower_case(query.generation) == name_of(Generation::cdna3);
  const std::pair<std::string_view, Elem> other_names[] = {
      {"i4", Elem::s4},
      {"i8", Elem::s8},
      {"i32", Elem::s32},
      {"fp16", Elem::f16},
      {"fp32", Elem::f32},
      {"fp64", Elem::f64},
      {"xf32", Elem::tf32},
      {"fp8", is_fnuz ? Elem::e4m3fnuz : Elem::e4m3},
      {"bf8", is_fnuz ? Elem::e5m2fnuz : Elem::e5m2},
      {"fp6", Elem::e2m3},
      {"bf6", Elem::e3m2},
      {"fp4", Elem::e2m1}};
  std::vector<Elem> types;
  for (const std::string_view name : split(query.type, ',')) {
    const auto* other =
        std::ranges::find(other_names, lower_case(name), [](auto& one) { return one.first; });
    types.push_back(other != std::end(other_names) ? other->second
                                                   : named("type", name, up_to(Elem::f64)));
  }
  return types;
}

/// Reads "16x8x16" or "m16n8k16". A dimension that is left out or written "?" is 0.
Shape parse_shape(const std::string& written) {
  const std::string text = lower_case(written);
  Shape shape;
  const std::array sizes{&shape.m, &shape.n, &shape.k};
  size_t next = 0;
  for (const char* at = text.data(); *at != '\0'; ++next) {
    if (const size_t letter = std::string_view("mnk").find(*at); letter != std::string_view::npos) {
      next = letter;
      ++at;
    } else if (next > 0 && *at == 'x') {
      ++at;
    }
    int size = 0;
    const char* end =
        one_of(*at, '?', '_') ? at + 1 : std::from_chars(at, text.data() + text.size(), size).ptr;
    if (next == sizes.size() || end == at || (size <= 0 && !one_of(*at, '?', '_'))) {
      refuse("cannot read the shape '{}'; write it as 16x8x16 or m16n8k16, with ? for any size",
             written);
    }
    *sizes[next] = size;
    at = end;
  }
  return shape;
}

/// Those of `forms` that are for the wave size, unless that is 0.
std::vector<const Form*> in_wave(std::vector<const Form*> forms, long wave) {
  std::erase_if(forms, [&](const Form* form) {
    return wave != 0 && (form->vendor() == Vendor::amd ? form->lanes : 32) != wave;
  });
  return forms;
}

const Form* best_of(const std::vector<const Form*>& forms, const Query& query) {
  Filter filter = filter_of(query);
  if (!filter.target || (!filter.type && !filter.product)) {
    refuse("--best needs a target and a type, as in -t sm_90a --type f16,f16,f32");
  }
  const auto ranked = [&](std::vector<const Form*> candidates) {
    std::erase_if(candidates, [&](const Form* form) {  // one type alone is that of the inputs
      return filter.type && form->find("d") != nullptr && form->shape.k > 0 &&
             !(holds(form->matrix("a"), *filter.type) && holds(form->matrix("b"), *filter.type));
    });
    return best_first(std::move(candidates));
  };
  if (const auto here = ranked(forms); !here.empty()) return here.front();

  const Target target = *std::exchange(filter.target, std::nullopt);
  const std::vector<const Form*> elsewhere = ranked(select(filter));
  const std::string what = formatted("such a product of {}", query.type);
  if (elsewhere.empty()) fail({}, "no chip has {}", what);
  fail({}, "{}", why_none_runs(what, elsewhere, target));
}

}  // namespace

Filter filter_of(const Query& query) {
  Filter wanted{.target = target_of(query), .shape = parse_shape(query.shape)};
  if (!query.generation.empty()) {
    wanted.generation = named("generation", query.generation, up_to(Generation::gfx125x));
  }
  if (!query.family.empty()) wanted.family = named("family", query.family, family_names());
  const std::vector<Elem> types = parse_types(query);
  if (types.size() == 1) wanted.type = types[0];
  if (types.size() == 3) wanted.product = ProductTypes{types[0], types[1], types[2]};
  if (types.size() == 2 || types.size() > 3)
    refuse("--type takes one type, or the three of A, B and D");
  return wanted;
}

std::vector<const Form*> forms_of(const Query& query) {
  std::vector<const Form*> kept = in_wave(select(filter_of(query)), query.wave);
  if (!query.vendor.empty()) {
    const Vendor wanted = named("vendor", query.vendor, up_to(Vendor::amd));
    std::erase_if(kept, [&](const Form* form) { return form->vendor() != wanted; });
  }
  return query.best ? std::vector{best_of(kept, query)} : kept;
}

std::vector<const Form*> forms_named(const std::string& name, const Query& query) {
  const std::vector<const Form*> all = look_up(name, target_of(query));
  std::vector<const Form*> kept = in_wave(all, query.wave);
  if (kept.empty()) fail({}, "{} does not run in waves of {}", all.front()->name, query.wave);

  const std::vector<Elem> types = parse_types(query);
  if (types.empty()) return kept;
  std::erase_if(kept, [&](const Form* form) {
    return !is_product(*form) || !holds(form->matrix("a"), types.front()) ||
           !holds(form->matrix("b"), types.size() > 1 ? types[1] : types[0]);
  });
  if (kept.empty())
    fail({}, "{} has no variant whose A and B are {}", all.front()->name, query.type);
  return kept;
}

}  // namespace warpmat::generate
