#include "random/statements.hpp"

#include <fmt/core.h>

#include <span>

namespace smelt::test::generated {
namespace {

using fmt::format;
using U = uint32_t;

/// What may stand at a place in the kernel.
struct Place {
  Scope scope;
  U depth = 0;
  bool converged = true;  // every thread of the group gets here, so barriers are allowed
  bool simd = true;       // the language says which lanes are active here
  bool mayBreak = false;
  bool mayContinue = false;
  bool mayReturn = false;
};

Statement block(Dice& dice, Place place, U count);

template <class Predicate>
Threads where(const Threads& threads, const Predicate& predicate) {
  Threads chosen;
  for (Thread* thread : threads)
    if (thread->flow == Flow::running && predicate(*thread)) chosen.push_back(thread);
  return chosen;
}

void resume(const Threads& threads, Flow from) {
  for (Thread* thread : threads)
    if (thread->flow == from) thread->flow = Flow::running;
}

Statement eachThread(const std::string& text, const std::function<void(Thread&)>& action) {
  return {text + "\n", [action](const Threads& threads) {
            for (Thread* thread : threads) action(*thread);
          }};
}

Statement vectorAssignment(Dice& dice, Scope scope) {
  const auto [text, value] = randomValue(dice, scope, 1);
  const auto [indexText, index] = randomIndex(dice, scope);
  switch (dice.below(3)) {
    case 0:
      return eachThread(format("f = vectors[{}] * float({} & 7) + min(f.yzwx, 99.0);", indexText, text),
                        [=](Thread& t) {
                          const U at = index(t);
                          const U factor = value(t) & 7;
                          const auto old = t.f;
                          t.memory->read(Input::vectors, at);
                          for (U c = 0; c < 4; ++c)
                            t.f[c] = vectorComponent(at, c) * factor + std::min(old[(c + 1) % 4], 99U);
                        });
    case 1:
      return eachThread(format("f[({}) & 3] = float({} & 255);", indexText, text),
                        [=](Thread& t) { t.f[index(t) & 3] = value(t) & 255; });
    default:
      return eachThread(format("f.wx = float2(f.y, {} & 255);", text),
                        [=](Thread& t) { t.f = {value(t) & 255, t.f[1], t.f[2], t.f[1]}; });
  }
}

/// Pointers that a run-time index keeps in memory.
Statement throughTable(Dice& dice, Scope scope) {
  const auto [text, value] = randomValue(dice, scope, 1);
  const auto [atText, at] = randomValue(dice, scope, 0);
  if (dice.oneIn(3))
    return eachThread(
        format("{{ const device uint* table[] = {{words, words + 3, words + id}}; v3 += table[{} % 3][{} & 63]; }}",
               atText, text),
        [=](Thread& t) {
          t.v[3] += t.memory->read(Input::words, std::array{0U, 3U, t.id}[at(t) % 3] + (value(t) & 63));
        });
  return eachThread(format("{{ thread uint* table[] = {{&v0, nullptr, array + 3, &v2}}; if (thread uint* to = table[{} "
                           "% 4]) *to += {}; }}",
                           atText, text),
                    [=](Thread& t) {
                      if (U* to = std::array<U*, 4>{t.v.data(), nullptr, &t.array[3], &t.v[2]}[at(t) % 4])
                        *to += value(t);
                    });
}

/// Nothing else depends on `real`, so the reference has nothing to do.
Statement realAssignment(Dice& dice, Place place) {
  constexpr const char* kPatterns[] = {"real += {};", "real = real * 0.7f - {};",
                                       "for (uint n = 0; n < p.small; ++n) real += float(n + 1) * {};",
                                       "real += simd_sum({}) / 32;"};
  const char* pattern = kPatterns[dice.below(std::size(kPatterns) - (place.simd ? 0 : 1))];
  return eachThread(format(fmt::runtime(pattern), randomReal(dice, place.scope)), [](Thread&) {});
}

Statement assignment(Dice& dice, Scope scope) {
  const auto [text, value] = randomValue(dice, scope);
  const auto [atText, at] = randomValue(dice, scope, 0);
  const U n = dice.below(kVariables);
  switch (dice.below(13)) {
    case 0: return vectorAssignment(dice, scope);
    case 8: return throughTable(dice, scope);
    case 1:
      return eachThread(format("wide = wide * 77777 + {};", text),
                        [=](Thread& t) { t.wide = t.wide * 77777 + value(t); });
    case 2: return eachThread(format("narrow += short({});", text), [=](Thread& t) { t.narrow += value(t); });
    case 3:
    case 4:
      return eachThread(format("array[{} % {}] = {};", atText, kLocalElements, text),
                        [=](Thread& t) { t.array[at(t) % kLocalElements] = value(t); });
    case 5:
      return eachThread(format("OUT({} % {}) = {};", atText, kScratchSlots, text),
                        [=](Thread& t) { t.memory->write(t.id, at(t) % kScratchSlots, value(t)); });
    case 6:
      return eachThread(
          format("atomic_fetch_add_explicit(counters + {} % {}, {}, memory_order_relaxed);", atText, kCounters, text),
          [=](Thread& t) { t.memory->counters[at(t) % kCounters] += value(t); });
    case 7: return eachThread(format("v{} = {};", n, text), [=](Thread& t) { t.v[n] = value(t); });
    default:
      return eachThread(format("v{0} = v{0} * 3 + {1};", n, text), [=](Thread& t) { t.v[n] = t.v[n] * 3 + value(t); });
  }
}

/// A thread's argument to a function that threads call together.
struct Offer {
  U index;
  U value;
};
using Offers = std::span<const Offer>;

U valueAt(Offers offers, U index) {
  const auto found = std::ranges::find(offers, index, &Offer::index);
  return found == offers.end() ? 0 : found->value;
}

template <class Step>
U fold(Offers offers, U total, const Step& step) {
  for (const Offer& offer : offers) total = step(total, offer);
  return total;
}

U sumBelow(Offers offers, U end) {
  return fold(offers, 0, [end](U total, Offer offer) { return offer.index < end ? total + offer.value : total; });
}

U ballot(Offers offers) {
  return fold(offers, 0, [](U total, Offer offer) { return total | (offer.value & 1) << offer.index % 32; });
}

struct Collective {
  const char* pattern;  // {0} is the offered value, {1} a second operand
  U width;
  U (*result)(Offers active, U self, U operand);
};

constexpr Collective kSimdFunctions[] = {
    {"simd_sum({0})", 32, [](Offers all, U, U) { return sumBelow(all, ~0U); }},
    {"uint(simd_sum(float({0} & 255)))", 32,
     [](Offers all, U, U) { return fold(all, 0, [](U total, Offer offer) { return total + (offer.value & 255); }); }},
    {"simd_max({0})", 32, [](Offers all, U, U) { return std::ranges::max(all, {}, &Offer::value).value; }},
    {"simd_xor({0})", 32,
     [](Offers all, U, U) { return fold(all, 0, [](U total, Offer offer) { return total ^ offer.value; }); }},
    {"simd_prefix_exclusive_sum({0})", 32, [](Offers all, U self, U) { return sumBelow(all, self); }},
    {"simd_prefix_inclusive_sum({0})", 32, [](Offers all, U self, U) { return sumBelow(all, self + 1); }},
    {"simd_broadcast_first({0})", 32, [](Offers all, U, U) { return all[0].value; }},
    {"uint(simd_is_first())", 32, [](Offers all, U self, U) -> U { return all[0].index == self; }},
    {"uint(ulong(simd_ballot({0} & 1)))", 32, [](Offers all, U, U) { return ballot(all); }},
    {"uint(simd_any({0} & 1))", 32, [](Offers all, U, U) -> U { return ballot(all) != 0; }},
    {"ifActive(simd_shuffle({0}, {1} & 31), {1} & 31)", 32,
     [](Offers all, U self, U lane) { return valueAt(all, (self & ~31U) + (lane & 31)); }},
    {"ifActive(simd_shuffle_xor({0}, 5), lane ^ 5)", 32, [](Offers all, U self, U) { return valueAt(all, self ^ 5); }},
    {"ifActive(simd_shuffle_down({0}, 3), lane + 3)", 32, [](Offers all, U self, U) { return valueAt(all, self + 3); }},
    {"quad_sum({0})", 4, [](Offers all, U, U) { return sumBelow(all, ~0U); }},
};

constexpr Collective kExchanges[] = {
    {"exchange(shared, index, {0}, {1} % size)", 1024,
     [](Offers all, U, U from) { return all[from % all.size()].value; }},
    {"exchange(shared, index, {0}, size - 1 - index)", 1024,
     [](Offers all, U self, U) { return all[all.size() - 1 - self].value; }},
    {"exchangeInSimdgroup(shared, index, {0}, min(index ^ 9, size - 1))", 32,
     [](Offers all, U self, U) { return valueAt(all, std::min(self ^ 9, all.back().index)); }},
};

Statement collective(Dice& dice, Scope scope, const Collective& function) {
  const auto [text, value] = randomValue(dice, scope, 1);
  const auto [operandText, operand] = randomValue(dice, scope, 0);
  const U n = dice.below(kVariables);
  return {format("v{} += {};\n", n, format(fmt::runtime(function.pattern), text, operandText)),
          [=](const Threads& threads) {
            std::vector<Offer> offers;
            for (size_t first = 0; first < threads.size(); first += offers.size()) {
              const U team = threads[first]->index / function.width;
              offers.clear();
              for (size_t i = first; i < threads.size() && threads[i]->index / function.width == team; ++i)
                offers.push_back({threads[i]->index, value(*threads[i])});
              for (Thread* t : std::span(threads).subspan(first, offers.size()))
                t->v[n] += function.result(offers, t->index, operand(*t));
            }
          }};
}

Statement nested(Dice& dice, Place place) {
  ++place.depth;
  return block(dice, place, 1 + dice.below(3));
}

/// The scope of a new construct's condition. Updates `place` for the construct's inside.
Scope controlScope(Dice& dice, Place& place) {
  const Scope scope{place.scope.loops, dice.oneIn(3)};
  place.converged = place.converged && scope.uniform;
  return scope;
}

Statement branch(Dice& dice, Place place) {
  const auto [text, condition] = randomCondition(dice, controlScope(dice, place));
  const Statement yes = nested(dice, place);
  const Statement no = dice.oneIn(2) ? nested(dice, place) : block(dice, place, 0);
  return {format("if ({}) {{\n{}}} else {{\n{}}}\n", text, yes.text, no.text), [=](const Threads& threads) {
            const Threads others = where(threads, std::not_fn(condition));
            yes.execute(where(threads, condition));
            no.execute(others);
          }};
}

/// One loop in several spellings: {0} is its number, {1} its bound, {2} its body.
struct LoopForm {
  const char* pattern;
  bool testsFirst;
};
constexpr LoopForm kLoopForms[] = {
    {"for (uint i{0} = 0; i{0} < {1} % 6; ++i{0}) {{\n{2}}}\n", true},
    {"for (uint i{0} = 0; i{0} < {1} % 6; ++i{0}) {{\n{2}}}\n", true},
    {"{{\n  uint i{0} = 0;\n  do {{\n{2}  }} while (++i{0} < {1} % 6);\n}}\n", false},
    {"{{\n  uint i{0} = -1;\n  while (true) {{\n  if (++i{0} >= {1} % 6) break;\n{2}  }}\n}}\n", true},
};

Statement loop(Dice& dice, Place place) {
  const auto [text, bound] = randomValue(dice, controlScope(dice, place), 1);
  const U n = place.scope.loops++;
  place.converged = place.converged && dice.oneIn(2);
  place.mayBreak = place.mayContinue = !place.converged;
  const Statement body = nested(dice, place);
  const LoopForm form = dice.pick(kLoopForms);
  return {format(fmt::runtime(form.pattern), n, text, body.text), [=](const Threads& threads) {
            const auto goesOn = [&](const Thread& t) { return t.i[n] < bound(t) % 6; };
            for (Thread* thread : threads) thread->i[n] = 0;
            for (Threads inside = form.testsFirst ? where(threads, goesOn) : threads; !inside.empty();
                 inside = where(inside, goesOn)) {
              body.execute(inside);
              resume(inside, Flow::continued);
              for (Thread* thread : inside) ++thread->i[n];
            }
            resume(threads, Flow::broke);
          }};
}

/// A loop that each thread leaves by setting a flag, in a round of its own.
Statement flagLoop(Dice& dice, Place place) {
  const auto [text, round] = randomValue(dice, place.scope, 1);
  const U n = place.scope.loops++;
  place.converged = place.mayBreak = place.mayContinue = false;
  const Statement last = nested(dice, place);
  return {format("for (uint i{0} = 0, done = 0; !done; ++i{0}) if (i{0} >= {1} % 4) {{\n{2}  done = 1;\n}}\n", n, text,
                 last.text),
          [=](const Threads& threads) {
            const auto leaves = [&](const Thread& t) { return t.i[n] >= round(t) % 4; };
            for (Thread* thread : threads) thread->i[n] = 0;
            for (Threads inside = threads; !inside.empty();) {
              const Threads leaving = where(inside, leaves);
              inside = where(inside, std::not_fn(leaves));
              last.execute(leaving);
              for (Thread* thread : inside) ++thread->i[n];
            }
          }};
}

/// A lambda's parameters and its arguments, by which it gets all of the kernel's names.
std::pair<std::string, std::string> everyName(Scope scope) {
  std::vector<std::string> names = {
      "device uint* out",          "device atomic_uint* counters", "constant Params& p",
      "const device uint* words",  "const device uchar* bytes",    "constant short* shorts",
      "const device ulong* longs", "const device float4* vectors", "threadgroup uint* shared",
      "thread ulong& wide",        "thread short& narrow",         "thread float4& f",
      "thread float& real"};
  for (const char* name : {"position", "grid", "local", "group", "shape"}) names.push_back(format("uint3 {}", name));
  for (const char* name : {"index", "lane", "simdgroup", "id", "size"}) names.push_back(format("uint {}", name));
  for (const char* name : {"v0", "v1", "v2", "v3", "same"}) names.push_back(format("thread uint& {}", name));
  for (U loop = 0; loop < scope.loops; ++loop) names.push_back(format("uint i{}", loop));
  std::pair<std::string, std::string> lists("thread uint (&array)[8]", "array");
  for (const std::string& declaration : names) {
    lists.first += ", " + declaration;
    lists.second += "," + declaration.substr(declaration.rfind(' '));
  }
  return lists;
}

/// A function with a loop, whose `return` goes back to the kernel. One that captures nothing can stay a function.
Statement call(Dice& dice, Place place) {
  place.converged = false;
  place.mayReturn = true;
  const Statement body = loop(dice, place);
  const auto [parameters, arguments] = everyName(place.scope);
  const std::string text = dice.oneIn(2) ? format("[&] {{\n{}}}();\n", body.text)
                                         : format("[]({}) {{\n{}}}({});\n", parameters, body.text, arguments);
  return {text, [=](const Threads& threads) {
            body.execute(threads);
            resume(threads, Flow::returned);
          }};
}

Statement selection(Dice& dice, Place place) {
  constexpr U kDefault = 3;
  const auto [selectorText, selector] = randomValue(dice, controlScope(dice, place), 1);
  const bool fallsThrough = dice.oneIn(2);  // from case 0 to case 1
  place.mayBreak = false;
  place.simd = place.simd && !fallsThrough;
  std::string text = format("switch ({} % 5) {{\n", selectorText);
  std::vector<Statement> cases;
  for (U label = 0; label <= kDefault; ++label) {
    ++place.depth;  // keeps the later cases short
    cases.push_back(block(dice, place, 1));
    text += (label == kDefault ? "default:\n" : format("case {}:\n", label)) + cases.back().text;
    if (label != 0 || !fallsThrough) text += "  break;\n";
  }
  return {text + "}\n", [=](const Threads& threads) {
            std::array<Threads, kDefault + 1> takers;
            for (Thread* thread : threads) takers[std::min(selector(*thread) % 5, kDefault)].push_back(thread);
            for (U label = 0; label <= kDefault; ++label) cases[label].execute(takers[label]);
            if (fallsThrough) cases[1].execute(takers[0]);
          }};
}

/// The lanes that leave a loop in different rounds do not meet on their way out.
Statement jump(Dice& dice, Place place, const char* keyword, Flow flow) {
  const auto [text, condition] = randomCondition(dice, place.scope);
  place.converged = false;
  const Statement last =
      place.simd && dice.oneIn(2) ? collective(dice, place.scope, dice.pick(kSimdFunctions)) : nested(dice, place);
  return {format("if ({}) {{\n{}  {};\n}}\n", text, last.text, keyword), [=](const Threads& threads) {
            const Threads leaving = where(threads, condition);
            last.execute(leaving);
            for (Thread* thread : leaving)
              if (thread->flow == Flow::running) thread->flow = flow;
          }};
}

Statement uniformAssignment(Dice& dice) {
  const auto [text, value] = randomValue(dice, {.uniform = true});
  return eachThread(format("same += {};", text), [value](Thread& t) { t.same += value(t); });
}

Statement statement(Dice& dice, Place place) {
  const bool mayNest = place.depth < kLoopDepth;
  const bool mayJump = place.depth <= kLoopDepth;
  if (mayJump && place.mayBreak && dice.oneIn(6)) return jump(dice, place, "break", Flow::broke);
  if (mayJump && place.mayContinue && dice.oneIn(8)) return jump(dice, place, "continue", Flow::continued);
  if (mayJump && place.mayReturn && place.depth > 0 && dice.oneIn(10))
    return jump(dice, place, "return", Flow::returned);
  if (mayNest && dice.oneIn(4)) return loop(dice, place);
  if (mayNest && dice.oneIn(12)) return flagLoop(dice, place);
  if (mayNest && dice.oneIn(12)) return call(dice, place);
  if (mayNest && dice.oneIn(4)) return branch(dice, place);
  if (mayNest && dice.oneIn(12)) return selection(dice, place);
  if (place.converged && dice.oneIn(4)) return collective(dice, place.scope, dice.pick(kExchanges));
  if (place.converged && dice.oneIn(6)) return uniformAssignment(dice);
  if (place.simd && dice.oneIn(4)) return collective(dice, place.scope, dice.pick(kSimdFunctions));
  return dice.oneIn(3) ? realAssignment(dice, place) : assignment(dice, place.scope);
}

Statement block(Dice& dice, Place place, U count) {
  std::string text;
  std::vector<Statement> statements;
  while (statements.size() < count)
    for (const char c : statements.emplace_back(statement(dice, place)).text) {
      if (text.empty() || text.back() == '\n') text += "  ";
      text += c;
    }
  return {text, [statements](const Threads& threads) {
            for (const Statement& next : statements) next.execute(where(threads, [](const Thread&) { return true; }));
          }};
}

}  // namespace

Statement randomBody(Dice& dice) {
  // No barrier may follow a return.
  const Statement first = block(dice, {.converged = dice.oneIn(2), .simd = !dice.oneIn(4)}, 1 + dice.below(4));
  const Statement second = block(dice, {.converged = false, .simd = dice.oneIn(2), .mayReturn = true}, dice.below(4));
  return {first.text + second.text, [=](const Threads& threads) {
            first.execute(threads);
            second.execute(threads);
          }};
}

}  // namespace smelt::test::generated
