/* For the fronts alone, which look each call up by its name. */
FAUXBAND_PRIVATE {
  global:
    ibv_*; _ibv_*; mbps_to_ibv_rate; mult_to_ibv_rate;
    r*;
  local: *;
};
