FAUXBAND_0 {
  global:
    extern "C++" {
      fauxband::emu::*;
    };
  local: *;
};
