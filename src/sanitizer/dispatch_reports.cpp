// The part of Dispatch that words the findings about one thread.
#include <utility>

#include "abi/describe.hpp"
#include "abi/texture_shape.hpp"
#include "sanitizer/dispatch.hpp"
#include "support/error.hpp"

namespace smelt::check {

using namespace backend;

std::string Dispatch::threadOf(const Call& call, unsigned lane) {
  return threadName(command_.record(), command_.order().now(), call.frame.firstThread + lane);
}

const std::string& Dispatch::variableOf(const Call& call, unsigned lane) const {
  return binary_.objects[call.get<uint32_t>(kObject, lane)].name;
}

void Dispatch::reportAddress(Kind kind, const Call& call, unsigned lane) {
  const uint32_t origin = kind == Kind::overflow ? call.get<uint32_t>(kWrapOrigin, lane) : 0;
  command_.findings().add(kind, call.number, origin, [&] {
    const bool writes = call.probe.kind != Probe::Kind::read && call.probe.kind != Probe::Kind::atomicRead;
    const bool isVector = call.probe.kind == Probe::Kind::misalignedVector;
    const std::string action = fmt::format("{} {}", threadOf(call, lane),
                                           isVector ? "accesses"
                                           : writes ? "writes"
                                                    : "reads");
    const Report report{.object = call.get<uint32_t>(kObject, lane), .length = call.get<uint64_t>(kLength, lane)};
    const auto start = static_cast<int64_t>(bindingOffset(report, launch_));
    Finding finding{
        variableOf(call, lane),
        fmt::format("{} {} at offset {} of {}", action,
                    isVector ? "a vector" : fmt::format("{} bytes", call.probe.size),
                    call.get<int64_t>(kOffset, lane) - start, describeObject(report, kernel_, binary_, launch_)),
        "test the index first, or give the memory more room",
        {locate(command_.record(), call.number, action)}};
    if (kind == Kind::misaligned) {
      finding.message += fmt::format(", at an address that is not a multiple of {}", call.probe.alignment);
      finding.hint = "use a packed type or smaller accesses, or align the offset and the binding";
    } else if (kind == Kind::overflow) {
      finding.message += fmt::format("; had the index not wrapped, the offset would be {}",
                                     call.get<int64_t>(kIdealOffset, lane) - start);
      finding.hint = "convert to long or ulong before the arithmetic, or keep it from going below zero";
      if (origin != 0)
        finding.locations.push_back(locate(command_.record(), origin, "the result does not fit its type"));
    }
    return finding;
  });
}

void Dispatch::reportUse(const Call& call, unsigned lane, uint32_t origin, const char* use) {
  const Probe& source = binary_.instrumentation.probes[origin];
  if (source.kind == Probe::Kind::fastTanh) return reportTanh(call, lane, origin, use);
  const bool isShuffle = source.kind == Probe::Kind::shuffle;
  command_.findings().add(isShuffle ? Kind::inactiveLane : Kind::uninitialised, call.number, origin, [&] {
    const std::string action = fmt::format("{} {}", threadOf(call, lane), use);
    const Location user = locate(command_.record(), call.number, action + " it");
    if (isShuffle)
      return Finding{"",
                     action + " a value that was shuffled from an inactive lane",
                     "shuffle before the branch, or drop the results of lanes that are not active",
                     {user, locate(command_.record(), origin, "the shuffle")}};
    const std::string name = source.variable.empty() ? "memory" : fmt::format("'{}'", source.variable);
    const bool isDeclaration = source.kind == Probe::Kind::variable;
    Finding finding{source.variable,
                    fmt::format("{} a value from {} that was never set", action, name),
                    isDeclaration
                        ? "give the variable a value where it is declared"
                        : "write it first: threadgroup memory and a thread's arrays start out undefined, and a "
                          "private buffer or texture should be filled before it is read",
                    {user}};
    if (origin != call.number)
      finding.locations.push_back(
          locate(command_.record(), origin, isDeclaration ? "declared with no value" : "read from " + name));
    return finding;
  });
}

void Dispatch::reportGrant(const Call& call, unsigned lane, const Sweep& sweep) {
  command_.findings().add(Kind::residency, call.number, 0, [&] {
    const View& view = *sweep.target.view;
    const bool isResident = view.grant != Grant::nothing;
    const std::string action = actionOf(command_.record(), sweep.access.who, false);
    return Finding{variableOf(call, lane),
                   fmt::format("{} at offset {} of a buffer of {} bytes, which {}", action,
                               sweep.access.address - view.address, view.buffer->length(),
                               isResident ? "its encoder declared for reading only" : "nothing has made resident"),
                   isResident ? "add ResourceUsageWrite to the call of useResource"
                              : "a buffer that is reached by address, by an argument table or by an indirect command "
                                "needs useResource or "
                                "useHeap in this encoder, or a committed residency set",
                   {locate(command_.record(), call.number, action)}};
  });
}

void Dispatch::reportTexture(const Call& call, unsigned lane) {
  const TextureReport report{call.get<TextureFault>(0, lane), call.get<uint32_t>(1, lane), call.get<uint64_t>(2, lane),
                             call.get<uint64_t>(3, lane)};
  const bool isStray = report.fault == TextureFault::strayRead || report.fault == TextureFault::strayWrite;
  command_.findings().add(isStray ? Kind::outOfBounds : Kind::misuse, call.number, 0, [&] {
    const std::string thread = threadOf(call, lane);
    const auto [variable, action, hint] = describe(report, kernel_.signature);
    return Finding{
        variable,
        fmt::format("{} {}", thread, action),
        hint,
        {locate(command_.record(), call.number, fmt::format("{} {}", thread, action.substr(0, action.find(' '))))}};
  });
}

void Dispatch::reportTanh(const Call& call, unsigned lane, uint32_t origin, const char* use) {
  command_.findings().add(Kind::nan, origin, 0, [&] {
    const std::string thread = threadOf(call, lane);
    return Finding{"",
                   thread + " uses the fast tanh of a number above 44, for which a Mac is reported to give NaN",
                   "use precise::tanh, or clamp the argument",
                   {locate(command_.record(), origin, "the tanh"),
                    locate(command_.record(), call.number, fmt::format("{} {} it", thread, use))}};
  });
}

void Dispatch::reportSubnormal(const Call& call, unsigned lane) {
  command_.findings().add(Kind::subnormal, call.number, 0, [&] {
    const std::string thread = threadOf(call, lane);
    return Finding{
        "",
        thread + " gets a result that depends on a subnormal number, which a Mac is reported to take as zero",
        "test the number's bits, or keep it above FLT_MIN",
        {locate(command_.record(), call.number, thread + " computes it")}};
  });
}

void Dispatch::reportNan(const Call& call, unsigned lane) {
  if (std::exchange(hasSeenNan_, true)) return;
  command_.findings().add(Kind::nan, call.number, 0, [&] {
    const std::string thread = threadOf(call, lane);
    return Finding{
        "",
        thread + " makes this dispatch's first NaN or infinity from finite inputs",
        "look for a division by zero, an argument outside a function's domain, or a result too large for its type",
        {locate(command_.record(), call.number, thread + " makes it")}};
  });
}

}  // namespace smelt::check
