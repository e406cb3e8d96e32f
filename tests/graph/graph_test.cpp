#include "graph_test.hpp"

#include <bit>
#include <cmath>

namespace smelt::test {
namespace {

struct BFloat {
  explicit BFloat(double value = 0) : bits(std::bit_cast<uint32_t>(static_cast<float>(value)) >> 16) {}
  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }

  uint16_t bits;
};

/// Calls `visit` with a value of the C++ type.
template <class Visit>
void withType(Type type, const Visit& visit) {
  switch (type) {
    case Type::float32: return visit(float{});
    case Type::float16: return visit(_Float16{});
    case Type::bfloat16: return visit(BFloat{});
    case Type::int8: return visit(int8_t{});
    case Type::int16: return visit(int16_t{});
    case Type::uint16: return visit(uint16_t{});
    case Type::int32: return visit(int32_t{});
    case Type::uint32: return visit(uint32_t{});
    case Type::int64: return visit(int64_t{});
    case Type::uint64: return visit(uint64_t{});
    default: return visit(uint8_t{});
  }
}

}  // namespace

Data::Data(Type element, const Shape& shape, const std::vector<double>& values) : type{element, shape} {
  withType(element, [&]<class T>(T) {
    for (const double value : values) {
      const auto converted = static_cast<T>(value);
      bytes.append(reinterpret_cast<const char*>(&converted), sizeof(T));
    }
  });
  if (bytes.size() != type.bytes()) throw std::logic_error("the values do not fill the shape");
}

long double Data::operator[](size_t index) const {
  long double result = 0;
  withType(type.element, [&]<class T>(T value) {
    std::memcpy(static_cast<void*>(&value), &bytes[index * sizeof value], sizeof value);
    result = static_cast<std::conditional_t<std::is_integral_v<T>, T, float>>(value);
  });
  return result;
}

std::vector<double> Data::values() const {
  std::vector<double> all(count());
  for (size_t index = 0; index < all.size(); ++index) all[index] = static_cast<double>((*this)[index]);
  return all;
}

testing::AssertionResult isClose(const Data& actual, const Data& expected, double relative, double absolute) {
  if (actual.type.element != expected.type.element || actual.type.shape != expected.type.shape) {
    return testing::AssertionFailure() << nameOf(actual.type.element) << testing::PrintToString(actual.type.shape)
                                       << " is not " << nameOf(expected.type.element)
                                       << testing::PrintToString(expected.type.shape);
  }
  const bool isReal = actual.type.element <= Type::bfloat16;
  for (size_t index = 0; index < actual.count(); ++index) {
    const long double a = actual[index], e = expected[index];
    if (a == e || (std::isnan(a) && std::isnan(e))) continue;
    if (isReal && std::isfinite(e) && std::abs(a - e) <= absolute + relative * std::abs(e)) continue;
    return testing::AssertionFailure() << "element " << index << " is " << a << ", not " << e;
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult throws(const std::function<void()>& work, Kind kind, const std::vector<std::string>& parts) {
  try {
    work();
  } catch (const graph::Error& error) {
    if (error.kind() != kind) return testing::AssertionFailure() << "another kind of error: " << error.what();
    for (const std::string& part : parts) {
      if (auto result = contains(error.what(), part); !result) return result;
    }
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

Data GraphTest::randomData(const Shape& shape, Type type) {
  std::vector<double> values(TensorType{Type::uint8, shape}.bytes());
  for (double& value : values) value = std::uniform_real_distribution(-1.0, 1.0)(generator());
  return {type, shape, values};
}

std::vector<Data> GraphTest::bind(Executor& executor, const Executable& executable, const std::vector<Data>& inputs) {
  std::vector<std::pair<Value, graph::Tensor>> feeds;
  feeds.reserve(inputs.size());
  for (const Data& input : inputs) feeds.emplace_back(executable.feeds().at(feeds.size()), input.tensor());
  executor.setInputs(feeds);
  std::vector<Data> outputs(executor.outputTypes().begin(), executor.outputTypes().end());
  std::vector<graph::Tensor> tensors;
  tensors.reserve(outputs.size());
  for (const Data& output : outputs) tensors.push_back(output.tensor());
  executor.setOutputs(tensors);
  return outputs;
}

std::vector<Data> GraphTest::evaluate(const Graph& graph, const std::vector<Data>& inputs) {
  const Executable executable(device(), graph);
  Executor executor(executable);
  std::vector<Data> outputs = bind(executor, executable, inputs);
  executor.forward();
  statistics = executor.statistics();
  return outputs;
}

}  // namespace smelt::test
