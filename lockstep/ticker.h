#pragma once

#include <csignal>
#include <cstdint>
#include <ctime>

namespace fauxband::lockstep {

// Interrupts the process's waits at short intervals of real time, so that a thread which never
// stops cannot hold the supervisor. A process has one.
class Ticker {
 public:
  // It is quiet but for the life of one of these.
  class Running {
   public:
    explicit Running(Ticker& ticker, bool runs = true)
        : ticker_(ticker), ran_before_(ticker.is_running_) {
      ticker_.Set(runs);
    }
    Running(const Running&) = delete;
    Running& operator=(const Running&) = delete;
    ~Running() { ticker_.Set(ran_before_); }

   private:
    Ticker& ticker_;
    const bool ran_before_;
  };

  Ticker();
  Ticker(const Ticker&) = delete;
  Ticker& operator=(const Ticker&) = delete;
  ~Ticker() { timer_delete(timer_); }

  static uint64_t ticks();

 private:
  void Set(bool runs);

  timer_t timer_ = {};
  bool is_running_ = false;
};

}  // namespace fauxband::lockstep
