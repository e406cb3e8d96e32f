#include "tensor_test.hpp"

namespace smelt::test {

Real Elements::at(size_t index) const {
  uint64_t word = 0;
  std::memcpy(&word, &bytes[index * type.bits / 8], (type.bits + 7) / 8);
  return type.decode(type.bits == 4 ? word >> index % 2 * 4 & 15 : word);
}

void Elements::set(size_t index, Real value) const {
  uint64_t word = type.encode(value);
  uint8_t* place = &bytes[index * type.bits / 8];
  if (type.bits == 4) word = (word & 15) << index % 2 * 4 | (*place & 0xF0 >> index % 2 * 4);
  std::memcpy(place, &word, (type.bits + 7) / 8);
}

Extents extents(const std::vector<NS::Integer>& values) {
  return NS::TransferPtr(MTL::TensorExtents::alloc()->init(values.size(), values.data()));
}

NS::SharedPtr<MTL::TensorDescriptor> describeTensor(const std::vector<NS::Integer>& dimensions,
                                                    MTL::TensorDataType type) {
  auto descriptor = make<MTL::TensorDescriptor>();
  descriptor->setDimensions(extents(dimensions).get());
  descriptor->setDataType(type);
  return descriptor;
}

Pipeline TensorTest::compile(const std::string& source) const {
  const auto options = make<MTL::CompileOptions>();
  options->setLanguageVersion(MTL::LanguageVersion4_0);
  return pipeline(library(kTensorPreamble + source, options.get()));
}

std::string TensorTest::compileError(const std::string& source) const {
  try {
    compile(source);
    return "";
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

Elements TensorTest::poisonedElements(const ScalarType& type, size_t count) const {
  return {type, poisoned<uint8_t>((count * type.bits + 7) / 8)};
}

Elements TensorTest::randomElements(const ScalarType& type, size_t count) {
  const Elements elements = poisonedElements(type, count);
  const bool isNarrow = !type.isFloat() && type.bits <= 8;
  std::uniform_int_distribution<int> draw(isNarrow ? static_cast<int>(type.lowest()) : -8,
                                          isNarrow ? static_cast<int>(type.highest()) : 8);
  for (size_t i = 0; i < count; ++i) elements.set(i, draw(generator()) / (type.isFloat() ? 4.0 : 1.0));
  return elements;
}

}  // namespace smelt::test
