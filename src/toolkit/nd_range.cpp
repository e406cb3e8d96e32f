// The last dimension is the grid's x and the one before it y, so the usual ranges need no division at all. Further
// dimensions share z and are parted with 32-bit divisions. A range too large for one grid is cut into boxes, each a
// dispatch with its own origin.
#include <algorithm>
#include <bit>
#include <cctype>
#include <map>
#include <mutex>
#include <smelt/nd_range.hpp>
#include <smelt/stream.hpp>
#include <stdexcept>

namespace smelt {
namespace {

using std::to_string;
using std::uint64_t;

constexpr size_t kMaxRank = 6;
constexpr size_t kMaxArguments = 30;  // the last buffer slot holds the layout
constexpr uint64_t kMaxGroupThreads = 1024, kChosenGroupThreads = 256;
constexpr uint64_t kMaxBoxThreads = uint64_t{1} << 31;
constexpr uint64_t kMaxCount = INT64_MAX;

/// a * b + c, or the largest value if that overflows.
uint64_t multiplyAdd(uint64_t a, uint64_t b, uint64_t c = 0) {
  uint64_t result = 0;
  return __builtin_mul_overflow(a, b, &result) || __builtin_add_overflow(result, c, &result) ? UINT64_MAX : result;
}

uint64_t volume(const Extents& extents) {
  uint64_t result = 1;
  for (const uint64_t extent : extents) result = multiplyAdd(result, extent);
  return result;
}

/// The last extent, the one before it, and the product of the rest.
MTL::Size toGrid(Extents extents) {
  while (extents.size() < 3) extents.insert(extents.begin(), 1);
  return {extents.back(), extents[extents.size() - 2], volume({extents.begin(), extents.end() - 2})};
}

Extents chooseGroup(const Extents& range) {
  const MTL::Size grid = toGrid(range);
  Extents group;
  uint64_t room = kChosenGroupThreads;
  for (const uint64_t extent : {grid.width, grid.height, grid.depth}) {
    group.insert(group.begin(), std::bit_ceil(std::min(extent, room)));
    room /= group.front();
  }
  return group;
}

Extents largestBox(Extents range) {
  uint64_t room = kMaxBoxThreads;
  for (size_t axis = range.size(); axis-- > 0;) {
    range[axis] = std::min(range[axis], room);
    room /= range[axis];
  }
  return range;
}

bool isIdentifier(const std::string& name) {
  const auto allowed = [](unsigned char c) { return c == '_' || (c < 128 && std::isalnum(c) != 0); };
  return !name.empty() && (name[0] < '0' || name[0] > '9') && std::ranges::all_of(name, allowed);
}

void require(bool condition, const std::string& kernel, const char* what, uint64_t value, const char* rule) {
  if (!condition) throw std::invalid_argument(kernel + ": " + what + " is " + to_string(value) + ", but " + rule);
}

}  // namespace

/// One launch: checks the arguments, and writes the kernel and its layout, the numbers that it reads at run time.
class NdLaunch {
 public:
  NdLaunch(const std::string& name, const std::vector<std::string>& parameters, const Extents& range,
           const std::vector<NdArgument>& arguments)
      : name_(name), rank_(range.size()), largest_(volume(range)), arguments_(arguments), layout_(2 * rank_) {
    for (size_t index = 0; index < arguments.size(); ++index) {
      const NdArgument& argument = arguments[index];
      if (argument.scalar_.empty()) {
        addArray(parameters[index], argument);
      } else {
        parameters_ += std::string("constant ") + argument.type_ + "& " + parameters[index] + ", ";
      }
    }
  }

  /// Everything before the body. Launches with the same preamble share a kernel.
  std::string preamble() const {
    return "#include <metal_stdlib>\nusing namespace metal;\ntypedef " + std::string(isWide() ? "long" : "int") +
           " index_t;\nstruct nd_layout { index_t at[" + to_string(layout_.size()) + "]; };\n" + types_ +
           "kernel void " + name_ + "(" + parameters_ +
           "constant nd_layout& nd, uint3 nd_position [[thread_position_in_grid]]) {\n" + views_ + indices();
  }

  void bindArguments(MTL::ComputeCommandEncoder* encoder) const {
    for (size_t slot = 0; slot < arguments_.size(); ++slot) {
      const NdArgument& argument = arguments_[slot];
      if (argument.scalar_.empty()) {
        encoder->setBuffer(argument.array_.buffer, argument.array_.offset * argument.elementBytes_, slot);
      } else {
        encoder->setBytes(argument.scalar_.data(), argument.scalar_.size(), slot);
      }
    }
  }

  void bindLayout(MTL::ComputeCommandEncoder* encoder, const Extents& origin, const Extents& box) {
    std::ranges::copy(box, std::ranges::copy(origin, layout_.begin()).out);
    if (isWide()) return encoder->setBytes(layout_.data(), layout_.size() * 8, arguments_.size());
    const std::vector<std::uint32_t> narrow(layout_.begin(), layout_.end());
    encoder->setBytes(narrow.data(), narrow.size() * 4, arguments_.size());
  }

 private:
  bool isWide() const { return largest_ > INT32_MAX; }
  static std::string at(size_t index) { return "nd.at[" + to_string(index) + "]"; }

  Extents checkedStrides(const std::string& parameter, const NdArgument& argument) {
    const auto& [buffer, shape, given, offset] = argument.array_;
    const std::string place = name_ + ", array '" + parameter + "'";
    if (buffer == nullptr) throw std::invalid_argument(place + ": the buffer is null");
    require(!shape.empty() && shape.size() <= kMaxRank, place, "the rank", shape.size(), "must be 1 to 6");
    require(given.empty() || given.size() == shape.size(), place, "the number of strides", given.size(),
            "must be the rank");
    Extents strides = given;
    for (size_t axis = strides.size(); axis < shape.size(); ++axis) {
      strides.push_back(volume({shape.begin() + axis + 1, shape.end()}));
    }
    uint64_t elements = 1;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      elements = multiplyAdd(std::max<uint64_t>(shape[axis], 1) - 1, strides[axis], elements);
      largest_ = std::max({largest_, shape[axis], strides[axis], elements});
    }
    const uint64_t bytes = multiplyAdd(multiplyAdd(volume(shape) != 0, elements, offset), argument.elementBytes_);
    if (bytes > buffer->length()) {
      throw std::invalid_argument(place + ": its shape, strides and offset need " + to_string(bytes) +
                                  " bytes, but the buffer has " + to_string(buffer->length()));
    }
    return strides;
  }

  void addArray(const std::string& parameter, const NdArgument& argument) {
    const Extents strides = checkedStrides(parameter, argument);
    const std::string element = (argument.isConst_ ? "device const " : "device ") + std::string(argument.type_);
    std::string indices, offset, shapeValues, strideValues;
    for (size_t axis = 0; axis < strides.size(); ++axis) {
      const std::string index = "i" + to_string(axis);
      indices += (axis == 0 ? "index_t " : ", index_t ") + index;
      offset += (axis == 0 ? "" : " + ") + index;
      // A stride of 1 is left out, so that the compiler can see that neighbours are adjacent.
      if (strides[axis] != 1) offset += " * stride[" + to_string(axis) + "]";
      shapeValues += at(layout_.size()) + ", ";
      strideValues += at(layout_.size() + 1) + ", ";
      layout_.insert(layout_.end(), {argument.array_.shape[axis], strides[axis]});
    }
    const std::string rank = to_string(strides.size()), view = "nd_view_" + parameter;
    types_ += "struct " + view + " { " + element + "* data; index_t shape[" + rank + "]; index_t stride[" + rank +
              "]; " + element + "& operator()(" + indices + ") const { return data[" + offset + "]; } };\n";
    parameters_ += element + "* " + parameter + "_data, ";
    views_ += "const " + view + " " + parameter + " = {" + parameter + "_data, {" + shapeValues + "}, {" +
              strideValues + "}};\n";
  }

  std::string indices() const {
    std::string code;
    for (size_t axis = rank_; axis-- > 0;) {
      const size_t fromLast = rank_ - 1 - axis;
      const bool sharesZ = fromLast >= 2 && axis != 0;
      const std::string extent = "uint(" + at(rank_ + axis) + ")";
      code += std::string("[[maybe_unused]] const index_t ") + "ijklmn"[axis] + " = ";
      if (isWide()) code += at(axis) + " + ";
      code += std::string("index_t(nd_position.") + "xyz"[std::min<size_t>(fromLast, 2)];
      code += sharesZ ? (" % " + extent).append(");\nnd_position.z /= ").append(extent) + ";\n" : ");\n";
    }
    return code;
  }

  const std::string& name_;
  size_t rank_;
  uint64_t largest_;  // of all counts, extents and offsets
  const std::vector<NdArgument>& arguments_;
  Extents layout_;  // the box's origin and extents, then each array's extents and strides in turn
  std::string types_, parameters_, views_;
};

struct NdKernel::State {
  Kernel kernel(const std::string& preamble) {
    const std::lock_guard lock(mutex);
    if (const auto found = kernels.find(preamble); found != kernels.end()) return found->second;
    const std::string source = preamble + "{\n#line 1 \"" + name + "\"\n" + body + "\n}}\n";
    return kernels.emplace(preamble, Kernel(device.get(), source, name)).first->second;
  }

  NS::SharedPtr<MTL::Device> device;
  std::string name;
  std::vector<std::string> parameters;
  std::string body;
  std::mutex mutex;
  std::map<std::string, Kernel> kernels;
};

NdKernel::NdKernel(MTL::Device* device, const std::string& name, const std::vector<std::string>& parameters,
                   const std::string& body)
    : state_(new State{NS::RetainPtr(device), name, parameters, body, {}, {}}) {
  std::vector<std::string> names = parameters;
  names.push_back(name);
  const auto bad = std::ranges::find_if_not(names, isIdentifier);
  if (bad != names.end()) throw std::invalid_argument("NdKernel: '" + *bad + "' is not an identifier");
  require(parameters.size() <= kMaxArguments, name, "the number of parameters", parameters.size(), "the limit is 30");
}

void NdKernel::launch(MTL::ComputeCommandEncoder* encoder, const Extents& range,
                      const std::vector<NdArgument>& arguments, const Extents& group) const {
  const std::string& name = state_->name;
  require(arguments.size() == state_->parameters.size(), name, "the number of arguments", arguments.size(),
          "must be that of the parameters");
  require(!range.empty() && range.size() <= kMaxRank, name, "the range's rank", range.size(), "must be 1 to 6");
  require(volume(range) <= kMaxCount, name, "the range's size, at least,", volume(range), "must be under 2^63");
  require(group.size() <= std::min<size_t>(range.size(), 3), name, "the group's rank", group.size(),
          "may exceed neither 3 nor the range's");
  require(volume(group) != 0 && volume(group) <= kMaxGroupThreads, name, "the group's size", volume(group),
          "must be 1 to 1024");
  NdLaunch launch(name, state_->parameters, range, arguments);
  if (volume(range) == 0) return;

  const Extents threads = group.empty() ? chooseGroup(range) : group;
  encoder->setComputePipelineState(state_->kernel(launch.preamble()).pipeline(volume(threads)));
  launch.bindArguments(encoder);
  const Extents step = largestBox(range);
  Extents origin(range.size()), box(range.size());
  while (origin[0] < range[0]) {
    for (size_t axis = 0; axis < range.size(); ++axis) box[axis] = std::min(step[axis], range[axis] - origin[axis]);
    launch.bindLayout(encoder, origin, box);
    encoder->dispatchThreads(toGrid(box), toGrid(threads));
    size_t axis = range.size() - 1;
    while ((origin[axis] += step[axis]) >= range[axis] && axis > 0) origin[axis--] = 0;
  }
}

}  // namespace smelt
