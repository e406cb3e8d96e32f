#include "compiler/library/library.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <mutex>
#include <set>

#include "compiler/instrument/compile.hpp"
#include "compiler/library/serialize.hpp"
#include "compiler/passes/digest.hpp"
#include "compiler/passes/prepare.hpp"
#include "support/compiler_thread.hpp"
#include "support/error.hpp"

namespace smelt::runtime {
namespace {

Includes includesOf(const msl::Unit& unit) {
  Includes includes{.lookedAt = unit.dependencies().lookedAt};
  for (const auto& [paths, contents] : unit.dependencies().read) includes.digests[paths] = passes::digest({contents});
  return includes;
}

std::pair<dev_t, ino_t> identityOf(const std::string& path) {
  struct stat found{};
  return stat(path.c_str(), &found) == 0 ? std::pair(found.st_dev, found.st_ino) : std::pair<dev_t, ino_t>();
}

bool isCurrent(const Includes& includes) {
  // `#pragma once` depends on which paths lead to the same file.
  std::set<std::pair<dev_t, ino_t>> files;
  for (const auto& [paths, digest] : includes.digests) {
    const auto identity = identityOf(paths.front());
    const auto isThatFile = [&](const std::string& path) { return identityOf(path) == identity; };
    if (!files.insert(identity).second || !std::ranges::all_of(paths, isThatFile)) return false;
    if (const auto contents = readFile(paths.front()); !contents || passes::digest({*contents}) != digest) return false;
  }
  return std::ranges::all_of(includes.lookedAt,
                             [](const auto& seen) { return msl::kindOf(seen.first) == seen.second; });
}

std::string ones(const msl::ValueType& type) {
  const size_t width = type.size / (type.components == 3 ? 4 : type.components);
  const uint64_t one = type.scalar == "float"    ? 0x3F800000
                       : type.scalar == "half"   ? 0x3C00
                       : type.scalar == "bfloat" ? 0x3F80
                                                 : 1;
  std::string bytes;
  for (uint32_t i = 0; i < type.components; ++i) bytes.append(reinterpret_cast<const char*>(&one), width);
  return bytes;
}

/// Hosts often pass an int for a uint, or either for an enum.
bool isCompatible(std::string given, const msl::ValueType& wanted) {
  std::string own = wanted.scalar + (wanted.components > 1 ? std::to_string(wanted.components) : "");
  for (std::string* name : {&given, &own})
    if (name->starts_with('u')) name->erase(0, 1);
  return given == own;
}

std::map<uint32_t, std::string> resolve(const msl::Signature& signature, const ConstantValues& values) {
  std::map<uint32_t, std::string> resolved;
  for (const msl::FunctionConstant& constant : signature.constants) {
    const ConstantValue* value = values.byName.contains(constant.name)     ? &values.byName.at(constant.name)
                                 : values.byIndex.contains(constant.index) ? &values.byIndex.at(constant.index)
                                                                           : nullptr;
    if (value && !isCompatible(value->type, constant.type))
      fail(ErrorKind::misuse, "function constant '{}' (index {}) of '{}' has type {}, but its value has type {}",
           constant.name, constant.index, signature.name, constant.type.name, value->type);
    if (!value && values.missing != ConstantValues::Missing::one) continue;
    std::string& bytes = resolved[constant.index] = value ? value->bytes : ones(constant.type);
    if (constant.type.scalar == "bool") std::ranges::replace_if(bytes, [](char byte) { return byte != 0; }, 1);
  }
  return resolved;
}

}  // namespace

/// One source file.
class Library::Part {
 public:
  explicit Part(msl::Source source) : source_(std::move(source)) {}
  Part(const std::vector<StoredUnit>& units, size_t index) : units_(&units), index_(index) {}

  /// Parses the source, unless the disk cache knows what that gives. Not for a stored unit.
  LibraryIndex index() {
    const std::string sourceKey = passes::digest({serialize(source_)});
    std::optional<std::string> stored = readCache(sourceKey);
    LibraryIndex index = stored ? deserialize<LibraryIndex>(*stored) : LibraryIndex{};
    if (!stored || !isCurrent(index.includes)) {
      unit_ = std::make_unique<msl::Unit>(source_);
      index = {unit_->kernelNames(), unit_->takeWarnings(), includesOf(*unit_)};
      writeCache(sourceKey, serialize(index));
    }
    includes_ = index.includes;
    key_ = passes::digest({sourceKey, serialize(index)});
    return index;
  }

  msl::Signature signature(const std::string& name) {
    const std::lock_guard lock(mutex_);
    if (key_.empty()) {
      source_ = linkedSource(*units_, index_);
      key_ = passes::digest({serialize(source_)});
    }
    if (!signatures_.contains(name)) {
      msl::Signature found = cached(passes::digest({"signature", key_, name}), [&] { return unit().signature(name); });
      signatures_[name] = std::move(found);
    }
    return signatures_[name];
  }

  backend::Kernel kernel(const std::string& name, const ConstantValues& constants) {
    const std::map<uint32_t, std::string> values = resolve(signature(name), constants);
    std::string key = passes::digest({"kernel", key_, name});
    for (const auto& [index, bytes] : values) key = passes::digest({key, std::to_string(index), bytes});

    backend::Kernel kernel = cached(key, [&] { return prepare(name, values); });
    if (constants.missing == ConstantValues::Missing::refused && !kernel.unsetConstants.empty())
      fail(ErrorKind::misuse, "'{}' uses function constants that have no value: {}", name, kernel.unsetConstants);
    if (options().check != Check::all) return kernel;
    backend::Kernel faithful =
        cached(passes::digest({"faithful", key}), [&] { return prepareFaithfully(name, values); });
    for (size_t i = 0; i < kernel.uses.size(); ++i) faithful.uses[i].optional = !kernel.uses[i].used();
    kernel.faithful = std::make_shared<const backend::Kernel>(std::move(faithful));
    return kernel;
  }

 private:
  using Values = std::map<uint32_t, std::string>;

  /// Only the front end needs the lock, so several kernels can compile at once.
  template <class Use>
  auto withEmitted(const std::string& name, const Use& use) {
    std::unique_lock lock(mutex_);
    passes::EmittedKernel emitted(unit(), name);
    lock.unlock();
    decltype(use(emitted)) result;
    onCompilerThread([&] { result = use(emitted); });
    return result;
  }

  backend::Kernel prepare(const std::string& name, const Values& values) {
    const msl::Signature declared = signature(name);
    if (declared.constants.empty())
      return withEmitted(name, [](passes::EmittedKernel& emitted) { return emitted.withCommonPart().prepare({}); });
    // The first pipeline reads it back too, so that no code depends on which came first.
    const std::string common = cached(passes::digest({"common part", key_, name}), [&] {
      return withEmitted(name, [](passes::EmittedKernel& emitted) { return emitted.withCommonPart().save(); });
    });
    backend::Kernel prepared;
    onCompilerThread([&] { prepared = passes::EmittedKernel(declared, common).prepare(values); });
    return prepared;
  }

  backend::Kernel prepareFaithfully(const std::string& name, const Values& values) {
    return withEmitted(name, [&](passes::EmittedKernel& emitted) {
      return check::prepare(emitted, values, source_, unit_->dependencies());
    });
  }

  msl::Unit& unit() {
    if (unit_) return *unit_;
    auto parsed = std::make_unique<msl::Unit>(source_);
    if (includesOf(*parsed) != includes_)
      fail(ErrorKind::source,
           "{}: error: a file that it includes has changed since the library was made; make it again\n", source_.path);
    return *(unit_ = std::move(parsed));
  }

  const std::vector<StoredUnit>* units_ = nullptr;  // where a stored unit is, until it is first used
  size_t index_ = 0;
  std::mutex mutex_;
  msl::Source source_;
  Includes includes_;
  std::string key_;                  // covers the included files too
  std::unique_ptr<msl::Unit> unit_;  // made on the first miss in the disk cache
  std::map<std::string, msl::Signature> signatures_;
};

Library::Library(msl::Source source) {
  LibraryIndex index = parts_.emplace_back(std::make_unique<Part>(std::move(source)))->index();
  kernelNames_ = std::move(index.kernelNames);
  owners_.assign(kernelNames_.size(), parts_[0].get());
  warnings_ = std::move(index.warnings);
}

Library::Library(std::vector<StoredUnit> units) : units_(std::move(units)) {
  for (size_t index = 0; index < units_.size(); ++index) parts_.push_back(std::make_unique<Part>(units_, index));
  for (const auto& [name, unit] : kernelsOf(units_)) {
    kernelNames_.emplace_back(name);
    owners_.push_back(parts_[unit].get());
  }
}

Library::~Library() = default;

Library::Part& Library::partWith(const std::string& kernel) {
  const auto found = std::ranges::lower_bound(kernelNames_, kernel);
  if (found == kernelNames_.end() || *found != kernel)
    fail(ErrorKind::notFound, "the library has no kernel named '{}'", kernel);
  return *owners_[found - kernelNames_.begin()];
}

msl::Signature Library::signature(const std::string& name) { return partWith(name).signature(name); }

std::shared_ptr<const backend::Kernel> Library::kernel(const std::string& name, const ConstantValues& constants) {
  return std::make_shared<const backend::Kernel>(partWith(name).kernel(name, constants));
}

}  // namespace smelt::runtime
