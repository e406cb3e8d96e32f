#include "compiler/library/serialize.hpp"

#include <nlohmann/json.hpp>

#define SMELT_FIELDS NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE

namespace smelt::msl {
SMELT_FIELDS(IncludedFile, paths, contents)
SMELT_FIELDS(Source, text, path, includeDirectories, macros, mathMode, fastFunctions, languageVersion, strict,
             impliesInclude, selfContained, files, linked)
SMELT_FIELDS(TextureDeclaration, type, isDepth, isReadable, isWritable)
SMELT_FIELDS(TensorDeclaration, element, index, extents, isWritable)
SMELT_FIELDS(ValueType, name, scalar, components, size, alignment, structure, handle, texture, tensor)
SMELT_FIELDS(Member, name, id, offset, count, type, isPointer, isConst, isBitField)
SMELT_FIELDS(Structure, members, idCount)
SMELT_FIELDS(Parameter, name, space, slot, type, isReference, isConst, handle, count, layoutOf)
SMELT_FIELDS(FunctionConstant, name, index, type)
SMELT_FIELDS(PositionInput, name, attribute, components, bits)
SMELT_FIELDS(Signature, name, parameters, constants, maxThreads, structures, positions)
}  // namespace smelt::msl

namespace smelt::bytecode {
SMELT_FIELDS(Program, constants, tables, blocks, registerBytes, variableBytes)
}  // namespace smelt::bytecode

namespace smelt::backend {
SMELT_FIELDS(ParameterUse, read, written, escapes, polled, scalarBytes)
SMELT_FIELDS(Field, parameter, offset, size)

// A large kernel has thousands.
static void to_json(nlohmann::json& stored, const Term& term) {  // NOLINT(readability-identifier-naming)
  stored = std::tie(term.kind, term.bits, term.first, term.second, term.third, term.number);
}
static void from_json(const nlohmann::json& stored, Term& term) {  // NOLINT(readability-identifier-naming)
  term = {stored[0], stored[1], stored[2], stored[3], stored[4], stored[5]};
}

SMELT_FIELDS(Reach, parameter, offset, begin, end, writes)
SMELT_FIELDS(Stretch, outer, repeats, instructions)
SMELT_FIELDS(ExtentFormula, terms, reaches, stretches)
SMELT_FIELDS(Kernel, signature, uses, fields, states, extents, staticThreadgroupBytes, followsPointers,
             writesThroughPointers, bitcode, instructions, isFaithful, unsetConstants)
SMELT_FIELDS(FieldFacts, folded, zeros, value)
SMELT_FIELDS(BindingFacts, scalar, marked, aligned, fits, apart, inPlace, streaming, isLong)
SMELT_FIELDS(Variant, check, isQuick, findsNans, countsWork, strays, suppressed, group, rows, wholeSimdgroups, threads,
             even, modest, mostMerged, residentGroups, multiprocessors, leastGroups, leastThreadgroupBytes, bindings,
             fields, states)
SMELT_FIELDS(Site, kind, place, text)
SMELT_FIELDS(Place, file, line, column, function, text)
SMELT_FIELDS(Probe, kind, size, alignment, role, steers, variable, stack)
SMELT_FIELDS(Instrumentation, places, probes, threadgroupPadding, countsWork)
SMELT_FIELDS(Object, kind, name)
SMELT_FIELDS(CpuCode, stackBytes, hasBarriers, sweepsRows, program)
SMELT_FIELDS(CudaCode, mergedGroups, tileBytes, mostThreadgroupBytes, startsEarly, hasLongThreads, needsEvenSpread,
             fallbackProcessor)
SMELT_FIELDS(Binary, kernelName, code, sites, objects, doubts, steering, scaling, packsEdgeGroups,
             staticThreadgroupBytes, cpu, cuda, instrumentation)
}  // namespace smelt::backend

namespace smelt::runtime {

SMELT_FIELDS(Includes, digests, lookedAt)
SMELT_FIELDS(LibraryIndex, kernelNames, warnings, includes)

template <class T>
std::string serialize(const T& value) {
  std::string bytes;
  nlohmann::json::to_msgpack(value, bytes);
  return bytes;
}

template <class T>
T deserialize(const std::string& bytes) {
  return nlohmann::json::from_msgpack(bytes).get<T>();
}

#define SMELT_STORED(T)                     \
  template std::string serialize(const T&); \
  template T deserialize(const std::string&);
SMELT_STORED(std::string)
SMELT_STORED(LibraryIndex)
SMELT_STORED(msl::Signature)
SMELT_STORED(backend::Kernel)
SMELT_STORED(backend::Binary)
template std::string serialize(const msl::Source&);
template std::string serialize(const backend::Variant&);

}  // namespace smelt::runtime
