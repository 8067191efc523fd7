#include "sim/decode/block_order.h"

#include <algorithm>
#include <span>

#include "support/few.h"

namespace warpmat::sim {
namespace {

using Node = uint32_t;

/// Loops that are nested deeper keep the order of a depth-first search.
constexpr int deepest_loop = 32;

/// Orders the strongly connected parts of a graph, and then, without its header, each part's
/// inside.
class Orderer {
 public:
  explicit Orderer(std::vector<std::vector<Node>> successors)
      : successors_(std::move(successors)),
        predecessors_(successors_.size()),
        marks_(successors_.size()),
        ranks_(successors_.size()) {
    for (Node from = 0; from < successors_.size(); ++from) {
      for (const Node to : successors_[from]) predecessors_[to].push_back(from);
    }
  }

  std::vector<uint32_t> ranks() && {
    order(search(0, successors_, 0, ++last_mark_), 0);
    return std::move(ranks_);
  }

 private:
  /// The nodes marked `from` that `start` reaches, in reverse postorder. It marks them `to`.
  std::vector<Node> search(Node start, const std::vector<std::vector<Node>>& edges, int from,
                           int to) {
    std::vector<Node> finished;
    std::vector<std::pair<Node, size_t>> stack{{start, 0}};
    marks_[start] = to;
    while (!stack.empty()) {
      auto& [node, edge] = stack.back();
      if (edge == edges[node].size()) {
        finished.push_back(node);
        stack.pop_back();
      } else if (const Node next = edges[node][edge++]; marks_[next] == from) {
        marks_[next] = to;
        stack.emplace_back(next, 0);
      }
    }
    std::ranges::reverse(finished);
    return finished;
  }

  /// Kosaraju's second pass, over nodes in reverse postorder that share a mark.
  void order(std::span<const Node> nodes, int depth) {
    const int mark = marks_[nodes.front()];
    for (const Node header : nodes) {
      if (marks_[header] != mark) continue;
      const int loop_mark = ++last_mark_;
      const size_t size =
          depth < deepest_loop ? search(header, predecessors_, mark, loop_mark).size() : 1;
      ranks_[header] = next_rank_++;
      if (size == 1) continue;
      const std::vector<Node> body = search(header, successors_, loop_mark, ++last_mark_);
      marks_[header] = loop_mark;
      order(std::span(body).subspan(1), depth + 1);
    }
  }

  std::vector<std::vector<Node>> successors_, predecessors_;
  std::vector<int> marks_;
  std::vector<uint32_t> ranks_;
  int last_mark_ = 0;
  uint32_t next_rank_ = 0;
};

bool is_jump(const Statement& statement) {
  return one_of(statement.opcode.substr(0, statement.opcode.find('.')), "bra", "brx", "ret", "exit",
                "trap");
}

}  // namespace

std::vector<uint32_t> rank_statements(const Module& module, const Function& function) {
  const std::vector<Statement>& body = function.body;
  std::vector<Node> block_of(body.size());
  for (size_t i = 1; i < body.size(); ++i) {
    block_of[i] = block_of[i - 1] + (body[i].has_label || is_jump(body[i - 1]) ? 1 : 0);
  }

  std::vector<std::vector<Node>> successors(block_of.back() + 1);
  for (size_t i = 0; i + 1 < body.size(); ++i) {
    if (block_of[i] == block_of[i + 1]) continue;
    std::vector<Node>& next = successors[block_of[i]];
    const auto find = [&](const Operand& operand, Symbol::Kind kind) {
      const Symbol* symbol =
          operand.name.empty() ? nullptr : module.find(operand.name, body[i].scope);
      return symbol != nullptr && symbol->kind == kind ? symbol : nullptr;
    };
    if (is_jump(body[i]) && !body[i].operands.empty()) {
      std::span<const Operand> targets(&body[i].operands.back(), 1);
      if (const Symbol* list = find(targets[0], Symbol::Kind::label_list)) {
        targets = module.label_lists[list->index];
      }
      for (const Operand& target : targets) {
        if (const Symbol* label = find(target, Symbol::Kind::label))
          next.push_back(block_of[label->index]);
      }
    }
    if (!is_jump(body[i]) || body[i].guard) next.push_back(block_of[i + 1]);
  }

  const std::vector<uint32_t> ranks = Orderer(std::move(successors)).ranks();
  for (Node& block : block_of) block = ranks[block];
  return block_of;
}

}  // namespace warpmat::sim
