#include <algorithm>
#include <bit>
#include <span>
#include <utility>

#include "sim/read/lexer.h"
#include "support/few.h"
#include "support/text.h"

namespace warpmat::sim {
namespace {

constexpr uint64_t largest_variable = uint64_t{1} << 32;
constexpr int deepest_scope = 256;
constexpr size_t most_dimensions = 16;

std::optional<Space> space_of(std::string_view directive) {
  if (directive == ".global") return Space::global;
  if (directive == ".const") return Space::constant;
  if (directive == ".local") return Space::local;
  if (directive == ".shared") return Space::shared;
  if (directive == ".param") return Space::param;
  return std::nullopt;
}

bool starts_declaration(std::string_view directive) {
  return directive == ".reg" || space_of(directive);
}

/// A quoted string's contents. Only the escapes that paths need are undone.
std::string unquoted(std::string_view text) {
  std::string plain;
  for (size_t i = 1; i + 1 < text.size(); ++i) plain += text[text[i] == '\\' ? ++i : i];
  return plain;
}

class Reader {
 public:
  explicit Reader(const Source& source) : lexer_(source) {
    module_.file = source.name;
    module_.scopes.emplace_back();
  }

  Module read() && {
    header();
    while (lexer_.peek().kind != Token::Kind::end) {
      if (annotation()) continue;
      const bool is_extern = lexer_.take(".extern");
      while (one_of(lexer_.peek().text, ".visible", ".weak", ".common")) lexer_.take();
      if (one_of(lexer_.peek().text, ".entry", ".func")) {
        function();
      } else if (lexer_.take(".alias")) {
        alias();
      } else if (one_of(lexer_.peek().text, ".param", ".local")) {
        lexer_.reject(lexer_.peek().at, "a variable of this space belongs inside a function");
      } else if (space_of(lexer_.peek().text)) {
        declarations(0, is_extern);
      } else {
        lexer_.expected("a kernel, a function or a variable");
      }
    }
    return std::move(module_);
  }

 private:
  std::string_view name() { return lexer_.expect(Token::Kind::word, "a name").text; }

  void header() {
    lexer_.expect(".version");
    const Token number = lexer_.expect(Token::Kind::number, "a version");
    // What is older than the first version with matrix instructions reads like that one.
    const bool is_old = number.text.size() == 3 && number.text < name_of(ptx_versions.front());
    const std::optional version = is_old ? ptx_versions.front() : find_ptx_version(number.text);
    if (!version) {
      lexer_.reject(number.at, formatted("unknown PTX version {:.60}; the newest is {}",
                                         number.text, newest_ptx));
    }
    module_.version = *version;
    lexer_.expect(".target");
    module_.target_at = lexer_.peek().at;
    module_.target = name();
    while (lexer_.take(",")) name();
    const Position at = lexer_.peek().at;
    if (!lexer_.take(".address_size") || read_integer(lexer_) != 64) {
      lexer_.reject(at, "only PTX with `.address_size 64` runs");
    }
  }

  /// Reads a directive that does not change what the code does, if one comes next.
  bool annotation() {
    const int line = lexer_.peek().at.line;
    if (lexer_.take(".file")) {
      const auto number = static_cast<int>(read_integer(lexer_));
      std::string path = unquoted(lexer_.expect(Token::Kind::string, "a file name").text);
      if (lexer_.peek().kind == Token::Kind::string) path += '/' + unquoted(lexer_.take().text);
      module_.origin_files[number] = std::move(path);
      lexer_.skip_line(line);
    } else if (lexer_.take(".loc")) {
      for (int* part : {&origin_file_, &origin_.line, &origin_.column}) {
        *part = static_cast<int>(read_integer(lexer_));
      }
      if (lexer_.peek().text == ",") lexer_.skip_line(line);
    } else if (lexer_.take(".pragma")) {
      skip_past(";");
    } else if (lexer_.take(".section")) {
      skip_past("}");
    } else {
      return false;
    }
    return true;
  }

  void skip_past(std::string_view text) {
    while (lexer_.peek().kind != Token::Kind::end && lexer_.peek().text != text) lexer_.take();
    lexer_.expect(text);
  }

  void declare(int scope, std::string_view name, Symbol symbol, Position at) {
    if (!module_.scopes[scope].names.emplace(name, symbol).second) {
      lexer_.reject(at, formatted("'{}' is declared twice", name));
    }
  }

  int open_scope(int parent) {
    module_.scopes.push_back({.parent = parent});
    return static_cast<int>(module_.scopes.size()) - 1;
  }

  /// What comes before the names of a declaration.
  Variable attributes() {
    if (!starts_declaration(lexer_.peek().text)) lexer_.expected("a state space such as .param");
    Variable variable{.space = space_of(lexer_.take().text), .alignment = 0};
    uint64_t elements = 1;
    bool describes_pointee = false;
    while (lexer_.peek().kind == Token::Kind::directive) {
      const Token word = lexer_.take();
      if (const std::optional<Type> type = find_type(word.text.substr(1))) {
        variable.type = *type;
        variable.bytes = type->bytes();
      } else if (word.text == ".align") {
        const uint64_t alignment = read_integer(lexer_);
        if (!std::has_single_bit(alignment) || alignment > (1 << 20)) {
          lexer_.reject(word.at, "an alignment is a power of two, up to 1048576");
        }
        if (!describes_pointee) variable.alignment = alignment;
      } else if (one_of(word.text, ".v2", ".v4", ".v8") && variable.space) {
        elements = word.text[2] - '0';
      } else if (word.text == ".attribute") {
        skip_past(")");
      } else if (word.text == ".ptr" || (describes_pointee && space_of(word.text))) {
        describes_pointee = true;
      } else {
        lexer_.reject(word.at, formatted("the simulator does not cover {} here", word.text));
      }
    }
    if (variable.bytes == 0) lexer_.expected("a type");
    variable.bytes *= elements;
    variable.alignment = std::max(variable.alignment, std::bit_ceil(variable.bytes));
    return variable;
  }

  /// Declares one name with its dimensions and initial value, and returns its index.
  size_t variable(Variable variable, int scope) {
    variable.at = lexer_.peek().at;
    variable.name = name();
    std::vector<uint64_t> sizes;
    while (lexer_.take("[")) {
      sizes.push_back(lexer_.peek().text == "]" ? 0 : read_integer(lexer_));
      lexer_.expect("]");
    }
    if (sizes.size() > most_dimensions) lexer_.reject(variable.at, "too many dimensions");
    variable.is_array = !sizes.empty();
    std::optional<Operand> initial;
    if (lexer_.take("=")) initial = read_operand(lexer_);
    if (initial && variable.is_array && sizes[0] == 0) sizes[0] = initial->items.size();
    if (const uint64_t lanes = variable.bytes / variable.type.bytes(); lanes > 1) {
      sizes.push_back(lanes);
    }
    variable.bytes = variable.type.bytes();
    for (const uint64_t size : sizes) {
      variable.bytes *= size;
      if (size >= largest_variable || variable.bytes >= largest_variable) {
        lexer_.reject(variable.at, "a variable is smaller than 4 GiB");
      }
    }
    if (initial) spread(variable, *initial, sizes, 0, variable.bytes);

    const size_t index = module_.variables.size();
    const Symbol* earlier = scope == 0 ? module_.find(variable.name, 0) : nullptr;
    if (earlier != nullptr && earlier->kind == Symbol::Kind::variable &&
        module_.variables[earlier->index].is_extern) {
      module_.scopes[0].names.erase(variable.name);
    }
    declare(scope, variable.name,
            variable.space ? Symbol{Symbol::Kind::variable, index}
                           : Symbol{Symbol::Kind::reg, static_cast<size_t>(variable.type.bits())},
            variable.at);
    module_.variables.push_back(std::move(variable));
    return index;
  }

  /// Gives each value of a nested list its place among the `bytes` at `offset`.
  void spread(Variable& variable, Operand& value, std::span<const uint64_t> sizes, uint64_t offset,
              uint64_t bytes) const {
    if ((value.kind == Operand::Kind::list) == sizes.empty() ||
        (!sizes.empty() && value.items.size() > sizes[0])) {
      lexer_.reject(value.at, formatted("this value does not have the shape of {}", variable.name));
    }
    if (sizes.empty()) {
      variable.initial.emplace_back(offset, std::move(value));
      return;
    }
    for (Operand& item : value.items) {
      spread(variable, item, sizes.subspan(1), offset, bytes / sizes[0]);
      offset += bytes / sizes[0];
    }
  }

  void declarations(int scope, bool is_extern) {
    Variable common = attributes();
    common.is_extern = is_extern;
    do {
      if (common.space) {
        variable(common, scope);
        continue;
      }
      const Position at = lexer_.peek().at;
      const std::string_view stem = name();
      Symbol symbol{Symbol::Kind::reg, static_cast<size_t>(common.type.bits())};
      if (lexer_.take("<")) {
        symbol.count = read_integer(lexer_);
        lexer_.expect(">");
        module_.scopes[scope].register_ranges[stem] = symbol;
      } else {
        declare(scope, stem, symbol, at);
      }
    } while (lexer_.take(","));
    lexer_.expect(";");
  }

  std::vector<size_t> parameters(int scope) {
    std::vector<size_t> list;
    if (!lexer_.take("(") || lexer_.take(")")) return list;
    do {
      if (!one_of(lexer_.peek().text, ".param", ".reg")) lexer_.expected(".param");
      list.push_back(variable(attributes(), scope));
    } while (lexer_.take(","));
    lexer_.expect(")");
    return list;
  }

  Dim3 dimensions() {
    std::array<uint32_t, 3> sizes{1, 1, 1};
    for (uint32_t& size : sizes) {
      if (lexer_.peek().kind != Token::Kind::number) break;
      size = std::clamp<uint64_t>(read_integer(lexer_), 1, 1 << 20);
      lexer_.take(",");
    }
    return {sizes[0], sizes[1], sizes[2]};
  }

  void function() {
    Function function{.is_kernel = lexer_.take().text == ".entry", .scope = open_scope(0)};
    if (lexer_.take(".attribute")) skip_past(")");
    function.results = parameters(function.scope);
    function.at = lexer_.peek().at;
    function.name = name();
    function.parameters = parameters(function.scope);
    while (lexer_.peek().kind == Token::Kind::directive) {
      if (annotation()) continue;
      const std::string_view directive = lexer_.take().text;
      const Dim3 size = dimensions();
      if (directive == ".reqntid") function.required_block = size;
      if (directive == ".maxntid") function.largest_block = size;
      if (directive == ".reqnctapercluster") function.required_cluster = size;
    }
    if (!lexer_.take(";")) body(function);

    const Symbol* earlier = module_.find(function.name, 0);
    if (earlier != nullptr && earlier->kind == Symbol::Kind::function) {
      Function& first = module_.functions[earlier->index];
      if (!function.has_body) return;
      if (!first.has_body) return void(first = std::move(function));
    }
    declare(0, function.name, {Symbol::Kind::function, module_.functions.size()}, function.at);
    module_.functions.push_back(std::move(function));
  }

  void alias() {
    const std::string_view second_name = name();
    lexer_.expect(",");
    const Position at = lexer_.peek().at;
    const Symbol* aliasee = module_.find(name(), 0);
    if (aliasee == nullptr) lexer_.reject(at, "this name is not declared");
    const auto function_of = [&](const Symbol& symbol) {
      return symbol.kind == Symbol::Kind::function ? &module_.functions[symbol.index] : nullptr;
    };
    const Function* function = function_of(*aliasee);
    if (function == nullptr || function->is_kernel) lexer_.reject(at, "an alias is for a .func");
    if (const Symbol* taken = module_.find(second_name, 0)) {
      const Function* other = function_of(*taken);
      if (other == nullptr || other->has_body || other->is_kernel)
        lexer_.reject(at, "the alias must be a .func that has no body");
    }
    module_.scopes[0].names[second_name] = *aliasee;
    lexer_.expect(";");
  }

  void body(Function& function) {
    function.has_body = true;
    lexer_.expect("{");
    bool has_label = false;
    const auto add = [&](Statement statement) {
      statement.has_label = std::exchange(has_label, false);
      statement.origin_file = origin_file_;
      statement.origin = origin_;
      function.body.push_back(std::move(statement));
    };
    origin_file_ = 0;
    for (int scope = function.scope, depth = 1; depth > 0;) {
      const Token first = lexer_.peek();
      if (annotation() || lexer_.take(";")) continue;
      if (lexer_.take("{")) {
        if (++depth > deepest_scope) lexer_.reject(first.at, "braces are nested too deeply");
        scope = open_scope(scope);
      } else if (lexer_.take("}")) {
        if (--depth == 0) add({.opcode = "ret", .scope = scope, .text = "}", .at = first.at});
        scope = module_.scopes[scope].parent;
      } else if (const bool is_extern = lexer_.take(".extern");
                 is_extern || starts_declaration(first.text)) {
        declarations(scope, is_extern);
      } else {
        Statement statement{.scope = scope, .at = first.at};
        if (lexer_.take("@")) statement.guard = read_operand(lexer_);
        statement.opcode = lexer_.expect(Token::Kind::word, "an instruction").text;
        if (!statement.guard && lexer_.take(":")) {
          has_label |= label(first, scope, function.body.size());
          continue;
        }
        if (lexer_.peek().text != ";") statement.operands = operands();
        statement.text = {first.text.begin(), lexer_.peek().text.begin()};
        lexer_.expect(";");
        add(std::move(statement));
      }
    }
  }

  std::vector<Operand> operands() {
    std::vector<Operand> list;
    list.reserve(4);
    do {
      list.push_back(read_operand(lexer_));
    } while (lexer_.take(","));
    return list;
  }

  /// Declares what follows "name:", and says whether that is code.
  bool label(const Token& name, int scope, size_t statement) {
    if (lexer_.take(".branchtargets")) {
      declare(scope, name.text, {Symbol::Kind::label_list, module_.label_lists.size()}, name.at);
      module_.label_lists.push_back(operands());
      return false;
    }
    if (one_of(lexer_.peek().text, ".callprototype", ".calltargets")) {
      skip_past(";");
      return false;
    }
    declare(scope, name.text, {Symbol::Kind::label, statement}, name.at);
    return true;
  }

  Lexer lexer_;
  Module module_;
  int origin_file_ = 0;
  Position origin_;
};

}  // namespace

Module read_ptx(const Source& source) { return Reader(source).read(); }

}  // namespace warpmat::sim
