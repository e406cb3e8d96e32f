// The objects behind the API's opaque handles. A handle is its object's address: impl() and handle() convert between
// them, and keep null as null. impl() also gives null for an object that is known to have been freed.
#pragma once

#include <atomic>
#include <string>
#include <string_view>

#include "Foundation/Foundation.hpp"
#include "metal/foreign.hpp"
#include "metal/lifetime.hpp"
#include "metal/ref.hpp"
#include "metal/reference_count.hpp"
#include "support/caught.hpp"

/// Declares that `Handle` stands for `Impl`.
#define SMELT_HANDLE(Handle, Impl)                                                          \
  [[maybe_unused]] inline Impl* impl(const Handle* object) {                                \
    return reinterpret_cast<Impl*>(smelt::metal::unlessFreed(const_cast<Handle*>(object))); \
  }                                                                                         \
  [[maybe_unused]] inline Handle* handle(Impl* object) { return reinterpret_cast<Handle*>(object); }

/// Names the Objective-C class of a type's objects.
#define SMELT_CLASS(Name) \
  const char* className() const override { return #Name; }

/// Defines a const method that returns `value`, an expression of the object `self`, or zero for a null handle.
#define SMELT_GETTER(Class, name, value)                                 \
  auto Class::name() const -> decltype(std::declval<Class*>()->name()) { \
    using Result = decltype(name());                                     \
    auto* self = impl(this);                                             \
    return self ? static_cast<Result>(unwrap(value)) : zero<Result>();   \
  }

/// Defines the getter and setter of the object's field `name`.
#define SMELT_PROPERTY(Class, Type, name, setter)           \
  SMELT_GETTER(Class, name, self->name)                     \
  void Class::setter(Type value) {                          \
    if (auto* self = impl(this)) assign(self->name, value); \
  }

#define SMELT_LABEL(Class)                              \
  SMELT_GETTER(Class, label, self->label())             \
  void Class::setLabel(const NS::String* label) {       \
    if (auto* self = impl(this)) self->setLabel(label); \
  }

/// Defines alloc() and init() for a class whose objects are complete when made.
#define SMELT_ALLOC_INIT(Class)                                                                               \
  Class* Class::alloc() { return handle(new std::remove_pointer_t<decltype(impl(std::declval<Class*>()))>); } \
  Class* Class::init() { return this; }

namespace smelt::metal {

/// Starts with one reference.
class Object {
 public:
  Object() = default;
  Object(const Object& other) : label_(other.label_) {}
  Object& operator=(const Object&) = delete;
  virtual ~Object() = default;

  /// Objective-C finds an object's methods by its vtable, so this must depend on nothing but the C++ type.
  virtual const char* className() const = 0;

  void retain();
  void release();
  void makeImmortal() { references.makeImmortal(); }

  /// A new reference. Immutable objects are their own copies.
  virtual Object* copy();
  virtual bool equals(const Object& other) const { return this == &other; }
  virtual size_t hash() const { return reinterpret_cast<size_t>(this); }
  virtual std::string describe() const;

  NS::String* label() const;
  std::string labelText() const;
  virtual void setLabel(const NS::String* label);

  ReferenceCount references;

 private:
  Ref<NS::String> label_;
};
SMELT_HANDLE(NS::Object, Object)

template <class Impl, class... Arguments>
Ref<NS::Object> makeObject(Arguments&&... arguments) {
  return NS::TransferPtr(handle(static_cast<Object*>(new Impl(std::forward<Arguments>(arguments)...))));
}

/// The description of any object, or of null.
std::string describe(const NS::Object* object);

/// The base of objects that can be changed, and must therefore really be copied.
template <class Derived>
class Descriptor : public Object {
 public:
  Object* copy() override { return new Derived(static_cast<const Derived&>(*this)); }

 private:
  friend Derived;
  Descriptor() = default;
  Descriptor(const Descriptor&) = default;
};

template <class Handle>
Ref<Handle> retained(const Handle* object) {
  return unlessFreed(object) ? Ref<Handle>(*const_cast<Handle*>(object)) : nullptr;
}

template <class Handle>
Handle* autoreleased(Handle* object) {
  NS::detail::autorelease(object);
  return object;
}

/// What a call on null returns, even for an enumeration that has no such member.
template <class Value>
Value zero() {
  return Value();  // NOLINT(bugprone-invalid-enum-default-initialization)
}

template <class Value>
Value unwrap(Value value) {
  return value;
}
template <class Handle>
Handle* unwrap(const Ref<Handle>& object) {
  return object.get();
}

template <class Value>
void assign(Value& field, Value value) {
  field = value;
}
template <class Handle>
void assign(Ref<Handle>& field, const Handle* object) {
  // Objective-C may pass the mutable form of these.
  if constexpr (std::is_same_v<Handle, NS::String> || std::is_same_v<Handle, NS::Array> ||
                std::is_same_v<Handle, NS::Dictionary>) {
    field = NS::TransferPtr(object->copy());
  } else {
    field = retained(object);
  }
}

/// Releases what is autoreleased during its lifetime.
Ref<NS::AutoreleasePool> scopedPool();

Ref<NS::String> makeString(std::string text);
NS::String* autoreleasedString(std::string text);
/// Empty for null.
const std::string& textOf(const NS::String* string);

Ref<NS::Array> makeArray(std::vector<Ref<NS::Object>> elements);
using Entries = std::vector<std::pair<Ref<NS::Object>, Ref<NS::Object>>>;
Ref<NS::Dictionary> makeDictionary(const Entries& entries);
const Entries& entriesOf(const NS::Dictionary& dictionary);
Ref<NS::Error> makeError(NS::ErrorDomain domain, NS::Integer code, std::string description);

/// Gives a reference to the caller.
template <class Handle>
Handle* transfer(Ref<Handle> object) {
  return object.transfer();
}

/// Prints a failure of the call, and files it for the sanitizer if it is the program's mistake.
void reportFailure(std::string_view call, const Error& failure);
/// The same for a mistake that has no Error.
void reportMisuse(const std::string& message);

/// Runs `work`. If that throws, prints the failure under the name `call`, and returns zero.
template <class Work>
auto reporting(std::string_view call, const Work& work) -> decltype(work()) {
  if constexpr (std::is_void_v<decltype(work())>) {
    if (const auto error = caught(work)) reportFailure(call, *error);
  } else {
    decltype(work()) result{};
    reporting(call, [&] { result = work(); });
    return result;
  }
}

/// Throws Error if `pointer` is null, or an object that has been freed.
template <class Pointer>
Pointer required(Pointer pointer, std::string_view what) {
  if (!pointer) fail(ErrorKind::misuse, "the {} is null", what);
  if constexpr (std::is_convertible_v<Pointer, const NS::Object*>)
    if (!unlessFreed(pointer)) fail(ErrorKind::misuse, "the {} has been freed", what);
  return pointer;
}

}  // namespace smelt::metal
