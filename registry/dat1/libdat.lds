/* Solaris's version name. It also keeps these apart from their namesakes in libdat2. */
SUNW_1.1 {
  global:
    dat_*;
  local:
    *;
};
