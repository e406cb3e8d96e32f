// The C API for methods.
#include <cstring>
#include <ranges>
#include <string>

#include "objc/runtime/classes.hpp"
#include "objc/runtime/messages.hpp"

using namespace smelt::objc;

namespace {

/// Takes one type off the front of an encoding such as "v24@0:8^{?=QQ}16", and the offset that follows it.
std::string_view takeType(std::string_view& encoding) {
  size_t end = std::min(encoding.find_first_not_of("rnNoORVAj^"), encoding.size());
  const bool isObject = encoding.substr(end).starts_with('@');
  for (int depth = 0; end < encoding.size();) {
    const char letter = encoding[end++];
    depth += (letter == '{' || letter == '(' || letter == '[') - (letter == '}' || letter == ')' || letter == ']');
    if (depth <= 0) break;
  }
  if (isObject && encoding.substr(end).starts_with('?')) ++end;  // a block
  const std::string_view type = encoding.substr(0, end);
  encoding.remove_prefix(std::min(encoding.find_first_not_of("+-0123456789", end), encoding.size()));
  return type;
}

/// The result's comes first.
std::vector<std::string_view> typesOf(Method method) {
  std::vector<std::string_view> types;
  for (std::string_view rest = method && method->types ? method->types : ""; !rest.empty();)
    types.push_back(takeType(rest));
  return types;
}

char* copyType(Method method, size_t index) {
  const auto types = typesOf(method);
  return index < types.size() ? strndup(types[index].data(), types[index].size()) : nullptr;
}

IMP change(Method method, IMP implementation) {
  std::swap(method->implementation, implementation);
  refreshCache(method->name);
  return implementation;
}

}  // namespace

Method class_getInstanceMethod(Class cls, SEL name) {
  if (!findImplementation(cls, name)) return nullptr;
  const std::lock_guard lock(tablesMutex());
  return findMethod(cls, name);
}

Method class_getClassMethod(Class cls, SEL name) {
  return cls ? class_getInstanceMethod(cls->info->instanceClass->isa, name) : nullptr;
}

BOOL class_respondsToSelector(Class cls, SEL name) { return findImplementation(cls, name) != nullptr; }

Method* class_copyMethodList(Class cls, unsigned int* count) {
  const std::lock_guard lock(tablesMutex());
  std::vector<Method> methods;
  if (cls) {
    for (const auto& [name, method] : cls->info->methods) methods.push_back(method);
  }
  return copyList(methods, count);
}

BOOL class_addMethod(Class cls, SEL name, IMP implementation, const char* types) {
  const std::lock_guard lock(tablesMutex());
  if (!cls || cls->info->methods.contains(name)) return NO;
  addMethod(cls, name, implementation, strdup(types ? types : ""));
  return YES;
}

IMP class_replaceMethod(Class cls, SEL name, IMP implementation, const char* types) {
  if (!cls || class_addMethod(cls, name, implementation, types)) return nullptr;
  const std::lock_guard lock(tablesMutex());
  return change(cls->info->methods.at(name), implementation);
}

SEL method_getName(Method method) { return method ? method->name : nullptr; }
const char* method_getTypeEncoding(Method method) { return method ? method->types : nullptr; }

IMP method_getImplementation(Method method) {
  const std::lock_guard lock(tablesMutex());
  return method ? method->implementation : nullptr;
}

IMP method_setImplementation(Method method, IMP implementation) {
  const std::lock_guard lock(tablesMutex());
  return method && implementation ? change(method, implementation) : nullptr;
}

void method_exchangeImplementations(Method first, Method second) {
  const std::lock_guard lock(tablesMutex());
  if (first && second) change(second, change(first, second->implementation));
}

unsigned int method_getNumberOfArguments(Method method) { return std::max<size_t>(typesOf(method).size(), 1) - 1; }
char* method_copyReturnType(Method method) { return copyType(method, 0); }
char* method_copyArgumentType(Method method, unsigned int index) { return copyType(method, size_t{index} + 1); }
