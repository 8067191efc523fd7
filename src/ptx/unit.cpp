#include "ptx/unit.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Path.h>

#include "ptx/code.h"
#include "support/llvm_ir.h"

namespace warpmat::ptx {
namespace {

using namespace llvm;

bool fits_identifier(char c) { return isAlnum(c) || c == '_' || c == '$'; }

/// Names that ptxas or we have another use for.
bool is_reserved(StringRef name) {
  return one_of(name, "WARP_SZ", "A7", "inlined_at", "function_name") ||
         name.starts_with(label_prefix);
}

bool is_identifier(StringRef name) {
  return !name.empty() && !isDigit(name[0]) && (name.size() > 1 || isAlpha(name[0])) &&
         all_of(name, fits_identifier) && !is_reserved(name);
}

/// A quick look, which spares most kernels the pages of the catalogue.
bool is_about_matrices(StringRef name) {
  return any_of(std::array{"mma", "matrix", "mfma", "tcgen05"},
                [&](StringRef stem) { return name.contains(stem); });
}

}  // namespace

Unit::Unit(const Module& source, const Options& chosen)
    : module(source),
      layout(source.getDataLayout()),
      options(chosen),
      target(chosen.target),
      sm(info(target.chip).sm),
      shapes(layout),
      lowest_(info(target.chip).first_ptx) {
  for (const GlobalVariable& variable : module.globals())
    places.try_emplace(&variable, places.size());
}

bool Unit::use(const Availability& feature) {
  if (!feature.allows(target)) return false;
  const PtxVersion lowest = std::max(lowest_, feature.first_ptx(target.chip));
  if (lowest > std::min(highest_, feature.last)) return false;
  lowest_ = lowest;
  return true;
}

std::optional<std::string> Unit::need(std::string_view what, const Availability& feature) {
  if (use(feature)) {
    if (feature.last < highest_) {
      highest_ = feature.last;
      withdrawn_ = what;
    }
    return std::nullopt;
  }
  if (auto why = why_unavailable(what, feature, target)) return why;
  if (feature.last < lowest_) {
    return formatted("{} was withdrawn after PTX {}, and other instructions here need PTX {}", what,
                     feature.last, lowest_);
  }
  return formatted("{} needs PTX {}, and {} was withdrawn after PTX {}", what,
                   feature.first_ptx(target.chip), withdrawn_, highest_);
}

std::optional<std::string> Unit::admit(StringRef ptx) {
  const auto in_word = [](char c) { return isAlnum(c) || one_of(c, '.', ':', '_', '%'); };
  std::optional<std::string> problem;
  while (!(ptx = ptx.drop_until(in_word)).empty()) {
    const StringRef word = ptx.take_while(in_word);
    ptx = ptx.drop_front(word.size());
    if ((!word.contains('.') && word[0] != '%') || admitted_words_.contains(word)) continue;
    std::vector<const Availability*> needs = catalog::nvvm::needs_of(word);
    if (is_about_matrices(word)) {
      for (const catalog::Form* form : catalog::find_instruction(word))
        needs.push_back(form->availability);
    }
    std::optional<std::string> why;
    if (!needs.empty()) {
      Availability all = *needs[0];
      for (const Availability* one : drop_begin(needs)) all = all & *one;
      why = need(word, all);
    }
    if (why) {
      problem = std::move(why);
    } else {
      admitted_words_.insert(word);
    }
  }
  return problem;
}

std::string_view Unit::name(const GlobalValue& global) {
  std::string_view& known = names_[&global];
  if (!known.empty()) return known;
  const StringRef given = GlobalValue::dropLLVMManglingEscape(global.getName());
  if (given != global.getName() && module.getNamedValue(given) != nullptr)
    fail(where(), "two things would be named '{}' in PTX", given.str());
  if (is_identifier(given)) return known = given;
  if (!global.hasLocalLinkage() && !given.empty()) {
    fail(where(), "PTX cannot spell the external name '{}'; use {}, or make it internal",
         given.str(), is_reserved(given) ? "one that is not reserved" : "letters, digits, _ and $");
  }
  std::string stem = given.empty() ? "__unnamed" : "";
  for (const char c : given) stem += fits_identifier(c) ? std::string(1, c) : "_$_";
  if (!is_identifier(stem)) stem.insert(0, "_$_");
  std::string candidate = stem;
  for (size_t suffix = invented_names_.size();
       module.getNamedValue(candidate) != nullptr || invented_names_.contains(candidate);) {
    candidate = formatted("{}_{}", stem, suffix++);
  }
  return known = invented_names_.insert(candidate).first->getKey();
}

std::string_view Unit::refer_to(const GlobalValue& global) {
  used_.insert(&global);
  const auto* function = dyn_cast<Function>(&global);
  if (function != nullptr ? !is_kernel(*function)
                          : global.getAddressSpace() == static_cast<unsigned>(Space::shared))
    asked.named.push_back(&global);
  return name(global);
}

std::string Unit::inner_name(std::string wish) const {
  while (module.getNamedValue(wish) != nullptr) wish += '$';
  return wish;
}

const Declared& Unit::declared(const Function& intrinsic) {
  const auto [entry, is_new] = declared_.try_emplace(&intrinsic);
  Declared& found = entry->second;
  if (is_new && intrinsic.getIntrinsicID() != Intrinsic::not_intrinsic) {
    if (is_about_matrices(intrinsic.getName()))
      found.rows = catalog::find_intrinsic(intrinsic.getName());
    if (found.rows.empty()) {
      found.other = catalog::nvvm::find(Intrinsic::getBaseName(intrinsic.getIntrinsicID()));
    }
  }
  return found;
}

unsigned Unit::file_number(const DIFile& file) {
  return files_.try_emplace(&file, files_.size() + 1).first->second;
}

std::string Unit::file_directives() const {
  std::string text;
  for (const auto& [file, number] : files_) {
    SmallString<128> path;
    if (!sys::path::is_absolute(file->getFilename())) path = file->getDirectory();
    sys::path::append(path, file->getFilename());
    // ptxas has no escapes, reads ASCII alone, and crashes on the name of a folder.
    std::ranges::replace(path, '\\', '/');
    std::ranges::replace_if(path, [](char c) { return c == '"' || !isPrint(c); }, '_');
    if (path.empty() || path.back() == '/') path += '_';
    text += formatted(".file {} \"{}\"\n", number, std::string_view(path.str()));
  }
  return text;
}

Diagnostic explain_unknown_intrinsic(std::string_view name) {
  if (is_about_matrices(name)) return catalog::explain_unknown(name);
  return {.message = formatted("LLVM has no intrinsic {}", name)};
}

Space space_of(const GlobalVariable& variable) {
  const unsigned space = variable.getAddressSpace();
  return space == 0 ? Space::global : static_cast<Space>(std::min(space, 255U));
}

std::string name_of(const Type& type) { return shortened(type); }
std::string name_of(const Value& value) { return shortened(value); }

std::string why_not_held(const Type& type) {
  return formatted(
      "registers cannot hold {}; a value has a fixed size and at most {} scalars, nested at most "
      "{} deep",
      name_of(type), most_parts, most_depth);
}

void fail_at(const Function& function, const Instruction* instruction, Diagnostic why) {
  why.where = place_of(instruction).value_or(Location{function.getParent()->getModuleIdentifier()});
  const std::string at = instruction != nullptr ? ", at: " + name_of(*instruction) : "";
  why.notes.push_back({.message = formatted("in function '{}'{}", function.getName().str(), at)});
  throw Error(std::move(why));
}

}  // namespace warpmat::ptx
