#pragma once

#include "metal/compute_state.hpp"

namespace smelt::metal {

class ArgumentTableObject final : public DeviceChild {
 public:
  SMELT_CLASS(MTL4ArgumentTable)
  /// Throws Error.
  ArgumentTableObject(MTL::Device* owner, const MTL4::ArgumentTableDescriptor& descriptor);

  /// A mistake is printed, and leaves the table as it was.
  void set(std::string_view call, msl::Table table, uint64_t index, uint64_t value, bool isHandle);
  /// Binds what the state's pipeline uses. Throws Error if that is gone, or of another kind.
  void bind(ComputeState& state) const;

 private:
  struct Entry {
    uint64_t value = 0;
    bool isHandle = false;  // else an address
  };

  void bindEntry(ComputeState& state, const msl::Parameter& parameter, size_t slot, const Entry& entry) const;
  template <class Target>
  std::shared_ptr<Target> targetOf(const Entry& entry, const msl::Parameter& parameter) const;

  std::array<std::vector<Entry>, 4> entries_;  // by msl::Table
};
SMELT_HANDLE(MTL4::ArgumentTable, ArgumentTableObject)

/// The buffer that holds an address. Throws Error if there is none.
runtime::Place placeOf(const DeviceChild& user, uint64_t address, std::string_view what);

}  // namespace smelt::metal
