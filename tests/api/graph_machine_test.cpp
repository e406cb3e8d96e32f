#include "graph/device.hpp"
#include "metal/interop.hpp"
#include "support/device_test.hpp"

namespace smelt::test {
namespace {

class GraphMachine : public DeviceTest {};
SMELT_ON_EVERY_DEVICE(GraphMachine);

TEST_P(GraphMachine, IsTheDevicesOwn) {
  const graph::Machine machine = graph::machineOf(device());
  EXPECT_EQ(machine.style, onGpu() ? graph::Style::gpu : graph::Style::cpu);
  EXPECT_EQ(machine.multiprocessors, metal::infoOf(*device()).multiprocessors);
  EXPECT_EQ(machine.vectorRegisters >= 16, !onGpu());
}

}  // namespace
}  // namespace smelt::test
