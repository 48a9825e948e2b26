#include "frontend/stablehlo/DimNames.h"

#include "frontend/stablehlo/Scanner.h"

namespace weft::stablehlo {
namespace {

using Names = std::vector<std::string>;

/// The shapes in "... specifications: args[0].shape = (b, 2*b),args[1].shape = (mod(b, 2),). ...".
std::vector<Names> specifiedShapes(StringRef message) {
  constexpr StringRef opening = ".shape = (";
  std::vector<Names> shapes;
  StringRef rest = message.split("specifications: ").second.split("). ").first;
  while (!(rest = rest.split(opening).second).empty()) {
    Names &names = shapes.emplace_back(1);
    int depth = 0;
    for (char c : rest) {
      depth += (c == '(') - (c == ')');
      if (depth < 0)
        break;
      if (c == ',' && depth == 0)
        names.emplace_back();
      else if (c != ' ' || !names.back().empty())
        names.back() += c;
    }
    if (names.back().empty())
      names.pop_back();
  }
  return shapes;
}

/// A shape assertion's message lists the shape of each argument that has a symbolic one, in order.
bool nameFromAssertion(const Op &op, std::span<DeclaredInput> inputs) {
  const Attr *message = op.attrs.find("error_message");
  if (!message)
    return false;
  SmallVector<DeclaredInput *> symbolic;
  for (DeclaredInput &input : inputs)
    if (input.sizes && !isSaneShape(*input.sizes))
      symbolic.push_back(&input);
  std::vector<Names> shapes = specifiedShapes(unescape(message->text));
  if (!llvm::equal(symbolic, shapes, [](const DeclaredInput *input, const Names &names) {
        return input->sizes->size() == names.size();
      }))
    return false;
  for (auto [input, names] : llvm::zip(symbolic, shapes))
    input->dimNames = names;
  return true;
}

/// Names each dimension whose size is passed straight to an argument marked `jax.global_constant`.
void nameFromCalls(const File &file, const Body &main, std::span<DeclaredInput> inputs) {
  llvm::StringMap<DeclaredInput *> inputNamed;
  for (auto [argument, input] : llvm::zip(main.arguments, inputs))
    inputNamed[argument.name] = &input;
  // For each value that is the size of a dimension, where that dimension's name goes.
  llvm::StringMap<std::string *> slots;
  for (const Op &op : main.ops) {
    if (op.results.empty() || op.operands.empty())
      continue;
    if (op.name.ends_with(".convert")) {
      slots[op.results[0].name] = slots.lookup(op.operands[0]);
    } else if (op.name.ends_with(".get_dimension_size")) {
      DeclaredInput *input = inputNamed.lookup(op.operands[0]);
      const Attr *attr = op.attrs.find("dim") ? op.attrs.find("dim") : op.attrs.find("dimension");
      size_t dim = 0;
      if (!input || !input->sizes || !attr || attr->text.getAsInteger(10, dim) ||
          dim >= input->sizes->size())
        continue;
      input->dimNames.resize(input->sizes->size());
      slots[op.results[0].name] = &input->dimNames[dim];
    } else if (const Op *callee = op.isCall() ? file.findFunction(op.symbol()) : nullptr) {
      for (auto [operand, argument] : llvm::zip(op.operands, callee->bodies[0].arguments))
        if (const Attr *name = argument.attrs.find("jax.global_constant"))
          if (std::string *slot = slots.lookup(operand))
            *slot = unescape(name->text);
    }
  }
}

} // namespace

void nameDimensions(const File &file, const Body &main, std::span<DeclaredInput> inputs) {
  if (llvm::none_of(main.ops, [&](const Op &op) { return nameFromAssertion(op, inputs); }))
    nameFromCalls(file, main, inputs);
}

} // namespace weft::stablehlo
