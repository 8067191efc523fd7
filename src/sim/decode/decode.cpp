#include "sim/decode/decode.h"

#include <algorithm>

#include "sim/decode/accumulators.h"
#include "sim/decode/block_order.h"
#include "sim/instructions/instructions.h"
#include "support/error.h"
#include "target/availability.h"

namespace warpmat::sim {
namespace {

/// Whether code for `written` runs on `chip`.
bool runs_on(Chip written, Chip chip) {
  if (vendor_of(written) == Vendor::amd) return written == chip;
  if (info(written).features == Features::portable) return since(written).has(chip);
  if (info(written).features == Features::specific) return written == chip;
  return (families_of({written}) & since(written)).has(chip);
}

/// What the module's instructions are checked against: its own .target and .version.
Target declared_target(const Module& module, const Target& target) {
  const Location where = module.locate(module.target_at);
  std::optional<Chip> written = find_chip(module.target);
  const bool is_before_volta =
      module.target.size() == 5 && module.target > "sm_1" && module.target < "sm_7";
  if (is_before_volta) written = Chip::sm_70;
  if (!written) fail(where, "unknown target '{:.60}'", module.target);
  if (!runs_on(*written, target.chip)) {
    fail(where, "this PTX is for {}, and does not run on {}; use -t {}", module.target, target.chip,
         *written);
  }
  if (vendor_of(*written) == Vendor::amd) return {.chip = *written, .wave = target.wave};
  if (module.version < info(*written).first_ptx) {
    fail(where, "{} needs PTX {} or later, and the file's .version is {}", *written,
         info(*written).first_ptx, module.version);
  }
  return {*written, module.version};
}

/// The entry with the longest name that starts the instruction's.
const Opcode* find_opcode(const Instruction& in) {
  const std::string_view opcode = in.statement.opcode;
  const Opcode* best = nullptr;
  const auto search = [&](std::span<const Opcode> table) {
    for (const Opcode& entry : table) {
      const size_t length = entry.name.size();
      if (entry.name[0] == opcode[0] && opcode.starts_with(entry.name) &&
          (opcode.size() == length || opcode[length] == '.') &&
          (best == nullptr || length > best->name.size())) {
        best = &entry;
      }
    }
  };
  if (in.has_float_type()) search(float_opcodes());
  for (const auto table : opcode_tables) search(table());
  return best;
}

bool mentions(const Operand& operand, std::string_view name) {
  return operand.name == name || std::ranges::any_of(operand.items, [&](const Operand& item) {
           return mentions(item, name);
         });
}

class Decoder {
 public:
  Decoder(Program& program, const Function& kernel, const Launch& launch,
          const SimulatorOptions& options)
      : program_(program),
        declared_(declared_target(*program.module, program.target)),
        build_(program, host_vectors(options.vectors)),
        link_(build_, kernel, launch),
        counts_(options.stats) {}

  void decode_all() {
    // Decoding finds further routines and variables, and the variables may name further routines.
    size_t done = 0;
    do {
      while (done < program_.routines.size()) decode(program_.routines[done++]);
    } while (link_.initialise_variables());
    for (Step& step : program_.steps) {
      if (step.flow == Flow::branch) step.target = program_.sites[step.target].first_step;
    }
  }

 private:
  void decode(Routine& routine) {
    const Function& function = *routine.function;
    const Module& module = *program_.module;
    link_.enter(routine);
    routine.first_site = program_.sites.size();
    if (!function.has_body) return;
    const auto parcels = [&](const std::vector<size_t>& variables) {
      std::vector<Parcel> list;
      for (const size_t index : variables) {
        const std::string_view name = module.variables[index].name;
        list.push_back(link_.parcel_of(*module.find(name, function.scope), name));
      }
      return list;
    };
    if (!function.is_kernel) {
      routine.parameters = parcels(function.parameters);
      routine.results = parcels(function.results);
    }
    const AccumulatorWatch accumulators(function, build_, link_);
    const std::vector<uint32_t> ranks = rank_statements(module, function);
    for (size_t i = 0; i < ranks.size(); ++i) {
      const auto first_step = static_cast<uint32_t>(program_.steps.size());
      program_.sites.push_back({&function.body[i], first_step});
      decode(function.body[i], routine.first_site + i, accumulators);
      for (Step& step : std::span(program_.steps).subspan(first_step)) {
        step.rank = routine.first_site + ranks[i];
      }
    }
  }

  void decode(const Statement& statement, uint32_t site, const AccumulatorWatch& accumulators) {
    Instruction in(statement, declared_, build_, link_);
    build_.begin(site);
    if (statement.has_label) build_.emit_flow(Flow::join);
    if (counts_) build_.emit([site](Warp& warp) { ++warp.cluster->counts[site].executions; });
    if (statement.guard) {
      Operand guard = *statement.guard;
      const bool is_negated = std::exchange(guard.negated, false);
      Slot predicate = in.source(guard, Elem::pred);
      const bool changes_guard =
          !statement.operands.empty() && mentions(statement.operands[0], guard.name);
      if (changes_guard) predicate = build_.copy(predicate);
      build_.begin(site, is_negated ? Guard::if_false : Guard::if_true, predicate);
    }
    static constexpr Opcode amd_matrix{"", decode_matrix};
    const Opcode* opcode = in.name.starts_with("v_") ? &amd_matrix : find_opcode(in);
    if (opcode == nullptr) in.not_covered();
    check_available(in);
    for (const std::string_view qualifier : split(opcode->name, '.')) {
      in.take(qualifier);
    }
    accumulators.check(statement);
    opcode->decode(in);
    in.finish();
  }

  Program& program_;
  const Target declared_;
  Builder build_;
  Linker link_;
  bool counts_;
};

}  // namespace

Program decode(const Module& module, const Target& target, const Launch& launch,
               const SimulatorOptions& options) {
  Program program{.module = &module, .target = target};
  const Function& kernel = module.functions[module.find(launch.kernel, 0)->index];
  Decoder(program, kernel, launch, options).decode_all();
  return program;
}

}  // namespace warpmat::sim
