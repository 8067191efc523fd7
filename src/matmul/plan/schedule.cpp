#include "matmul/plan/schedule.h"

#include <algorithm>
#include <charconv>

#include "support/error.h"

namespace warpmat::matmul {
namespace {

constexpr int largest_setting = 4096;

/// Reads "128x64" into the first of `fields`, of which at least `fewest` must be given.
void read_numbers(std::string_view part, std::initializer_list<int*> fields, size_t fewest,
                  std::string_view example) {
  const std::vector<std::string_view> words = split(part.substr(part.find('=') + 1), 'x');
  bool is_valid = words.size() >= fewest && words.size() <= fields.size();
  for (size_t i = 0; is_valid && i < words.size(); ++i) {
    int& field = *fields.begin()[i];
    const auto [end, error] = std::from_chars(words[i].begin(), words[i].end(), field);
    is_valid =
        error == std::errc() && end == words[i].end() && field >= 1 && field <= largest_setting;
  }
  if (!is_valid) {
    refuse("'{}' in the schedule should be like {}, with numbers from 1 to {}", part, example,
           largest_setting);
  }
}

}  // namespace

std::string name_of(const Schedule& schedule) {
  const auto& [kind, m, n, k, warps_m, warps_n, stages, splits, cluster, processors] = schedule;
  const std::string common =
      formatted("{},tile={}x{}x{},stages={},split={}", *kind, m, n, k, stages, splits);
  return kind == Kind::staged
             ? formatted("{},warps={}x{}", common, warps_m, warps_n)
             : formatted("{},cluster={},processors={}", common, cluster, processors);
}

Schedule parse_schedule(std::string_view text) {
  Schedule wanted;
  std::string plain = lower_case(text);
  std::ranges::replace(plain, ' ', ',');
  for (const std::string_view part : split(plain, ',')) {
    const std::string_view key = part.substr(0, part.find('='));
    constexpr std::array kinds{Kind::staged, Kind::wgmma, Kind::tcgen05};
    const auto* kind = std::ranges::find(kinds, part, [](Kind one) { return name_of(one); });
    if (kind != kinds.end()) {
      wanted.kind = *kind;
    } else if (key == "tile") {
      read_numbers(part, {&wanted.m, &wanted.n, &wanted.k}, 2, "tile=128x128 or tile=128x128x32");
    } else if (key == "warps") {
      read_numbers(part, {&wanted.warps_m, &wanted.warps_n}, 2, "warps=2x4");
    } else if (key == "stages") {
      read_numbers(part, {&wanted.stages}, 1, "stages=4");
    } else if (key == "split") {
      read_numbers(part, {&wanted.splits}, 1, "split=8");
    } else if (key == "cluster") {
      read_numbers(part, {&wanted.cluster}, 1, "cluster=2");
    } else if (key == "processors") {
      read_numbers(part, {&wanted.processors}, 1, "processors=114");
    } else {
      refuse(
          "a schedule has no '{}'; it takes staged, wgmma or tcgen05, and tile=, warps=, stages=, "
          "split=, cluster= and processors=",
          part);
    }
  }
  return wanted;
}

}  // namespace warpmat::matmul
