#include "ptx/runs.h"

#include <span>

#include <llvm/IR/GetElementPtrTypeIterator.h>
#include <llvm/IR/GlobalVariable.h>
#include <llvm/IR/Instructions.h>

#include "ptx/index.h"

namespace warpmat::ptx {
namespace {

using namespace llvm;

constexpr size_t most_open_groups = 8, most_in_group = 64;
constexpr int most_steps = 8;

/// An address as `base` plus `term`. Two that differ only in the term's offset are neighbours.
struct Place {
  const Value* base;
  Term term;

  bool is_near(const Place& other) const {
    return base == other.base && term.value == other.term.value && term.scale == other.term.scale &&
           term.extension == other.term.extension;
  }
};

/// Takes a GEP into the place, if that leaves at most one index that is not a constant.
bool absorb(Place& place, const GEPOperator& gep, const DataLayout& layout) {
  Term sum = place.term;
  for (auto step = gep_type_begin(gep); step != gep_type_end(gep); ++step) {
    const auto* number = dyn_cast<ConstantInt>(step.getOperand());
    if (StructType* record = step.getStructTypeOrNull()) {
      sum.offset += layout.getStructLayout(record)
                        ->getElementOffset(number->getZExtValue())
                        .getKnownMinValue();
    } else if (const uint64_t stride = step.getSequentialElementStride(layout).getKnownMinValue();
               number != nullptr && number->getBitWidth() <= 64) {
      sum.offset += stride * number->getSExtValue();
    } else if (sum.value == nullptr) {
      const uint64_t before = sum.offset;
      sum = split_index(step.getOperand(), stride, layout.getIndexTypeSizeInBits(gep.getType()));
      sum.offset += before;
    } else {
      return false;
    }
  }
  place = {gep.getPointerOperand(), sum};
  return true;
}

Place place_of(const Value* pointer, const DataLayout& layout) {
  Place place{pointer};
  for (int step = 0; step < most_steps; ++step) {
    const auto* gep = dyn_cast<GEPOperator>(place.base);
    if (gep == nullptr || !absorb(place, *gep, layout)) break;
  }
  return place;
}

/// The variable or `noalias` argument that a pointer is into, or null.
const Value* object_of(const Value* pointer) {
  for (int step = 0; step < most_steps && isa<GEPOperator, AddrSpaceCastOperator>(pointer);
       ++step) {
    pointer = cast<User>(pointer)->getOperand(0);
  }
  if (const auto* argument = dyn_cast<Argument>(pointer))
    return argument->hasNoAliasAttr() || argument->hasByValAttr() ? pointer : nullptr;
  // All of the shared variables that are only declared start at one address.
  const auto* variable = dyn_cast<GlobalVariable>(pointer);
  return isa<AllocaInst>(pointer) || (variable != nullptr && !variable->isDeclaration()) ? pointer
                                                                                         : nullptr;
}

struct Access {
  const Instruction* instruction;
  int64_t offset;
  uint32_t bytes, order;
};

/// Accesses of one kind near one place, none of which need stay before or after anything between.
struct Group {
  Place place;
  const Value* object;
  bool stores;
  SmallVector<Access, 8> accesses;
};

bool is_simple(const Instruction& instruction) {
  if (const auto* load = dyn_cast<LoadInst>(&instruction)) return load->isSimple();
  return isa<StoreInst>(instruction) && cast<StoreInst>(instruction).isSimple();
}

/// The size of an access that could be part of a wider one, or 0.
uint32_t narrow_size(const Instruction& access) {
  Type* type = getLoadStoreType(&access);
  if (type->isAggregateType() || type->isScalableTy()) return 0;
  const uint64_t bits = access.getDataLayout().getTypeSizeInBits(type);
  return bits >= 8 && bits <= 64 && isPowerOf2_64(bits) ? bits / 8 : 0;
}

/// Cuts a group into runs, by what its best aligned access says of the others.
void cut(Group& group, std::deque<Run>& runs) {
  std::ranges::sort(group.accesses, {}, &Access::offset);
  const auto alignment = [](const Access& access) {
    return getLoadStoreAlignment(access.instruction);
  };
  const Access anchor = std::ranges::max(group.accesses, {}, alignment);
  for (std::span<const Access> rest = group.accesses; !rest.empty();) {
    const uint64_t widest =
        std::max(alignment(rest[0]),
                 commonAlignment(alignment(anchor), rest[0].offset - anchor.offset))
            .value();
    size_t count = 1;
    uint32_t bytes = 0;
    for (uint32_t i = 0, size = 0; i < rest.size(); ++i) {
      if (rest[i].offset - rest[0].offset != size || size % rest[i].bytes != 0) break;
      size += rest[i].bytes;
      if (size > std::min<uint64_t>(widest, 16)) break;
      if (isPowerOf2_32(size)) count = i + 1, bytes = size;
    }
    if (count > 1) {
      const auto [earliest, latest] = std::ranges::minmax(rest.first(count), {}, &Access::order);
      const Access& leader = group.stores ? latest : earliest;
      Run& run = runs.emplace_back(Run{
          {}, leader.instruction, static_cast<uint32_t>(leader.offset - rest[0].offset), bytes});
      for (const Access& access : rest.first(count)) run.members.push_back(access.instruction);
    }
    rest = rest.subspan(count);
  }
}

/// Whether a group's accesses cannot be moved across this one.
bool is_in_the_way(const Group& group, const Group& next) {
  const Access& access = next.accesses[0];
  if (!group.stores && !next.stores) return false;
  if (!group.place.is_near(next.place))
    return group.object == nullptr || next.object == nullptr || group.object == next.object;
  // A load that is still to come might read what this writes.
  if (!group.stores || access.bytes == 0) return true;
  return any_of(group.accesses, [&](const Access& other) {
    return access.offset < other.offset + other.bytes &&
           other.offset < access.offset + access.bytes;
  });
}

}  // namespace

void Runs::find(const BasicBlock& block) {
  if (!runs_.empty()) {
    runs_.clear();
    by_member_.clear();
  }
  const auto is_overaligned = [](const Instruction& access) {
    if (!is_simple(access)) return false;
    const uint32_t bytes = narrow_size(access);
    return bytes > 0 && getLoadStoreAlignment(&access) > bytes;
  };
  if (none_of(block, is_overaligned)) return;

  SmallVector<Group, most_open_groups> open;
  const auto close_if = [&](auto&& is_over) {
    erase_if(open, [&](Group& group) {
      if (!is_over(group)) return false;
      cut(group, runs_);
      return true;
    });
  };
  uint32_t order = 0;
  for (const Instruction& instruction : block) {
    if (!is_simple(instruction)) {
      const auto* call = dyn_cast<CallBase>(&instruction);
      if (instruction.mayReadOrWriteMemory() ||
          (call != nullptr && (call->isConvergent() || call->mayHaveSideEffects()))) {
        close_if([](const Group&) { return true; });
      }
      continue;
    }
    const Place place = place_of(getLoadStorePointerOperand(&instruction), block.getDataLayout());
    const auto offset = static_cast<int64_t>(place.term.offset);
    const Access access{&instruction, offset, isInt<32>(offset) ? narrow_size(instruction) : 0,
                        order++};
    Group next{place, object_of(place.base), isa<StoreInst>(instruction), {access}};
    close_if([&](const Group& group) {
      return is_in_the_way(group, next) || group.accesses.size() == most_in_group ||
             (open.size() == most_open_groups && &group == open.begin());
    });
    if (access.bytes == 0) continue;
    auto* own = find_if(open, [&](const Group& group) {
      return group.stores == next.stores && group.place.is_near(place);
    });
    own != open.end() ? own->accesses.push_back(access) : open.push_back(std::move(next));
  }
  close_if([](const Group&) { return true; });
  for (const Run& run : runs_) {
    for (const Instruction* member : run.members) by_member_[member] = &run;
  }
}

}  // namespace warpmat::ptx
