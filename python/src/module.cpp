// smelt._core. The package's Python files give it its public face.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arguments.hpp"
#include "graph.hpp"
#include "launch/profile.hpp"
#include "launch/run.hpp"
#include "texture.hpp"

namespace smelt::python {
namespace {

using namespace nb::literals;
using launch::Library;
using launch::Queue;
using ExtentTuple = nb::typed<nb::tuple, int, nb::ellipsis>;

template <class Extent>
ExtentTuple toTuple(const std::vector<Extent>& extents) {
  return nb::tuple(nb::cast(extents));
}

Device& deviceNamed(const std::string& name) {
  Device* device = nullptr;
  withoutGil([&] { device = &launch::chooseDevice(name); });
  return *device;
}

void bindOptions(nb::module_& module) {
  nb::enum_<Check>(module, "Check").value("off", Check::off).value("bounds", Check::bounds).value("all", Check::all);
  nb::class_<Options>(module, "Options")
      .def_rw("device", &Options::device)
      .def_rw("check", &Options::check)
      .def_rw("timeout", &Options::timeout)
      .def_rw("trace", &Options::trace)
      .def_rw("cache_dir", &Options::cacheDirectory)
      .def_rw("check_nan", &Options::checkNan)
      .def_rw("suppressions", &Options::suppressions)
      .def_rw("findings", &Options::findings)
      .def_rw("counts", &Options::counts);
  module.def("read_profile", [](const std::string& path) {
    const launch::Profile profile = launch::readProfile(path);
    return std::vector{profileAsText(profile), profileAsJson(profile), profileAsHtml(profile)};
  });
  module.def("options", options);
  module.def("set_options", setOptions);
  nb::enum_<CompileMode>(module, "CompileMode")
      .value("lazy", CompileMode::lazy)
      .value("eager", CompileMode::eager)
      .value("exact", CompileMode::exact);
  module.def("compile_mode", compileMode);
  module.def("set_compile_mode", setCompileMode);

  module.def("default_device", [] { return launch::idOf(deviceNamed("")); });
  module.def("devices", [] {
    std::vector<std::pair<std::string, std::string>> names;
    withoutGil([&] {
      for (const Device* device : launch::allDevices())
        names.emplace_back(launch::idOf(*device), launch::describe(*device).name);
    });
    return names;
  });
}

DeviceArray zeros(const launch::Shape& shape, const std::string& dtype, const std::string& deviceName) {
  constexpr size_t kMostDimensions = 64;
  const ElementType* type = launch::findNumpyType(dtype);
  if (!type) throw TypeMismatch(fmt::format("Metal has no type for {}", dtype));
  if (shape.size() > kMostDimensions) {
    fail(ErrorKind::misuse, "the shape has {} dimensions, but the limit is {}", shape.size(), kMostDimensions);
  }
  const std::optional<uint64_t> bytes = launch::bytesOf(*type, shape);
  if (!bytes) fail(ErrorKind::outOfMemory, "the array needs over 2^64 bytes");
  DeviceArray array{.device = &deviceNamed(deviceName), .type = type, .shape = shape};
  withoutGil([&] { array.memory = launch::allocate(*array.device, *bytes); });
  return array;
}

void copyBytes(nb::handle destination, nb::handle source) {
  const View to = requireView(destination);
  const View from = requireView(source);
  checkContiguous(to);
  checkContiguous(from);
  if (!to.memory.writable) fail(ErrorKind::misuse, "the destination is read-only");
  if (to.memory.size != from.memory.size) {
    fail(ErrorKind::misuse, "cannot copy {} bytes into {}", from.memory.size, to.memory.size);
  }
  withoutGil([&] {
    to.memory.settle();
    from.memory.settle();
    copy(to.memory, from.memory);
  });
}

int lendBuffer(PyObject* self, Py_buffer* buffer, int flags) {
  try {
    return PyObject_GetBuffer(lend(self).ptr(), buffer, flags);
  } catch (const std::exception& error) {
    buffer->obj = nullptr;
    PyErr_SetString(PyExc_BufferError, error.what());
    return -1;
  }
}

std::string dtypeOf(const ElementType* type) { return std::string(type ? type->numpy : "uint8"); }

nb::object toNumpy(nb::handle self) { return nb::module_::import_("smelt._arrays").attr("to_numpy")(self); }

/// Integers, and then at most one slice, since only that leaves one run of memory.
DeviceArray partOf(DeviceArray array, nb::handle key) {
  const nb::tuple indices = nb::isinstance<nb::tuple>(key) ? nb::borrow<nb::tuple>(key) : nb::make_tuple(key);
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    if (array.shape.empty()) throw nb::index_error("there are more indices than axes");
    // A range has Python's own rules for both kinds of index.
    const nb::object chosen = nb::module_::import_("builtins").attr("range")(array.shape[0])[indices[axis]];
    const uint64_t stride = array.memory.size / std::max<uint64_t>(array.shape[0], 1);
    if (nb::isinstance<nb::int_>(chosen)) {
      array.memory = array.memory.part(nb::cast<uint64_t>(chosen) * stride, stride);
      array.shape.erase(array.shape.begin());
      continue;
    }
    if (axis + 1 != indices.size() || !chosen.attr("step").equal(nb::int_(1)))
      throw nb::index_error(
          "a part of a smelt.Array must be contiguous: give integers, and then one slice with a step of 1");
    array.shape[0] = nb::len(chosen);
    array.memory = array.memory.part(nb::cast<uint64_t>(chosen.attr("start")) * stride, array.shape[0] * stride);
  }
  return array;
}

void bindArrays(nb::module_& module) {
  static PyType_Slot slots[] = {{Py_bf_getbuffer, reinterpret_cast<void*>(lendBuffer)}, {}};
  nb::class_<DeviceArray>(module, "Array", nb::type_slots(slots),
                          "An array that stays on its device between calls. smelt.array and smelt.zeros make one.")
      .def_prop_ro("shape", [](const DeviceArray& self) { return toTuple(self.shape); })
      .def_prop_ro(
          "dtype", [](const DeviceArray& self) { return dtypeOf(self.type); }, "NumPy's name, such as 'float32'.")
      .def_prop_ro("device", [](const DeviceArray& self) { return launch::idOf(*self.device); })
      .def_prop_ro("nbytes", [](const DeviceArray& self) { return self.memory.size; })
      .def(
          "__array__",
          [](nb::handle self, nb::handle dtype, std::optional<bool> copy) {
            if (copy == false) fail(ErrorKind::misuse, "NumPy cannot use this array without a copy");
            return dtype.is_none() ? toNumpy(self) : toNumpy(self).attr("astype")(dtype);
          },
          "dtype"_a = nb::none(), "copy"_a = nb::none(),
          nb::sig("def __array__(self, dtype: typing.Any = None, copy: bool | None = None) -> "
                  "numpy.typing.NDArray[typing.Any]"))
      .def("__dlpack__", exportTensor, nb::sig("def __dlpack__(self, **options: typing.Any) -> typing.Any"))
      .def("numpy", toNumpy, nb::sig("def numpy(self) -> numpy.typing.NDArray[typing.Any]"), "A copy on the host.")
      .def("__getitem__", partOf, "key"_a.none(), "A contiguous part, which shares the memory.")
      .def("__dlpack_device__", dlpackDevice)
      .def("__repr__", [](const DeviceArray& self) {
        return fmt::format("smelt.Array(shape={}, dtype='{}', device='{}')", nb::repr(toTuple(self.shape)).c_str(),
                           dtypeOf(self.type), launch::idOf(*self.device));
      });
  module.attr("Array").attr("__iter__") = nb::none();  // else `1 in array` would compare its parts, and be false
  module.def("zeros", zeros);
  module.def("copy", copyBytes, "destination"_a, "source"_a, "Copies the bytes of one contiguous array to another.");
  module.def(
      "part",
      [](const DeviceArray& array, uint64_t offset, uint64_t size) {
        return DeviceArray{array.device, array.memory.part(offset, size), nullptr, {size}};
      },
      "array"_a, "offset"_a, "size"_a, "Some of an array's bytes, which suit a parameter of any type.");

  nb::class_<View>(module, "View", "An array's layout. As an argument, it need not be contiguous.")
      .def("__init__",
           [](View* self, nb::handle array) {
             View view = requireView(array);
             if (view.recordSize != 0) throw TypeMismatch("the array holds records or text, not numbers");
             new (self) View(std::move(view));
           })
      .def_prop_ro("shape", [](const View& self) { return toTuple(self.shape); })
      .def_prop_ro(
          "strides", [](const View& self) { return toTuple(self.strides); },
          "In elements. Empty if any is negative, or is not a whole number of them.")
      .def_prop_ro("dtype", [](const View& self) { return dtypeOf(self.type); })
      .def_ro("contiguous", &View::contiguous);
}

Library compile(const nb::bytes& text, const nb::bytes& path, std::vector<std::string> includeDirectories,
                std::vector<std::string> macros, msl::MathMode mathMode, bool fastFunctions,
                const std::string& languageVersion) {
  msl::Source source{.text = {text.c_str(), text.size()},
                     .path = path.c_str(),
                     .includeDirectories = std::move(includeDirectories),
                     .macros = std::move(macros),
                     .mathMode = mathMode,
                     .fastFunctions = fastFunctions,
                     .impliesInclude = true};
  if (!languageVersion.empty())
    source.languageVersion = launch::parseLanguageVersion(languageVersion, "language_version " + languageVersion);
  std::optional<Library> library;
  withoutGil([&] {
    library = launch::isCompiled(source.text) ? Library(source.text, source.path) : Library(std::move(source));
  });
  return *library;
}

launch::Outcome runOrThrow(Kernel& kernel, launch::Call call, launch::Repetition repetition = {}) {
  launch::Outcome outcome;
  withoutGil([&] {
    outcome = launch::run(kernel, std::move(call), repetition);
    if (outcome.failure) throw Error(*outcome.failure);
  });
  return outcome;
}

nb::object bench(const Kernel& kernel, const nb::args& positional, nb::handle grid, nb::handle group, int64_t samples,
                 bool cold, const nb::kwargs& named) {
  constexpr uint32_t kWarmUps = 3;
  constexpr int64_t kMostSamples = 1'000'000;
  if (samples < 1 || samples > kMostSamples) {
    fail(ErrorKind::misuse, "samples is {}, but must be from 1 to {}", samples, kMostSamples);
  }
  BoundCall bound = bindCall(kernel, positional, named, grid, group);
  // A new pipeline compiles for its first launch at once, where one in use would change code among the samples.
  Kernel unused(kernel, {});
  launch::Outcome outcome =
      runOrThrow(unused, std::move(bound.call), {static_cast<uint32_t>(kWarmUps + samples), cold});
  outcome.seconds.erase(outcome.seconds.begin(), outcome.seconds.begin() + kWarmUps);
  return nb::module_::import_("smelt._timing").attr("Timing")(launch::idOf(*outcome.device), toTuple(outcome.seconds));
}

std::string describe(const Kernel& kernel) {
  std::string parameters;
  for (const msl::Parameter& parameter : kernel.signature().parameters) {
    parameters += (parameters.empty() ? "" : ", ") + launch::declarationOf(parameter);
  }
  return fmt::format("<kernel {}({})>", kernel.signature().name, parameters);
}

#define SMELT_CALL_PARAMETERS                                                           \
  "*args: object, grid: typing.SupportsIndex | collections.abc.Sequence[int] | None = " \
  "None, group: typing.SupportsIndex | collections.abc.Sequence[int] | None = None"

void bindKernels(nb::module_& module) {
  nb::class_<Kernel>(module, "Kernel", "A kernel of a Library.")
      .def_prop_ro("name", [](const Kernel& self) { return self.signature().name; })
      .def(
          "__call__",
          [](Kernel& self, const nb::args& positional, nb::handle grid, nb::handle group, const nb::kwargs& named) {
            BoundCall bound = bindCall(self, positional, named, grid, group);
            runOrThrow(self, std::move(bound.call));
          },
          "args"_a, "grid"_a = nb::none(), "group"_a = nb::none(), "kwargs"_a,
          nb::sig("def __call__(self, " SMELT_CALL_PARAMETERS ", **kwargs: object) -> None"),
          "Runs the kernel, and returns when it has finished.\n\n"
          "The arguments are its parameters, in order or by name. `grid` counts threads, by "
          "default one for each texel of the first texture that it may write, or for each element of the first array. "
          "`group` is the size of a threadgroup.")
      .def("bench", bench, "args"_a, "grid"_a = nb::none(), "group"_a = nb::none(), "samples"_a = 21, "cold"_a = false,
           "kwargs"_a,
           nb::sig("def bench(self, " SMELT_CALL_PARAMETERS
                   ", samples: int = 21, cold: bool = False, **kwargs: object) -> smelt._timing.Timing"),
           "Warms up, then times `samples` launches by the device's clock. `cold` flushes the caches before each.")
      .def(
          "profile",
          [](nb::handle self, const nb::args& positional, const nb::kwargs& named) {
            return nb::module_::import_("smelt._profile").attr("profile")(self, *positional, **named);
          },
          nb::sig("def profile(self, *args: object, **kwargs: object) -> smelt._profile.Profile"),
          "Runs the kernel as a call does, but on the CPU, and counts the work of each line.")
      .def(
          "specialize",
          [](const Kernel& self, const nb::kwargs& constants) {
            return std::make_shared<Kernel>(self, bindConstants(self, constants));
          },
          nb::sig("def specialize(self, **constants: object) -> Kernel"),
          "The kernel with these function constants set.")
      .def("__repr__", describe);

  nb::enum_<msl::MathMode>(module, "MathMode")
      .value("safe", msl::MathMode::safe)
      .value("relaxed", msl::MathMode::relaxed)
      .value("fast", msl::MathMode::fast);
  nb::class_<Library>(module, "Library")
      .def_prop_ro("names", [](const Library& self) { return self.kernelNames(); })
      .def_prop_ro("warnings", [](const Library& self) { return nb::str(toText(self.warnings())); })
      .def("kernel", [](const Library& self, const std::string& name, const std::string& device) {
        std::shared_ptr<Kernel> kernel;
        withoutGil([&] { kernel = std::make_shared<Kernel>(self, name, device); });
        return kernel;
      });
  module.def("compile", compile);

  nb::class_<Queue>(module, "Queue", "Launches in order without waiting.")
      .def("__init__", [](Queue* self, const std::string& device) { new (self) Queue(deviceNamed(device)); })
      .def_prop_ro("device", [](const Queue& self) { return launch::idOf(self.device()); })
      .def(
          "launch",
          [](Queue& self, Kernel& kernel, nb::handle grid, nb::handle group, const nb::args& positional) {
            BoundCall bound = bindCall(kernel, positional, {}, grid, group);
            withoutGil([&] { self.launch(kernel, std::move(bound.call)); });
          },
          nb::sig("def launch(self, kernel: Kernel, grid: object, group: object, /, *args: object) -> None"))
      .def(
          "finish",
          [](Queue& self) {
            double seconds = 0;
            withoutGil([&] { seconds = self.finish(); });
            return seconds;
          },
          "Waits for every launch, and returns the seconds that the last one took on the device.");
}

}  // namespace
}  // namespace smelt::python

NB_MODULE(_core, module) {
  using namespace smelt::python;
  // Programs keep kernels in globals and daemon threads, and should not be told of it when they exit.
  nb::set_leak_warnings(false);
  installBoundary();
  module.attr("version") = SMELT_VERSION;
  bindOptions(module);
  bindArrays(module);
  bindTextures(module);
  bindKernels(module);
  bindGraphs(module);
}
