// What C++ leaves to the compiler: the order of operands, and which returned variables are not copied. A
// derivative must choose as the user's compiler does, or know that the choice cannot be told.
#pragma once

#include "clang/AST/ExprCXX.h"
#include "clang/Lex/Preprocessor.h"
#include "llvm/ADT/DenseMap.h"

namespace gradsmith {

using namespace clang;

// The values of `Order` in ../src/tree.rs.
enum class Order { Forward, Backward, Open, PlaceBeforeCall };
const char* nameOf(Order order);

struct CallOrder {
  Order order;
  // Otherwise a member function's object is evaluated before the arguments.
  bool includesObject = false;
};

// For one function.
class Habits {
 public:
  Habits(const FunctionDecl* function, Preprocessor& preprocessor);

  // Must be told of each expression before its operands.
  void enter(const Expr* expr);
  Order of(const BinaryOperator* expr);
  Order of(const ArraySubscriptExpr* expr);
  CallOrder of(const CallExpr* expr);
  Order of(const CXXConstructExpr* expr);
  // Of a trivial class's `operator=`.
  Order ofAssignment(const Expr* left, const Expr* right);
  // For operands whose order is known of Clang alone.
  Order ofUnusual(llvm::ArrayRef<const Expr*> operands);

  // Whether the variable is built where the function returns it.
  bool isResult(const VarDecl* variable) const;
  // Null unless it returns a local variable that a compiler may build in place.
  const VarDecl* returnedVariable(const ReturnStmt* exit) const;

 private:
  // What GCC's folding may make of a piece of arithmetic. Its leaves are variables, loads and calls.
  struct Shape {
    bool hasEffects = false, isConstant = false, isLeaf = false;
    // It holds a negation or a negative constant, which may move.
    bool isSigned = false;
    // It holds a conditional, a comma or the like, which may be lifted out of it.
    bool isIrregular = false;
    bool reads = false, subtracts = false;
    // What it may be reduced to.
    bool mayBeVariable = false, mayBeCall = false, mayBeNegation = false;
  };

  Shape shapeOf(const Expr* expr);
  Shape describe(const Expr* expr);
  Shape combine(const BinaryOperator* expr);
  Order ofArithmetic(const BinaryOperator* expr);
  Order ofArguments(llvm::ArrayRef<const Expr*> arguments);
  bool haveEffects(llvm::ArrayRef<const Expr*> operands);
  void findResult(const Stmt* stmt, std::vector<const Decl*>& inScope, bool& hasFailed);

  const FunctionDecl* function;
  const ASTContext& context;
  // 0 for Clang.
  int gccVersion = 0;
  bool reassociates = false, isOnDevice = false;
  // The compiler keeps to the order of the text, or the code is known not to depend on any.
  bool isStraight = true;
  Order direction = Order::Forward;
  const VarDecl* gccsResult = nullptr;
  llvm::DenseMap<const Expr*, Shape> shapes;
  // The whole piece of arithmetic that each expression is part of.
  llvm::DenseMap<const Expr*, const Expr*> roots;
};

}  // namespace gradsmith
