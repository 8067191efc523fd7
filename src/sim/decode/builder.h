#pragma once

#include <type_traits>
#include <unordered_map>
#include <vector>

#include "sim/machine/lanewise.h"
#include "sim/machine/vectors.h"

namespace warpmat::sim {

/// Appends steps to a program. An instruction with qualifiers becomes several small steps that pass
/// values in temporaries, which keeps the number of distinct steps low.
class Builder {
 public:
  Builder(Program& building, HostVectors host) : program(building), vectors(host) {}

  Slot new_register(bool is_wide);
  /// A register that lasts until the end of the instruction.
  Slot temporary(bool is_wide = false);
  Slot constant(uint64_t value, bool is_wide = false);

  /// Starts an instruction, whose steps run where the guard lets them.
  void begin(uint32_t site, Guard guard = Guard::none, Slot predicate = {});

  /// A step that calls `body(warp)`.
  template <class Body>
  Body& emit(Body body, Flow flow = Flow::plain) {
    return add(call<Body>, std::move(body), flow);
  }
  void emit_flow(Flow flow, uint32_t target = 0);

  /// `function` of each lane's `sources`, computed with vectors and so for inactive lanes too.
  template <class Function, class... Slots>
  Slot map(Function function, Slots... sources) {
    using Map = Lanewise<Function>;
    return add_map(compiled_for<Map::in_vectors, Warp&, const void*>(vectors),
                   Map{function, {sources...}});
  }
  /// The same lane by lane, for what is rare or does not vectorise.
  template <class Function, class... Slots>
  Slot map_each(Function function, Slots... sources) {
    return add_map(Lanewise<Function>::one_by_one, Lanewise<Function>{function, {sources...}});
  }

  /// A temporary that was computed by the last step is computed into `to` instead.
  void move(Slot to, Slot from);
  Slot copy(Slot value);
  /// The low `bits` of a value, extended to 32 or 64 bits, or cut down to 32.
  Slot resize(Slot value, int bits, bool is_signed, bool to_wide);
  Slot sum(Slot a, Slot b);
  Slot both(Slot a, Slot b);
  Slot either(Slot a, Slot b);
  Slot differ(Slot a, Slot b);
  Slot shift_down(Slot value, int bits);
  /// `low`, cut to `bits`, below `high`.
  Slot join(Slot low, Slot high, int bits);
  Slot select(Slot predicate, Slot if_true, Slot if_false);

  /// What `make` returns, made once for each `key` and kept as long as the program.
  template <class Make, class Made = std::invoke_result_t<Make>>
  const Made& shared(const std::string& key, Make make) {
    const void*& found = shared_[key];
    if (found == nullptr) found = &keep(make());
    return *static_cast<const Made*>(found);
  }

  Program& program;
  const HostVectors vectors;

 private:
  using Run = void (*)(Warp&, const void*);

  template <class Body>
  [[gnu::always_inline]] static void call(Warp& warp, const void* body) {
    (*static_cast<const Body*>(body))(warp);
  }

  template <class State>
  State& keep(State state) {
    auto* kept = new State(std::move(state));
    own(kept, [](void* old) { delete static_cast<State*>(old); });
    return *kept;
  }

  template <class State>
  State& add(Run run, State state, Flow flow) {
    State& kept = keep(std::move(state));
    add_step(run, &kept, flow);
    return kept;
  }

  template <class Map>
  Slot add_map(Run run, Map state) {
    state.result = temporary(Map::has_wide_result);
    last_result_ = &add(run, state, Flow::plain).result;
    return state.result;
  }

  void own(void* state, void (*destroy)(void*));
  void add_step(Run run, const void* state, Flow flow);

  Step next_;
  std::unordered_map<std::string, const void*> shared_;
  Slot* last_result_ = nullptr;
  std::unordered_map<uint64_t, Slot> constants_[2];
  std::vector<Slot> temporaries_[2];
  size_t temporaries_used_[2] = {};
};

}  // namespace warpmat::sim
