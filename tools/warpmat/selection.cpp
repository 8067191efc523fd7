#include "selection.h"

#include <algorithm>
#include <charconv>

#include "catalog/catalog.h"
#include "support/error.h"

namespace warpmat::tools {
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

std::vector<Elem> parse_types(std::string_view text) {
  constexpr std::pair<std::string_view, Elem> other_names[] = {
      {"i4", Elem::s4},    {"i8", Elem::s8},    {"i32", Elem::s32},   {"fp16", Elem::f16},
      {"fp32", Elem::f32}, {"fp64", Elem::f64}, {"xf32", Elem::tf32}, {"fp8", Elem::e4m3},
      {"bf8", Elem::e5m2}, {"fp6", Elem::e2m3}, {"bf6", Elem::e3m2},  {"fp4", Elem::e2m1}};
  std::vector<Elem> types;
  for (const std::string_view name : split(text, ',')) {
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

}  // namespace

void Selection::declare_target(Command& command) {
  command.option("-t,--target", target, "Only what this chip has: sm_90a, gfx942, ...");
  command.option("--ptx", ptx, "Only what it has in this PTX version");
  command.option("--wave", wave, "On AMD, only what runs in waves of 32 or of 64");
}

void Selection::declare_filters(Command& command) {
  declare_target(command);
  command.option("--vendor", vendor, "nvidia or amd");
  command.option("--generation", generation,
                 "Only what a generation has: hopper, cdna3, rdna4, ...");
  command.option("--family", family, "mma, mma.sp, wmma, wgmma, tcgen05, mfma, ...");
  command.option("--type", type, "A type that a matrix has, or those of a product: A,B,D");
  command.option("--shape", shape, "MxNxK, with ? for any size");
}

std::optional<Target> Selection::parsed_target() const {
  if (!one_of(wave, 0, 32, 64)) refuse("--wave is 32 or 64, not {}", wave);
  if (target.empty() && !ptx.empty()) refuse("--ptx needs a target; name one with -t");
  if (target.empty()) return std::nullopt;
  return parse_target(target, ptx, static_cast<int>(wave));
}

Filter Selection::filter() const {
  Filter wanted{.target = parsed_target(), .shape = parse_shape(shape)};
  if (!generation.empty())
    wanted.generation = named("generation", generation, up_to(Generation::gfx125x));
  if (!family.empty()) wanted.family = named("family", family, family_names());
  const std::vector<Elem> types = parse_types(type);
  if (types.size() == 1) wanted.type = types[0];
  if (types.size() == 3) wanted.product = ProductTypes{types[0], types[1], types[2]};
  if (types.size() == 2 || types.size() > 3)
    refuse("--type takes one type, or the three of A, B and D");
  return wanted;
}

std::vector<const Form*> Selection::in_wave(std::vector<const Form*> forms) const {
  std::erase_if(forms, [&](const Form* form) {
    return wave != 0 && (form->vendor() == Vendor::amd ? form->lanes : 32) != wave;
  });
  return forms;
}

std::vector<const Form*> Selection::forms() const {
  std::vector<const Form*> kept = in_wave(select(filter()));
  if (vendor.empty()) return kept;
  const Vendor wanted = named("vendor", vendor, up_to(Vendor::amd));
  std::erase_if(kept, [&](const Form* form) { return form->vendor() != wanted; });
  return kept;
}

std::vector<const Form*> Selection::forms_named(const std::string& name) const {
  const std::vector<const Form*> all = look_up(name, parsed_target());
  std::vector<const Form*> kept = in_wave(all);
  if (kept.empty()) fail({}, "{} does not run in waves of {}", all.front()->name, wave);

  const std::vector<Elem> types = parse_types(type);
  if (types.empty()) return kept;
  std::erase_if(kept, [&](const Form* form) {
    return form->find("b") == nullptr || !holds(*form->find("a"), types.front()) ||
           !holds(*form->find("b"), types.size() > 1 ? types[1] : types[0]);
  });
  if (kept.empty()) fail({}, "{} has no variant whose A and B are {}", all.front()->name, type);
  return kept;
}

}  // namespace warpmat::tools
