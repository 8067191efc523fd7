#include <algorithm>

#include "generate/selection.h"
#include "runner/words.h"
#include "support/error.h"
#include "support/few.h"
#include "warpmat/catalog.h"
#include "warpmat/check.h"
#include "warpmat/matmul.h"
#include "warpmat/warpmat.h"

struct warpmat_result {  // NOLINT(readability-identifier-naming)
  int status = 0;
  std::string output, messages, launch;
};

namespace warpmat {
namespace {

std::string text_of(const char* text) { return text != nullptr ? text : ""; }

/// Hands each option to the field that asks for it, and refuses those that none has asked for.
class Options {
 public:
  explicit Options(const char* const* words) {
    for (; words != nullptr && words[0] != nullptr; words += 2) {
      if (words[1] == nullptr) refuse("the option '{}' has no value", words[0]);
      left_.emplace(words[0], words[1]);
    }
  }

  template <class T>
  Options& take(const std::string& name, T& field) {
    known_.push_back(name);
    const auto [first, last] = left_.equal_range(name);
    for (auto given = first; given != last; ++given) read(given->second, name, field);
    left_.erase(name);
    return *this;
  }

  void finish() const {
    if (!left_.empty())
      refuse("there is no option '{}' here; there are {}", left_.begin()->first,
             listed(known_, "and"));
  }

 private:
  static void read(const std::string& text, const std::string&, std::string& field) {
    field = text;
  }
  static void read(const std::string& text, const std::string&, std::vector<std::string>& all) {
    all.push_back(text);
  }
  static void read(const std::string& text, const std::string& name, std::vector<long>& field) {
    field = runner::whole_numbers(text, ',', name);
  }
  static void read(const std::string& text, const std::string& name, bool& field) {
    if (!one_of(text, "0", "1")) refuse("{} is 1 or 0, not '{}'", name, text);
    field = text == "1";
  }
  template <std::integral Number>
  static void read(const std::string& text, const std::string& name, Number& field) {
    const long number = runner::whole_number(text, name);
    if (number < 0 || !std::in_range<Number>(number)) refuse("{} cannot be {}", name, text);
    field = static_cast<Number>(number);
  }

  std::multimap<std::string, std::string> left_;
  std::vector<std::string> known_;
};

/// The options that `CompileOptions` and `RunOptions` share.
Options& take_target(Options& given, auto& options) {
  given.take("target", options.target).take("ptx", options.ptx).take("family", options.family);
  return given.take("wave", options.wave)
      .take("schedule", options.schedule)
      .take("tf32", options.tf32);
}

CompileOptions compile_options(const char* const* words) {
  CompileOptions options;
  std::string emit;
  Options given(words);
  take_target(given, options).take("emit", emit).take("fuse", options.fuses);
  given.take("short-pointers", options.short_pointers).finish();
  options.emit = value_of(stage_named(emit));
  return options;
}

Options& take_query(Options& given, Query& query) {
  given.take("target", query.target).take("ptx", query.ptx).take("wave", query.wave);
  return given.take("type", query.type).take("shape", query.shape);
}

Source source_at(const char* name, const void* bytes, size_t size) {
  return {text_of(name), size == 0 ? "" : std::string(static_cast<const char*>(bytes), size)};
}

Argument argument_of(const warpmat_argument& given, size_t index) {
  if (given.text != nullptr) return given.text;
  Array array{formatted("argument {}", index),
              text_of(given.dtype),
              {given.shape, given.shape + given.rank}};
  size_t bytes = runner::whole_number(array.dtype.substr(std::min<size_t>(1, array.dtype.size())),
                                      "the size in a dtype");
  for (const long side : array.shape) {
    if (side < 0 || __builtin_mul_overflow(bytes, side, &bytes))
      refuse("argument {} cannot have a side of {}", index, side);
  }
  if (given.data == nullptr && bytes > 0) refuse("argument {} has neither text nor data", index);
  array.bytes = {static_cast<std::byte*>(given.data), bytes};
  if (given.box == nullptr) return array;
  return TensorMap{
      array, {given.box, given.box + given.rank}, given.swizzle, text_of(given.settings)};
}

warpmat_result* result_of(const auto& job) noexcept {
  try {
    Result<warpmat_result> result = attempt(job);
    if (result) return new warpmat_result(std::move(*result));
    return new warpmat_result{.status = status_of(result.error()),
                              .messages = result.error().text()};
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

const warpmat_result& or_no_memory(const warpmat_result* result) {
  static const warpmat_result failure{.status = 1, .messages = "out of memory\n"};
  return result != nullptr ? *result : failure;
}

}  // namespace
}  // namespace warpmat

using namespace warpmat;

const char* warpmat_version() { return WARPMAT_VERSION; }

int warpmat_status(const warpmat_result* result) { return or_no_memory(result).status; }
const char* warpmat_messages(const warpmat_result* result) {
  return or_no_memory(result).messages.c_str();
}
const char* warpmat_launch(const warpmat_result* result) {
  return or_no_memory(result).launch.c_str();
}
void warpmat_free(warpmat_result* result) { delete result; }

const char* warpmat_output(const warpmat_result* result, size_t* size) {
  if (size != nullptr) *size = or_no_memory(result).output.size();
  return or_no_memory(result).output.c_str();
}

warpmat_result* warpmat_compile(const char* name, const void* source, size_t size,
                                const char* const* options) {
  return result_of([&] {
    const Compiled compiled =
        value_of(compile(source_at(name, source, size), compile_options(options)));
    return warpmat_result{.output = compiled.code, .launch = launch_json(compiled)};
  });
}

warpmat_result* warpmat_check(const char* name, const void* source, size_t size,
                              const char* const* options) {
  return result_of([&] {
    const Findings findings =
        value_of(find_faults(source_at(name, source, size), compile_options(options)));
    warpmat_result result{.status = findings.errors.empty() ? 0 : 1};
    for (const Diagnostic& warning : findings.warnings) result.messages += warning.text("warning");
    for (const Diagnostic& error : findings.errors) result.messages += error.text();
    return result;
  });
}

warpmat_result* warpmat_run(const char* name, const void* source, size_t size,
                            const warpmat_argument* arguments, size_t count,
                            const char* const* options) {
  return result_of([&] {
    RunOptions settings;
    std::string device;
    bool allows_races = false;
    Options given(options);
    take_target(given, settings).take("on", device).take("kernel", settings.kernel);
    given.take("grid", settings.grid)
        .take("block", settings.block)
        .take("cluster", settings.cluster);
    given.take("shared", settings.shared_bytes).take("threads", settings.simulator.threads);
    given.take("max-steps", settings.simulator.max_steps)
        .take("allow-races", allows_races)
        .finish();
    if (!one_of(device, "", "sim", "gpu")) refuse("on is sim or gpu, not '{}'", device);
    settings.device = device.empty()    ? Device::automatic
                      : device == "sim" ? Device::simulator
                                        : Device::gpu;
    settings.simulator.check_races = !allows_races;

    std::vector<Argument> values(count);
    for (size_t i = 0; i < count; ++i) values[i] = argument_of(arguments[i], i);
    const RunReport report = value_of(run(source_at(name, source, size), values, settings));
    warpmat_result result{.output = report.printed};
    for (const std::string& note : report.notes) result.messages += formatted("note: {}\n", note);
    return result;
  });
}

warpmat_result* warpmat_matmul_source(const char* const* options) {
  return result_of([&] {
    Matmul matmul;
    std::string m = "?", n = "?", k = "?", batch = "1";
    Options given(options);
    given.take("m", m).take("n", n).take("k", k).take("batch", batch);
    given.take("type", matmul.type).take("result-type", matmul.result_type);
    given.take("transpose-a", matmul.transpose_a).take("transpose-b", matmul.transpose_b);
    given.take("scale", matmul.scale)
        .take("bias", matmul.bias)
        .take("accumulate", matmul.accumulate);
    given.take("activation", matmul.activation).finish();
    matmul.m = runner::product_size(m, "m");
    matmul.n = runner::product_size(n, "n");
    matmul.k = runner::product_size(k, "k");
    matmul.batch = runner::product_size(batch, "batch");
    return warpmat_result{.output = value_of(source_of(matmul)).contents};
  });
}

warpmat_result* warpmat_list(const char* const* options) {
  return result_of([&] {
    Query query;
    Options given(options);
    take_query(given, query).take("vendor", query.vendor).take("generation", query.generation);
    given.take("family", query.family).take("best", query.best).finish();
    return warpmat_result{.output = value_of(instructions_json(query))};
  });
}

warpmat_result* warpmat_show(const char* instruction, const char* const* options) {
  return result_of([&] {
    Query query;
    Options given(options);
    take_query(given, query).finish();
    return warpmat_result{.output = value_of(instruction_json(text_of(instruction), query))};
  });
}

warpmat_result* warpmat_layout(const char* instruction, const char* operand,
                               const char* const* options) {
  return result_of([&] {
    LayoutQuery query{text_of(instruction), text_of(operand)};
    std::string format = "json";
    std::vector<std::string> settings;
    Options given(options);
    take_query(given, query.among)
        .take("swizzle", query.swizzle)
        .take("transposed", query.transposed);
    given.take("set", settings).take("format", format).finish();
    query.settings = generate::parse_settings(settings);
    return warpmat_result{.output = value_of(draw_layout(query, format))};
  });
}
