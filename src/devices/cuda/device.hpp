#pragma once

#include <map>

#include "devices/device.hpp"

namespace smelt::cuda {

struct Gpus {
  std::vector<std::unique_ptr<backend::Device>> usable;  // in the driver's order
  std::map<std::string, std::string> unusable;           // why, by id
};

/// Throws an Error that says why if the driver shows no GPU: ErrorKind::notFound if the machine simply has none.
Gpus findGpus();

}  // namespace smelt::cuda
