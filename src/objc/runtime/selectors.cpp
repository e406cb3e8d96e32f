// A selector is the address of the one copy of its name.
#include <objc/runtime.h>

#include <mutex>
#include <set>
#include <string>

SEL sel_registerName(const char* name) {
  if (!name) return nullptr;
  static std::mutex mutex;
  static auto& names = *new std::set<std::string, std::less<>>;
  const std::lock_guard lock(mutex);
  auto known = names.lower_bound(std::string_view(name));
  if (known == names.end() || *known != name) known = names.emplace_hint(known, name);
  return reinterpret_cast<SEL>(const_cast<char*>(known->c_str()));
}

SEL sel_getUid(const char* name) { return sel_registerName(name); }
const char* sel_getName(SEL selector) { return selector ? reinterpret_cast<const char*>(selector) : "<null selector>"; }
BOOL sel_isEqual(SEL first, SEL second) { return first == second; }
