#pragma once

#include "MTLTypes.hpp"

namespace MTL {

/// Linking is not supported: a pipeline whose descriptor lists a function here fails.
class LinkedFunctions : public NS::Copying<LinkedFunctions> {
 public:
  static LinkedFunctions* linkedFunctions();
  static LinkedFunctions* alloc();
  LinkedFunctions* init();

  NS::Array* functions() const;
  void setFunctions(const NS::Array* value);
  NS::Array* privateFunctions() const;
  void setPrivateFunctions(const NS::Array* value);
};

}  // namespace MTL
