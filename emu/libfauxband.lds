FAUXBAND_0 {
  global:
    fauxband_*;
    extern "C++" {
      fauxband::emu::*;
    };
    /* Their type information, which RTTI and UBSan need in the library's users. */
    _ZT[IS]N8fauxband3emu*;
  local: *;
};
