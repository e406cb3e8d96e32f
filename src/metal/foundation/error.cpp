#include "metal/object.hpp"

namespace smelt::metal {
namespace {

struct ErrorObject final : Object {
  SMELT_CLASS(NSError)
  NS::String* text(NS::ErrorUserInfoKey key) const { return userInfo->object<NS::String>(key); }
  std::string describe() const override {
    const NS::String* reason = text(NS::LocalizedDescriptionKey);
    if (!reason) reason = text(NS::LocalizedFailureReasonErrorKey);
    return fmt::format("Error Domain={} Code={} \"{}\"", textOf(domain.get()), code, textOf(reason));
  }
  bool equals(const Object& other) const override {
    const auto* error = dynamic_cast<const ErrorObject*>(&other);
    return error && code == error->code && domain->isEqual(error->domain.get()) &&
           userInfo->isEqual(error->userInfo.get());
  }
  size_t hash() const override { return code; }

  Ref<NS::String> domain;
  NS::Integer code = 0;
  Ref<NS::Dictionary> userInfo = makeDictionary({});
};

}  // namespace

SMELT_HANDLE(NS::Error, ErrorObject)

Ref<NS::Error> makeError(NS::ErrorDomain domain, NS::Integer code, std::string description) {
  const auto userInfo = makeDictionary({{retained(NS::LocalizedDescriptionKey), makeString(std::move(description))}});
  return NS::TransferPtr(NS::Error::alloc()->init(domain, code, userInfo.get()));
}

}  // namespace smelt::metal

namespace NS {

using namespace smelt::metal;

SMELT_ALLOC_INIT(Error)
SMELT_GETTER(Error, domain, self->domain)
SMELT_GETTER(Error, code, self->code)
SMELT_GETTER(Error, userInfo, self->userInfo)
SMELT_GETTER(Error, localizedFailureReason, self->text(LocalizedFailureReasonErrorKey))
SMELT_GETTER(Error, localizedRecoverySuggestion, self->text(LocalizedRecoverySuggestionErrorKey))

Error* Error::error(ErrorDomain domain, Integer code, Dictionary* userInfo) {
  return autoreleased(alloc()->init(domain, code, userInfo));
}

Error* Error::init(ErrorDomain domain, Integer code, Dictionary* userInfo) {
  if (auto* self = impl(this)) {
    assign(self->domain, domain);
    self->code = code;
    if (userInfo) assign(self->userInfo, userInfo);
  }
  return this;
}

String* Error::localizedDescription() const {
  String* given = impl(this) ? impl(this)->text(LocalizedDescriptionKey) : nullptr;
  return given ? given : description();
}

}  // namespace NS
