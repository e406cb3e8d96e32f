#include "sanitizer/host/stack.hpp"

#include <cxxabi.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "compiler/instrument/host_lines.hpp"

namespace smelt::check {
namespace {

using backend::Place;

constexpr int kDeepest = 32;
constexpr size_t kMostShown = 8;

struct Module {
  explicit Module(uintptr_t address) {
    if (dladdr1(reinterpret_cast<void*>(address), &info, reinterpret_cast<void**>(&map), RTLD_DL_LINKMAP) == 0)
      map = nullptr;
  }

  bool isSmelt() const { return map == Module(reinterpret_cast<uintptr_t>(&HostStack::here)).map; }
  std::string path() const {
    std::error_code ignored;
    return *map->l_name != 0 ? map->l_name : std::filesystem::read_symlink("/proc/self/exe", ignored).string();
  }

  Dl_info info{};
  link_map* map = nullptr;
};

std::string withoutParameters(const std::string& function) {
  constexpr std::string_view kUnnamed = "(anonymous namespace)::";
  if (function.starts_with("_ZZ")) return "a lambda";  // which the demangler could not read
  std::string name = function;
  for (size_t at = 0; (at = name.find(kUnnamed)) != std::string::npos;) name.erase(at, kUnnamed.size());
  return name.substr(0, name.find('('));
}

std::string lineOf(const Place& place) {
  std::ifstream file(place.file);
  std::string text;
  for (uint32_t line = 0; line < place.line; ++line)
    if (!std::getline(file, text)) return "";
  return text;
}

/// None for Smelt's own code.
std::vector<Place> lookUp(uintptr_t address) {
  const Module module(address);
  if (!module.map || module.isSmelt()) return {};
  std::vector<Place> places = hostPlacesOf(module.path(), address - module.map->l_addr);
  for (Place& place : places) {
    place.function = withoutParameters(place.function);
    if (place.line == 0) place.file = module.path();
    // Through a link, ".." may lead elsewhere than it seems to.
    std::error_code ignored;
    if (const auto tidy = std::filesystem::path(place.file).lexically_normal(); equivalent(tidy, place.file, ignored))
      place.file = tidy;
    place.text = lineOf(place);
  }
  return places;
}

const std::vector<Place>& placesOf(uintptr_t address) {
  static std::mutex mutex;
  static auto& known = *new std::map<uintptr_t, std::vector<Place>>;
  const std::lock_guard lock(mutex);
  const auto [entry, isNew] = known.try_emplace(address);
  if (isNew) entry->second = lookUp(address);
  return entry->second;
}

/// Such as `memcpy`, `std::copy` or metal-cpp's inline `release`.
bool isLibrarys(const Place& place) {
  const std::string name = std::filesystem::path(place.file).filename();
  const auto isIn = [&](std::string_view space) { return place.function.starts_with(space); };
  return name.starts_with("libc.so") || name.starts_with("libstdc++") || name.starts_with("libc++") || isIn("std::") ||
         place.function == "_start" || isIn("NS::") || isIn("MTL::") ||
         place.file.find("/include/c++/") != std::string::npos || place.file.find("/sysdeps/") != std::string::npos ||
         place.file.starts_with("/usr/include/");
}

}  // namespace

HostStack HostStack::here() { return from(0); }

HostStack HostStack::from(uintptr_t instruction) {
  std::array<void*, kDeepest> frames{};
  HostStack stack;
  for (const void* frame : std::span(frames).first(backtrace(frames.data(), kDeepest))) {
    const auto address = reinterpret_cast<uintptr_t>(frame);
    if (address == instruction) stack.addresses_.clear();
    stack.addresses_.push_back(address == instruction ? address : address - 1);
  }
  return stack;
}

Location HostStack::locate(std::string label) const {
  Location location{std::move(label)};
  for (const uintptr_t address : addresses_) {
    for (const Place& place : placesOf(address)) {
      if (!isLibrarys(place)) location.stack.push_back(place);
      if (place.function == "main" || location.stack.size() == kMostShown) return location;
    }
  }
  return location;
}

std::string HostStack::call() const {
  const char* symbol = nullptr;
  for (const uintptr_t address : addresses_) {
    const Module module(address);
    if (!module.isSmelt()) break;
    if (module.info.dli_sname) symbol = module.info.dli_sname;
  }
  if (!symbol) return "";
  const std::unique_ptr<char, void (*)(void*)> name(abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr), std::free);
  return name ? withoutParameters(name.get()) : symbol;
}

}  // namespace smelt::check
