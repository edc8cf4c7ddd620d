#pragma once

namespace fauxband::emu {

// A process ends when its last thread does, even without a call of exit. Threads of ours would keep
// it alive for ever. So once the calling thread has ended, this has the process exit when only ours
// are left.
void ExitAfterLastThreadOfProgram();

}  // namespace fauxband::emu
