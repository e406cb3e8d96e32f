#include "graph/generate/writer.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <numeric>

namespace smelt::graph {
namespace {

using fmt::format;

std::string literalText(Expr literal) {
  if (literal->type == Type::float32) {
    const double value = literal->real();
    if (std::isnan(value)) return "NAN";
    return std::isinf(value) ? (value < 0 ? "-INFINITY" : "INFINITY") : format("{:.8e}f", value);
  }
  if (literal->type == Type::int32 && literal->value != INT32_MIN) return std::to_string(literal->value);
  return format("{}({}ul)", mslNameOf(literal->type), static_cast<std::uint64_t>(literal->value));
}

std::string binaryText(Op op, Type type, const std::string& a, const std::string& b) {
  const auto infix = [&](const char* symbol) { return format("{} {} {}", a, symbol, b); };
  const auto named = [&](const char* name) { return format("{}<{}>({}, {})", name, mslNameOf(type), a, b); };
  // Signed integers must wrap.
  const auto arithmetic = [&](const char* symbol) {
    return isReal(type) ? infix(symbol)
                        : format("{0}({1}) {2} {0}({3})", sizeOf(type) == 8 ? "ulong" : "uint", a, symbol, b);
  };
  switch (op) {
    case Op::add: return arithmetic("+");
    case Op::subtract: return arithmetic("-");
    case Op::multiply: return arithmetic("*");
    case Op::divide: return isReal(type) ? infix("/") : named("integer_quotient");
    case Op::modulo: return isReal(type) ? format("fmod({}, {})", a, b) : named("integer_remainder");
    case Op::power: return isReal(type) ? format("pow({}, {})", a, b) : named("integer_power");
    case Op::fractionalPower: return named("fractional_power");
    case Op::wideRoot: return named("wide_root");
    case Op::maximum: return named("larger");
    case Op::minimum: return named("smaller");
    case Op::bitAnd: return infix("&");
    case Op::bitOr: return infix("|");
    case Op::bitXor: return infix("^");
    case Op::shiftLeft: return named("shift_left");
    case Op::shiftRight: return named("shift_right");
    case Op::less: return infix("<");
    case Op::lessEqual: return infix("<=");
    default: return infix("==");
  }
}

const char* combinerOf(Op op) {
  return op == Op::add ? "Sum" : op == Op::multiply ? "Product" : op == Op::maximum ? "Largest" : "Smallest";
}

/// Messages hold names from the user's model, and go into a string literal.
std::string harmless(std::string text) {
  std::ranges::replace_if(
      text,
      [](unsigned char c) {
        return c > 127 || (std::isalnum(c) == 0 && std::string_view(" _.,:/'()[]-").find(c) == std::string_view::npos);
      },
      '_');
  return text;
}

bool isAligned(const Index& offset) { return (offset % kVector).high() == 0; }

}  // namespace

void Writer::append(size_t scope, const std::string& line) {
  scopes_[scope].text += std::string(2 * scope + 2, ' ') + line + '\n';
}

void Writer::open(const std::string& header) {
  scopes_.emplace_back().text = format("{}{} {{\n", std::string(2 * scopes_.size(), ' '), header);
}

void Writer::close(const char* ending) {
  const Scope closed = std::move(scopes_.back());
  scopes_.pop_back();
  for (const Expr expr : closed.named) names_.erase(expr);
  scopes_.back().text += closed.text;
  line("{}", ending);
}

Expr Writer::bind(Expr variable, const std::string& name) {
  names_[variable] = {name, scopes_.size() - 1};
  scopes_.back().named.push_back(variable);
  return variable;
}

Expr Writer::declare(int64_t extent, const std::string& initial) {
  const std::string name = newName();
  line("const int {} = {};", name, initial);
  return bind(program_.pool.variable(extent), name);
}

void Writer::loop(Expr variable) {
  const std::string name = newName();
  open(format("for (int {0} = 0; {0} < {1}; ++{0})", name, variable->extent()));
  bind(variable, name);
}

Expr Writer::sharedLoop(int64_t extent) {
  const Expr turn = program_.pool.variable(ceilDivide(extent, rowThreads_));
  loop(turn);
  const std::string place = format("{} * {} + lane", names_.at(turn).text, rowThreads_);
  open(extent % rowThreads_ == 0 ? "" : format("if ({} < {})", place, extent));
  return declare(extent, place);
}

void Writer::closeSharedLoop() {
  close();
  close();
}

void Writer::vectorizeReads(const Exprs& values) {
  std::unordered_map<Expr, Exprs> members;
  for (const Expr value : values) {
    for (const Expr read : partsOf(value, Op::read)) {
      const Index offset = read->operands[0];
      if (!isReal(read->type) || read->stage->count % kVector != 0 || !(offset % kVector).terms().empty()) continue;
      const Expr vector = program_.pool.intern({.op = Op::read,
                                                .type = read->type,
                                                .operands = {(offset / kVector).in(program_.pool)},
                                                .value = kVector,
                                                .stage = read->stage});
      Exprs& reads = members[vector];
      if (std::ranges::count(reads, read) == 0) reads.push_back(read);
      if (reads.size() != kVector) continue;
      for (const Expr member : reads) vectorOf_[member] = vector;
    }
  }
}

size_t Writer::scopeOf(Expr expr) const {
  size_t scope = 0;
  for (const Expr variable : expr->variables) scope = std::max(scope, names_.at(variable).scope);
  return scope;
}

std::string Writer::bufferOf(Ref stage) {
  const size_t slot = std::ranges::find(buffers_, stage) - buffers_.begin();
  if (slot == buffers_.size()) buffers_.push_back(stage);
  return "in" + std::to_string(slot);
}

std::string Writer::operator()(Expr expr) {
  if (expr->type == Type::int32 && (expr->low < INT32_MIN || expr->high > INT32_MAX)) {
    unsupported("an index from {} to {} does not fit 32 bits", expr->low, expr->high);
  }
  if (expr->op == Op::literal) return literalText(expr);
  if (const auto found = names_.find(expr); found != names_.end()) return found->second.text;
  const std::string text = formula(expr);
  std::string name = newName();
  const size_t scope = scopeOf(expr);
  const bool isVector = expr->op == Op::read && expr->value != 0;
  append(scope, format("const {} {} = {};", isVector ? "auto" : mslNameOf(expr->type), name, text));
  names_[expr] = {name, scope};
  scopes_[scope].named.push_back(expr);
  return name;
}

std::string Writer::formula(Expr expr) {
  if (expr->op == Op::sum) return sum(expr);
  if (expr->op == Op::read) return read(expr);
  if (expr->op == Op::reduce) return reduction(expr);
  std::vector<std::string> operands;
  for (const Expr operand : expr->operands) operands.push_back((*this)(operand));
  switch (expr->op) {
    case Op::quotient: return format("uint({}) / {}", operands[0], expr->value);
    case Op::remainder: return format("uint({}) % {}", operands[0], expr->value);
    case Op::clamp: return format("min(uint({}), {}u)", operands[0], expr->value);
    case Op::select: return format("{} ? {} : {}", operands[0], operands[1], operands[2]);
    case Op::function: {
      const std::string_view name = functionAt(expr->value).name;
      // Its error lies far below a 16-bit result's last bit.
      const bool mayBeFast = name == "exp" && isReal(buffers_[0]->type) && sizeOf(buffers_[0]->type) == 2;
      return format("{}{}({})", mayBeFast ? "fast::" : "", name, operands[0]);
    }
    case Op::check:
      append(scopeOf(expr), format("assert({} && \"{}\");", operands[0], harmless(program_.message(expr))));
      return operands[1];
    case Op::cast: {
      const auto type = static_cast<Type>(expr->value);
      return isReal(type) ? format("float({}(float({})))", mslNameOf(type), operands[0])
                          : format("{}({})", mslNameOf(type), operands[0]);
    }
    default: return binaryText(expr->op, expr->operands[0]->type, operands[0], operands[1]);
  }
}

/// What changes least often comes first, so that the compiler can take it out of loops.
std::string Writer::sum(Expr expr) {
  std::vector<Index::Term> terms = Index(expr).terms();
  std::ranges::sort(terms, {}, [&](const Index::Term& term) {
    return std::tuple(scopeOf(term.expr), -std::abs(term.factor), term.expr->id);
  });
  std::string text;
  for (const auto& [term, factor] : terms) {
    text += (text.empty() ? "" : " + ") + (*this)(term);
    if (factor != 1) text += format(" * {}", factor);
  }
  return expr->value != 0 ? format("{} + {}", text, expr->value) : text;
}

/// An offset that may be outside is one whose value goes unused. A GPU is faster with no branch, and a CPU when
/// neighbouring lanes keep neighbouring offsets.
std::string Writer::read(Expr expr) {
  if (const auto vector = vectorOf_.find(expr); vector != vectorOf_.end()) {
    return format("{}[{}]", (*this)(vector->second), (Index(expr->operands[0]) % kVector).constant());
  }
  const Expr offset = expr->operands[0];
  const std::string place = (*this)(offset);
  const char* type = mslNameOf(expr->stage->type);
  const bool isVector = expr->value != 0;
  const std::string buffer =
      isVector ? format("((device const {}4*){})", type, bufferOf(expr->stage)) : bufferOf(expr->stage);
  const int64_t count = expr->stage->count / (isVector ? kVector : 1);
  if (offset->low >= 0 && offset->high < count) return format("{}[{}]", buffer, place);
  if (program_.machine.style == Style::gpu) return format("{}[min(uint({}), {}u)]", buffer, place, count - 1);
  return format("uint({1}) < {2} ? {0}[uint({1})] : {3}(0)", buffer, place, count, type);
}

std::string Writer::reduction(Expr expr) {
  const auto combine = static_cast<Op>(expr->value);
  const char* type = mslNameOf(expr->type);
  const Exprs bound = expr->bound();
  std::string total = newName();

  // The loops belong in an outer block, so what they write is taken out of the innermost one.
  const size_t home = scopeOf(expr);
  open("");
  scopes_.back().text.clear();
  line("{} {} = {};", type, total, literalText(identityOf(program_.pool, combine, expr->type)));
  Expr term = expr->operands[0];
  if (rowThreads_ > 1) {
    term = Rewriter(bound, unflatten(sharedLoop(volumeOf(bound)), extentsOf(bound)))(term);
  } else {
    for (const Expr variable : bound) loop(variable);
  }
  line("{0} = {1}::of<{2}>({0}, {3});", total, combinerOf(combine), type, (*this)(term));
  if (rowThreads_ > 1) {
    closeSharedLoop();
    line("{0} = across_simdgroup<{1}>({0});", total, combinerOf(combine));
  } else {
    for (size_t count = bound.size(); count > 0; --count) close();
  }
  if (rowThreads_ > kLanes) {
    line("threadgroup {} {}_parts[{}];", type, total, rowThreads_ / kLanes);
    line("{0} = across_threadgroup<{1}, {2}>({0}, {0}_parts, lane);", total, combinerOf(combine), rowThreads_ / kLanes);
  }
  scopes_[home].text += scopes_.back().text;
  scopes_.pop_back();
  return total;
}

void Writer::store(const Indices& offsets, const Exprs& values) {
  const char* type = mslNameOf(buffers_[0]->type);
  std::vector<std::string> texts;
  bool isVector = values.size() == kVector && isAligned(offsets[0]) && isReal(buffers_[0]->type);
  for (size_t i = 0; i < values.size(); ++i) {
    texts.push_back(format("{}({})", type, (*this)(values[i])));
    const Index step = offsets[i] - offsets[0];
    isVector = isVector && step.terms().empty() && step.constant() == static_cast<int64_t>(i);
  }
  if (isVector) {
    return line("((device {0}4*)out)[{1}] = {0}4({2}, {3}, {4}, {5});", type, (*this)(offsets[0] / kVector), texts[0],
                texts[1], texts[2], texts[3]);
  }
  for (size_t i = 0; i < values.size(); ++i) line("out[{}] = {};", (*this)(offsets[i]), texts[i]);
}

Launch Writer::finish(const std::string& name, MTL::Size threads, MTL::Size group, std::string_view library) const {
  std::string text =
      format("{}{}\n// {}x{}x{} threads in groups of {}x{}\nkernel void {}(\n    device {}* out [[buffer(0)]],\n",
             kernelFile("common.metal"), library, threads.width, threads.height, threads.depth, group.width,
             group.height, name, mslNameOf(buffers_[0]->type));
  for (size_t slot = 1; slot < buffers_.size(); ++slot) {
    text += format("    device const {0}* in{1} [[buffer({1})]],\n", mslNameOf(buffers_[slot]->type), slot);
  }
  text +=
      "    uint3 position [[thread_position_in_grid]], uint3 group [[threadgroup_position_in_grid]],\n"
      "    uint3 local [[thread_position_in_threadgroup]]) {\n  const int lane = local.x;\n" +
      scopes_[0].text + "}\n";
  return {text, buffers_, threads, group};
}

}  // namespace smelt::graph
