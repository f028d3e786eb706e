// What a source does with its own static variables, and which functions its tables hand to other sources.
#pragma once

#include "exporter.h"

namespace gradsmith {

// True of a constant, and of a variable that only this source can reach and that it only reads.
bool keepsItsValue(const VarDecl* variable);
// Whether nothing but the initialiser of `owner` can name it.
bool isKnownOnlyTo(const VarDecl* variable, const VarDecl* owner);
// Whether a call would give the same, or an initialiser compute the same, whenever it ran.
bool isSameEveryTime(const Stmt* stmt);
// For a constant such as `const double kRoot = std::sqrt(2.0)` in a header: its initialiser, which a detached
// unit must repeat. The compiler may have folded it, and then has left no variable to link to.
const Expr* initialiserToRepeat(const VarDecl* variable);
// Whether a copy constructor or a destructor changes no number and no global, so that one more copy goes
// unnoticed.
bool isSilent(const FunctionDecl* member);
// As in `const Grid& standard() { static const Grid grid(64); return grid; }`: all it gives is a global's
// address.
bool onlyHandsOutStatic(const FunctionDecl* function);

// Whether a static local has a guard: its initialiser runs, or its destructor is registered, on first use.
bool isMadeAtRunTime(const VarDecl* variable);

// A variable of the user's that other sources can name, and that holds or leads to pointers to functions.
bool isFunctionTable(const VarDecl* variable);
// Adds those that this source defines to its definitions.
void exportFunctionTables(Tables& tables, Array& definitions);

// The members and the initialiser of a struct whose member `value` is a copy of the variable. The other
// members are what that points to. In the initialiser `@` stands for the struct's variable.
struct Copy {
  std::vector<std::string> members, initialisers;
};
std::optional<Copy> spellCopy(const VarDecl* variable);

}  // namespace gradsmith
