#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "catalog/form.h"
#include "support/text.h"

// How a family of instructions is declared. `V` is a struct with a field for each qualifier, so one
// value of it is one variant. docs/catalog.md walks through a family.
namespace warpmat::catalog {

/// A qualifier and its values. `{name}` in a spelling stands for the text of the chosen one.
template <class V>
struct Axis {
  std::string_view name;
  std::vector<std::string> texts;
  std::function<void(V&, size_t)> choose;
};

/// An axis whose values are written as given: `{{Kind::none, ""}, {Kind::mxf4, "kind::mxf4"}}`.
template <class V, class T>
Axis<V> spelled_axis(std::string_view name, T V::* field,
                     std::type_identity_t<std::vector<std::pair<T, std::string>>> values) {
  Axis<V> made{.name = name};
  for (const auto& value : values) made.texts.push_back(value.second);
  made.choose = [field, values = std::move(values)](V& variant, size_t index) {
    variant.*field = values[index].first;
  };
  return made;
}

/// An axis whose values are written as they print.
template <class V, class T>
Axis<V> axis(std::string_view name, T V::* field,
             const std::type_identity_t<std::vector<T>>& values) {
  std::vector<std::pair<T, std::string>> spelled;
  spelled.reserve(values.size());
  for (const T& value : values) spelled.emplace_back(value, formatted("{}", value));
  return spelled_axis(name, field, std::move(spelled));
}

/// A qualifier that is there or not.
template <class V>
Axis<V> flag(std::string_view name, bool V::* field) {
  return spelled_axis(name, field, {{false, ""}, {true, std::string(name)}});
}

/// A variant exists if every rule holds. The sentence is the error message for one that does not.
template <class V>
struct Rule {
  std::string sentence;
  std::function<bool(const V&)> holds;
};

/// A variant is available where all the needs that apply to it are met, so their order is free.
template <class V>
struct Need {
  Availability availability;
  std::function<bool(const V&)> applies;  ///< to every variant, if it is empty
};

/// What a variant does: the fields of `Form` with these names.
struct Behaviour {
  Meaning meaning = Meaning::matmul_add;
  Shape shape;
  int lanes = 32;
  Arithmetic arithmetic;
  Memory memory;
  std::vector<Shape> run_time_shapes;
};

/// An intrinsic of a variant. Its name is a template like the spelling, in which "::" becomes ".".
struct IntrinsicSpec {
  std::string name;
  int syntax = 0;
  /// Operand names, and constants written as "i32 2" or "i1 0". By default, the inputs of `syntax`.
  std::vector<std::string> arguments;
};

/// A value that is the same for all variants, or a function that gives it for one.
template <class V, class T>
class PerVariant {
 public:
  PerVariant() : PerVariant(T{}) {}
  PerVariant(std::initializer_list<typename T::value_type> items) : PerVariant(T(items)) {}
  template <class Given>
  PerVariant(Given given) {
    if constexpr (std::is_invocable_v<Given, const V&>) {
      get_ = std::move(given);
    } else {
      get_ = [value = T(std::move(given))](const V&) { return value; };
    }
  }
  T operator()(const V& variant) const { return get_(variant); }

 private:
  std::function<T(const V&)> get_;
};

template <class V>
struct Family {
  std::string_view name;  ///< several values may share one, as the syntax blocks of a manual do
  /// The name of a variant. An axis with no text takes its separator with it, and `{ss}` marks the
  /// place of the optional state space.
  PerVariant<V, std::string> spelling;
  std::vector<Axis<V>> axes;
  std::vector<Rule<V>> rules;
  std::vector<Need<V>> needs;
  PerVariant<V, std::vector<std::string>> syntaxes;
  std::function<std::vector<Operand>(const V&)> operands;
  PerVariant<V, std::vector<IntrinsicSpec>> intrinsics;
  std::function<Behaviour(const V&)> behaviour;
};

/// For each axis, the index of its value.
using Choice = std::vector<size_t>;

/// A family without its variant type.
class AnyFamily {
 public:
  struct AxisTexts {
    std::string_view name;
    std::vector<std::string> texts;
  };
  struct Details {
    Behaviour behaviour;
    Availability availability;
    std::vector<Operand> operands;
    std::vector<std::string> syntaxes;
  };
  struct Spelling {
    std::string name;
    size_t space_at = 0;
  };

  virtual ~AnyFamily() = default;

  std::string_view name() const { return name_; }
  std::span<const AxisTexts> axes() const { return axes_; }
  Spelling spelling(const Choice& choice) const;
  std::vector<IntrinsicSpec> intrinsics(const Choice& choice) const;

  virtual bool is_legal(const Choice& choice) const = 0;
  virtual std::vector<std::string> broken_rules(const Choice& choice) const = 0;
  virtual Details details(const Choice& choice) const = 0;

 protected:
  AnyFamily(std::string_view name, std::vector<AxisTexts> axes)
      : name_(name), axes_(std::move(axes)) {}

 private:
  virtual std::string spelling_template(const Choice& choice) const = 0;
  virtual std::vector<IntrinsicSpec> intrinsic_templates(const Choice& choice) const = 0;
  Spelling fill(std::string_view pattern, const Choice& choice) const;

  std::string_view name_;
  std::vector<AxisTexts> axes_;
};

template <class V>
class FamilyOf final : public AnyFamily {
 public:
  explicit FamilyOf(Family<V> family)
      : AnyFamily(family.name, texts_of(family)), family_(std::move(family)) {}

  bool is_legal(const Choice& choice) const override {
    const V chosen = variant(choice);
    return std::ranges::all_of(family_.rules, [&](auto& rule) { return rule.holds(chosen); });
  }

  std::vector<std::string> broken_rules(const Choice& choice) const override {
    std::vector<std::string> broken;
    for (const Rule<V>& rule : family_.rules) {
      if (!rule.holds(variant(choice))) broken.push_back(rule.sentence);
    }
    return broken;
  }

  Details details(const Choice& choice) const override {
    const V chosen = variant(choice);
    std::optional<Availability> met;
    for (const Need<V>& need : family_.needs) {
      if (need.applies && !need.applies(chosen)) continue;
      met = met ? *met & need.availability : need.availability;
    }
    return {family_.behaviour(chosen), met.value_or(Availability{}), family_.operands(chosen),
            family_.syntaxes(chosen)};
  }

 private:
  static std::vector<AxisTexts> texts_of(const Family<V>& family) {
    std::vector<AxisTexts> all;
    all.reserve(family.axes.size());
    for (const Axis<V>& one : family.axes) all.push_back({one.name, one.texts});
    return all;
  }

  V variant(const Choice& choice) const {
    V chosen{};
    for (size_t i = 0; i < choice.size(); ++i) family_.axes[i].choose(chosen, choice[i]);
    return chosen;
  }

  std::string spelling_template(const Choice& choice) const override {
    return family_.spelling(variant(choice));
  }
  std::vector<IntrinsicSpec> intrinsic_templates(const Choice& choice) const override {
    return family_.intrinsics(variant(choice));
  }

  Family<V> family_;
};

/// The families, as the files in families/ declare them.
class Families {
 public:
  Families();

  template <class V>
  void add(Family<V> family) {
    all_.push_back(std::make_unique<FamilyOf<V>>(std::move(family)));
  }
  const std::vector<std::unique_ptr<AnyFamily>>& all() const { return all_; }

 private:
  std::vector<std::unique_ptr<AnyFamily>> all_;
};

}  // namespace warpmat::catalog
