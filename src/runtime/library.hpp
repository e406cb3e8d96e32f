#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "backend/binary.hpp"
#include "msl/unit.hpp"

namespace smelt::runtime {

struct ConstantValue {
  std::string type;  // as MSL spells it: "bool", "uint2"
  std::string bytes;
};

struct ConstantValues {
  std::map<uint32_t, ConstantValue> byIndex;
  std::map<std::string, ConstantValue> byName;
  /// Gives 1 to each constant that has no value, so that a kernel can be compiled without a host program.
  bool fillMissing = false;
};

/// Compiled MSL source, for any device. Safe to use from several threads. Failures are thrown as Error, whose text
/// is the compiler's messages.
class Library {
 public:
  explicit Library(msl::Source source);

  const std::vector<std::string>& kernelNames() const { return kernelNames_; }
  /// Empty if the source gave none.
  const std::string& warnings() const { return warnings_; }

  /// ErrorKind::notFound for an unknown name, ErrorKind::unsupported for textures and the like.
  msl::Signature signature(const std::string& name);
  /// Also fails if a constant has the wrong type, or is needed and has no value.
  std::shared_ptr<const backend::Kernel> kernel(const std::string& name, const ConstantValues& constants = {});

 private:
  msl::Unit& unit();

  std::mutex mutex_;
  msl::Source source_;
  std::map<std::string, std::string> includeDigests_;
  std::string key_;                  // covers the included files too
  std::unique_ptr<msl::Unit> unit_;  // made on the first miss in the disk cache
  std::vector<std::string> kernelNames_;
  std::string warnings_;
  std::map<std::string, msl::Signature> signatures_;
};

}  // namespace smelt::runtime
