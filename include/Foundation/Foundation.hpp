// The part of metal-cpp's Foundation that compute programs use. See docs/host-api.md.
#pragma once

#include "Blocks.hpp"
#include "Dispatch.hpp"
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
