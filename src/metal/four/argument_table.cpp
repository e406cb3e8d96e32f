#include "metal/four/argument_table.hpp"

#include <bit>

#include "metal/library.hpp"

namespace smelt::metal {
namespace {

struct TableDescriptorObject final : Descriptor<TableDescriptorObject> {
  SMELT_CLASS(MTL4ArgumentTableDescriptor)
  NS::UInteger maxBufferBindCount = 0;
  NS::UInteger maxTextureBindCount = 0;
  NS::UInteger maxSamplerStateBindCount = 0;
  bool initializeBindings = false;
  bool supportAttributeStrides = false;
};

std::string nameOf(const msl::Parameter& parameter) {
  return fmt::format("'{}' ({} index {})", parameter.name, spelling(parameter.table()), parameter.slot);
}

/// `what` is called only for the message, since each dispatch looks up all of its buffers.
template <class What>
runtime::Place findPlace(const DeviceChild& user, uint64_t address, const What& what) {
  auto buffer = user.runtimeDevice().findAddressable(address);
  if (!buffer)
    fail(ErrorKind::misuse, "the address of {} is {:#x}, which lies in no live buffer of {}", what(), address,
         user.runtimeDevice().info().id);
  return {buffer, address - buffer->address()};
}

}  // namespace

SMELT_HANDLE(MTL4::ArgumentTableDescriptor, TableDescriptorObject)

runtime::Place placeOf(const DeviceChild& user, uint64_t address, std::string_view what) {
  return findPlace(user, address, [&] { return what; });
}

ArgumentTableObject::ArgumentTableObject(MTL::Device* owner, const MTL4::ArgumentTableDescriptor& descriptor)
    : DeviceChild(owner) {
  using enum msl::Table;
  for (const auto& [table, count, limit] :
       {std::tuple(buffer, descriptor.maxBufferBindCount(), msl::kMaxBufferSlots),
        std::tuple(texture, descriptor.maxTextureBindCount(), msl::kMaxTextureSlots),
        std::tuple(sampler, descriptor.maxSamplerStateBindCount(), msl::kMaxSamplerSlots)}) {
    if (count > limit)
      fail(ErrorKind::misuse, "the table is to have {} {} indices, and the limit is {}", count, spelling(table), limit);
    entries_[static_cast<size_t>(table)].resize(count);
  }
  setLabel(descriptor.label());
}

void ArgumentTableObject::set(std::string_view call, msl::Table table, uint64_t index, uint64_t value, bool isHandle) {
  std::vector<Entry>& entries = entries_[static_cast<size_t>(table)];
  reporting(call, [&] {
    if (index >= entries.size())
      fail(ErrorKind::misuse, "the index is {}, but the table's descriptor asked for {} {} indices", index,
           entries.size(), spelling(table));
    entries[index] = {value, isHandle};
  });
}

template <class Target>
std::shared_ptr<Target> ArgumentTableObject::targetOf(const Entry& entry, const msl::Parameter& parameter) const {
  auto target = std::dynamic_pointer_cast<Target>(HandleTarget::find(runtimeDevice(), entry.value));
  if (!target)
    fail(ErrorKind::misuse, "{} is bound to {:#x}, which is not the gpuResourceID of a live {}", nameOf(parameter),
         entry.value, parameter.isTensor() ? "tensor" : "texture");
  return target;
}

void ArgumentTableObject::bindEntry(ComputeState& state, const msl::Parameter& parameter, size_t slot,
                                    const Entry& entry) const {
  switch (parameter.handle) {
    case msl::Handle::sampler:
      return state.handles().setSampler(slot, std::bit_cast<backend::SamplerState>(entry.value));
    case msl::Handle::texture: return state.handles().setTexture(slot, targetOf<Texels>(entry, parameter));
    case msl::Handle::tensor: return state.handles().setTensor(slot, targetOf<TensorData>(entry, parameter));
    case msl::Handle::none: break;
  }
  if (entry.isHandle)
    fail(ErrorKind::misuse, "{} is bound to a resource, but takes an address: call setAddress", nameOf(parameter));
  const auto [buffer, offset] = findPlace(*this, entry.value, [&] { return nameOf(parameter); });
  state.setBuffer(slot, buffer, offset);
}

void ArgumentTableObject::bind(ComputeState& state) const {
  const backend::Kernel& kernel = impl(state.pipeline())->pipeline->kernel();
  for (size_t index = 0; index < kernel.uses.size(); ++index) {
    const msl::Parameter& parameter = kernel.signature.parameters[index];
    const std::vector<Entry>& entries = entries_[static_cast<size_t>(parameter.table())];
    if (parameter.isLayout()) continue;
    for (size_t slot = parameter.slot;
         slot < std::min<size_t>(parameter.slot + std::max(parameter.count, 1U), entries.size()); ++slot) {
      const Entry& entry = entries[slot];
      const auto bindThis = [&] { bindEntry(state, parameter, slot, entry); };
      // What another kernel left there is no mistake unless this one uses it.
      if (entry.value != 0) kernel.uses[index].used() ? bindThis() : void(caught(bindThis));
    }
  }
}

}  // namespace smelt::metal

using namespace smelt::metal;

MTL4::ArgumentTable* MTL::Device::newArgumentTable(const MTL4::ArgumentTableDescriptor* descriptor, NS::Error** error) {
  return compiling("newArgumentTable", error, [&] {
    return handle(new ArgumentTableObject(required(this, "device"), *required(descriptor, "descriptor")));
  });
}

namespace MTL4 {

using smelt::msl::Table;

SMELT_ALLOC_INIT(ArgumentTableDescriptor)
SMELT_LABEL(ArgumentTableDescriptor)
SMELT_PROPERTY(ArgumentTableDescriptor, NS::UInteger, maxBufferBindCount, setMaxBufferBindCount)
SMELT_PROPERTY(ArgumentTableDescriptor, NS::UInteger, maxTextureBindCount, setMaxTextureBindCount)
SMELT_PROPERTY(ArgumentTableDescriptor, NS::UInteger, maxSamplerStateBindCount, setMaxSamplerStateBindCount)
SMELT_PROPERTY(ArgumentTableDescriptor, bool, initializeBindings, setInitializeBindings)
SMELT_PROPERTY(ArgumentTableDescriptor, bool, supportAttributeStrides, setSupportAttributeStrides)

SMELT_GETTER(ArgumentTable, device, self->device)
SMELT_GETTER(ArgumentTable, label, self->label())

void ArgumentTable::setAddress(MTL::GPUAddress address, NS::UInteger index) {
  if (impl(this)) impl(this)->set("setAddress", Table::buffer, index, address, /*isHandle=*/false);
}

void ArgumentTable::setAddress(MTL::GPUAddress address, NS::UInteger, NS::UInteger index) {
  setAddress(address, index);
}

void ArgumentTable::setResource(MTL::ResourceID resource, NS::UInteger index) {
  if (impl(this)) impl(this)->set("setResource", Table::buffer, index, resource._impl, /*isHandle=*/true);
}

void ArgumentTable::setTexture(MTL::ResourceID texture, NS::UInteger index) {
  if (impl(this)) impl(this)->set("setTexture", Table::texture, index, texture._impl, /*isHandle=*/true);
}

void ArgumentTable::setSamplerState(MTL::ResourceID sampler, NS::UInteger index) {
  if (impl(this)) impl(this)->set("setSamplerState", Table::sampler, index, sampler._impl, /*isHandle=*/true);
}

}  // namespace MTL4
