// Attention and rotary embeddings. Both take [batch, head, place, width], or [batch, place, head * width].
#include <cmath>

#include "graph/operators/call.hpp"

namespace smelt::graph {
namespace {

Ref swapHeadsAndPlaces(const Call& call, Ref x) { return call.apply("Transpose", {x}, {{"perm", {0, 2, 1, 3}}}); }

Ref splitHeads(const Call& call, size_t number, const char* headCount) {
  const Ref x = call.realInput(number);
  if (x->rank() == 4) return x;
  if (x->rank() != 3) invalid("input {} has {} dimensions, not 3 or 4", number, x->rank());
  const int64_t heads = call.integer(headCount);
  if (heads < 1 || x->shape[2] % heads != 0) invalid("a width of {} does not make {} heads", x->shape[2], heads);
  return swapHeadsAndPlaces(call, reshape(call.program, x, {x->shape[0], x->shape[1], heads, x->shape[2] / heads}));
}

/// Back to the form of the first input.
Ref joinHeads(const Call& call, Ref x) {
  if (call.input(0)->rank() == 4) return x;
  return reshape(call.program, swapHeadsAndPlaces(call, x), {x->shape[0], x->shape[2], x->shape[1] * x->shape[3]});
}

/// Adds the mask, and minus infinity where a query may not see a key.
Ref maskScores(const Call& call, Ref scores) {
  Pool& pool = call.program.pool;
  const Ref mask = call.optional(3) ? call.inputOfRank(3, 1) : nullptr, past = call.optional(4),
            lengths = call.optional(6);
  const int64_t queries = scores->shape[2], keys = scores->shape[3];
  if (mask) requireBroadcast(mask, with(scores->shape, 3, std::min(keys, mask->shape.back())));
  if (lengths) requireShape(lengths, {scores->shape[0]}, "list of lengths");
  const int64_t behind = call.integer("left_window_size", -1),
                ahead = call.integer("is_causal", 0) != 0 ? 0 : call.integer("right_window_size", -1);
  return call.program.compute(Type::float32, scores->shape, [&](const Indices& at) {
    const auto wide = [&](const Index& index) { return Scalar(cast(Type::int64, index.in(pool))); };
    Scalar score = (*scores)[at], isSeen = pool.integer(Type::boolean, 1);
    Scalar distance = wide(at[2] - at[3] + (past ? past->shape[2] : 0));
    if (lengths) {
      const Scalar length = cast(Type::int64, (*lengths)[{at[0]}]);
      distance = distance + length - wide(queries);
      isSeen = wide(at[3]) < length;
    }
    if (behind >= 0) isSeen = isSeen & (distance <= static_cast<double>(behind));
    if (ahead >= 0) isSeen = isSeen & (distance >= -static_cast<double>(ahead));
    if (mask) isSeen = isSeen & pool.within(at[3], mask->shape.back());
    if (mask && mask->type == Type::boolean) isSeen = isSeen & broadcastAt(mask, at);
    if (mask && mask->type != Type::boolean) score = score + Scalar(cast(Type::float32, broadcastAt(mask, at)));
    return select(isSeen, score, score.like(-INFINITY));
  });
}

/// A query that sees nothing gets zeros.
Ref softmaxOfSeen(Program& program, Type type, Ref scores) {
  const Shape rows = part(scores->shape, 0, 3), keys = part(scores->shape, 3);
  const Ref largest = program.reduce(Op::maximum, Type::float32, rows, keys,
                                     [&](const Indices& at, const Indices& key) { return (*scores)[joined(at, key)]; });
  const auto weight = [&](const Indices& at, const Indices& key) {
    return math("exp", (*scores)[joined(at, key)] - (*largest)[at]);
  };
  const Ref total = program.reduce(Op::add, Type::float32, rows, keys, weight);
  return program.compute(type, scores->shape, [&](const Indices& at) {
    const Indices row = part(at, 0, 3);
    const Scalar most = (*largest)[row];
    return select(equal(most, most.like(-INFINITY)), most.like(0), weight(row, part(at, 3)) * (1.0 / (*total)[row]));
  });
}

Refs attention(const Call& call) {
  Program& program = call.program;
  if ((call.optional(4) == nullptr) != (call.optional(5) == nullptr) || (call.optional(4) && call.optional(6))) {
    invalid("past keys and values must come together, and not with lengths");
  }
  const auto withPast = [&](size_t number) {
    const Ref own = splitHeads(call, number, "kv_num_heads"), past = call.optional(number + 3);
    return past ? call.apply("Concat", {past, own}, {{"axis", 2}}) : own;
  };
  const Ref queries = splitHeads(call, 0, "q_num_heads"), keys = withPast(1), values = withPast(2);
  const int64_t batches = queries->shape[0], heads = queries->shape[1], places = queries->shape[2],
                width = queries->shape[3];
  const int64_t groups = keys->shape[1], length = keys->shape[2];
  if (groups == 0 || heads % groups != 0) invalid("{} heads of queries do not share {} of keys", heads, groups);
  requireSameType(queries, keys);
  requireShape(keys, {batches, groups, length, width}, "tensor of keys");
  requireShape(values, with(keys->shape, 3, values->shape[3]), "tensor of values");

  // The heads that share keys are rows of one product.
  const auto multiply = [&](Ref left, Ref right) {
    const Ref product = call.apply(
        "MatMul", {reshape(program, left, {batches, groups, heads / groups * places, left->shape[3]}), right});
    return reshape(program, product, {batches, heads, places, right->shape[3]});
  };
  const Ref products = multiply(queries, call.apply("Transpose", {keys}, {{"perm", {0, 1, 3, 2}}}));
  const double scale = call.real("scale", 1 / std::sqrt(static_cast<double>(width))), cap = call.real("softcap", 0);
  const Ref scaled =
      program.compute(Type::float32, products->shape, [&](const Indices& at) { return (*products)[at] * scale; });
  const Ref capped = cap <= 0 ? scaled : program.compute(Type::float32, scaled->shape, [&](const Indices& at) {
    return math("tanh", (*scaled)[at] / cap) * cap;
  });
  const Ref masked = maskScores(call, capped), weights = softmaxOfSeen(program, values->type, masked);

  const Refs steps = {scaled, capped, masked, weights};
  const Ref shown = steps[toAxis(call.integer("qk_matmul_output_mode", 0), steps.size())];
  const auto asQueries = [&](Ref x) { return call.apply("CastLike", {x, queries}); };
  return {asQueries(joinHeads(call, multiply(weights, values))), keys, values, asQueries(shown)};
}

Refs rotaryEmbedding(const Call& call) {
  const Ref x = splitHeads(call, 0, "num_heads");
  const int64_t given = call.integer("rotary_embedding_dim", 0), rotated = given != 0 ? given : x->shape[3],
                half = rotated / 2;
  if (rotated < 2 || rotated > x->shape[3] || rotated % 2 != 0)
    invalid("it cannot rotate {} of a width of {}", rotated, x->shape[3]);
  const auto table = [&](size_t number) {
    const Ref rows =
        call.optional(3) ? call.apply("Gather", {call.realInput(number), call.input(3)}) : call.realInput(number);
    requireBroadcast(rows, {x->shape[0], x->shape[2], half});
    return rows;
  };
  const Ref cosines = table(1), sines = table(2);
  const bool isInterleaved = call.integer("interleaved", 0) != 0;
  return {joinHeads(call, call.program.compute(x->type, x->shape, [&](const Indices& at) {
    Pool& pool = call.program.pool;
    const Index pair = isInterleaved ? at[3] / 2 : at[3] % half, side = isInterleaved ? at[3] % 2 : at[3] / half;
    const Scalar partner = (*x)[with(at, 3, at[3] + (Index(1) - side * 2) * (isInterleaved ? 1 : half))];
    const Scalar turned = partner * broadcastAt(sines, {at[0], at[2], pair});
    const Scalar value = (*x)[at] * broadcastAt(cosines, {at[0], at[2], pair}) +
                         Scalar(select(pool.within(side, 1), turned * -1.0, turned));
    return select(pool.within(at[3], rotated), value, (*x)[at]);
  }))};
}

constexpr Operator kAttentionOperators[] = {
    {"Attention", 7,
     "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode right_window_size scale softcap "
     "softmax_precision",
     attention},
    {"RotaryEmbedding", 4, "interleaved num_heads rotary_embedding_dim", rotaryEmbedding},
};

}  // namespace

std::span<const Operator> attentionOperators() { return kAttentionOperators; }

}  // namespace smelt::graph
