#pragma once

#include "tuner/workbench.hpp"

// Ways to make a call that bring out flaws which leave an ordinary one right.
namespace wt::test {

// On allocations that end where the tensors and the scratch do, so that memcheck sees a read past them. They end in
// a whole 16-byte chunk, since memcheck counts all of one that `cp.async` reads in part.
Launcher on_exact_copies(const Operation& operation, Launcher launch);

CompileJob late_writer_job(int arch);

// Behind a kernel that lets it start at once, and only much later writes the inputs, outputs and scratch. Whatever the
// call reads or writes before it has waited for that kernel is lost.
Launcher behind_late_writer(const Operation& operation, const Cubin& writer, Launcher launch);

}  // namespace wt::test
