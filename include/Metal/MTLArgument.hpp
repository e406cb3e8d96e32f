#pragma once

#include "MTLDataType.hpp"

namespace MTL {

enum BindingType : NS::Integer { BindingTypeBuffer, BindingTypeThreadgroupMemory };
enum ArgumentType : NS::UInteger { ArgumentTypeBuffer, ArgumentTypeThreadgroupMemory };
enum BindingAccess : NS::UInteger {
  BindingAccessReadOnly = 0,
  BindingAccessReadWrite = 1,
  BindingAccessWriteOnly = 2,
  ArgumentAccessReadOnly = 0,
  ArgumentAccessReadWrite = 1,
  ArgumentAccessWriteOnly = 2,
};

/// A kernel parameter that the host binds. type() tells which subclass it is.
class Binding : public NS::Referencing<Binding> {
 public:
  NS::String* name() const;
  BindingType type() const;
  NS::UInteger index() const;
  /// As declared: read-only if const or in constant memory.
  BindingAccess access() const;
  bool isUsed() const;
  bool isArgument() const;
};

class BufferBinding : public NS::Referencing<BufferBinding, Binding> {
 public:
  NS::UInteger bufferAlignment() const;
  NS::UInteger bufferDataSize() const;
  DataType bufferDataType() const;
};

class ThreadgroupBinding : public NS::Referencing<ThreadgroupBinding, Binding> {
 public:
  NS::UInteger threadgroupMemoryAlignment() const;
  NS::UInteger threadgroupMemoryDataSize() const;
};

/// The older spelling of Binding.
class Argument : public NS::Referencing<Argument> {
 public:
  NS::String* name() const;
  ArgumentType type() const;
  NS::UInteger index() const;
  BindingAccess access() const;
  bool isActive() const;
  NS::UInteger bufferAlignment() const;
  NS::UInteger bufferDataSize() const;
  DataType bufferDataType() const;
  NS::UInteger threadgroupMemoryAlignment() const;
  NS::UInteger threadgroupMemoryDataSize() const;
};

}  // namespace MTL
