#include "arguments.hpp"

#include <algorithm>
#include <cmath>

#include "support/error.hpp"

namespace smelt::python {
namespace {

constexpr uint64_t kMostBytesOfNumbers = 4096;

std::string reprOf(nb::handle object) {
  constexpr size_t kLongest = 60;
  const std::string text = nb::repr(object).c_str();
  return text.size() > kLongest ? text.substr(0, kLongest) + "..." : text;
}

bool isSequence(nb::handle object) { return PyTuple_Check(object.ptr()) || PyList_Check(object.ptr()); }

/// Runs `work`, and puts place() before its failure.
template <class Place, class Work>
auto naming(const Place& place, const Work& work) {
  try {
    return work();
  } catch (const TypeMismatch& error) {
    throw TypeMismatch(fmt::format("{}: {}", place(), error.what()));
  } catch (const Error& error) {
    fail(error.kind(), "{}: {}", place(), error.what());
  } catch (nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    nb::raise_from(error, PyExc_TypeError, "%s: the argument could not be read", place().c_str());
  }
}

/// Two's complement.
uint64_t integerIn(nb::handle number, int64_t least, uint64_t most) {
  if (!PyIndex_Check(number.ptr())) throw TypeMismatch(fmt::format("expected an integer, not {}", reprOf(number)));
  const auto whole = nb::steal(PyNumber_Index(number.ptr()));
  if (!whole.is_valid()) throw nb::python_error();
  int overflow = 0;
  const int64_t small = PyLong_AsLongLongAndOverflow(whole.ptr(), &overflow);
  if (overflow == 0 && small >= least && (small < 0 || static_cast<uint64_t>(small) <= most)) return small;
  if (uint64_t large = 0; overflow > 0 && nb::try_cast(whole, large) && large <= most) return large;
  fail(ErrorKind::misuse, "{} is not in the range from {} to {}", reprOf(number), least, most);
}

void appendNumber(std::string& bytes, nb::handle number, const ElementType& type) {
  if (!type.isReal()) {
    const bool isSigned = type.kind == ElementType::Kind::signedInteger;
    const uint64_t most = type.kind == ElementType::Kind::boolean ? 1 : UINT64_MAX >> (64 - 8 * type.size + isSigned);
    const uint64_t bits = integerIn(number, isSigned ? -static_cast<int64_t>(most) - 1 : 0, most);
    bytes.append(reinterpret_cast<const char*>(&bits), type.size);
    return;
  }
  if (!PyNumber_Check(number.ptr())) throw TypeMismatch(fmt::format("expected a number, not {}", reprOf(number)));
  const double value = PyFloat_AsDouble(number.ptr());
  if (value == -1 && PyErr_Occurred()) throw nb::python_error();
  char element[8] = {};
  type.store(element, value);
  if (std::isfinite(value) && !std::isfinite(type.load(element))) {
    fail(ErrorKind::misuse, "{} is too large for a {}", value, type.msl);
  }
  bytes.append(element, type.size);
}

/// float3 and its like take the room of four components, as the columns of a matrix too.
bool isPadded(const msl::ValueType& type, const ElementType& element) {
  return (type.components == 3 || type.name.ends_with("x3")) && type.alignment == 4 * element.size;
}

/// A number or a flat sequence of numbers, laid out as values of `type`.
std::string packNumbers(nb::handle numbers, const msl::ValueType& type, bool justOne) {
  const ElementType* element = cli::findElementType(type.scalar);
  if (!element) {
    throw TypeMismatch(
        fmt::format("a struct takes bytes, a ctypes.Structure or an array of records, not {}", typeName(numbers)));
  }
  const bool padded = isPadded(type, *element);
  const size_t perValue = std::max<size_t>(type.size / element->size * (padded ? 3 : 4) / 4, 1);
  const size_t count = isSequence(numbers) ? nb::len(numbers) : 1;
  if (justOne ? count != perValue : count % perValue != 0) {
    fail(ErrorKind::misuse, "a {} has {} number{}, and the argument has {}", type.name, perValue,
         perValue == 1 ? "" : "s", count);
  }
  if (count / perValue * type.size > kMostBytesOfNumbers) {
    fail(ErrorKind::misuse, "{} numbers take more than the limit of {} bytes: pass an array", count,
         kMostBytesOfNumbers);
  }
  std::string bytes;
  for (size_t index = 0; index < count; ++index) {
    appendNumber(bytes, isSequence(numbers) ? nb::object(numbers[index]) : nb::borrow(numbers), *element);
    if (padded && index % 3 == 2) bytes.append(element->size, 0);
  }
  return bytes;
}

void checkElements(const View& view, const msl::ValueType& type, const ElementType* wanted) {
  if (view.recordSize != 0 && (wanted || view.recordSize != type.size)) {
    throw TypeMismatch(wanted ? fmt::format("the array holds records or text, not {}", wanted->numpy)
                              : fmt::format("the array's records have {} bytes, but a {} has {}: check their padding",
                                            view.recordSize, type.name, type.size));
  }
  if (!wanted || !view.type) return;
  if (view.type != wanted) {
    throw TypeMismatch(fmt::format("the array holds {}, not {}", view.type->numpy, wanted->numpy));
  }
  if (isPadded(type, *wanted) && !view.shape.empty() && view.shape.back() == 3) {
    fail(ErrorKind::misuse, "a {0} takes the room of four components: pad the last dimension to 4, or use packed_{0}",
         type.name);
  }
  if (view.memory.size % type.size != 0) {
    fail(ErrorKind::misuse, "the array has {} bytes, which is not a multiple of the {} of a {}", view.memory.size,
         type.size, type.name);
  }
}

void checkPlacement(const Memory& memory, const msl::Parameter& parameter) {
  const msl::ValueType& type = parameter.type;
  if (parameter.isReference && memory.size < type.size) {
    fail(ErrorKind::misuse, "the argument has {} bytes, but a {} has {}", memory.size, type.name, type.size);
  }
  // Metal asks no more than 4 bytes of any binding.
  const uint64_t alignment = std::clamp<uint64_t>(type.alignment, 1, 4);
  if (memory.size != 0 && memory.address % alignment != 0) {
    fail(ErrorKind::misuse, "the array's address is not a multiple of {} bytes: pass a copy", alignment);
  }
}

Argument bindArgument(nb::handle object, const msl::Parameter& parameter, std::vector<std::shared_ptr<void>>& loans) {
  using Kind = Argument::Kind;
  if (object.is_none()) return {};
  if (parameter.space == msl::Space::threadgroup) {
    return {.kind = Kind::threadgroupMemory, .memory = {.size = integerIn(object, 0, backend::kMaxThreadgroupMemory)}};
  }
  if (PyLong_Check(object.ptr()) || PyFloat_Check(object.ptr()) || isSequence(object)) {
    return {Kind::value, packNumbers(object, parameter.type, parameter.isReference)};
  }
  std::optional<View> view = viewOf(object);
  if (!view) throw TypeMismatch(fmt::format("expected an array or numbers, not {}", typeName(object)));
  const ElementType* wanted = cli::findElementType(parameter.type.scalar);
  // NumPy's scalars, which come out of arithmetic on shapes, are numbers like any other.
  if (wanted && view->type != wanted && view->shape.empty() && !view->memory.writable && nb::hasattr(object, "item")) {
    return {Kind::value, packNumbers(object.attr("item")(), parameter.type, true)};
  }
  // A View is passed by code that gives the kernel the strides too.
  if (!nb::isinstance<View>(object)) checkContiguous(*view);
  checkElements(*view, parameter.type, wanted);
  checkPlacement(view->memory, parameter);
  loans.push_back(std::move(view->loan));
  return {.kind = Kind::array, .memory = std::move(view->memory)};
}

MTL::Size sizeOf(nb::handle object, int64_t least) {
  if (!isSequence(object)) return {integerIn(object, least, UINT32_MAX), 1, 1};
  const size_t count = nb::len(object);
  if (count == 0 || count > 3) fail(ErrorKind::misuse, "it has {} dimensions, but must have 1, 2 or 3", count);
  const auto extent = [&](size_t axis) { return axis < count ? integerIn(object[axis], least, UINT32_MAX) : 1; };
  return {extent(0), extent(1), extent(2)};
}

/// One thread for each element of the first array.
MTL::Size defaultGrid(const std::vector<msl::Parameter>& parameters, const Call& call) {
  for (size_t index = 0; index < parameters.size(); ++index) {
    const Argument& argument = call.arguments[index];
    if (argument.kind != Argument::Kind::array || parameters[index].isReference) continue;
    return {argument.memory.size / std::max<uint64_t>(parameters[index].type.size, 1), 1, 1};
  }
  throw TypeMismatch("it must be given, since no argument is an array");
}

/// The index of the declaration that a keyword names.
template <class Declaration>
size_t indexOf(const Kernel& kernel, const std::vector<Declaration>& declared, nb::handle keyword, const char* what) {
  const std::string name = nb::str(keyword).c_str();
  const auto found = std::ranges::find(declared, name, &Declaration::name);
  if (found != declared.end()) return found - declared.begin();
  std::string names;
  for (const Declaration& other : declared) names += (names.empty() ? "" : ", ") + other.name;
  throw TypeMismatch(fmt::format("kernel '{}' has no {} '{}'; it has: {}", kernel.signature().name, what, name,
                                 names.empty() ? "none" : names));
}

}  // namespace

BoundCall bindCall(const Kernel& kernel, const nb::args& positional, const nb::kwargs& named, nb::handle grid,
                   nb::handle group) {
  const auto& name = kernel.signature().name;
  const std::vector<msl::Parameter>& parameters = kernel.signature().parameters;
  if (positional.size() > parameters.size()) {
    throw TypeMismatch(
        fmt::format("kernel '{}' takes {} arguments, but {} were given", name, parameters.size(), positional.size()));
  }
  BoundCall bound{.call = {.arguments = std::vector<Argument>(parameters.size())}};
  const auto bind = [&](size_t index, nb::handle object) {
    bound.call.arguments[index] = naming([&] { return kernel.describe(parameters[index]); },
                                         [&] { return bindArgument(object, parameters[index], bound.loans); });
  };
  for (size_t index = 0; index < positional.size(); ++index) bind(index, positional[index]);
  for (const auto [keyword, object] : named) {
    const size_t index = indexOf(kernel, parameters, keyword, "parameter");
    if (index < positional.size()) throw TypeMismatch(kernel.describe(parameters[index]) + ": it is given twice");
    bind(index, object);
  }
  bound.call.grid = naming([&] { return fmt::format("kernel '{}', grid", name); },
                           [&] { return grid.is_none() ? defaultGrid(parameters, bound.call) : sizeOf(grid, 0); });
  if (!group.is_none()) {
    bound.call.group =
        naming([&] { return fmt::format("kernel '{}', group", name); }, [&] { return sizeOf(group, 1); });
  }
  return bound;
}

std::map<uint32_t, runtime::ConstantValue> bindConstants(const Kernel& kernel, const nb::kwargs& named) {
  const std::vector<msl::FunctionConstant>& declared = kernel.signature().constants;
  std::map<uint32_t, runtime::ConstantValue> values;
  for (const auto [keyword, object] : named) {
    const msl::FunctionConstant& constant = declared[indexOf(kernel, declared, keyword, "function constant")];
    const msl::ValueType& type = constant.type;
    values[constant.index] = {
        type.scalar + (type.components > 1 ? std::to_string(type.components) : ""),
        naming([&] { return fmt::format("function constant '{}' ({})", constant.name, type.name); },
               [&] { return packNumbers(object, type, true); })};
  }
  return values;
}

}  // namespace smelt::python
