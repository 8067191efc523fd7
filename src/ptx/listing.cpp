#include "ptx/listing.h"

#include <algorithm>
#include <utility>

namespace warpmat::ptx {
namespace {

using Edge = Listing::Edge;
using Line = Listing::Line;

constexpr uint32_t nowhere = UINT32_MAX;

/// Registers that have been given one name. Blocks are in reverse postorder, so the first mention
/// is a write, and the only way to earlier text is a backward edge.
struct Group {
  uint32_t parent = 0;
  uint32_t first = nowhere, last = 0;  ///< `last` leaves out the moves that write a phi
  uint32_t latest_start = 0;           ///< the highest `first` of its registers
  uint32_t loop_end = 0;               ///< of the last loop that carries it
  uint32_t heir = 0;                   ///< the last phi after a branch to have joined it
  /// Where the last two blocks with a forward edge into it end.
  uint32_t latest_edge = nowhere, earlier_edge = nowhere;
  bool is_loop_phi = false;
};

class Coalescer {
 public:
  explicit Coalescer(Listing& listing) : listing_(listing), groups_(listing.is_needed.size()) {}

  void run() {
    measure();
    for (const Edge& edge : listing_.edges) {
      if (edge.is_only_latch)
        for_moves(edge, [&](const Line& move) { join_around_loop(edge, move); });
    }
    for (const Edge& edge : listing_.edges) {
      if (!edge.is_backward)
        for_moves(edge, [&](const Line& move) { join_after_branch(edge, move); });
    }
    for (const Edge& edge : listing_.edges) settle(edge);
    for (Listing::Mention& mention : listing_.mentions) mention.id = root(mention.id);
  }

 private:
  uint32_t target(const Line& move) const { return listing_.mentions[move.first_position].id; }
  /// 0 for a constant.
  uint32_t source(const Line& move) const {
    return move.end_position - move.first_position == 2
               ? listing_.mentions[move.first_position + 1].id
               : 0;
  }

  uint32_t root(uint32_t id) {
    uint32_t top = id;
    while (groups_[top].parent != 0) top = groups_[top].parent;
    while (id != top) id = std::exchange(groups_[id].parent, top);
    return top;
  }

  template <class Visit>
  void for_moves(const Edge& edge, Visit&& visit) {
    for (uint32_t i = edge.first_line; i < edge.end_line; ++i) {
      if (!listing_.lines[i].is_dropped) visit(listing_.lines[i]);
    }
  }

  void measure() {
    std::vector<bool> writes_phi(listing_.mentions.size());
    for (const Edge& edge : listing_.edges) {
      if (edge.is_backward) loops_.push_back(&edge);
      for_moves(edge, [&](const Line& move) {
        writes_phi[move.first_position] = true;
        Group& phi = groups_[target(move)];
        if (!edge.is_backward) {
          phi.earlier_edge = std::exchange(phi.latest_edge, edge.end_position);
          return;
        }
        phi.first = edge.header - 1;  // even if it starts undefined
        phi.loop_end = edge.end_position;
        phi.is_loop_phi = true;
      });
    }
    std::ranges::sort(loops_, {}, &Edge::header);

    // An instruction reads before it writes, so all that a line mentions is at its first position.
    auto line = listing_.lines.begin();
    for (uint32_t i = 0; i < listing_.mentions.size(); ++i) {
      while (line != listing_.lines.end() && line->end_position <= i) ++line;
      const bool is_in_line = line != listing_.lines.end() && line->first_position <= i;
      if (is_in_line && line->is_dropped) continue;
      const uint32_t position = is_in_line ? line->first_position : i;
      Group& group = groups_[listing_.mentions[i].id];
      group.first = std::min(group.first, position);
      group.latest_start = group.first;
      if (!writes_phi[i]) group.last = position;
    }
  }

  /// The last position from which a read of a loop's phi can be reached, within one trip.
  uint32_t last_need(const Edge& loop, uint32_t phi) {
    constexpr int most_inner_loops = 64;
    uint32_t reach = groups_[root(phi)].last;
    auto other = std::ranges::lower_bound(loops_, loop.header, {}, &Edge::header);
    for (int count = 0; other != loops_.end() && (*other)->header <= reach; ++other) {
      if (++count > most_inner_loops) return nowhere;
      if (*other != &loop) reach = std::max(reach, (*other)->end_position);
    }
    return reach;
  }

  void join(uint32_t kept, uint32_t other) {
    Group &a = groups_[kept], &b = groups_[other];
    b.parent = kept;
    a.first = std::min(a.first, b.first);
    a.last = std::max(a.last, b.last);
    a.latest_start = std::max(a.latest_start, b.latest_start);
    a.loop_end = std::max(a.loop_end, b.loop_end);
  }

  /// The value for the next trip can be made in place, if this trip's is no longer wanted by then.
  void join_around_loop(const Edge& loop, const Line& move) {
    const uint32_t phi = root(target(move)), value = root(source(move));
    if (value == 0 || value == phi) return;
    const uint32_t made = groups_[value].first;
    if (made >= loop.header && last_need(loop, phi) <= made) join(phi, value);
  }

  /// The value on the last edge into a phi can be made in place, if that starts after the other
  /// edges have been taken, and nothing overwrites it after this one.
  void join_after_branch(const Edge& edge, const Line& move) {
    const Group& own = groups_[target(move)];
    const uint32_t phi = root(target(move)), value = root(source(move));
    if (value == 0 || value == phi || own.is_loop_phi || own.latest_edge != edge.end_position)
      return;
    const Group& made = groups_[value];
    const bool is_unclaimed = made.heir == 0 || made.heir == source(move);
    const bool is_overwritten =
        made.loop_end > edge.end_position || made.latest_start > move.first_position;
    if (made.first < own.earlier_edge || is_overwritten || !is_unclaimed) return;
    join(phi, value);
    groups_[phi].heir = target(move);
  }

  void settle(const Edge& edge) {
    bool spoils_exit = !edge.is_only_latch;
    for_moves(edge, [&](Line& move) {
      move.is_dropped = root(target(move)) == root(source(move));
      if (!move.is_dropped && edge.has_two_forms)
        spoils_exit |= last_need(edge, target(move)) > move.first_position;
    });
    if (!edge.has_two_forms) return;
    listing_.lines[edge.first_line - 1].is_dropped = listing_.lines[edge.end_line].is_dropped =
        !spoils_exit;
    listing_.lines[edge.end_line + 1].is_dropped = spoils_exit;
  }

  Listing& listing_;
  std::vector<Group> groups_;
  std::vector<const Edge*> loops_;
};

}  // namespace

void drop_unneeded(Listing& listing) {
  // A register is written before it is read, so one sweep from the end finds all that is needed.
  for (size_t i = listing.lines.size(); i-- > 0;) {
    Line& line = listing.lines[i];
    line.is_dropped =
        !line.is_forced && listing.is_needed[listing.mentions[line.first_position].id] == 0;
    if (line.is_dropped) continue;
    for (uint32_t position = line.first_position; position < line.end_position; ++position) {
      listing.is_needed[listing.mentions[position].id] = 1;
    }
  }
}

void coalesce(Listing& listing) {
  if (!listing.edges.empty()) Coalescer(listing).run();
}

}  // namespace warpmat::ptx
