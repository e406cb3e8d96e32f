#pragma once

#include <Block.h>
#include <Foundation/Dispatch.h>
