#pragma once

namespace fauxband::emu {

// Decides when a fabric does its work. All but Idle are called with the emulator's lock held.
class Driver {
 public:
  virtual ~Driver() = default;

  // The program has made a call, which may have given the fabric something to do.
  virtual void AfterCall() = 0;
  // The program is about to look into a CQ that cannot satisfy it yet.
  virtual void BeforePoll() = 0;
  // The program has armed a CQ, and so may be about to sleep.
  virtual void AfterArm() = 0;
  // The program has polled in vain, `streak` times in a row before this one. True if this has
  // let something else run.
  virtual bool Idle(unsigned streak) = 0;
};

}  // namespace fauxband::emu
