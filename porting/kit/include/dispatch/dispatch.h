#pragma once

#include <Foundation/Dispatch.hpp>
