#include "metal4_test.hpp"

#include <future>

namespace smelt::test {

void Metal4Test::SetUp() {
  TensorTest::SetUp();
  if (IsSkipped()) return;
  newQueue = NS::TransferPtr(device()->newMTL4CommandQueue());
  allocator = NS::TransferPtr(device()->newCommandAllocator());
  commands = NS::TransferPtr(device()->newCommandBuffer());
  const auto descriptor = make<MTL4::ArgumentTableDescriptor>();
  descriptor->setMaxBufferBindCount(4);
  descriptor->setMaxTextureBindCount(1);
  descriptor->setMaxSamplerStateBindCount(1);
  table = NS::TransferPtr(device()->newArgumentTable(descriptor.get(), nullptr));
  residents = NS::TransferPtr(device()->newResidencySet(make<MTL::ResidencySetDescriptor>().get(), nullptr));
  newQueue->addResidencySet(residents.get());
}

void Metal4Test::TearDown() {
  residents.reset();
  table.reset();
  commands.reset();
  allocator.reset();
  newQueue.reset();
  TensorTest::TearDown();
}

Tensor Metal4Test::newTensor(const std::vector<NS::Integer>& dimensions, MTL::TensorDataType type) const {
  NS::Error* error = nullptr;
  MTL::Tensor* tensor = device()->newTensor(describeTensor(dimensions, type).get(), &error);
  return adoptOrThrow(tensor, error);
}

Tensor Metal4Test::tensorIn(const Array<float>& array, const std::vector<NS::Integer>& dimensions,
                            std::vector<NS::Integer> strides, size_t offset) {
  for (size_t axis = strides.size(); axis < dimensions.size(); ++axis)
    strides.push_back(axis == 0 ? 1 : strides.back() * dimensions[axis - 1]);
  const auto descriptor = describeTensor(dimensions);
  descriptor->setStrides(extents(strides).get());
  NS::Error* error = nullptr;
  MTL::Tensor* tensor = array.buffer()->newTensor(descriptor.get(), offset, &error);
  return adoptOrThrow(tensor, error);
}

void Metal4Test::makeResident(const MTL::Allocation* allocation) const {
  residents->addAllocation(allocation);
  residents->commit();
}

MTL4::ComputeCommandEncoder* Metal4Test::begin() const {
  commands->beginCommandBuffer(allocator.get());
  return openEncoder();
}

MTL4::ComputeCommandEncoder* Metal4Test::openEncoder() const {
  MTL4::ComputeCommandEncoder* encoder = commands->computeCommandEncoder();
  encoder->setArgumentTable(table.get());
  return encoder;
}

std::string Metal4Test::finish() const {
  commands->endCommandBuffer();
  const auto outcome = std::make_shared<std::promise<std::string>>();
  const auto options = make<MTL4::CommitOptions>();
  options->addFeedbackHandler(
      [outcome](MTL4::CommitFeedback* feedback) { outcome->set_value(textOf(feedback->error())); });
  const MTL4::CommandBuffer* all[] = {commands.get()};
  newQueue->commit(all, 1, options.get());
  return outcome->get_future().get();
}

std::string Metal4Test::tryWithTensors(const Pipeline& kernel, size_t threads,
                                       const std::vector<Tensor>& tensors) const {
  for (size_t index = 0; index < tensors.size(); ++index) {
    table->setResource(tensors[index]->gpuResourceID(), index);
    makeResident(tensors[index].get());
  }
  MTL4::ComputeCommandEncoder* encoder = begin();
  encoder->setComputePipelineState(kernel.get());
  encoder->dispatchThreadgroups(MTL::Size(1, 1, 1), {threads, 1, 1});
  encoder->endEncoding();
  return finish();
}

}  // namespace smelt::test
