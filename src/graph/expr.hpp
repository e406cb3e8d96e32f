// Expressions for one element of a tensor. Equal ones are one object, so they compare by address. The functions that
// make them fold what is constant, which is all the evaluation that the host ever does.
#pragma once

#include <deque>
#include <functional>
#include <unordered_map>
#include <unordered_set>

#include "graph/types.hpp"

namespace smelt::graph {

enum class Op : std::uint8_t {
  literal,      // value: an integer, or the bits of a double
  variable,     // an index from `low` to `high`
  sum,          // of the operands times `factors`, and `value`
  quotient,     // of an index that is not negative, by `value`
  remainder,    // likewise
  clamp,        // turns an int32 into an index from 0 to `value`
  load,         // of `stage`, with an index for each dimension
  read,         // of `stage` in memory, with one offset; value: 0, or the width of a vector
  reduce,       // the first operand over the variables that follow; value: the Op that combines
  contract,     // the sum of the first two operands' product over the variables that follow
  accumulator,  // a variable that stands for a contraction's result
  check,        // the second operand; the kernel fails unless the first holds. value: which message
  cast,         // value: the Type to round to
  select,
  function,  // value: a Function
  add,
  subtract,
  multiply,
  divide,
  modulo,  // with the dividend's sign
  power,
  fractionalPower,  // of a uint64, to an exponent in units of 2^-56; rounds down, and stops at the largest int64
  wideRoot,         // the square root, rounded down, of the 128-bit number with these high and low halves
  maximum,          // these two pass on a NaN
  minimum,
  bitAnd,
  bitOr,
  bitXor,
  shiftLeft,
  shiftRight,
  less,
  lessEqual,
  equal,
};

/// From float to float.
struct Function {
  const char* name;  // in MSL
  double (*evaluate)(double);
};
const Function& functionAt(int64_t number);

struct Stage;
class Pool;
using Expr = const struct Node*;
using Exprs = std::vector<Expr>;

struct Node {
  Op op;
  Type type;  // never a 16-bit real
  Exprs operands;
  int64_t value = 0;
  std::vector<int64_t> factors;
  const Stage* stage = nullptr;
  int64_t low = INT32_MIN, high = INT32_MAX;  // an index's range

  // The pool fills these in.
  Pool* pool = nullptr;
  size_t id = 0;
  unsigned depth = 0;
  bool usesMemory = false;
  Exprs variables;  // the free ones, in the order they were made

  double real() const;
  bool uses(Expr variable) const;
  /// The variables that a reduction or contraction runs over.
  Exprs bound() const;
  /// Of a variable.
  int64_t extent() const { return high + 1; }
};

/// An integer as a sum of multiples. Division rounds down, and cancels what it can, so that indices which are taken
/// apart and put together again come out plain.
class Index {
 public:
  struct Term {
    Expr expr;
    int64_t factor;
  };

  Index(int64_t constant = 0) : constant_(constant) {}
  Index(int constant) : constant_(constant) {}
  Index(Expr expr);

  const std::vector<Term>& terms() const { return terms_; }
  int64_t constant() const { return constant_; }
  int64_t low() const;
  int64_t high() const;
  Expr in(Pool& pool) const;

  Index operator+(const Index& other) const;
  Index operator-(const Index& other) const { return *this + other * -1; }
  Index operator*(int64_t factor) const;
  Index operator/(int64_t divisor) const;
  Index operator%(int64_t divisor) const;

 private:
  Index plus(const Index& other) const;
  bool recombine();
  std::pair<Index, Index> split(int64_t divisor) const;
  std::optional<int64_t> commonStep(int64_t divisor) const;
  Expr only(Op op) const;

  std::vector<Term> terms_;  // by id
  int64_t constant_ = 0;
};
using Indices = std::vector<Index>;

/// The place in row-major order, and back.
Index flatten(const Indices& indices, const Shape& shape);
Indices unflatten(const Index& place, const Shape& shape);
Indices indicesOf(const Exprs& exprs);
Shape extentsOf(const Exprs& variables);
/// How many values the variables take together. Past kMostElements it is only known to be larger.
int64_t volumeOf(const Exprs& variables);

class Pool {
 public:
  Pool() = default;
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;

  Expr intern(Node node);
  /// From 0 to below `extent`.
  Expr variable(int64_t extent);
  Exprs variables(const Shape& extents);
  Expr accumulator();
  /// Wraps to the type.
  Expr integer(Type type, int64_t value);
  /// Converts to the type.
  Expr number(Type type, double value);
  /// Whether `index` is from 0 to below `extent`.
  Expr within(const Index& index, int64_t extent);
  Expr decode(Type type, const char* bytes);

 private:
  struct Hash {
    size_t operator()(Expr expr) const;
  };
  struct Equal {
    bool operator()(Expr a, Expr b) const;
  };

  std::deque<Node> nodes_;
  std::unordered_set<Expr, Hash, Equal> known_;
};

/// Both have one type.
Expr binary(Op op, Expr a, Expr b);
Expr cast(Type type, Expr operand);
Expr select(Expr condition, Expr ifTrue, Expr ifFalse);
Expr clampIndex(Expr operand, int64_t high);
/// What `combine` starts from.
Expr identityOf(Pool& pool, Op combine, Type type);
/// The bytes of a literal.
std::string encode(Type type, Expr literal);

/// Rebuilds expressions from the bottom up, with some parts replaced.
class Rewriter {
 public:
  /// It is given each part with its operands rewritten, and returns that or what takes its place.
  using Rule = std::function<Expr(Expr)>;

  explicit Rewriter(Rule rule = nullptr) : rule_(std::move(rule)) {}
  Rewriter(const Exprs& variables, const Indices& values) { bind(variables, values); }

  void bind(const Exprs& variables, const Indices& values);
  void replace(Expr part, Expr with) { done_[part] = with; }
  Expr operator()(Expr expr);

 private:
  Rule rule_;
  std::unordered_map<Expr, Expr> done_;
};

/// Each distinct part with that Op, inner ones first.
Exprs partsOf(Expr expr, Op op);

/// An expression with C++'s operators. A number takes the type of the other operand.
struct Scalar {
  Scalar(Expr expr) : expr(expr) {}
  operator Expr() const { return expr; }
  Expr operator->() const { return expr; }
  Scalar like(double number) const { return expr->pool->number(expr->type, number); }

  Expr expr;
};

#define SMELT_SCALAR_OPERATOR(symbol, op, first, second)                                      \
  inline Scalar operator symbol(Scalar a, Scalar b) { return binary(Op::op, first, second); } \
  inline Scalar operator symbol(Scalar a, double b) { return a symbol a.like(b); }            \
  inline Scalar operator symbol(double a, Scalar b) { return b.like(a) symbol b; }
SMELT_SCALAR_OPERATOR(+, add, a, b)
SMELT_SCALAR_OPERATOR(-, subtract, a, b)
SMELT_SCALAR_OPERATOR(*, multiply, a, b)
SMELT_SCALAR_OPERATOR(/, divide, a, b)
SMELT_SCALAR_OPERATOR(&, bitAnd, a, b)
SMELT_SCALAR_OPERATOR(|, bitOr, a, b)
SMELT_SCALAR_OPERATOR(^, bitXor, a, b)
SMELT_SCALAR_OPERATOR(<, less, a, b)
SMELT_SCALAR_OPERATOR(>, less, b, a)
SMELT_SCALAR_OPERATOR(<=, lessEqual, a, b)
SMELT_SCALAR_OPERATOR(>=, lessEqual, b, a)
#undef SMELT_SCALAR_OPERATOR
inline Scalar equal(Scalar a, Scalar b) { return binary(Op::equal, a, b); }
/// One of the Functions, by its name.
Scalar math(std::string_view function, Expr operand);
Scalar magnitude(Scalar a);
inline Scalar operator!(Scalar a) { return a ^ 1.0; }
inline Scalar isNan(Scalar a) { return !equal(a, a); }

}  // namespace smelt::graph
