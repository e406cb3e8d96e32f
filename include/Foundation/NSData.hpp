#pragma once

#include "NSObject.hpp"

namespace NS {

class Data : public Copying<Data> {
 public:
  static Data* data(const void* bytes, UInteger length);

  const void* bytes() const;
  void* mutableBytes() const;
  UInteger length() const;
};

}  // namespace NS
