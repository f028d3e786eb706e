// Stand-ins: C++ of our own, in ../stand_ins, that is exported in place of a library's function.
#pragma once

#include "exporter.h"

// Where sources see them. No such folder exists.
#define GRADSMITH_STAND_INS "/gradsmith/stand_ins"

namespace gradsmith {

bool isStandInFile(llvm::StringRef path);
std::string placeOfStandIn(llvm::StringRef path);
// The text, between pragmas that set aside every macro that has the name of one of its identifiers.
std::string shieldedFromMacros(llvm::StringRef contents);

bool isOfStandIns(const Decl* decl);
// The runtime has no function, class or variable of that name.
bool isKnownToExporterOnly(const Decl* decl);
// Lowering makes an operation of it.
bool isIntrinsic(const FunctionDecl* function);
// As `gradsmith_ir::Part` has it.
Json partOf(const FunctionDecl* function);

// The function with this name, in a namespace below `gradsmith`, that takes just these types.
const FunctionDecl* findOwn(Sema& sema, llvm::ArrayRef<llvm::StringRef> scope, llvm::StringRef name,
                            llvm::ArrayRef<QualType> types);
// A sealed one is right only as long as nothing exposes the factors of the function's class.
const FunctionDecl* findStandIn(Sema& sema, const FunctionDecl* function, bool isSealed);
// For one of Eigen's bases, the class that derives from it.
const CXXRecordDecl* sealedClass(const CXXRecordDecl* record);
// Whether a function that names this member may see what a sealed stand-in keeps in its tangents.
bool exposesFactors(const FunctionDecl* function, const FieldDecl* field);

// boost.cpp
// The version that a call from this function reaches.
Version versionOfCallee(Sema& sema, const FunctionDecl* callee, const FunctionDecl* caller, Version version);
// It formats a message, and throws.
bool raisesBoostError(const FunctionDecl* function);

// Those for BLAS and LAPACK, as definitions of the routines' symbols.
Array exportLibraryStandIns(Tables& tables);

}  // namespace gradsmith
