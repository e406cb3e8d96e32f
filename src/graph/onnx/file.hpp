// The parts of an ONNX file that Smelt uses, decoded in place: the views point into the file.
#pragma once

#include "graph/constant.hpp"

namespace smelt::graph::onnx {

using Bytes = std::string_view;

struct TensorProto {
  Bytes name;
  Shape shape;
  int64_t type = 0;
  std::optional<Bytes> raw;
  std::vector<int64_t> numbers;  // the bits of each, if they are not raw
  std::map<Bytes, Bytes> external;
  bool isExternal = false;
};

struct NodeProto {
  std::string name, op, domain;
  std::vector<Bytes> inputs, outputs;
  Attributes attributes;
  std::map<std::string, TensorProto> tensors;  // the attributes that are
  std::vector<std::string> otherAttributes;    // graphs, for one
};

struct ValueInfoProto {
  std::string name;
  bool isTensor = false;
  int64_t type = 0;
  std::optional<std::vector<Dimension>> shape;
};

struct ModelProto {
  bool hasGraph = false, hasSparseTensors = false;
  std::optional<int64_t> opset;  // of ONNX's own operators
  std::vector<NodeProto> nodes;
  std::vector<TensorProto> initializers;
  std::vector<ValueInfoProto> inputs, outputs;
};

/// Throws if the bytes are not protobuf.
ModelProto decodeModel(Bytes file);

}  // namespace smelt::graph::onnx
