/* The version that the reference libdat2 uses, so that programs linked against it run here. */
DAT_2.0 {
  global:
    dat_*;
    dats_get_ia_handle;
  local:
    *;
};
