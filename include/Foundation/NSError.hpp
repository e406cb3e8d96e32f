#pragma once

#include "NSDictionary.hpp"
#include "NSString.hpp"

namespace NS {

using ErrorDomain = String*;
using ErrorUserInfoKey = String*;

inline String* const LocalizedDescriptionKey = MTLSTR("NSLocalizedDescription");
inline String* const LocalizedFailureReasonErrorKey = MTLSTR("NSLocalizedFailureReason");
inline String* const LocalizedRecoverySuggestionErrorKey = MTLSTR("NSLocalizedRecoverySuggestion");

class Error : public Copying<Error> {
 public:
  static Error* error(ErrorDomain domain, Integer code, Dictionary* userInfo);

  static Error* alloc();
  Error* init();
  Error* init(ErrorDomain domain, Integer code, Dictionary* userInfo);

  ErrorDomain domain() const;
  Integer code() const;
  Dictionary* userInfo() const;
  String* localizedDescription() const;
  String* localizedFailureReason() const;
  String* localizedRecoverySuggestion() const;
};

}  // namespace NS
