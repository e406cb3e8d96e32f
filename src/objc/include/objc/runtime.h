// The caller frees what a function with "copy" in its name returns. Lists end in null, and an empty one is null.
#pragma once

#include <objc/objc.h>

typedef struct objc_method* Method;
typedef struct objc_ivar* Ivar;
typedef struct objc_property* objc_property_t;

struct objc_method_description {
  SEL name;
  char* types;
};

typedef uintptr_t objc_AssociationPolicy;
enum {
  OBJC_ASSOCIATION_ASSIGN = 0,
  OBJC_ASSOCIATION_RETAIN_NONATOMIC = 1,
  OBJC_ASSOCIATION_COPY_NONATOMIC = 3,
  OBJC_ASSOCIATION_RETAIN = 01401,
  OBJC_ASSOCIATION_COPY = 01403
};

#ifdef __cplusplus
extern "C" {
#endif

Class objc_getClass(const char* name);
Class objc_getMetaClass(const char* name);
Class objc_getRequiredClass(const char* name);
Class objc_lookUpClass(const char* name);
int objc_getClassList(Class* classes, int room);
Class* objc_copyClassList(unsigned int* count);
Class objc_allocateClassPair(Class superclass, const char* name, size_t extraBytes);
void objc_registerClassPair(Class cls);
void objc_disposeClassPair(Class cls);

const char* class_getName(Class cls);
Class class_getSuperclass(Class cls);
BOOL class_isMetaClass(Class cls);
size_t class_getInstanceSize(Class cls);
OBJC_RETURNS_RETAINED id class_createInstance(Class cls, size_t extraBytes);

Class object_getClass(id object);
Class object_setClass(id object, Class cls);
BOOL object_isClass(id object);
id object_dispose(id object) OBJC_ARC_UNAVAILABLE;

Method class_getInstanceMethod(Class cls, SEL name);
Method class_getClassMethod(Class cls, SEL name);
IMP class_getMethodImplementation(Class cls, SEL name);
BOOL class_respondsToSelector(Class cls, SEL name);
Method* class_copyMethodList(Class cls, unsigned int* count);
BOOL class_addMethod(Class cls, SEL name, IMP implementation, const char* types);
IMP class_replaceMethod(Class cls, SEL name, IMP implementation, const char* types);
SEL method_getName(Method method);
IMP method_getImplementation(Method method);
IMP method_setImplementation(Method method, IMP implementation);
void method_exchangeImplementations(Method first, Method second);
const char* method_getTypeEncoding(Method method);
unsigned int method_getNumberOfArguments(Method method);
char* method_copyReturnType(Method method);
char* method_copyArgumentType(Method method, unsigned int index);
BOOL sel_isEqual(SEL first, SEL second);
IMP imp_implementationWithBlock(id block);
id imp_getBlock(IMP implementation);
BOOL imp_removeBlock(IMP implementation);

Ivar class_getInstanceVariable(Class cls, const char* name);
Ivar* class_copyIvarList(Class cls, unsigned int* count);
BOOL class_addIvar(Class cls, const char* name, size_t size, uint8_t log2Alignment, const char* types);
const char* ivar_getName(Ivar variable);
const char* ivar_getTypeEncoding(Ivar variable);
ptrdiff_t ivar_getOffset(Ivar variable);
id object_getIvar(id object, Ivar variable);
void object_setIvar(id object, Ivar variable, id value);

objc_property_t class_getProperty(Class cls, const char* name);
objc_property_t* class_copyPropertyList(Class cls, unsigned int* count);
const char* property_getName(objc_property_t property);
const char* property_getAttributes(objc_property_t property);
char* property_copyAttributeValue(objc_property_t property, const char* attribute);

Protocol* objc_getProtocol(const char* name);
Protocol* OBJC_UNRETAINED* objc_copyProtocolList(unsigned int* count);
Protocol* objc_allocateProtocol(const char* name);
void objc_registerProtocol(Protocol* protocol);
BOOL class_conformsToProtocol(Class cls, Protocol* protocol);
BOOL class_addProtocol(Class cls, Protocol* protocol);
Protocol* OBJC_UNRETAINED* class_copyProtocolList(Class cls, unsigned int* count);
const char* protocol_getName(Protocol* protocol);
BOOL protocol_isEqual(Protocol* protocol, Protocol* other);
BOOL protocol_conformsToProtocol(Protocol* protocol, Protocol* other);
Protocol* OBJC_UNRETAINED* protocol_copyProtocolList(Protocol* protocol, unsigned int* count);
void protocol_addProtocol(Protocol* protocol, Protocol* adopted);
void protocol_addMethodDescription(Protocol* protocol, SEL name, const char* types, BOOL isRequired, BOOL isInstance);
struct objc_method_description protocol_getMethodDescription(Protocol* protocol, SEL name, BOOL isRequired,
                                                             BOOL isInstance);
struct objc_method_description* protocol_copyMethodDescriptionList(Protocol* protocol, BOOL isRequired, BOOL isInstance,
                                                                   unsigned int* count);

id objc_getAssociatedObject(id object, const void* key);
void objc_setAssociatedObject(id object, const void* key, id value, objc_AssociationPolicy policy);
void objc_removeAssociatedObjects(id object);

id objc_loadWeak(id* location);
id objc_storeWeak(id* location, id object);
void objc_enumerationMutation(id collection);

#ifdef __cplusplus
}
#endif
