// The C API for protocols.
#include <algorithm>
#include <cstring>

#include "objc/runtime/classes.hpp"

extern "C" objc_class protocolClass asm("OBJC_CLASS_$_Protocol");

namespace smelt::objc {

/// The object that programs see. Every image's record of a protocol is replaced by it.
struct ProtocolInfo {
  Class isa = &protocolClass;
  const char* name = nullptr;
  std::vector<Protocol*> adopted;
  std::vector<objc_method_description> methods[2][2];  // as in ProtocolRecord
  bool isRegistered = false;
};

namespace {

ProtocolInfo& infoOf(Protocol* protocol) { return *reinterpret_cast<ProtocolInfo*>(protocol); }

std::map<std::string_view, Protocol*>& protocolsByName() {
  static auto& protocols = *new std::map<std::string_view, Protocol*>;
  return protocols;
}

Protocol* makeProtocol(const char* name) {
  return protocolsByName()[name] = reinterpret_cast<Protocol*>(new ProtocolInfo{.name = name});
}

bool conforms(Protocol* protocol, Protocol* other) {
  return protocol == other ||
         std::ranges::any_of(infoOf(protocol).adopted, [&](Protocol* adopted) { return conforms(adopted, other); });
}

bool adopts(Class cls, Protocol* protocol) {
  return std::ranges::any_of(cls->info->protocols, [&](Protocol* own) { return conforms(own, protocol); });
}

objc_method_description describe(Protocol* protocol, SEL name, bool isRequired, bool isInstance) {
  for (const objc_method_description& method : infoOf(protocol).methods[!isRequired][!isInstance])
    if (method.name == name) return method;
  for (Protocol* adopted : infoOf(protocol).adopted)
    if (const auto method = describe(adopted, name, isRequired, isInstance); method.name) return method;
  return {};
}

}  // namespace

Protocol* registerProtocol(ProtocolRecord* record) {
  if (const auto known = protocolsByName().find(record->name); known != protocolsByName().end()) return known->second;
  Protocol* protocol = makeProtocol(record->name);
  ProtocolInfo& info = infoOf(protocol);
  info.isRegistered = true;
  for (ProtocolRecord* adopted : itemsOf(record->adopted)) info.adopted.push_back(registerProtocol(adopted));
  for (const int isOptional : {0, 1}) {
    for (const int isOfClass : {0, 1}) {
      for (const EmittedMethod& method : itemsOf(record->methods[isOptional][isOfClass]))
        info.methods[isOptional][isOfClass].push_back({sel_registerName(method.name), const_cast<char*>(method.types)});
    }
  }
  return protocol;
}

}  // namespace smelt::objc

using namespace smelt::objc;

Protocol* objc_getProtocol(const char* name) {
  const std::lock_guard lock(tablesMutex());
  const auto found = protocolsByName().find(name ? name : "");
  return found != protocolsByName().end() && infoOf(found->second).isRegistered ? found->second : nullptr;
}

Protocol** objc_copyProtocolList(unsigned int* count) {
  const std::lock_guard lock(tablesMutex());
  std::vector<Protocol*> registered;
  for (const auto& [name, protocol] : protocolsByName())
    if (infoOf(protocol).isRegistered) registered.push_back(protocol);
  return copyList(registered, count);
}

Protocol* objc_allocateProtocol(const char* name) {
  const std::lock_guard lock(tablesMutex());
  return name && !protocolsByName().contains(name) ? makeProtocol(strdup(name)) : nullptr;
}

void objc_registerProtocol(Protocol* protocol) {
  const std::lock_guard lock(tablesMutex());
  if (protocol) infoOf(protocol).isRegistered = true;
}

BOOL class_conformsToProtocol(Class cls, Protocol* protocol) {
  const std::lock_guard lock(tablesMutex());
  return cls && adopts(cls->info->instanceClass, protocol);
}

BOOL class_addProtocol(Class cls, Protocol* protocol) {
  const std::lock_guard lock(tablesMutex());
  if (!cls || !protocol || adopts(cls, protocol)) return NO;
  cls->info->protocols.push_back(protocol);
  return YES;
}

Protocol** class_copyProtocolList(Class cls, unsigned int* count) {
  const std::lock_guard lock(tablesMutex());
  return copyList(cls ? cls->info->protocols : std::vector<Protocol*>(), count);
}

const char* protocol_getName(Protocol* protocol) { return protocol ? infoOf(protocol).name : "nil"; }
BOOL protocol_isEqual(Protocol* protocol, Protocol* other) { return protocol == other; }
BOOL protocol_conformsToProtocol(Protocol* protocol, Protocol* other) { return protocol && conforms(protocol, other); }

Protocol** protocol_copyProtocolList(Protocol* protocol, unsigned int* count) {
  return copyList(protocol ? infoOf(protocol).adopted : std::vector<Protocol*>(), count);
}

// A protocol can be changed only until it is registered, so reading one needs no lock.
void protocol_addProtocol(Protocol* protocol, Protocol* adopted) {
  if (protocol && adopted && !infoOf(protocol).isRegistered && infoOf(adopted).isRegistered)
    infoOf(protocol).adopted.push_back(adopted);
}

void protocol_addMethodDescription(Protocol* protocol, SEL name, const char* types, BOOL isRequired, BOOL isInstance) {
  if (protocol && !infoOf(protocol).isRegistered)
    infoOf(protocol).methods[!isRequired][!isInstance].push_back({name, strdup(types ? types : "")});
}

objc_method_description protocol_getMethodDescription(Protocol* protocol, SEL name, BOOL isRequired, BOOL isInstance) {
  return protocol ? describe(protocol, name, isRequired, isInstance) : objc_method_description{};
}

objc_method_description* protocol_copyMethodDescriptionList(Protocol* protocol, BOOL isRequired, BOOL isInstance,
                                                            unsigned int* count) {
  return copyList(
      protocol ? infoOf(protocol).methods[!isRequired][!isInstance] : std::vector<objc_method_description>(), count);
}
