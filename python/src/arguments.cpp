#include "arguments.hpp"

#include <algorithm>

#include "launch/textures.hpp"
#include "records.hpp"
#include "support/error.hpp"
#include "texture.hpp"

namespace smelt::python {
namespace {

using launch::Argument;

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

std::string bytesOfNumber(nb::handle number, const ElementType& type) {
  if (!type.isReal()) {
    const uint64_t bits = integerIn(number, type.least(), type.most());
    return {reinterpret_cast<const char*>(&bits), type.size};
  }
  if (!PyNumber_Check(number.ptr())) throw TypeMismatch(fmt::format("expected a number, not {}", reprOf(number)));
  const double value = PyFloat_AsDouble(number.ptr());
  if (value == -1 && PyErr_Occurred()) throw nb::python_error();
  return type.rounded(value);
}

/// A number or a flat sequence of numbers, laid out as values of `type`.
std::string packNumbers(nb::handle numbers, const msl::ValueType& type, bool justOne) {
  const ElementType* element = launch::findElementType(type.scalar);
  if (!element) {
    throw TypeMismatch(
        fmt::format("a struct takes a dict, a dataclass, bytes, a ctypes.Structure or an array of records, not {}",
                    typeName(numbers)));
  }
  const size_t count = isSequence(numbers) ? nb::len(numbers) : 1;
  launch::checkNumberCount(type, *element, count, justOne);
  std::string bytes;
  for (size_t index = 0; index < count && bytes.size() <= launch::kMostBytesByValue; ++index) {
    bytes += bytesOfNumber(isSequence(numbers) ? nb::object(numbers[index]) : nb::borrow(numbers), *element);
  }
  bytes = launch::padNumbers(type, *element, bytes);
  if (bytes.size() > launch::kMostBytesByValue) {
    fail(ErrorKind::misuse, "{} numbers take more than the limit of {} bytes: pass an array", count,
         launch::kMostBytesByValue);
  }
  return bytes;
}

bool hasFields(nb::handle object) {
  return PyDict_Check(object.ptr()) || nb::hasattr(object.type(), "__dataclass_fields__");
}

std::string packStruct(nb::handle object, const msl::ValueType& type, const msl::Signature& signature);

/// NumPy's arrays and scalars become lists and numbers.
nb::object asPlain(nb::handle value) {
  return nb::hasattr(value, "tolist") ? value.attr("tolist")() : nb::borrow(value);
}

/// Rows within rows become one list.
void flatten(nb::handle given, nb::list& values, unsigned depth = 0) {
  constexpr unsigned kDeepest = 16;
  const nb::object value = asPlain(given);
  if (!isSequence(value) || depth == kDeepest) return values.append(value);
  if (nb::len(value) + values.size() > launch::kMostBytesByValue)
    fail(ErrorKind::misuse, "it has more than {} values", launch::kMostBytesByValue);
  for (const nb::handle each : value) flatten(each, values, depth + 1);
}

std::string packMember(nb::handle given, const msl::Member& member, const msl::Signature& signature) {
  if (member.isPointer || member.type.handle != msl::Handle::none)
    fail(ErrorKind::unsupported, "only a host in C++ or Objective-C can put a pointer or a texture in a struct");
  nb::list values;
  flatten(given, values);
  const uint64_t wanted = std::max<uint64_t>(member.count, 1);
  const auto expect = [&](uint64_t count) {
    if (count != wanted) throw TypeMismatch(fmt::format("expected {} values, not {}", wanted, reprOf(given)));
  };
  if (member.type.structure < 0) {
    std::string numbers = packNumbers(values, member.type, member.count == 0);
    expect(numbers.size() / member.type.size);
    return numbers;
  }
  expect(values.size());
  std::string bytes;
  for (const nb::handle value : values) bytes += packStruct(value, member.type, signature);
  return bytes;
}

std::string packStruct(nb::handle object, const msl::ValueType& type, const msl::Signature& signature) {
  if (!hasFields(object))
    throw TypeMismatch(fmt::format("a {} takes a dict or a dataclass, not {}", type.name, typeName(object)));
  if (type.size > launch::kMostBytesByValue)
    fail(ErrorKind::misuse, "a {} has {} bytes, more than the limit of {}: pass a record", type.name, type.size,
         launch::kMostBytesByValue);
  const auto fields = nb::cast<nb::dict>(
      PyDict_Check(object.ptr()) ? nb::borrow(object) : nb::module_::import_("dataclasses").attr("asdict")(object));
  const std::vector<msl::Member>& members = signature.structures[type.structure].members;
  if (std::ranges::any_of(members, &msl::Member::isBitField))
    throw TypeMismatch(fmt::format("a {} has bit-fields: pass bytes or a ctypes.Structure", type.name));
  std::string bytes(type.size, 0);
  for (const auto [name, value] : fields) {
    const msl::Member& member = members[launch::indexOf(members, nb::str(name).c_str(),
                                                        [&] { return fmt::format("a {} has no member", type.name); })];
    const std::string packed = naming([&] { return fmt::format("member '{}'", member.name); },
                                      [&] { return packMember(value, member, signature); });
    packed.copy(&bytes[member.offset], bytes.size() - member.offset);
  }
  for (const msl::Member& member : members) {
    // One member stands for a whole union.
    const auto standsFor = [&](const msl::Member& other) {
      return other.offset == member.offset && fields.contains(other.name.c_str());
    };
    if (std::ranges::none_of(members, standsFor))
      throw TypeMismatch(fmt::format("member '{}' of a {} is missing", member.name, type.name));
  }
  return bytes;
}

void checkElements(const View& view, const msl::ValueType& type, const ElementType* wanted) {
  if (view.recordSize != 0 && (wanted || view.recordSize != type.size)) {
    throw TypeMismatch(wanted ? fmt::format("the array holds records or text, not {}", wanted->numpy)
                              : fmt::format("the array's records have {} bytes, but a {} has {}: check their padding",
                                            view.recordSize, type.name, type.size));
  }
  if (view.type) launch::checkElements(type, *view.type, view.shape, view.memory.size);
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

Argument bindTensor(nb::handle object, const msl::Parameter& parameter, std::vector<std::shared_ptr<void>>& loans) {
  View view = requireView(object);
  if (!view.type) throw TypeMismatch("a tensor needs an array of numbers");
  if (view.strides.empty()) checkContiguous(view);
  if (view.memory.address % view.type->size != 0)
    fail(ErrorKind::misuse, "the array's address is not a multiple of {} bytes: pass a copy", view.type->size);
  const auto tensor = launch::tensorOf(parameter.type.tensor, *view.type, view.shape, view.strides);
  loans.push_back(std::move(view.loan));
  return {.kind = Argument::Kind::array, .memory = std::move(view.memory), .tensor = tensor};
}

Argument bindArgument(nb::handle object, const msl::Parameter& parameter, const msl::Signature& signature,
                      std::vector<std::shared_ptr<void>>& loans) {
  using Kind = Argument::Kind;
  if (object.is_none()) return {};
  if (parameter.isTensor()) return bindTensor(object, parameter, loans);
  if (parameter.handle != msl::Handle::none) return bindHandle(object, parameter, loans);
  if (parameter.space == msl::Space::threadgroup) {
    return {.kind = Kind::threadgroupMemory, .memory = {.size = integerIn(object, 0, backend::kMaxThreadgroupMemory)}};
  }
  if (PyLong_Check(object.ptr()) || PyFloat_Check(object.ptr()) || isSequence(object)) {
    return {Kind::value, packNumbers(object, parameter.type, parameter.isReference)};
  }
  if (parameter.type.structure >= 0 && hasFields(object))
    return {Kind::value, packStruct(object, parameter.type, signature)};
  std::optional<View> view = viewOf(object);
  if (!view) throw TypeMismatch(fmt::format("expected an array or numbers, not {}", typeName(object)));
  const ElementType* wanted = launch::findElementType(parameter.type.scalar);
  // NumPy's scalars, which come out of arithmetic on shapes, are numbers like any other.
  if (wanted && view->type != wanted && view->shape.empty() && !view->memory.writable && nb::hasattr(object, "item")) {
    return {Kind::value, packNumbers(object.attr("item")(), parameter.type, true)};
  }
  // A View is passed by code that gives the kernel the strides too.
  if (!nb::isinstance<View>(object)) checkContiguous(*view);
  checkElements(*view, parameter.type, wanted);
  if (view->recordSize != 0) checkFields(object, parameter.type, signature);
  checkPlacement(view->memory, parameter);
  loans.push_back(std::move(view->loan));
  return {.kind = Kind::array, .memory = std::move(view->memory)};
}

backend::Size3 sizeOf(nb::handle object, int64_t least) {
  const auto extent = [&](nb::handle number) { return static_cast<uint32_t>(integerIn(number, least, UINT32_MAX)); };
  if (!isSequence(object)) return {extent(object), 1, 1};
  const size_t count = nb::len(object);
  if (count == 0 || count > 3) fail(ErrorKind::misuse, "it has {} dimensions, but must have 1, 2 or 3", count);
  backend::Size3 size{1, 1, 1};
  for (size_t axis = 0; axis < count; ++axis) size[axis] = extent(nb::object(object[axis]));
  return size;
}

backend::Size3 gridOf(backend::Size3 groups, const backend::Size3& group) {
  for (size_t axis = 0; axis < 3; ++axis) {
    const uint64_t threads = uint64_t{groups[axis]} * group[axis];
    if (threads > UINT32_MAX)
      fail(ErrorKind::misuse, "they have {} threads along an axis, and the limit is {}", threads, UINT32_MAX);
    groups[axis] = threads;
  }
  return groups;
}

/// One thread for each texel of a texture, or else for each element of the first array.
backend::Size3 defaultGrid(const std::vector<msl::Parameter>& parameters, const launch::Call& call) {
  if (const auto grid = launch::gridOverTextures(parameters, call.arguments)) return *grid;
  for (size_t index = 0; index < parameters.size(); ++index) {
    const Argument& argument = call.arguments[index];
    if (argument.kind != Argument::Kind::array || parameters[index].isReference) continue;
    if (argument.tensor) throw TypeMismatch("it must be given for a kernel that takes tensors");
    return sizeOf(nb::int_(argument.memory.size / std::max<uint64_t>(parameters[index].type.size, 1)), 0);
  }
  throw TypeMismatch("it must be given, since no argument is an array");
}

/// The index of the declaration that a keyword names.
template <class Declaration>
size_t indexOf(const Kernel& kernel, const std::vector<Declaration>& declared, nb::handle keyword, const char* what) {
  return launch::indexOf(declared, nb::str(keyword).c_str(),
                         [&] { return fmt::format("kernel '{}' has no {}", kernel.signature().name, what); });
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
    bound.call.arguments[index] =
        naming([&] { return kernel.describe(parameters[index]); },
               [&] { return bindArgument(object, parameters[index], kernel.signature(), bound.loans); });
  };
  for (size_t index = 0; index < positional.size(); ++index) bind(index, positional[index]);
  nb::handle groups = nb::none();
  for (const auto [keyword, object] : named) {
    // `threads` and `group_size` are PyTorch's words. A parameter of such a name comes first.
    const nb::str text(keyword);
    const std::string_view word = text.c_str();
    nb::handle* size = word == "groups" ? &groups : word == "threads" ? &grid : word == "group_size" ? &group : nullptr;
    if (size && std::ranges::count(parameters, word, &msl::Parameter::name) == 0) {
      if (!std::exchange(*size, object).is_none())
        throw TypeMismatch(fmt::format("kernel '{}': '{}' repeats a size that is given", name, word));
      continue;
    }
    const size_t index = indexOf(kernel, parameters, keyword, "parameter");
    if (index < positional.size()) throw TypeMismatch(kernel.describe(parameters[index]) + ": it is given twice");
    bind(index, object);
  }
  if (!group.is_none()) {
    bound.call.group =
        naming([&] { return fmt::format("kernel '{}', group", name); }, [&] { return sizeOf(group, 1); });
  }
  bound.call.grid = naming([&] { return fmt::format("kernel '{}', {}", name, groups.is_none() ? "grid" : "groups"); },
                           [&] {
                             if (groups.is_none())
                               return grid.is_none() ? defaultGrid(parameters, bound.call) : sizeOf(grid, 0);
                             if (!grid.is_none() || !bound.call.group)
                               throw TypeMismatch("it needs `group`, and takes the place of `grid`");
                             return gridOf(sizeOf(groups, 0), *bound.call.group);
                           });
  return bound;
}

launch::Constants bindConstants(const Kernel& kernel, const nb::kwargs& named) {
  const std::vector<msl::FunctionConstant>& declared = kernel.signature().constants;
  launch::Constants values;
  for (const auto [keyword, object] : named) {
    const msl::FunctionConstant& constant = declared[indexOf(kernel, declared, keyword, "function constant")];
    const msl::ValueType& type = constant.type;
    values.push_back(
        {constant, naming([&] { return fmt::format("function constant '{}' ({})", constant.name, type.name); },
                          [&] { return packNumbers(object, type, true); })});
  }
  return values;
}

}  // namespace smelt::python
