// Stages are visited from last to first, so that all uses of one are known when its turn comes. It is then either
// inlined at those uses, which makes its own loads into uses, or becomes the root of a new kernel.
#include "graph/plan/fusion.hpp"

#include <algorithm>

namespace smelt::graph {
namespace {

constexpr size_t kMostInlined = 48;
constexpr size_t kMostBuffers = 28;  // of Metal's 31
constexpr size_t kLongestEpilogue = 20;
/// A stage is computed anew for each place that loads it, and for each element that it is broadcast to.
constexpr size_t kMostPlaces = 4;
constexpr int64_t kMostRepeats = 4;
constexpr int64_t kShortestRow = 8;

/// Padding: one load, or a number.
bool isMaskedLoad(Expr body) {
  return body->op == Op::select && !body->operands[0]->usesMemory && body->operands[1]->op == Op::load &&
         body->operands[2]->op == Op::literal;
}

Expr placeOf(const Exprs& indices, Ref stage) { return flatten(indicesOf(indices), stage->shape).in(*stage->pool); }
Expr definitionOf(Expr load) { return Rewriter(load->stage->axes, indicesOf(load->operands))(load->stage->body); }

struct Group {
  Fusion fusion;
  std::unordered_set<Ref> inlined, loaded;
};

struct Use {
  Group* group;
  Expr load;
  bool isOperand;  // of the contraction
};

struct Facts {
  Exprs loads;
  Refs consumers;  // the live ones, in order
  std::vector<Use> uses;
  bool followsReduction = false;  // element for element
  Refs epilogue;                  // at the end of one: a contraction, and the stages from it to here
  bool isInEpilogue = false;
};

class Fuser {
 public:
  Fuser(Program& program, const Refs& results)
      : program_(program), facts_(program.stages().size()), results_(results.begin(), results.end()) {}

  std::vector<Fusion> run() {
    findLiveStages();
    for (const Ref stage : live_) {
      if (stage->body->op == Op::contract) findEpilogue(stage);
    }
    for (const Ref stage : live_) {
      const bool isNeeded = !of(stage).uses.empty() || results_.contains(stage);
      if (isNeeded && !tryInlining(stage)) startGroup(stage);
    }
    std::vector<Fusion> fusions;
    for (auto group = groups_.rbegin(); group != groups_.rend(); ++group) {
      expand(*group);
      fusions.push_back(std::move(group->fusion));
    }
    readRepackedWeights(fusions);
    return fusions;
  }

 private:
  /// A weight that a product has repacked need not stay in its first form too, as tied embeddings would.
  static void readRepackedWeights(std::vector<Fusion>& fusions) {
    std::unordered_map<Ref, Ref> copies;
    for (const Fusion& fusion : fusions) {
      if (fusion.root->original) copies[fusion.root->original->stage] = fusion.root;
    }
    Rewriter redirected([&](Expr part) {
      if (part->op != Op::load || !copies.contains(part->stage)) return part;
      const Ref copy = copies[part->stage];
      return Rewriter(copy->original->operands, indicesOf(part->operands))(copy->repacked);
    });
    for (Fusion& fusion : fusions) {
      if (fusion.root->dependsOnFeeds) fusion.value = redirected(fusion.value);
    }
  }

  Facts& of(Ref stage) { return facts_[stage->id]; }

  void findLiveStages() {
    for (size_t id = facts_.size(); id-- > 0;) {
      const Ref stage = &program_.stages()[id];
      std::ranges::reverse(of(stage).consumers);
      if (!stage->isComputed() || (of(stage).consumers.empty() && !results_.contains(stage))) continue;
      live_.push_back(stage);
      of(stage).loads = partsOf(stage->body, Op::load);
      for (const Expr load : of(stage).loads) of(load->stage).consumers.push_back(stage);
    }
    for (auto stage = live_.rbegin(); stage != live_.rend(); ++stage) {
      of(*stage).followsReduction =
          (*stage)->body->op == Op::reduce || std::ranges::any_of(of(*stage).loads, [&](Expr load) {
            return of(load->stage).followsReduction && load->stage->count == (*stage)->count;
          });
    }
  }

  bool mayFollow(Ref stage, const Refs& chain) {
    if (of(stage).isInEpilogue || !stage->body->bound().empty() || chain.back()->isStored) return false;
    if (stage->count != chain[0]->count || stage->dependsOnFeeds != chain[0]->dependsOnFeeds) return false;
    return std::ranges::all_of(of(stage).loads, [&](Expr load) {
      return std::ranges::count(chain, load->stage) == 0 ||
             placeOf(load->operands, load->stage) == placeOf(stage->axes, stage);
    });
  }

  /// Takes the longest run of elementwise consumers that leaves only its last stage in use outside it.
  void findEpilogue(Ref contraction) {
    Refs chain{contraction};
    std::set<size_t> waiting;
    std::unordered_set<Ref> loaded;
    size_t length = 1;
    while (chain.size() < kLongestEpilogue) {
      for (const Expr load : of(chain.back()).loads) loaded.insert(load->stage);
      if (loaded.size() > kMostBuffers) break;
      if (waiting.empty()) length = chain.size();
      for (const Ref consumer : of(chain.back()).consumers) waiting.insert(consumer->id);
      if (waiting.empty()) break;
      const Ref next = &program_.stages()[*waiting.begin()];
      if (!mayFollow(next, chain)) break;
      waiting.erase(waiting.begin());
      chain.push_back(next);
    }
    chain.resize(length);
    for (const Ref stage : chain) of(stage).isInEpilogue = true;
    of(chain.back()).epilogue = chain;
  }

  void addUses(Group& group, Expr expr, bool isOperand) {
    for (const Expr load : partsOf(expr, Op::load)) {
      group.loaded.insert(load->stage);
      std::vector<Use>& uses = of(load->stage).uses;
      const auto isSame = [&](const Use& use) {
        return use.group == &group && use.load == load && use.isOperand == isOperand;
      };
      if (load->stage->isComputed() && std::ranges::none_of(uses, isSame)) uses.push_back({&group, load, isOperand});
    }
  }

  void startGroup(Ref root) {
    Group& group = groups_.emplace_back(Group{{root, root, root->axes, root->body}});
    Fusion& fusion = group.fusion;
    fusion.origins = {root->origin};
    if (root->body->op == Op::reduce) fusion.rowAxes = wholeAxes(fusion);
    if (const Refs& chain = of(root).epilogue; !chain.empty()) {
      fusion.chief = chain[0];
      fusion.axes = chain[0]->axes;
      fusion.contraction = chain[0]->body;
      fusion.accumulator = program_.pool.accumulator();
      fusion.value = (*root)[unflatten(placeOf(fusion.axes, chain[0]), root->shape)];
      group.inlined.insert(chain.begin(), chain.end());
      expand(group);
      addUses(group, fusion.contraction, true);
    }
    addUses(group, fusion.value, false);
  }

  static Exprs wholeAxes(const Fusion& fusion) {
    Exprs axes = fusion.axes;
    std::erase_if(axes, [](Expr axis) { return axis->extent() == 1; });
    return axes;
  }

  /// Whether a kernel that gives each row its own threads would compute each element of the stage once.
  static bool fitsRows(Ref stage, const Use& use) {
    const Fusion& fusion = use.group->fusion;
    const Exprs& rows = use.load->variables;
    const int64_t length = fusion.root->count / stage->count;
    return !fusion.contraction && std::ranges::includes(fusion.axes, rows, {}, &Node::id, &Node::id) &&
           volumeOf(rows) == stage->count && (length == 1 || length >= kShortestRow) &&
           fusion.rowAxes.value_or(rows) == rows;
  }

  static bool repeatsLittle(Ref stage, const Use& use) {
    const Fusion& fusion = use.group->fusion;
    const bool isInLoop = !std::ranges::includes(fusion.axes, use.load->variables, {}, &Node::id, &Node::id);
    return (isInLoop ? volumeOf(use.load->variables) : fusion.root->count) <= kMostRepeats * stage->count;
  }

  bool mayInline(Ref stage) {
    const Facts& facts = of(stage);
    if (stage->isStored || facts.isInEpilogue) return false;
    const auto all = [&](const auto& condition) { return std::ranges::all_of(facts.uses, condition); };
    const auto hasRoom = [&](const Use& use) {
      std::unordered_set<Ref> loaded = use.group->loaded;
      for (const Expr load : facts.loads) loaded.insert(load->stage);
      return use.group->inlined.size() < kMostInlined && loaded.size() <= kMostBuffers;
    };
    if (facts.uses.size() > kMostPlaces || !all(hasRoom)) return false;
    // A test in a CPU's innermost loop costs more than a padded copy.
    if (isMaskedLoad(stage->body))
      return all([&](const Use& use) { return !use.isOperand || program_.machine.style == Style::gpu; });

    const Use& first = facts.uses[0];
    if (!all([&](const Use& use) { return use.group == first.group && !use.isOperand; })) return false;
    if (stage->dependsOnFeeds != first.group->fusion.root->dependsOnFeeds) return false;
    const bool isRowValue = facts.followsReduction && facts.uses.size() == 1 && fitsRows(stage, first);
    return isRowValue ||
           (stage->body->op != Op::reduce && all([&](const Use& use) { return repeatsLittle(stage, use); }));
  }

  bool tryInlining(Ref stage) {
    if (!mayInline(stage)) return false;
    for (const Use& use : of(stage).uses) {
      Group& group = *use.group;
      group.inlined.insert(stage);
      group.loaded.erase(stage);
      if (stage->body->op == Op::reduce) {
        group.fusion.rowAxes = use.load->variables;
        group.fusion.chief = stage;
      }
      addUses(group, definitionOf(use.load), use.isOperand);
    }
    return true;
  }

  static void expand(Group& group) {
    Fusion& fusion = group.fusion;
    Rewriter expanded([&](Expr part) {
      if (part->op != Op::load || !group.inlined.contains(part->stage)) return part;
      fusion.origins.insert(part->stage->origin);
      return part->stage->body->op == Op::contract ? fusion.accumulator : expanded(definitionOf(part));
    });
    fusion.value = expanded(fusion.value);
    if (fusion.contraction) fusion.contraction = expanded(fusion.contraction);
  }

  Program& program_;
  std::vector<Facts> facts_;
  std::unordered_set<Ref> results_;
  Refs live_;  // the computed stages that a result needs, last first
  std::deque<Group> groups_;
};

}  // namespace

std::vector<Fusion> fuse(Program& program, const Refs& results) { return Fuser(program, results).run(); }

}  // namespace smelt::graph
