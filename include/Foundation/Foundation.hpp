// The part of metal-cpp's Foundation that compute programs use. See docs/host-api.md.
#pragma once

// A bundled copy of Apple's metal-cpp, reached by a relative path, asks for its own Foundation by this name.
#if defined(_MTL_EXPORT) || defined(_CA_EXPORT) || defined(_NS_EXPORT)
#include_next <Foundation/Foundation.hpp>
#else
#include "Dispatch.hpp"
#include "Handler.hpp"
#include "NSArray.hpp"
#include "NSAutoreleasePool.hpp"
#include "NSBundle.hpp"
#include "NSData.hpp"
#include "NSDictionary.hpp"
#include "NSError.hpp"
#include "NSNumber.hpp"
#include "NSObject.hpp"
#include "NSSharedPtr.hpp"
#include "NSString.hpp"
#include "NSTypes.hpp"
#include "NSURL.hpp"
#endif
