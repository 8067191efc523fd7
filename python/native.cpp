// The C++ interface, nearly as it is. The package around it makes that pleasant in Python.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "warpmat/catalog.h"
#include "warpmat/check.h"
#include "warpmat/matmul.h"
#include "warpmat/run.h"
#include "warpmat/warpmat.h"

namespace nb = nanobind;
using namespace warpmat;

namespace {

/// Messages quote the input, which need not be UTF-8.
nb::object text(const std::string& bytes) {
  return nb::steal(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "replace"));
}

nb::object convert(const Diagnostic& diagnostic, std::string_view severity = "error") {
  const auto& [file, line, column] = diagnostic.where;
  return nb::module_::import_("warpmat.errors")
      .attr("Diagnostic")(text(diagnostic.message), text(file), line, column,
                          text(diagnostic.text(severity)));
}

/// Runs a job while other threads run Python, and raises its error.
auto released(const auto& job) {
  auto result = [&] {
    const nb::gil_scoped_release others;
    return job();
  }();
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  if (result) return std::move(*result);
  const bool is_request = result.error().blame == Diagnostic::Blame::request;
  const nb::object kind =
      nb::module_::import_("warpmat.errors").attr(is_request ? "UsageError" : "Error");
  PyErr_SetObject(kind.ptr(), kind(convert(result.error())).ptr());
  throw nb::python_error();
}

Source source_from(const std::string& name, const nb::bytes& contents) {
  return {name, {contents.c_str(), contents.size()}};
}

using Bytes = nb::ndarray<uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
/// Its bytes, dtype, format and shape, and for a tensor map the box, the swizzle and the settings.
using GivenArray = std::tuple<Bytes, std::string, std::string, std::vector<long>,
                              std::optional<std::vector<long>>, long, std::string>;

Argument argument_of(const std::variant<std::string, GivenArray>& given, size_t index) {
  if (const auto* number = std::get_if<std::string>(&given)) return *number;
  const auto& [bytes, dtype, format, shape, box, swizzle, settings] = std::get<GivenArray>(given);
  const Array array{"argument " + std::to_string(index), dtype, shape,
                    std::as_writable_bytes(std::span(bytes.data(), bytes.size())), format};
  return box ? Argument(TensorMap{array, *box, swizzle, settings}) : array;
}

nb::tuple run_kernel(const std::string& name, const nb::bytes& contents,
                     const std::vector<std::variant<std::string, GivenArray>>& given,
                     RunOptions options) {
  std::vector<Argument> arguments(given.size());
  for (size_t i = 0; i < given.size(); ++i) arguments[i] = argument_of(given[i], i);
  options.simulator.progress = [](uint64_t, uint64_t) {
    const nb::gil_scoped_acquire python;
    return PyErr_CheckSignals() == 0;
  };
  const Source source = source_from(name, contents);
  const RunReport report = released([&] { return run(source, arguments, options); });
  nb::list stats;
  for (const InstructionStats& one : report.stats) {
    stats.append(nb::make_tuple(text(one.where.file), one.where.line, one.opcode, one.executions,
                                one.bank_conflicts, one.sectors));
  }
  return nb::make_tuple(report.device, text(report.printed), report.notes, report.instructions,
                        stats, report.microseconds);
}

/// Any array in host memory as NumPy's unsigned integers, and the DLPack code of its own type.
nb::tuple view_of(nb::handle owner) {
  const auto array = nb::cast<nb::ndarray<nb::ro, nb::device::cpu>>(owner, /*convert=*/false);
  std::vector<size_t> shape(array.shape_ptr(), array.shape_ptr() + array.ndim());
  const nb::dlpack::dtype raw{static_cast<uint8_t>(nb::dlpack::dtype_code::UInt),
                              static_cast<uint8_t>(array.dtype().bits * array.dtype().lanes), 1};
  const nb::ndarray<nb::numpy> view(const_cast<void*>(array.data()), shape.size(), shape.data(),
                                    owner, array.stride_ptr(), raw);
  return nb::make_tuple(view, array.dtype().code);
}

template <class Options>
nb::class_<Options> with_target(nb::module_& module, const char* name) {
  return nb::class_<Options>(module, name)
      .def(nb::init())
      .def_rw("target", &Options::target)
      .def_rw("ptx", &Options::ptx)
      .def_rw("family", &Options::family)
      .def_rw("wave", &Options::wave);
}

void bind_catalog(nb::module_& module) {
  with_target<Query>(module, "Query")
      .def_rw("vendor", &Query::vendor)
      .def_rw("generation", &Query::generation)
      .def_rw("type", &Query::type)
      .def_rw("shape", &Query::shape)
      .def_rw("best", &Query::best);
  nb::class_<LayoutQuery>(module, "LayoutQuery")
      .def(nb::init<std::string, std::string, Query, decltype(LayoutQuery::settings), std::string,
                    bool>());
  module.def("instructions_json",
             [](const Query& query) { return released([&] { return instructions_json(query); }); });
  module.def("instruction_json", [](const std::string& name, const Query& query) {
    return released([&] { return instruction_json(name, query); });
  });
  module.def("draw_layout", [](const LayoutQuery& query, const std::string& format) {
    return released([&] { return draw_layout(query, format); });
  });
  module.def("layout_of", [](const LayoutQuery& query) {
    const std::vector<ElementPlace> places = released([&] { return layout_of(query); });
    return nb::bytes(places.data(), std::span(places).size_bytes());
  });
}

void bind_compiler(nb::module_& module) {
  with_target<CompileOptions>(module, "CompileOptions")
      .def_rw("schedule", &CompileOptions::schedule)
      .def_rw("tf32", &CompileOptions::tf32)
      .def_rw("fuse", &CompileOptions::fuses)
      .def_rw("short_pointers", &CompileOptions::short_pointers);
  module.def("compile", [](const std::string& name, const nb::bytes& contents,
                           const std::string& stage, CompileOptions options) {
    options.emit = released([&] { return stage_named(stage); });
    const Source source = source_from(name, contents);
    Compiled compiled = released([&] { return compile(source, options); });
    const std::string code = std::exchange(compiled.code, {});
    // The JSON would be a tenth of a small compile, and many callers never read it.
    return nb::make_tuple(
        nb::bytes(code.data(), code.size()),
        nb::cpp_function([rest = std::move(compiled)] { return launch_json(rest); }));
  });
  module.def("check",
             [](const std::string& name, const nb::bytes& contents, const CompileOptions& options) {
               const Source source = source_from(name, contents);
               const Findings findings = released([&] { return find_faults(source, options); });
               nb::list errors, warnings;
               for (const Diagnostic& error : findings.errors) errors.append(convert(error));
               for (const Diagnostic& warning : findings.warnings)
                 warnings.append(convert(warning, "warning"));
               return nb::make_tuple(errors, warnings);
             });
  module.def("matmul_source", [](long m, long n, long k, long batch, std::string type,
                                 std::string result_type, bool transpose_a, bool transpose_b,
                                 bool scale, bool bias, bool accumulate, std::string activation) {
    const Matmul matmul{
        m,           n,           k,     batch, std::move(type), std::move(result_type),
        transpose_a, transpose_b, scale, bias,  accumulate,      std::move(activation)};
    return released([&] { return source_of(matmul); }).contents;
  });
}

void bind_runner(nb::module_& module) {
  nb::enum_<Device>(module, "Device")
      .value("auto", Device::automatic)
      .value("sim", Device::simulator)
      .value("gpu", Device::gpu);
  nb::class_<SimulatorOptions>(module, "SimulatorOptions")
      .def_rw("threads", &SimulatorOptions::threads)
      .def_rw("max_steps", &SimulatorOptions::max_steps)
      .def_rw("check_races", &SimulatorOptions::check_races)
      .def_rw("stats", &SimulatorOptions::stats);
  with_target<RunOptions>(module, "RunOptions")
      .def_rw("schedule", &RunOptions::schedule)
      .def_rw("tf32", &RunOptions::tf32)
      .def_rw("device", &RunOptions::device)
      .def_rw("timed", &RunOptions::timed)
      .def_rw("kernel", &RunOptions::kernel)
      .def_rw("grid", &RunOptions::grid)
      .def_rw("cluster", &RunOptions::cluster)
      .def_rw("block", &RunOptions::block)
      .def_rw("shared_bytes", &RunOptions::shared_bytes)
      .def_rw("simulator", &RunOptions::simulator);
  module.def("run", run_kernel);
  module.def("view_of", view_of);
}

}  // namespace

NB_MODULE(_native, module) {  // NOLINT(performance-unnecessary-value-param)
  module.attr("version") = warpmat_version();
  bind_catalog(module);
  bind_compiler(module);
  bind_runner(module);
}
