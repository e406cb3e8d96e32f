#pragma once

#include "metal/foundation/lent_bytes.hpp"
#include "metal/object.hpp"

namespace smelt::metal {

class DataObject : public Object {
 public:
  SMELT_CLASS(NSData)
  explicit DataObject(std::string_view contents = {}) : owned(contents.begin(), contents.end()) {}

  std::string_view bytes() const {
    return borrowed_ ? std::string_view(borrowed_.get(), borrowedSize_) : std::string_view(owned.data(), owned.size());
  }
  /// Stands for the program's memory in place of `owned`.
  void borrow(std::shared_ptr<const char> memory, size_t size) {
    borrowed_ = std::move(memory);
    borrowedSize_ = size;
  }

  bool equals(const Object& other) const override;
  size_t hash() const override { return std::hash<std::string_view>()(bytes()); }
  std::string describe() const override { return fmt::format("<{} bytes>", bytes().size()); }

  LentBytes owned;

 private:
  std::shared_ptr<const char> borrowed_;
  size_t borrowedSize_ = 0;
};
SMELT_HANDLE(NS::Data, DataObject)

struct MutableDataObject final : DataObject {
  SMELT_CLASS(NSMutableData)
  using DataObject::DataObject;
  Object* copy() override { return new DataObject(bytes()); }
};

}  // namespace smelt::metal
