#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "abi/binary.hpp"
#include "compiler/library/metallib.hpp"
#include "compiler/msl/unit.hpp"

namespace smelt::runtime {

struct ConstantValue {
  std::string type;  // as MSL spells it: "bool", "uint2"
  std::string bytes;
};

struct ConstantValues {
  std::map<uint32_t, ConstantValue> byIndex;
  std::map<std::string, ConstantValue> byName;
  /// What becomes of a constant that has no value. One lets any kernel be compiled without a host program.
  enum class Missing : uint8_t { refused, zero, one };
  Missing missing = Missing::refused;
};

/// Compiled MSL source, for any device. Safe to use from several threads. Failures are thrown as Error, whose text
/// is the compiler's messages.
class Library {
 public:
  explicit Library(msl::Source source);
  /// Parses a unit only when one of its kernels is first asked for. No two units may have a kernel of one name.
  explicit Library(std::vector<StoredUnit> units);
  ~Library();

  /// Sorted.
  const std::vector<std::string>& kernelNames() const { return kernelNames_; }
  /// Empty if the source gave none.
  const std::string& warnings() const { return warnings_; }

  /// ErrorKind::notFound for an unknown name, ErrorKind::unsupported for textures and the like.
  msl::Signature signature(const std::string& name);
  /// Also fails if a constant has the wrong type, or is needed and has no value.
  std::shared_ptr<const backend::Kernel> kernel(const std::string& name, const ConstantValues& constants = {});

 private:
  class Part;

  Part& partWith(const std::string& kernel);

  const std::vector<StoredUnit> units_;
  std::vector<std::unique_ptr<Part>> parts_;
  std::vector<std::string> kernelNames_;
  std::vector<Part*> owners_;  // of each name
  std::string warnings_;
};

}  // namespace smelt::runtime
