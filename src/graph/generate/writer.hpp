// Writes one kernel in MSL. An expression is computed once, in the outermost block that has all of its variables.
// Nothing in the text depends on the place in the graph, so equal layers share a kernel.
#pragma once

#include "graph/program.hpp"

namespace smelt::graph {

/// Elements in a vector access.
constexpr int64_t kVector = 4;

struct Launch {
  std::string source;  // it states the grid too, so equal sources are equal launches
  Refs buffers;        // by slot; the first is the result
  MTL::Size threads, group;
};

class Writer {
 public:
  Writer(Program& program, Ref output) : program_(program), buffers_{output} {}

  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... arguments) {
    append(scopes_.size() - 1, fmt::vformat(format, fmt::make_format_args(arguments...)));
  }
  void open(const std::string& header);
  void close(const char* ending = "}");

  /// Gives a variable the name that it has in the innermost block.
  Expr bind(Expr variable, const std::string& name);
  /// A new variable below `extent`, set to `initial`.
  Expr declare(int64_t extent, const std::string& initial);
  /// Opens a loop over a variable.
  void loop(Expr variable);
  /// Opens a loop in which the threads of a row take turns, and returns its variable. End it with closeSharedLoop.
  Expr sharedLoop(int64_t extent);
  void closeSharedLoop();
  /// From now on, `threads` threads, numbered by `lane`, share each reduction.
  void shareReductions(int64_t threads) { rowThreads_ = threads; }

  /// Makes one access of each four aligned neighbours that `values` read.
  void vectorizeReads(const Exprs& values);
  /// A name or a number.
  std::string operator()(Expr expr);
  std::string operator()(const Index& index) { return (*this)(index.in(program_.pool)); }
  /// The name of its parameter.
  std::string bufferOf(Ref stage);
  /// Stores to the output, as a vector if the offsets allow.
  void store(const Indices& offsets, const Exprs& values);

  /// The kernel has `position` in the grid, `group`, and `lane`, which is its index in the threadgroup's row.
  Launch finish(const std::string& name, MTL::Size threads, MTL::Size group, std::string_view library = {}) const;

 private:
  struct Scope {
    std::string text;
    Exprs named;
  };
  struct Name {
    std::string text;
    size_t scope;
  };

  std::string newName() { return "v" + std::to_string(nameCount_++); }
  void append(size_t scope, const std::string& line);
  size_t scopeOf(Expr expr) const;
  std::string formula(Expr expr);
  std::string sum(Expr expr);
  std::string read(Expr expr);
  std::string reduction(Expr expr);

  Program& program_;
  Refs buffers_;
  std::vector<Scope> scopes_{1};
  std::unordered_map<Expr, Name> names_;
  std::unordered_map<Expr, Expr> vectorOf_;
  size_t nameCount_ = 0;
  int64_t rowThreads_ = 1;
};

/// A file of src/graph/kernels.
std::string_view kernelFile(std::string_view name);

}  // namespace smelt::graph
