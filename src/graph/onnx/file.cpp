// The field numbers are those of onnx.proto. Unknown fields are skipped, so newer files decode.
#include "graph/onnx/file.hpp"

#include <bit>
#include <protozero/pbf_reader.hpp>

namespace smelt::graph::onnx {
namespace {

using protozero::pbf_wire_type;

constexpr size_t kMostItems = 1 << 20;

/// One message's fields in turn. A field of the wrong wire type is an error.
class Fields {
 public:
  explicit Fields(Bytes message) : reader_(message.data(), message.size()) {}

  bool next() {
    if (!std::exchange(isRead_, false)) reader_.skip();
    return reader_.next();
  }
  std::uint32_t number() const { return reader_.tag(); }

  Bytes bytes() {
    const protozero::data_view view = take(pbf_wire_type::length_delimited).get_view();
    return {view.data(), view.size()};
  }
  int64_t integer() { return take(pbf_wire_type::varint).get_int64(); }
  std::uint32_t bits32() { return take(pbf_wire_type::fixed32).get_fixed32(); }

  void appendIntegers(std::vector<int64_t>& list) {
    if (reader_.wire_type() != pbf_wire_type::length_delimited) return list.push_back(integer());
    for (const int64_t value : take(pbf_wire_type::length_delimited).get_packed_int64()) list.push_back(value);
  }
  void appendBits32(std::vector<int64_t>& list) {
    if (reader_.wire_type() != pbf_wire_type::length_delimited) return list.push_back(bits32());
    for (const std::uint32_t value : take(pbf_wire_type::length_delimited).get_packed_fixed32()) list.push_back(value);
  }

 private:
  protozero::pbf_reader& take(pbf_wire_type type) {
    if (reader_.wire_type() != type) throw protozero::unknown_pbf_wire_type_exception();
    isRead_ = true;
    return reader_;
  }

  protozero::pbf_reader reader_;
  bool isRead_ = true;
};

template <class T>
void append(std::vector<T>& list, T item, const char* what) {
  if (list.size() == kMostItems) unsupported("there are more than {} {}", kMostItems, what);
  list.push_back(std::move(item));
}

/// The last field with that number.
std::optional<Bytes> fieldOf(Bytes message, std::uint32_t number) {
  std::optional<Bytes> found;
  for (Fields fields(message); fields.next();) {
    if (fields.number() == number) found = fields.bytes();
  }
  return found;
}

TensorProto decodeTensor(Bytes message) {
  enum : std::uint8_t {
    kDims = 1,
    kDataType,
    kFloatData = 4,
    kInt32Data,
    kInt64Data = 7,
    kName,
    kRawData,
    kUint64Data = 11,
    kExternalData = 13,
    kDataLocation
  };
  TensorProto tensor;
  for (Fields fields(message); fields.next();) {
    switch (fields.number()) {
      case kDims: fields.appendIntegers(tensor.shape); break;
      case kDataType: tensor.type = fields.integer(); break;
      case kFloatData: fields.appendBits32(tensor.numbers); break;
      case kInt32Data:
      case kInt64Data:
      case kUint64Data: fields.appendIntegers(tensor.numbers); break;
      case kName: tensor.name = fields.bytes(); break;
      case kRawData: tensor.raw = fields.bytes(); break;
      case kDataLocation: tensor.isExternal = fields.integer() == 1; break;
      case kExternalData: {
        const Bytes entry = fields.bytes();
        tensor.external[fieldOf(entry, 1).value_or("")] = fieldOf(entry, 2).value_or("");
        break;
      }
      default: break;
    }
  }
  return tensor;
}

double toReal(int64_t bits) { return std::bit_cast<float>(static_cast<std::uint32_t>(bits)); }

void decodeAttribute(Bytes message, NodeProto& node) {
  // A kind's value lies in the field with the next number.
  enum : std::uint8_t { kName = 1, kFloat, kInt, kString, kTensor, kFloats = 7, kInts, kKind = 20 };
  std::string name;
  int64_t field = 0, scalar = 0;
  std::optional<int64_t> kind;
  Bytes bytes;
  std::vector<int64_t> list;
  for (Fields fields(message); fields.next();) {
    if (fields.number() > kName && fields.number() <= kInts) field = fields.number();
    switch (fields.number()) {
      case kName: name = fields.bytes(); break;
      case kFloat: scalar = fields.bits32(); break;
      case kInt: scalar = fields.integer(); break;
      case kString:
      case kTensor: bytes = fields.bytes(); break;
      case kFloats: fields.appendBits32(list); break;
      case kInts: fields.appendIntegers(list); break;
      case kKind: kind = fields.integer(); break;
      default: break;
    }
  }
  Attribute::Reals reals;
  switch (kind ? std::min<int64_t>(*kind, kKind) + 1 : field) {
    case kFloat: node.attributes.emplace(name, toReal(scalar)); break;
    case kInt: node.attributes.emplace(name, scalar); break;
    case kString: node.attributes.emplace(name, std::string(bytes)); break;
    case kTensor: node.tensors.emplace(name, decodeTensor(bytes)); break;
    case kInts: node.attributes.emplace(name, list); break;
    case kFloats:
      for (const int64_t bits : list) reals.push_back(toReal(bits));
      node.attributes.emplace(name, reals);
      break;
    default: append(node.otherAttributes, name, "attributes");
  }
}

NodeProto decodeNode(Bytes message) {
  enum : std::uint8_t { kInput = 1, kOutput, kName, kOpType, kAttribute, kDomain = 7 };
  NodeProto node;
  for (Fields fields(message); fields.next();) {
    switch (fields.number()) {
      case kInput: append(node.inputs, fields.bytes(), "inputs to a node"); break;
      case kOutput: append(node.outputs, fields.bytes(), "outputs of a node"); break;
      case kName: node.name = fields.bytes(); break;
      case kOpType: node.op = fields.bytes(); break;
      case kAttribute: decodeAttribute(fields.bytes(), node); break;
      case kDomain: node.domain = fields.bytes(); break;
      default: break;
    }
  }
  if (node.domain == "ai.onnx") node.domain.clear();
  return node;
}

Dimension decodeDimension(Bytes message) {
  enum : std::uint8_t { kValue = 1, kParam };
  Dimension dimension(Dimension::kDynamic);
  for (Fields fields(message); fields.next();) {
    if (fields.number() == kValue) dimension = fields.integer();
    if (fields.number() == kParam) dimension = std::string(fields.bytes());
  }
  return dimension;
}

ValueInfoProto decodeValueInfo(Bytes message) {
  enum : std::uint8_t { kName = 1, kType = 2, kTensorType = 1, kElementType = 1, kShape = 2, kDim = 1 };
  const std::optional<Bytes> tensor = fieldOf(fieldOf(message, kType).value_or(""), kTensorType);
  ValueInfoProto info{std::string(fieldOf(message, kName).value_or("")), tensor.has_value()};
  for (Fields fields(tensor.value_or("")); fields.next();) {
    if (fields.number() == kElementType) info.type = fields.integer();
    if (fields.number() != kShape) continue;
    info.shape.emplace();
    for (Fields shape(fields.bytes()); shape.next();) {
      if (shape.number() == kDim) append(*info.shape, decodeDimension(shape.bytes()), "dimensions");
    }
  }
  return info;
}

void decodeGraph(Bytes message, ModelProto& model) {
  enum : std::uint8_t { kNode = 1, kInitializer = 5, kInput = 11, kOutput, kSparseInitializer = 15 };
  model.hasGraph = true;
  for (Fields fields(message); fields.next();) {
    switch (fields.number()) {
      case kNode: append(model.nodes, decodeNode(fields.bytes()), "nodes"); break;
      case kInitializer: append(model.initializers, decodeTensor(fields.bytes()), "initializers"); break;
      case kInput: append(model.inputs, decodeValueInfo(fields.bytes()), "inputs"); break;
      case kOutput: append(model.outputs, decodeValueInfo(fields.bytes()), "outputs"); break;
      case kSparseInitializer: model.hasSparseTensors = true; break;
      default: break;
    }
  }
}

void decodeOpset(Bytes message, ModelProto& model) {
  enum : std::uint8_t { kDomain = 1, kVersion };
  const Bytes domain = fieldOf(message, kDomain).value_or("");
  for (Fields fields(message); fields.next();) {
    if (fields.number() == kVersion && (domain.empty() || domain == "ai.onnx")) model.opset = fields.integer();
  }
}

}  // namespace

ModelProto decodeModel(Bytes file) {
  enum : std::uint8_t { kGraph = 7, kOpsetImport };
  ModelProto model;
  try {
    for (Fields fields(file); fields.next();) {
      if (fields.number() == kGraph) decodeGraph(fields.bytes(), model);
      if (fields.number() == kOpsetImport) decodeOpset(fields.bytes(), model);
    }
  } catch (const protozero::end_of_buffer_exception&) {
    invalid("it is truncated, or is not an ONNX model: a field runs past the end");
  } catch (const protozero::exception&) {
    invalid("it is not an ONNX model: a field is malformed");
  }
  return model;
}

}  // namespace smelt::graph::onnx
