#include <algorithm>
#include <array>

#include "generate/picture.h"
#include "generate/words.h"

namespace warpmat::generate {
namespace {

using namespace catalog;
using enum Picture::Home;

/// Pale enough for black text. Neighbouring lanes differ, and a group of four never looks like the
/// next.
constexpr std::array<uint32_t, 8> palette{0xaec7f2, 0xffd29c, 0xb5e3b0, 0xf7b6c2,
                                          0xd5c2f0, 0xf2eca0, 0xa8e3e0, 0xdcd0c4};

struct Cell {
  const Place* place;
  std::string label;
  uint32_t colour;
  std::span<const Place> holders;
};

std::string_view legend(const Picture& picture) {
  switch (picture.home) {
    case registers: return picture.slot_bits < 32 ? "lane:register.part" : "lane:register";
    case row_addresses: return "the lane that gives the row's address";
    case tensor_memory:
      return picture.slot_bits < 32 ? "lane:column.part of tensor memory"
                                    : "lane:column of tensor memory";
    case shared_memory: return "bytes from the start; a colour is 16 bytes of the banks";
  }
  return "";
}

std::string label(const Picture& picture, const Place& place, Sign sign) {
  std::string text = std::to_string(picture.home == shared_memory ? place.reg : place.lane);
  if (one_of(picture.home, registers, tensor_memory)) (text += ':') += std::to_string(place.reg);
  if (picture.slot_bits < 32) (text += '.') += std::to_string(place.bit_lo / picture.slot_bits);
  if (sign.dropped) text = formatted("|{}|", text);
  if (sign.flipped) text.insert(0, "-");
  return text;
}

/// One for each element. Where several places hold it, the label is the first and a plus.
std::vector<Cell> cells_of(const Picture& picture) {
  std::vector<Cell> cells;
  cells.reserve(picture.places.size());
  for (size_t i = 0; i < picture.places.size(); ++i) {
    const Place& place = picture.places[i];
    const Place* last = cells.empty() ? nullptr : cells.back().place;
    if (last != nullptr && last->block == place.block && last->row == place.row &&
        last->col == place.col) {
      if (cells.back().holders.size() == 1) cells.back().label += '+';
      cells.back().holders = {last, &place + 1};
      continue;
    }
    const int hue = picture.home == shared_memory ? place.reg / 16 : place.lane + place.lane / 8;
    cells.push_back({&place,
                     label(picture, place, picture.signs[i]),
                     palette[hue % palette.size()],
                     {&place, 1}});
  }
  return cells;
}

size_t widest_label(const std::vector<Cell>& cells) {
  return std::ranges::max_element(cells, {}, [](const Cell& cell) { return cell.label.size(); })
      ->label.size();
}

std::string element_in_words(const Picture& picture, const Place& place) {
  const bool has_blocks = picture.places.back().block > 0;
  return formatted("{}row {}, col {}", has_blocks ? formatted("block {}, ", place.block) : "",
                   place.row, place.col);
}

std::string place_in_words(const Picture& picture, const Place& place) {
  if (picture.home == row_addresses) return formatted("lane {}", place.lane);
  const std::string where =
      picture.home == shared_memory
          ? formatted("byte {}", place.reg)
          : formatted("lane {}, {} {}", place.lane,
                      picture.home == registers ? "register" : "column", place.reg);
  return formatted("{}, bits {}-{}", where, place.bit_lo, place.bit_hi);
}

}  // namespace

std::string table(const Picture& picture, bool coloured) {
  const std::vector<Cell> cells = cells_of(picture);
  const Place& last = picture.places.back();
  const size_t width = std::max<size_t>(widest_label(cells), 3) + 1;
  std::string text = formatted("{}\nEach cell is {}.", picture.title, legend(picture));
  for (const Cell& cell : cells) {
    const Place& at = *cell.place;
    if (at.row == 0 && at.col == 0) {
      text += last.block > 0 ? formatted("\n\nblock {}\n    ", at.block) : "\n\n    ";
      for (int col = 0; col <= last.col; ++col) text += formatted("{:>{}}", col, width);
    }
    if (at.col == 0) text += formatted("\n{:>3} ", at.row);
    if (coloured) {
      text += formatted("\x1b[30;48;2;{};{};{}m", cell.colour >> 16, cell.colour >> 8 & 255,
                        cell.colour & 255);
    }
    text.append(width - cell.label.size(), ' ') += cell.label;
    if (coloured && at.col == last.col) text += "\x1b[0m";
  }
  return text + "\n";
}

std::string svg(const Picture& picture) {
  const std::vector<Cell> cells = cells_of(picture);
  const Place& last = picture.places.back();
  constexpr int margin = 36, top = 52, height = 22, gap = 30;
  const int width = std::max(28, 7 * static_cast<int>(widest_label(cells)) + 10);
  const int block_height = (last.row + 1) * height + gap;
  const int total_width =
      std::max<int>(margin + (last.col + 1) * width, 8 * std::ssize(picture.title)) + 20;

  std::string text = formatted(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" )"
      R"(font-family="ui-monospace,Menlo,Consolas,monospace" font-size="11" text-anchor="middle">)"
      "\n"
      R"(<rect width="100%" height="100%" fill="#fff"/>)"
      "\n"
      R"(<text x="10" y="20" font-size="13" font-weight="bold" text-anchor="start">{2}</text>)"
      "\n"
      R"(<text x="10" y="38" fill="#555" text-anchor="start">Each cell is {3}.</text>)"
      "\n",
      std::max(total_width, 480), top + (last.block + 1) * block_height, picture.title,
      legend(picture));
  const auto heading = [&](int x, int y, const auto& content) {
    text += formatted(R"(<text x="{}" y="{}" fill="#555">{}</text>)"
                      "\n",
                      x, y, content);
  };
  for (const Cell& cell : cells) {
    const Place& at = *cell.place;
    const int x = margin + at.col * width;
    const int y = top + at.block * block_height + (at.row + 1) * height;
    if (at.row == 0 && at.col == 0 && last.block > 0)
      heading(margin / 2, y - 6, formatted("b{}", at.block));
    if (at.row == 0) heading(x + width / 2, y - 6, at.col);
    if (at.col == 0) heading(margin / 2, y + 15, at.row);
    text += formatted(
        R"(<g><title>{}: {}</title><rect x="{}" y="{}" width="{}" height="{}" fill="#{:06x}" )"
        R"(stroke="#fff"/><text x="{}" y="{}">{}</text></g>)"
        "\n",
        element_in_words(picture, at),
        joined(cell.holders, "; ", [&](const Place& one) { return place_in_words(picture, one); }),
        x, y, width, height, cell.colour, x + width / 2, y + 15, cell.label);
  }
  return text + "</svg>\n";
}

std::string sentences(const Picture& picture) {
  return joined(picture.places, "", [&](const Place& place) {
    return formatted("{}: {}\n", element_in_words(picture, place), place_in_words(picture, place));
  });
}

std::string csv(const Picture& picture) {
  const bool has_lanes = picture.home != shared_memory;
  return formatted("block,row,col,{},bit_lo,bit_hi\n", has_lanes ? "lane,register" : "byte") +
         joined(picture.places, "", [&](const Place& at) {
           return has_lanes ? formatted("{},{},{},{},{},{},{}\n", at.block, at.row, at.col, at.lane,
                                        at.reg, at.bit_lo, at.bit_hi)
                            : formatted("{},{},{},{},{},{}\n", at.block, at.row, at.col, at.reg,
                                        at.bit_lo, at.bit_hi);
         });
}

std::string json(const Picture& picture) {
  const auto object = [&](const Place& at) {
    const std::string where = picture.home == shared_memory
                                  ? formatted(R"("byte":{})", at.reg)
                                  : formatted(R"("lane":{},"register":{})", at.lane, at.reg);
    return formatted(R"({{"block":{},"row":{},"col":{},{},"bit_lo":{},"bit_hi":{}}})", at.block,
                     at.row, at.col, where, at.bit_lo, at.bit_hi);
  };
  return "[\n" + joined(picture.places, ",\n", object) + "\n]\n";
}

}  // namespace warpmat::generate
